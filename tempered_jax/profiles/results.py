"""Gathering finished units, in any order, into the cells of one grid."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from .dataset import Table
from .planning import unfinished_parts
from .scoring import Cells, blank
from .study import Grid
from .timelines import Timeline, over_time

_PENDING_REASON = "This cell has not been run yet. Run the same sweep again to finish it."
_ALWAYS_PRESENT = ("test_risk", "train_risk", "constant_risk", "realised_noise", "status", "reason")


class Piece(NamedTuple):
    """The cells of one unit, and what it took to compute them."""

    unit: Grid
    cells: Cells
    seconds: float
    device: str
    packages: dict[str, str]
    history: Cells | None = None  # of a watched study: the cells, with a last axis of measurements

    @property
    def finished(self) -> np.ndarray:
        """Which cells need no second try. A failure may have been a passing lack of memory."""
        return self.cells["status"] != "failed"


class Results:
    """The cells of `grid` that are known so far."""

    def __init__(self, grid: Grid, pieces: Iterable[Piece] = ()) -> None:
        self.grid = grid
        self.finished = np.zeros(grid.shape, bool)
        self.seconds = 0.0
        self.versions: set[tuple[str, str]] = set()
        self.errors: dict[str, str] = {}  # this run's errors' and warnings' messages, by reason
        self._devices: set[str] = set()
        self._table = Table(grid)
        self._timelines: list[Timeline] = []
        pending = {name: blank(name, grid.shape) for name in _ALWAYS_PRESENT}
        pending["status"].fill("pending")
        pending["reason"].fill(_PENDING_REASON)
        self._table.variables.update(pending)
        for piece in pieces:
            self.add(piece)

    def add(self, piece: Piece) -> None:
        """Take those of the piece's cells that lie in the grid and are not finished already."""
        places = self._table.locate(piece.unit)
        wanted = (places >= 0).all(axis=0) & ~self.finished[tuple(places)]
        if not wanted.any():
            return
        places = places[:, wanted]
        self._table.put(places, {name: values[wanted] for name, values in piece.cells.items()})
        if piece.history:
            history = {name: values[wanted] for name, values in piece.history.items()}
            self._timelines.append(Timeline(places, history))
        self.finished[tuple(places)] = piece.finished[wanted]
        self.seconds += piece.seconds * float(wanted.mean())
        self.versions.update(piece.packages.items())
        self._devices.add(piece.device)

    def left_of(self, units: Iterable[Grid]) -> list[Grid]:
        """What remains to be run of a plan for the whole grid."""
        missing = ((unit, ~self.finished[tuple(self._table.locate(unit))]) for unit in units)
        return [part for unit, cells in missing for part in unfinished_parts(unit, cells)]

    def covers(self, unit: Grid) -> bool:
        places = self._table.locate(unit)
        return bool((places >= 0).all() and self.finished[tuple(places)].all())

    def profile(self, frame: xr.Dataset) -> xr.Dataset:
        """The cells, joined to the coordinates, attributes and theory in `frame`."""
        cells = self._table.dataset()
        if self._timelines:
            cells = over_time(cells, self._timelines)
        profile = cells.assign(frame.data_vars).assign_attrs(frame.attrs)
        packages: dict[str, list[str]] = {}
        for name, version in sorted(self.versions):
            packages.setdefault(name, []).append(version)
        return profile.assign_attrs(
            device=", ".join(sorted(self._devices)) or frame.attrs["device"],
            packages=json.dumps({name: ", ".join(used) for name, used in packages.items()}),
        )
