"""The sweeps that an assessment needs: which learner, on which grid."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from .._checks import check_number
from ..inference.adaptive import FIRST_SEEDS, averaging_pays, fewest_examples, first_sizes
from ..inference.cells import MODERATE_NOISE, nearest_to_moderate
from ..inference.metrics import Metric, chosen_metrics, rare_class
from ..inference.remedies import Remedy, remedy_for, trial_size
from ..procedures import Batched, Procedure, Stepwise, from_function, from_sklearn, with_raw_rows
from ..procedures.contract import origin
from ..profiles.study import default_sizes
from ..tasks import NoiseModel, PreparedTask, Task
from .catalogue import built_in
from .privacy import public_names

type Models = Any
"""A model, a list of them, or a dict of them by name."""

_SHARES_OF_VARIANCE = (0.0, 0.25, 0.5, 1.0)
_SMALL, _MODERATE, _LARGE = 600, 2000, 4096


class Sweep(NamedTuple):
    name: str
    procedure: Procedure
    task: Task
    raw: bool
    grid: dict[str, Any]  # sizes, noise, seeds, seed, metrics and noise_model, for `noise_profile`
    metrics: dict[str, Metric]  # the first leads the report

    @property
    def learner_and_task(self) -> tuple[Procedure, Task]:
        plain = self.procedure, self.task
        return with_raw_rows(*plain) if self.raw else plain

    @property
    def may_be_long(self) -> bool:
        """Whether it is worth a few seconds of trials to learn how long it will take."""
        quick = _LARGE**2 * 5 if _is_batched(self.procedure) else _SMALL**2 * 10
        work = max(self.grid["sizes"]) ** 2 * self.grid["seeds"]
        work *= max(1, (self.task.n_classes or 0) / 100)
        return isinstance(self.procedure.fit, Stepwise) or work > quick

    def averaged(self) -> "Sweep":
        """With the exact average over the noise, if that pays."""
        pays = averaging_pays(*self.learner_and_task, **self.grid)
        return self._replace(grid=self.grid | {"average_noise": pays})

    def with_remedy(
        self, sizes: Sequence[int], levels: Sequence[float] | None
    ) -> tuple[Remedy, "Sweep"] | None:
        """The learner's remedy, and its sweep at one of these sizes, if there is one to try."""
        kind, size = self.task.kind, trial_size(sizes)
        levels = [0, MODERATE_NOISE[kind]] if levels is None else levels
        noise = nearest_to_moderate(levels, kind)
        if size is None or not noise or (remedy := remedy_for(self.procedure, size)) is None:
            return None
        grid = {**self.grid, "sizes": [size], "noise": [x for x in (0.0, noise) if x in levels]}
        grid["average_noise"] = False  # few remedies are linear in the labels
        return remedy, self._replace(
            name=f"{self.name}'s remedy", procedure=remedy.procedure, grid=grid
        )


def plan_sweeps(
    models: Models,
    task: Task,
    sizes: Sequence[int] | None,
    noise: Sequence[float] | None,
    seeds: int | None,
    seed: int,
    raw: bool | Collection[str],
    metrics: Any = None,
    noise_model: NoiseModel | None = None,
    average_noise: bool = False,
    budget: float | None = None,
) -> list[Sweep]:
    """One sweep a model, all on the same grid, so that all see the same draws.

    With a budget, it is the grid to grow from.
    """
    if not isinstance(task, Task):
        raise TypeError(
            f"task must come from tempered_jax.tasks, but is a {type(task).__name__}. "
            "Wrap a DataFrame in tasks.from_table."
        )
    procedures = _by_name(models, task)
    raw = procedures if raw is True else [raw] if isinstance(raw, str) else raw or ()
    if unknown := set(raw) - set(procedures):
        raise ValueError(f"raw names {unknown.pop()!r}, but the models are {list(procedures)}.")
    if budget is not None:
        check_number("budget", budget, above=0)
        if not (sizes is None and seeds is None):
            raise ValueError("A budget chooses the sizes and the seeds. Give it or them, not both.")
        sizes, seeds = first_sizes(task, procedures.values()), FIRST_SEEDS
    if sizes is None:
        fewest = fewest_examples(procedures.values())
        sizes = [n for n in default_sizes(task) if n >= fewest] or default_sizes(task)
    if noise is None and isinstance(task, PreparedTask) and task.spread is not None:
        noise = _SHARES_OF_VARIANCE
    if noise is not None and len(noise) and 0 not in noise and task.bayes_risk is None:
        noise = [0, *noise]  # without which the added noise cannot be priced
    if seeds is None:
        seeds = min(_affordable_seeds(each, max(sizes, default=0)) for each in procedures.values())
    if metrics is None and rare_class(task) is not None:
        metrics = "balanced_error"  # plain error hardly notices a rare class
    chosen = chosen_metrics(metrics, task)
    grid: dict[str, Any] = {"sizes": sizes, "noise": noise, "seeds": seeds, "seed": seed}
    grid |= {"noise_model": noise_model, "metrics": {name: x.score for name, x in chosen.items()}}
    sweeps = [
        Sweep(name, procedures[given], task, given in raw, grid, chosen)
        for given, name in zip(procedures, public_names(procedures), strict=True)
    ]
    return [sweep.averaged() for sweep in sweeps] if average_noise or budget else sweeps


def _by_name(models: Models, task: Task) -> dict[str, Procedure]:
    if isinstance(models, Mapping):
        named = {str(name): _as_procedure(model, task) for name, model in models.items()}
    else:
        named = {}
        for model in models if isinstance(models, list | tuple) else [models]:
            procedure = _as_procedure(model, task)
            name = procedure.name
            if name == "sklearn" and "estimator" in procedure.settings:
                name = type(procedure.settings["estimator"]).__name__
            name = model if isinstance(model, str) else name
            if name in named:
                raise ValueError(f"Two models are called {name!r}. Give a dict of them, by name.")
            named[name] = procedure
    if not named:
        raise ValueError("models must hold at least one model.")
    return named


def _as_procedure(model: Any, task: Task) -> Procedure:
    if isinstance(model, Procedure):
        return model
    if isinstance(model, str):
        return built_in(model, task)
    return from_sklearn(model) if hasattr(model, "fit") else from_function(model)


def _affordable_seeds(procedure: Procedure, largest: int) -> int:
    """Small data sets are noisy, but cheap where one call answers a whole batch of fits."""
    if isinstance(procedure.fit, Stepwise) or largest > _MODERATE:
        return 5
    if largest > _SMALL:
        return 10 if _is_batched(procedure) else 5
    return 60 if _is_batched(procedure) else 10


def _is_batched(procedure: Procedure) -> bool:
    return isinstance(procedure.fit, Batched) or origin(procedure)[0] == "kernel_regression"
