"""Whether saved cells came from this very study: compute some of them again, and compare."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from .._precision import array_module
from ..procedures import Stepwise
from ..solvers.status import in_full
from ..tasks import Draw, Task
from .devices import this_machine
from .study import Grid, Study
from .units import Cells, UnitResult, run_unit

_log = logging.getLogger("tempered_jax")

# How closely a cell must agree, and how far inputs are moved to show what round-off can do.
_IN_FLOAT32, _IN_TF32 = (1e-6, 2.0**-22), (1e-2, 2.0**-10)
_NEGLIGIBLE_SHARE = 0.01  # of the labels' variance. Smaller risks compare by their difference.
_SECONDS, _SHARE_OF_SAVED = 3.0, 0.05  # the replay may take the longer of these
_REPLAYS = 5
_SPREADS, _SPREADS_OF_TWO = 3, 1000
_MEASURED = ("test_", "train_", "constant_", "score_", "realised_noise")


def witnesses(results: Sequence[UnitResult], shares_work: bool) -> list[UnitResult]:
    """For each size that time allows, one finished cell with as much noise as there is."""
    finished = sorted(
        (result.unit.noise[level], -result.unit.seeds[seed], place, level, seed, size)
        for place, result in enumerate(results)
        for level, size, seed in np.argwhere(result.finished).tolist()
    )
    by_size = {results[cell[2]].unit.sizes[cell[5]]: cell[2:] for cell in finished}
    sizes, runs = sorted(by_size), collections.defaultdict(set)
    for n in sizes[:1] + sizes[::-1]:  # sizes that shared a unit are replayed together
        runs[by_size[n][:3]].add(by_size[n][3])

    found: list[UnitResult] = []
    budget = max(_SECONDS, _SHARE_OF_SAVED * sum(result.seconds for result in results))
    for (place, level, seed), own in runs.items():
        result = results[place]
        cost = (
            result.seconds / len(result.unit.seeds) / (1 if shares_work else len(result.unit.noise))
        )
        if cost <= budget or not found:
            chosen = [level], sorted(own) if cost <= budget else [min(own)], [seed]
            axes = zip(result.unit.coords.values(), chosen, strict=True)
            unit = Grid(*(tuple(axis[i] for i in indices) for axis, indices in axes))
            cells = {name: values[np.ix_(*chosen)] for name, values in result.cells.items()}
            found.append(result._replace(unit=unit, cells=cells, history=None))
            budget -= cost
    return found


def mismatch(study: Study, saved: Iterable[UnitResult]) -> str | None:
    """What the study no longer gives of these cells, if anything.

    A learner that does not repeat, or that magnifies round-off, shows its own scatter in further
    replays. A saved cell must then lie within three times their spread of the nearest.
    """
    for result in saved:
        # A GPU trains in TF32, with kernels that each process chooses anew by timing them.
        is_off_cpu = result.device != "cpu" or this_machine().is_accelerator
        is_rough = is_off_cpu and isinstance(study.procedure.fit, Stepwise)
        tolerance, nudge = _IN_TF32 if is_rough else _IN_FLOAT32
        replays: list[Cells] = []
        for replay in _replays(study, result.unit, nudge):
            replays.append(replay)
            gap = min(_gap(result.cells, each) for each in replays)
            pairs = itertools.combinations(replays, 2)
            spread = max((_gap(*pair) for pair in pairs), default=1)
            if gap <= tolerance or gap > _SPREADS_OF_TWO * spread:
                break
        if gap > tolerance and gap > _SPREADS * spread:
            gaps = _gaps(result.cells, replays[0])
            name = max(gaps, key=lambda name: gaps[name].max())
            size = gaps[name].argmax()
            was = result.cells[name].flat[size]
            now = replays[0][name].flat[size] if name in replays[0] else np.nan
            reason = in_full(replays[0]["reason"].flat[size])
            return (
                "the learner, the noise model or a metric has changed. At n = "
                f"{result.unit.sizes[size]}, {name} was {was:.8g} and is now {now:.8g}. {reason}"
            ).strip()
        if gap > tolerance:
            _log.info("The learner does not repeat exactly. The saved cells fit its scatter.")
            break
    return None


def _replays(study: Study, unit: Grid, nudge: float) -> Iterator[Cells]:
    for count in range(_REPLAYS):
        # Batching and the device change the round-off of all but a plain fit.
        is_nudged = count and not study.procedure.runs_on_host
        task = _nudged(study.task.at(unit.sizes[-1]), nudge, count) if is_nudged else study.task
        yield run_unit(dataclasses.replace(study, task=task), unit).cells


def _nudged(task: Task, nudge: float, phase: int) -> Task:
    """The task with its training inputs moved by a share `nudge`. Equal values stay equal."""

    def draw(key: Any, n: int) -> Draw:
        drawn = task.draw(key, n)
        if not (isinstance(drawn.x, np.ndarray | jax.Array) and drawn.x.dtype.kind == "f"):
            return drawn
        return drawn._replace(x=drawn.x * (1 + nudge * array_module().sin(1000 * drawn.x + phase)))

    return dataclasses.replace(task, draw=draw)


def _gap(first: Cells, second: Cells) -> float:
    return max(float(gaps.max()) for gaps in _gaps(first, second).values())


@np.errstate(all="ignore")
def _gaps(first: Cells, second: Cells) -> Cells:
    """The relative differences between two runs' measurements, from 0 to 1."""
    floor, gaps = _NEGLIGIBLE_SHARE * (first["constant_risk"] + first["realised_noise"]), {}
    for name in filter(lambda name: name.startswith(_MEASURED), first):
        a, b = first[name], second.get(name, np.nan)
        gap = np.nan_to_num(np.abs(a - b) / (np.abs(a) + np.abs(b) + floor), nan=1)
        gaps[name] = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)
    return gaps
