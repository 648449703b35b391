"""From data and models to a report."""

import contextlib
import logging
import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from ..inference.adaptive import Choice, adapt
from ..inference.cells import typical, usable_sizes
from ..inference.findings import Finding
from ..inference.kernel_theory import with_kernel_theory
from ..inference.remedies import Trial
from ..procedures.contract import origin
from ..profiles import DryRun, dry_run, noise_profile
from ..profiles.settings import describe
from ..profiles.study import prepare
from ..profiles.sweep import growing_profile
from ..profiles.timing import Estimate
from ..tasks import NoiseModel, Task
from .advising import Adviser
from .catalogue import sample_inputs
from .folders import arrange, locate, remedy_folder
from .report import Report
from .sweeps import Models, Sweep, plan_sweeps

_log = logging.getLogger("tempered_jax")

_SHORT_RUN = 60  # seconds


def assess(
    models: Models,
    task: Task,
    sizes: Sequence[int] | None = None,
    noise: Sequence[float] | None = None,
    seeds: int | None = None,
    seed: int = 0,
    *,
    raw: bool | Collection[str] = False,
    remedies: bool = True,
    out: str | os.PathLike[str] | None = None,
    error_rate: float | None = None,
    check: int | None = None,
    advice: bool = True,
    metrics: Any = None,
    noise_model: NoiseModel | None = None,
    average_noise: bool = False,
    budget: float | None = None,
) -> Report:
    """Measure, diagnose, forecast, try a remedy and advise: all that the `diagnose` command does.

    Args:
        models: A built-in learner's name, a procedure, a scikit-learn estimator or a function
            `(key, x, y, x_test)`. A list of them, or a dict by name, is compared on the same draws.
        sizes: As in `noise_profile`, like `noise` and `seed`.
        seeds: By default 5, or up to 60 where the data set is small.
        raw: Whether the models get a table's rows as a DataFrame, or the names of those that do.
        remedies: Whether to try a tuned ridge, a larger k or early stopping, at one size.
        out: A folder for the report and the sweeps, which resume from it.
        error_rate: The share of wrong labels, or in regression the variance of their errors, if
            you know it. A task with audited rows needs none. With neither, the advice is a bound.
        check: How many of the most suspect rows you could check. By default about a tenth.
        advice: Whether to price the errors that the labels already have.
        metrics: Names such as "auc", or functions `(labels, predictions) -> number`, in a list or
            a dict by name. The first leads the report. With a rare class, "balanced_error" does.
        noise_model: The noise that the sweeps add, as in `noise_profile`.
        average_noise: Whether to average exactly over the noise, for each model where that pays.
        budget: Seconds in which to choose and run the sizes and seeds, as `adaptive_profile` does.
            It implies `average_noise`. The remedies and the advice take their own time.
    """
    grid = sizes, noise, seeds, seed
    sweeps = plan_sweeps(models, task, *grid, raw, metrics, noise_model, average_noise, budget)
    adviser = Adviser(task, error_rate, check)
    assessment = Assessment(sweeps, remedies, out, adviser if advice else None)
    report = Report(assessment.run(budget=budget), task, data_notes(sweeps))
    if out is not None:
        report.save(out)
    return report


