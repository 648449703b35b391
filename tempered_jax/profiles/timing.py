"""Estimating how long units will take, from saved units or from a few seconds of small trials."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..procedures import Job
from .study import Grid, Study
from .units import run_piece

type Shape = tuple[tuple[int, ...], int, int]

TRIAL_SECONDS = 12.0

_FIRST_TRIAL = 64
_STEEPEST_GROWTH = 3  # a factorisation's n³
_LEAST_GAIN, _MOST_GAIN = 1.4, 8  # in n, from one trial to the next


class Trial(NamedTuple):
    n: int
    seconds: float  # for one seed and all the unit's noise levels, once compiled
    compiling: float


class Estimate(NamedTuple):
    likely: float
    cautious: float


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
            first = run_piece(study, trial, None, stop_if_late)
            if not first.finished.any():
                raise ValueError(f"The learner failed at n = {n}. {first.cells['reason'].flat[0]}")
            stop_if_late(0)
            warm = run_piece(study, trial, None, stop_if_late).seconds
        except TimeoutError:
            break
        except ValueError:  # such as k > n, at a size that the sweep itself may not use
            if n == largest:
                raise
        else:
            trials.append(Trial(n, warm, max(first.seconds - warm, 0)))
            each = max(deadline - time.monotonic() - trials[-1].compiling, 0) / 2
            gain = min((each / warm) ** (1 / _STEEPEST_GROWTH), _MOST_GAIN)
        if n == largest or gain < _LEAST_GAIN:
            break
        n = min(round(n * gain), largest)
    return trials


def from_trials(unit: Grid, levels: int, trials: Sequence[Trial]) -> Estimate:
    """The time of `unit`, once compiled, from trials that had `levels` noise levels.

    Beyond the last trial, the likely time follows the last two (growing at least as n), and the
    cautious one grows as n³. The cautious one also supposes that sizes share no work.
    """
    log_n, log_seconds = np.log([(trial.n, trial.seconds) for trial in trials]).T
    growth = (np.diff(log_seconds) / np.diff(log_n))[-1] if len(trials) > 1 else 1
    wanted = np.log(unit.sizes)
    within, beyond = np.interp(wanted, log_n, log_seconds), np.maximum(wanted - log_n[-1], 0)
    likely = math.exp(within[-1] + np.clip(growth, 1, _STEEPEST_GROWTH) * beyond[-1])
    cautious = np.exp(within + _STEEPEST_GROWTH * beyond).sum()
    share = len(unit.noise) / levels
    likely, cautious = share * likely, max(share, 1) * max(likely, cautious)
    return Estimate(len(unit.seeds) * likely, len(unit.seeds) * cautious)


def from_saved(seconds: Sequence[float]) -> Estimate:
    return Estimate(float(np.median(seconds)), max(seconds))


def from_pace(study: Study, units: Sequence[Grid], job: Job) -> dict[Shape, Estimate]:
    """The times of units whose learner can time itself, by `shape_of`."""
    assert study.procedure.seconds is not None
    return {
        (sizes, levels, seeds): Estimate(
            *np.multiply(seeds, study.procedure.seconds(job._replace(sizes=sizes, levels=levels)))
        )
        for sizes, levels, seeds in set(map(shape_of, units))
    }


def estimate(
    units: Sequence[Grid],
    known: Mapping[Shape, Estimate],
    trials: Sequence[Trial],
    levels: int,
    workers: int,
) -> Estimate:
    """The seconds until all of `units` are done. `known` holds times by `shape_of`."""
    times, compiled = [], set()
    for unit in units:
        if (shape := shape_of(unit)) in known:
            times.append(known[shape])
        elif not trials:
            return Estimate(math.nan, math.nan)
        else:
            compiling = 0 if shape in compiled else trials[-1].compiling
            times.append(Estimate(*np.add(from_trials(unit, levels, trials), compiling)))
            compiled.add(shape)
    if not times:
        return Estimate(0.0, 0.0)
    return Estimate(*np.maximum(np.sum(times, axis=0) / workers, np.max(times, axis=0)).tolist())
