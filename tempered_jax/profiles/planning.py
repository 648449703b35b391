"""Cutting a grid into units of work that fit in memory."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ..procedures import Batched, Job
from .devices import Machine, this_machine
from .study import Grid, Study

# On a CPU, vmapping over seeds saves only dispatch, so it stops paying once the work is large.
_CPU_BATCH_BYTES = 2**26
_ACCELERATOR_BATCH_SHARE = 0.25
# With more predictions than this, as with hundreds of classes, cells have little work to share.
_MOST_PREDICTION_BYTES = 2**27
_COPIES = 3  # as drawn, as laid out for the learner, and as it works on them


def plan(study: Study, grid: Grid, job: Job, machine: Machine | None = None) -> list[Grid]:
    """Units that cover `grid`. Raises `ValueError` if not even one fit has room on the machine.

    Call it where the units will run, since a learner may ask that host's compiler.
    """
    procedure, machine = study.procedure, machine or this_machine()
    if not getattr(procedure.fit, "is_shardable", True):
        machine = machine._replace(devices=1)
    is_wide = _prediction_bytes(job) > _MOST_PREDICTION_BYTES
    stand_alone = study.averages_noise or is_wide or study.task.by_size
    shares_sizes = isinstance(procedure.fit, Batched) and not stand_alone
    size_groups = [grid.sizes] if shares_sizes else [(n,) for n in grid.sizes]

    units = []
    for sizes in size_groups:
        parts = (job._replace(sizes=sizes, levels=count) for count in _divisors(len(grid.noise)))
        needs = {
            part.levels: unit_bytes(study, part)
            for part in parts
            if part.levels == 1 or _prediction_bytes(part) <= _MOST_PREDICTION_BYTES
        }
        if needs[1] > machine.room:
            raise ValueError(
                f"{procedure.name} at n = {sizes[-1]} needs about {needs[1] / 2**30:,.1f} GiB of "
                f"memory, but the {machine.platform.upper()} that would run it offers "
                f"{machine.room / 2**30:,.1f} GiB. Use smaller sizes."
            )
        levels = max(count for count, need in needs.items() if need <= machine.room)
        seeds = _seeds_at_once(len(grid.seeds), needs[levels], machine)
        seeds = 1 if procedure.runs_on_host else seeds
        blocks = itertools.product(_chunks(grid.seeds, seeds), _chunks(grid.noise, levels))
        units += [Grid(noise, sizes, repeats) for repeats, noise in blocks]
    # Seed by seed, so that a sweep cut short has whole learning curves.
    return sorted(units, key=lambda unit: unit.seeds[0])


def unit_bytes(study: Study, job: Job) -> float:
    """The memory that one seed's job needs: the learner's own, the data and the predictions."""
    fit, n = study.procedure.fit, job.sizes[-1]
    if study.averages_noise:  # a column for each example, or at most for each test point
        columns = min(n, job.test_size) if getattr(fit, "noise_gains", None) else n
        job = job._replace(levels=1 + columns)
    stays_sparse = job.is_sparse and study.procedure.runs_on_host
    is_counted = stays_sparse or getattr(fit, "counts_inputs", False)
    inputs = 0 if is_counted else 8 * (n + job.test_size) * job.features
    memory = getattr(fit, "memory", None)
    return (memory(job) if memory else 0) + _COPIES * (inputs + _prediction_bytes(job))


def _prediction_bytes(job: Job) -> int:
    return 8 * sum(n + job.test_size for n in job.sizes) * job.levels * job.outputs


def batch_room(machine: Machine) -> float:
    """The bytes up to which work is mapped together, and not looped."""
    return _ACCELERATOR_BATCH_SHARE * machine.room if machine.is_accelerator else _CPU_BATCH_BYTES


def _seeds_at_once(seeds: int, need: float, machine: Machine) -> int:
    on_cpu = not machine.is_accelerator
    most = max(1, batch_room(machine) // need) * machine.devices
    if on_cpu:  # whose devices share one memory
        most = min(most, machine.room // need)
    if machine.devices > 1 or not on_cpu:  # an idle device costs more than a second compilation
        return math.ceil(seeds / math.ceil(seeds / most))
    return max(count for count in _divisors(seeds) if count <= most)


def _divisors(count: int) -> list[int]:
    # Equal batches share one compilation.
    return [size for size in range(1, count + 1) if count % size == 0]


def _chunks[T](values: Sequence[T], size: int) -> Iterator[tuple[T, ...]]:
    return (tuple(values[start : start + size]) for start in range(0, len(values), size))
