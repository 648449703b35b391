"""A noise profile that chooses its own grid, within a budget of time."""

import contextlib
import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .._checks import check_choice, check_number
from ..procedures import Procedure
from ..procedures.contract import origin
from ..profiles.study import Metric, prepare
from ..profiles.sweep import growing_profile
from ..tasks import NoiseModel, Task
from .curves import NothingToJudge, Reading
from .design import Run, information
from .diagnosis import broke_down, judge
from .model import Posterior

_log = logging.getLogger("tempered_jax")

_FIRST_SIZES, _FIRST_LARGEST, FIRST_SEEDS = 4, 128, 5
_MOST_SEEDS = 160
_MOST_AVERAGED = 4096  # the exact average can take n² memory
_SURE = 0.98  # higher than a verdict needs, since every look is a chance to stop on luck
_CHEAP = 0.2  # until this share of the budget is gone, even a sure answer is tried at a larger n
_GROWTH = 2, 8  # what twice the data may cost: from a linear learner to a cubic one
_MARGIN = 1.4


class Choice(NamedTuple):
    sizes: tuple[int, ...]
    noise: tuple[float, ...]
    seeds: int


def adaptive_profile(
    procedure: Procedure | Callable[..., Any],
    task: Task,
    seconds: float = 60,
    *,
    noise: Sequence[float] | None = None,
    seed: int = 0,
    metrics: Mapping[str, Metric] | None = None,
    noise_model: NoiseModel | None = None,
    metric: str = "risk",
    greater_is_better: bool = False,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Measure until the verdict is sure or the time is spent, and return the profile.

    Each step adds what should remove the most doubt for its time: a larger n, more seeds or more
    noise. A fixed set of examples is used to its last row if time allows. A step is begun only if
    it should end in time, but is never cut short.

    Args:
        noise: Levels to keep to. By default they are chosen too.
        metric, greater_is_better: What is to be decided, as in `diagnose`.
        seed, metrics, noise_model, out, progress: As in `noise_profile`.

    Returns:
        An ordinary profile. Its attribute `chosen_grid` holds the arguments of `noise_profile`
        that repeat it.
    """
    check_choice("metric", metric, ["risk", *(metrics or ())])
    sizes = first_sizes(task, [procedure])
    asked = procedure, task, sizes, noise, 1, seed, metrics, noise_model
    whole = prepare(*asked)[1]
    if not whole.noise[-1]:
        raise ValueError("noise must hold a level above 0, or there is nothing to decide.")
    exact = averaging_pays(*asked)
    # The defaults begin 0, slight, moderate, heavy. More flips show their cost more clearly, but
    # in regression the levels only rescale one draw.
    first = Choice(sizes, whole.noise[:3:2] if noise is None else whole.noise, FIRST_SEEDS)
    heavy = whole.noise[:4][-1] if task.n_classes else 0.0
    run = growing_profile(out, None, progress)

    def measure(grid: Choice) -> list[xr.Dataset]:
        return [run(procedure, task, *grid, seed, metrics, noise_model, average_noise=exact)]

    grid, (profile,) = adapt(measure, first, seconds, heavy, metric, greater_is_better)
    chosen = f"sizes={list(grid.sizes)}, noise={list(grid.noise)}, seeds={grid.seeds}, seed={seed}"
    return profile.assign_attrs(chosen_grid=chosen + ", average_noise=True" * exact)


def first_sizes(task: Task, procedures: Iterable[Any]) -> tuple[int, ...]:
    """The sizes that a grid grows from."""
    fewest = fewest_examples(procedures)
    largest = min(max(_FIRST_LARGEST, 8 * fewest), task.max_size or math.inf)
    sizes = {math.ceil(largest / 2**i) for i in range(_FIRST_SIZES)}
    return tuple(sorted(n for n in sizes if n >= min(fewest, largest)))


def fewest_examples(procedures: Iterable[Any]) -> int:
    """k-NN needs k."""
    known = (origin(each) for each in procedures if isinstance(each, Procedure))
    counts = (settings["k"] for name, settings in known if name == "knn")
    return max((k for k in counts if isinstance(k, int)), default=1)


def averaging_pays(procedure: Any, task: Task, *grid: Any, **options: Any) -> bool:
    """Whether this sweep can average exactly over the noise, with every row within reach."""
    try:
        prepare(procedure, task, *grid, **options, average_noise=True)
    except ValueError:
        return False
    return (task.max_size or 0) <= _MOST_AVERAGED


def adapt(
    measure: Callable[[Choice], list[xr.Dataset]],
    grid: Choice,
    seconds: float,
    heavy: float = 0.0,
    metric: str = "risk",
    greater_is_better: bool = False,
) -> tuple[Choice, list[xr.Dataset]]:
    """Grow a grid that several learners share. `measure` must not run any cell twice."""
    check_number("The budget in seconds", seconds, above=0)
    began, profiles = monotonic(), measure(grid)
    # Of the sizes, as each was added. The last of the first grid is taken for half of it.
    times = np.full(2, (monotonic() - began) / 2)
    limit = profiles[0].attrs.get("max_size", math.inf)
    while True:
        spent = monotonic() - began
        steps = _steps(grid, times, limit, heavy, seconds - spent)
        step = _choose(profiles, metric, greater_is_better, grid, steps, _CHEAP * seconds - spent)
        if step is None:
            return grid, profiles
        start, is_larger = monotonic(), step.sizes != grid.sizes
        try:
            grid, profiles = step, measure(step)
        except ValueError as refusal:  # such as for lack of memory
            if not is_larger:
                raise
            _log.info("No sizes beyond %d: %s", limit := grid.sizes[-1], refusal)
            continue
        took = monotonic() - start
        times = np.append(times, took) if is_larger else times * (1 + took / times.sum())


def _steps(
    grid: Choice, times: np.ndarray, limit: float, heavy: float, left: float
) -> dict[Choice, float]:
    """The grids that are one step away and within the time left, with the seconds to each."""
    steps, largest = {}, grid.sizes[-1]
    if largest < limit:
        size = int(limit if limit < 2.5 * largest else 2 * largest)
        growth = np.clip(times[-1] / times[-2], *_GROWTH) ** math.log2(size / largest)
        steps[grid._replace(sizes=(*grid.sizes, size))] = _MARGIN * growth * times[-1]
    each = times.sum() / grid.seeds
    if (more := min(grid.seeds, _MOST_SEEDS - grid.seeds, int(left / each))) >= grid.seeds / 4:
        steps[grid._replace(seeds=grid.seeds + more)] = more * each
    if heavy > grid.noise[-1]:
        steps[grid._replace(noise=(*grid.noise, heavy))] = times.sum()
    return {step: seconds for step, seconds in steps.items() if seconds < left}


def _choose(
    profiles: list[xr.Dataset],
    metric: str,
    greater_is_better: bool,
    grid: Choice,
    steps: dict[Choice, float],
    cheap: float,
) -> Choice | None:
    larger = next((step for step in steps if step.sizes != grid.sizes), None)
    known = []
    for profile in profiles:
        with contextlib.suppress(NothingToJudge):
            reading = Reading.of(profile, metric, greater_is_better).judged()
            known.append((profile, Posterior.of(reading)))
    if any(broke_down(*each) for each in known):
        steps, larger = {step: cost for step, cost in steps.items() if step != larger}, None
    if larger and (steps[larger] < cheap or len(known) < len(profiles)):
        return larger
    unsure = [each[1] for each in known if judge(*each).probabilities.max() < _SURE]
    if not unsure:
        return larger if "max_size" in profiles[0].attrs else None

    def worth(step: Choice) -> float:
        precision = step.seeds / grid.seeds - 1 or step.noise[-1] / grid.noise[-1]
        run = Run(step.sizes[len(grid.sizes) :], precision)
        return sum(information(posterior, run) for posterior in unsure) / steps[step]

    return max(steps, key=worth, default=None)