class Assessment:
    """The sweeps of several models and their remedies. Making one refuses an unfit `out`."""

    def __init__(
        self,
        sweeps: Sequence[Sweep],
        remedies: bool,
        out: str | os.PathLike[str] | None,
        adviser: Adviser | None = None,
    ) -> None:
        self._sweeps, self._remedies, self._adviser = sweeps, remedies, adviser
        self._top = None if out is None else Path(out).expanduser()
        try:
            self._places = locate(sweeps, self._top) if self._top else []
        except ValueError as refusal:
            # Sweeps that were saved without these go on without them. The advice has all metrics.
            plain = {"metrics": {}, "average_noise": False}
            self._sweeps = [each._replace(grid=each.grid | plain) for each in sweeps]
            try:
                self._places = locate(self._sweeps, self._top or Path())
            except ValueError:
                raise refusal from None

    def run(self, client: Any = None, budget: float | None = None) -> tuple[Finding, ...]:
        if self._top:
            self._places = arrange(self._places, self._top)
        if budget:
            profiles: Iterable[xr.Dataset] = self._adapt(budget, client)
        else:
            # Whatever is wrong, the sweep itself will raise or record it.
            with contextlib.suppress(ValueError, TypeError):
                self._announce(client)
            profiles = (_measure(*model, client) for model in self._models())
        pairs = zip(self._sweeps, profiles, strict=True)
        return tuple(self._investigate(*pair, client) for pair in pairs)

    def _adapt(self, budget: float, client: Any) -> list[xr.Dataset]:
        """Grow the grid that the models share, to settle the metric that leads the report."""
        first = self._sweeps[0]
        start = prepare(*first.learner_and_task, **first.grid)[1]
        lead = [(name, first.metrics[name].greater_is_better) for name in first.grid["metrics"]]

        def on(grid: Choice) -> list[Sweep]:
            return [each._replace(grid=each.grid | grid._asdict()) for each in self._sweeps]

        runs = [growing_profile(folder, client, True) for _, folder in self._models()]

        def measure(grid: Choice) -> list[xr.Dataset]:
            pairs = zip(runs, on(grid), strict=True)
            return [run(*sweep.learner_and_task, **sweep.grid) for run, sweep in pairs]

        first_grid = Choice(start.sizes, start.noise, len(start.seeds))
        grid, profiles = adapt(measure, first_grid, budget, 0.0, *(lead[0] if lead else ()))
        self._sweeps = on(grid)
        return profiles

    def preview(self, client: Any = None) -> Iterator[str]:
        """The dry run of each sweep, and their total. It changes nothing."""
        previews = []
        for sweep, folder in self._planned():
            previews.append(_dry_run(sweep, folder, client))
            yield str(previews[-1])
        if len(previews) > 1:
            yield _whole_time(previews)
        if self._adviser:
            yield from filter(None, map(self._adviser.preview, self._sweeps))

    def _models(self) -> Iterator[tuple[Sweep, Path | None]]:
        for i, sweep in enumerate(self._sweeps):
            yield sweep, self._top and self._places[i].folder

    def _planned(self) -> Iterator[tuple[Sweep, Path | None]]:
        """The models' sweeps, and their remedies' if every size proves usable."""
        yield from self._models()
        for sweep in self._sweeps if self._remedies else ():
            if found := sweep.with_remedy(sweep.grid["sizes"], sweep.grid["noise"]):
                yield found[1], self._top and remedy_folder(self._top, found[1])

    def _announce(self, client: Any) -> None:
        """Log the time of a long run of several sweeps. Each sweep also gives its own."""
        if not any(sweep.may_be_long for sweep in self._sweeps):
            return
        if len(planned := sorted(self._planned(), key=lambda pair: not pair[0].may_be_long)) == 1:
            return
        previews: list[DryRun] = []
        for sweep, folder in planned:
            if not sweep.may_be_long and sum(each.seconds for each in previews) < _SHORT_RUN:
                return  # timing the quick ones would slow a short run
            previews.append(_dry_run(sweep, folder, client))
        if any(each.cells_left for each in previews):
            _log.info(_whole_time(previews))

    def _investigate(self, sweep: Sweep, profile: xr.Dataset, client: Any) -> Finding:
        trial, advice, remarks = None, None, []
        try:
            trial = self._try_remedy(sweep, profile, client) if self._remedies else None
        except ValueError as error:  # which must not cost the report on the model itself
            _log.warning("The remedy for %s could not be measured. %s", sweep.name, error)
            remarks.append("The remedy could not be measured.")
        try:
            profile = _with_theory(sweep, profile)
        except ValueError as error:
            _log.warning("There is no curve from theory for %s. %s", sweep.name, error)
            remarks.append("There is no curve from theory.")
        try:
            if self._adviser:
                advice = self._adviser.advise(sweep, trial and trial.settled_remedy, self._top)
        except Exception as error:  # anyone's code may run here
            _log.warning("There is no advice for %s. %r", sweep.name, error)
            remarks.append("There is no advice, since a fit on most of the rows failed.")
        profile = profile.assign_attrs(procedure=_shown(sweep, profile.attrs["procedure"]))
        return Finding.of(
            sweep.name, profile, trial, *remarks, metrics=sweep.metrics, advice=advice
        )

    def _try_remedy(self, sweep: Sweep, profile: xr.Dataset, client: Any) -> Trial | None:
        sizes = usable_sizes(profile) or profile["n"].values.tolist()
        if not (found := sweep.with_remedy(sizes, profile["noise"].values.tolist())):
            return None
        remedy, cured = found
        out = self._top and remedy_folder(self._top, cured)
        return Trial(remedy, profile, _measure(cured, out, client))


