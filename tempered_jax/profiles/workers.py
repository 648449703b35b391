"""Who runs a sweep's units: this process, unless there is a Dask client."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..procedures import Batched, Stepwise
from . import replay
from .devices import Machine, this_machine
from .folder import Folder
from .study import Grid, Study
from .units import UnitResult, run_unit

if TYPE_CHECKING:
    from .cluster import Cluster


class ThisProcess:
    """Runs units one after another. `Cluster` offers the same methods."""

    def __init__(self, study: Study, folder: Folder | None) -> None:
        self._study, self._folder = study, folder

    def machines(self) -> list[Machine]:
        return [this_machine()]

    def call[R](self, function: Callable[[Study], R]) -> R:
        return function(self._study)

    def run(self, units: list[Grid], report: Callable[[str], None]) -> Iterator[UnitResult]:
        for unit in units:
            yield self.run_one(unit, report)

    def run_one(self, unit: Grid, report: Callable[[str], None]) -> UnitResult:
        """`report` hears in a few words what is going on, at the start and after each step."""
        doing = f"running {unit.label}"
        report(doing)
        iterates = isinstance(self._study.procedure.fit, Stepwise)
        checkpoints = self._folder.checkpoint_folder(unit) if self._folder and iterates else None
        return run_unit(self._study, unit, checkpoints, lambda i: report(f"{doing}, step {i}"))


@contextlib.contextmanager
def open_workers(
    study: Study, folder: Folder | None, client: Any
) -> Iterator["ThisProcess | Cluster"]:
    if client is None:
        yield ThisProcess(study, folder)
        return
    if not hasattr(client, "register_plugin"):
        raise TypeError(
            f"client must be a dask.distributed.Client, not {client!r}. Pass a scheduler's "
            "address or a cluster to Client() first."
        )
    from .cluster import connected

    # With a folder, a resumed sweep takes the place of the copy that a killed one left behind.
    name = f"{folder.fingerprint[:16]}-{folder.path}" if folder else None
    with connected(client, ThisProcess(study, folder), name) as cluster:
        yield cluster


def check_saved(study: Study, folder: Folder, saved: list[UnitResult], workers: Any) -> None:
    """Refuse the folder unless its cells come out again."""
    cells = replay.witnesses(saved, shares_work=isinstance(study.procedure.fit, Batched))
    if cells and (difference := workers.call(functools.partial(replay.mismatch, saved=cells))):
        raise folder.refusal(difference)


def smallest(machines: list[Machine]) -> Machine:
    """The machine to plan for, since any unit may land on any of them."""
    return min(machines, key=lambda machine: (machine.room, machine))
