"""Telling the user how long a running sweep has left, from its start."""

import collections
import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..procedures import Job
from .planning import unit_bytes
from .progress import Progress
from .results import Piece
from .study import Grid, Study
from .timing import Timetable, duration, shape_of

_log = logging.getLogger("tempered_jax")

_TRIAL_SECONDS = 6.0
_SETTLING_SECONDS = 2.0  # the first small units say little of the large ones
_COMPILING_SECONDS = 10.0  # a first unit that is quicker may have been mostly compilation
_SHORT_RUN = 60.0
# A unit beyond any of these may take too long to wait for it.
_MANY_BYTES, _MANY_PRODUCTS, _MANY_HOST_ROWS = 3 * 2**30, 1e12, 8192


class Outlook:
    """It costs a quick sweep nothing, since the sweep's own first units are the trials."""

    def __init__(
        self, progress: Progress, units: Sequence[Grid], levels: int, workers: int
    ) -> None:
        self._progress, self._units = progress, units
        self._times = Timetable(levels, workers)
        self._left = collections.Counter(map(shape_of, units))
        self._began, self._is_due = time.monotonic(), False

    def begin(
        self, study: Study, job: Job, saved: Sequence[Piece], call: Callable[..., Any]
    ) -> None:
        self._progress.detail, self._is_due = "timing a few steps", True
        for piece in saved:
            self._times.note(piece)
        first = job._replace(sizes=self._units[0].sizes, levels=len(self._units[0].noise))
        seconds = _TRIAL_SECONDS if _is_slow(study, first) else 0
        self._times.measure(study, self._units, job, call, seconds)
        self._update(is_settled=True)

    def finish(self, piece: Piece) -> None:
        self._progress.done += piece.unit.cells
        self._times.note(piece)
        self._left -= {shape_of(piece.unit): 1}  # type: ignore[arg-type]
        elapsed, finished = time.monotonic() - self._began, len(self._units) - self._left.total()
        is_timed = self._left.keys() <= self._times.timed.keys()
        is_short = is_timed and self._times.estimate(self._left).likely < _SHORT_RUN
        has_run = elapsed > (_SETTLING_SECONDS if finished > 1 else _COMPILING_SECONDS)
        self._update(is_settled=is_short or has_run)

    def _update(self, is_settled: bool) -> None:
        left = self._times.estimate(self._left)
        if math.isnan(left.likely) or not is_settled:
            return
        words = "under a minute" if left.likely < _SHORT_RUN else f"about {duration(left.likely)}"
        self._progress.left = f"{words} left"
        if self._is_due:
            self._is_due = False
            is_open = self._times.paced and left.cautious > _SHORT_RUN
            _log.info("%s will take %s.", self._progress.title, left if is_open else words)


def _is_slow(study: Study, job: Job) -> bool:
    n = job.sizes[-1]
    if study.procedure.runs_on_host:
        return n > _MANY_HOST_ROWS
    products = n * (n + job.test_size) * (job.features + 32)
    return products > _MANY_PRODUCTS or unit_bytes(study, job) > _MANY_BYTES
