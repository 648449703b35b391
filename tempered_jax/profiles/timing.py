"""Estimating how long units will take, from saved units or from a few seconds of small trials."""

import dataclasses
import functools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..procedures import Job
from ..solvers.status import in_full
from .study import Grid, Study
from .units import UnitResult, run_unit

type Shape = tuple[tuple[int, ...], int, int]

TRIAL_SECONDS = 12.0

_FIRST_TRIAL = 64
_RECENT_UNITS = 16
_STEEPEST_GROWTH = 3  # a factorisation's n³
_LEAST_GAIN, _MOST_GAIN = 1.4, 8  # in n, from one trial to the next


class Trial(NamedTuple):
    n: int
    seconds: float  # for one seed and all the unit's noise levels, once compiled
    compiling: float


class Estimate(NamedTuple):
    likely: float
    cautious: float

    def __str__(self) -> str:
        likely, cautious = map(duration, self)
        return f"about {likely}" + f", perhaps {cautious}" * (cautious != likely)


def shape_of(unit: Grid) -> Shape:
    """Units of one shape share a compilation, and take about as long as each other."""
    return unit.sizes, len(unit.noise), len(unit.seeds)


def run_trials(study: Study, unit: Grid, seconds: float) -> list[Trial]:
    """Time one seed of `unit` at growing sizes, for as long as the next should fit in `seconds`."""
    deadline, largest = time.monotonic() + seconds, unit.sizes[-1]

    def stop_if_late(step: int) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    trials: list[Trial] = []
    n = min(_FIRST_TRIAL, largest)
    while time.monotonic() < deadline:
        trial, gain = Grid(unit.noise, (n,), unit.seeds[:1]), 2.0
        try:
            result = run_unit(study, trial, None, stop_if_late)
            if not result.finished.any():
                reason = result.cells["reason"].flat[0]
                raise ValueError(f"The learner failed at n = {n}. {in_full(reason)}")
        except TimeoutError:
            break
        except ValueError:  # such as k > n, at a size that the sweep itself may not use
            if n == largest:
                raise
        else:
            trials.append(Trial(n, result.warm_seconds, result.compiling))
            left = max(deadline - time.monotonic() - result.compiling, 0)
            gain = min((left / result.warm_seconds) ** (1 / _STEEPEST_GROWTH), _MOST_GAIN)
        if n == largest or gain < _LEAST_GAIN:
            break
        n = min(round(n * gain), largest)
    return trials


def from_trials(shape: Shape, levels: int, trials: Sequence[Trial]) -> Estimate:
    """The time of a unit, once compiled, from trials that had `levels` noise levels.

    Beyond the last trial, the likely time follows the last two: a fixed cost, and a part that grows
    at least as n. The cautious one grows as n³, and supposes that sizes share no work.
    """
    sizes, own_levels, seeds = shape
    log_n, log_seconds = np.log([(trial.n, trial.seconds) for trial in trials]).T
    log_seconds, wanted = np.maximum.accumulate(log_seconds), np.log(sizes)  # a dip is chance
    within, beyond = np.interp(wanted, log_n, log_seconds), np.maximum(wanted - log_n[-1], 0)
    growth, growing_share = 1, 1.0
    if len(trials) > 1:
        step, rise = np.diff(log_n)[-1], np.diff(log_seconds)[-1]
        growth = np.clip(rise / step, 1, _STEEPEST_GROWTH)
        growing_share = min(math.expm1(-rise) / math.expm1(-growth * step), 1)
    likely = math.exp(within[-1]) * (1 + growing_share * math.expm1(growth * beyond[-1]))
    cautious = np.exp(within + _STEEPEST_GROWTH * beyond).sum()
    share = own_levels / levels
    likely, cautious = share * likely, max(share, 1) * max(likely, cautious)
    return Estimate(seeds * likely, seeds * cautious)


def from_pace(study: Study, units: Sequence[Grid], job: Job) -> dict[Shape, Estimate]:
    """The times of units whose learner can time itself, by `shape_of`."""
    fit: Any = study.procedure.fit
    return {
        (sizes, levels, seeds): Estimate(
            *np.multiply(seeds, fit.seconds(job._replace(sizes=sizes, levels=levels)))
        )
        for sizes, levels, seeds in set(map(shape_of, units))
    }


@dataclasses.dataclass
class Timetable:
    """What is known of how long units take, from the best source down.

    Attributes:
        timed: The seconds of finished units, by `shape_of`.
        paced: Times that the learner gave for itself, by `shape_of`.
        trials: Each of one seed at `levels` noise levels, by their size.
    """

    levels: int
    workers: int
    timed: dict[Shape, list[float]] = dataclasses.field(default_factory=dict)
    paced: dict[Shape, Estimate] = dataclasses.field(default_factory=dict)
    trials: dict[int, Trial] = dataclasses.field(default_factory=dict)

    def note(self, result: UnitResult) -> None:
        (sizes, levels, seeds), seconds = shape_of(result.unit), result.warm_seconds
        if result.finished.all():
            self.timed.setdefault((sizes, levels, seeds), []).append(seconds)
            each = seconds / seeds * self.levels / levels
            self.trials[sizes[-1]] = Trial(sizes[-1], each, result.compiling)

    def measure(
        self,
        study: Study,
        units: Sequence[Grid],
        job: Job,
        call: Callable[..., Any],
        seconds: float,
    ) -> None:
        """Time the units that are unlike any finished: by the learner's pace, or else by trials."""
        untimed = [unit for unit in units if shape_of(unit) not in self.timed]
        if untimed and getattr(study.procedure.fit, "seconds", None):
            self.paced = call(functools.partial(from_pace, units=untimed, job=job))
        elif untimed and seconds:
            largest = max(untimed, key=lambda unit: (unit.sizes[-1], len(unit.noise)))
            trials = call(functools.partial(run_trials, unit=largest, seconds=seconds))
            self.levels, self.trials = len(largest.noise), {trial.n: trial for trial in trials}

    def estimate(self, units: Mapping[Shape, int]) -> Estimate:
        """The seconds for these numbers of units, or NaN if nothing tells."""
        total, longest = np.zeros(2), np.zeros(2)
        trials = sorted(self.trials.values())
        # A learner can only guess its epochs. The largest finished unit shows by how much it errs.
        known = max(self.timed.keys() & self.paced.keys(), default=None)
        error = self.timed[known][-1] / self.paced[known].likely if known else 1
        for shape, count in units.items():
            if seconds := self.timed.get(shape, [])[-_RECENT_UNITS:]:
                each = Estimate(statistics.median_low(seconds), max(seconds))
            elif shape in self.paced:
                likely, cautious = self.paced[shape]
                each = Estimate(error * likely, max(error * likely, cautious))
            elif trials:
                each = from_trials(shape, self.levels, trials)
            else:
                return Estimate(math.nan, math.nan)
            compiling = 0 if seconds or shape in self.paced else trials[-1].compiling
            total += np.multiply(each, count) + compiling
            longest = np.maximum(longest, np.add(each, compiling))
        return Estimate(*np.maximum(total / self.workers, longest).tolist())


def duration(seconds: float) -> str:
    for name, length in {"days": 86400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):,.0f} {name}"
    return f"{math.ceil(seconds)} s"