def data_notes(sweeps: Sequence[Sweep]) -> tuple[str, ...]:
    notes = getattr(sweeps[0].task, "notes", ())
    if fed := [sweep.name for sweep in sweeps if sweep.raw]:
        notes += (
            f"For {' and '.join(fed)}, the inputs were not scaled, encoded, filled in or left out "
            "as above, but handed over as a DataFrame.",
        )
    return notes


def _shown(sweep: Sweep, text: str) -> str:
    """The model's description, less the defaults that a class inherits, as XGBoost's do."""
    estimator: Any = origin(sweep.procedure)[1].get("estimator")
    for part in [estimator, *getattr(estimator, "get_params", dict)().values()]:
        with contextlib.suppress(Exception):  # not every part is a model that needs no arguments
            given = part.get_params(deep=False)
            own, blank = (
                [f"{name}={describe(value)}" for name, value in each.items()]
                for each in (given, type(part)().get_params(deep=False))
            )
            changed = ", ".join(setting for setting in own if setting not in blank)
            text = text.replace(str(describe(part)), f"{type(part).__name__}({changed})")
    return text


def _with_theory(sweep: Sweep, profile: xr.Dataset) -> xr.Dataset:
    """Add Eq. 4 for kernel regression on real data, from the spectrum of a sample of the inputs."""
    (name, settings), task = origin(sweep.procedure), sweep.task
    applies = name == "kernel_regression" and task.kind == "regression"
    if not applies or "theory_risk" in profile or 0 not in profile["noise"]:
        return profile
    x = sample_inputs(task)
    known = with_kernel_theory(profile, settings["kernel"], x, settings["ridge"])["theory_risk"]
    if known.where(known["noise"] > 0).isnull().all():
        return profile
    # The theory prices only the noise, so it starts from the figure's line without it.
    start = typical(profile).sel(noise=0, drop=True) - known.sel(noise=0, drop=True)
    return profile.assign(theory_risk=known + start)


def _measure(sweep: Sweep, folder: Path | None, client: Any) -> xr.Dataset:
    return noise_profile(*sweep.learner_and_task, **sweep.grid, out=folder, client=client)


def _dry_run(sweep: Sweep, folder: Path | None, client: Any) -> DryRun:
    return dry_run(*sweep.learner_and_task, **sweep.grid, out=folder, client=client)


def _whole_time(previews: Sequence[DryRun]) -> str:
    time: object = Estimate(
        sum(each.seconds for each in previews), sum(each.cautious_seconds for each in previews)
    )
    if untimed := [each.title for each in previews if math.isnan(each.seconds)]:
        time = f"longer than short trials can tell, because of {' and '.join(untimed)}"
    return f"The whole run, of {len(previews)} sweeps, will take {time}."
