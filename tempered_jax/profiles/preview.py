"""The dry run: what a sweep has left to do, and what that will take."""

import collections
import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..procedures import Job, Procedure
from ..tasks import NoiseModel, Task
from . import timing
from .devices import Machine
from .folder import Folder
from .planning import plan, unit_bytes
from .progress import Progress
from .results import Results
from .settings import settings_of
from .study import Grid, Metric, Study, prepare
from .workers import check_saved, open_workers, smallest

_UNITS_LISTED = 20


@dataclasses.dataclass(frozen=True)
class DryRun:
    """What `noise_profile` would do. Print it.

    Attributes:
        units: The units left, each with its `noise` levels, `sizes` and `seeds`.
        memory: The bytes that the largest of them needs on one device.
        uncounted: What that leaves out.
        seconds: The likely time, or NaN if it could not be measured in a few seconds.
        cautious_seconds: The time if all that was not measured turns out badly. It is no bound.
        basis: What the times rest on.
    """

    title: str
    cells: int
    units: tuple[Grid, ...]
    machine: Machine
    workers: int
    memory: float
    uncounted: str
    seconds: float
    cautious_seconds: float
    basis: str

    @property
    def cells_left(self) -> int:
        return sum(unit.cells for unit in self.units)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        if not self.units:
            yield f"{self.title}: all {self.cells} cells are saved, and no units are left."
            return
        units = f"{len(self.units)} unit{'s' * (len(self.units) > 1)}"
        yield f"{self.title}: {self.cells_left} of {self.cells} cells left, in {units}."
        yield from (f"  {unit.label}" for unit in self.units[:_UNITS_LISTED])
        if len(self.units) > _UNITS_LISTED:
            yield f"  and {len(self.units) - _UNITS_LISTED} more"
        yield (
            f"Memory: about {_size(self.memory)} for the largest unit, besides {self.uncounted}. "
            f"There is room for {_size(self.machine.room)} on {self.machine.device}."
        )
        if math.isnan(self.seconds):
            yield f"Time: unknown. {self.basis}"
            return
        workers = f" on {self.workers} workers" if self.workers > 1 else ""
        yield f"Time: {timing.Estimate(self.seconds, self.cautious_seconds)}{workers}. {self.basis}"


def dry_run(
    procedure: Procedure | Callable[..., Any],
    task: Task,
    sizes: Sequence[int] | None = None,
    noise: Sequence[float] | None = None,
    seeds: int = 5,
    seed: int = 0,
    *,
    metrics: Mapping[str, Metric] | None = None,
    noise_model: NoiseModel | None = None,
    average_noise: bool = False,
    precision: str = "float64",
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool = True,
    curves: bool = False,
) -> DryRun:
    """What `noise_profile` would run with these arguments, and the memory and time it needs.

    It refuses what the sweep would refuse, and writes nothing. Where `out` holds no like units to
    go by, it runs the learner at small sizes for about ten seconds, on a worker if there is one.
    With `curves=True` it previews `training_curves`.
    """
    arguments = procedure, task, sizes, noise, seeds, seed, metrics, noise_model, precision
    study, grid, job = prepare(*arguments, curves=curves, average_noise=average_noise)
    folder = None if out is None else Folder(out, settings_of(study))
    if folder:
        folder.check()
    saved = list(folder.saved()) if folder else []
    with (
        Progress("Dry run", show=progress) as shown,
        open_workers(study, None, client) as workers,
    ):
        shown.detail = "waiting for a worker"
        machine = smallest(machines := workers.machines())
        shown.detail = "timing small trials"
        if folder:
            check_saved(study, folder, saved, workers)
        planned = workers.call(functools.partial(plan, grid=grid, job=job, machine=machine))
        units = Results(grid, saved).left_of(planned)
        memory = workers.call(functools.partial(_memory, units=units, job=job, machine=machine))
        times = timing.Timetable(len(grid.noise), len(machines))
        for result in saved:
            if result.device == machine.device:
                times.note(result)
        times.measure(study, units, job, workers.call, timing.TRIAL_SECONDS)

    is_unknown = not getattr(study.procedure.fit, "memory", None)
    return DryRun(
        f"{study.procedure.name} on {task.name}",
        grid.cells,
        tuple(units),
        machine,
        len(machines),
        memory,
        "Python and the stored data" + ", and whatever the learner itself needs" * is_unknown,
        *times.estimate(collections.Counter(map(timing.shape_of, units))),
        _basis(times, units),
    )


def _memory(study: Study, units: Sequence[Grid], job: Job, machine: Machine) -> float:
    sharers = machine.devices if machine.is_accelerator else 1
    needs = (
        math.ceil(seeds / sharers) * unit_bytes(study, job._replace(sizes=sizes, levels=levels))
        for sizes, levels, seeds in set(map(timing.shape_of, units))
    )
    return max(needs, default=0)


def _basis(times: timing.Timetable, units: Sequence[Grid]) -> str:
    untimed = [unit.sizes[-1] for unit in units if timing.shape_of(unit) not in times.timed]
    if not untimed:
        return "It rests on the saved units of the same shape."
    if times.paced:
        return "It rests on the time of a few training steps."
    if not times.trials:
        return (
            f"Not even a small trial ended within {timing.TRIAL_SECONDS:g} s. Run one seed with "
            "`out`, and its units will show."
        )
    reached, needed = max(times.trials), max(untimed)
    rough = f", so n = {needed:,} is a rough extrapolation" if reached < needed else ""
    return f"It rests on trials of one seed up to n = {reached:,}{rough}."


def _size(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{math.ceil(size / 2**20)} MiB"
