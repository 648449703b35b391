"""Running one unit of work: `measure` for a block of cells, with what the learner can share."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..measurement.draws import with_arrays
from ..measurement.host import fit_each
from ..procedures import Batch, Batched, Fits, Steps, Stepwise
from .averaging import averaged_cells
from .distribution.sharding import shard
from .machines import package_versions, this_machine
from .results import Piece
from .scoring import Cells, cells_of
from .storage.checkpoints import Checkpoints
from .study import Grid, Study


def run_piece(
    study: Study, unit: Grid, checkpoint_folder: Path | None, on_step: Callable[[int], None]
) -> Piece:
    """Run `unit` and time it. An iterative learner saves its state as it goes, given a folder."""
    checkpoints, history = Checkpoints(None if study.is_watched else checkpoint_folder), None

    def states(steps: Steps) -> Iterator[Any]:
        step, state = checkpoints.restore(steps)
        yield state
        while not steps.done(state):
            state, step = jax.block_until_ready(steps.advance(state)), step + 1
            checkpoints.save_if_due(step, state)
            on_step(step)
            yield state

    with jax.enable_x64(study.precision == "float64"):
        if study.averages_noise:
            cells = averaged_cells(study, unit)
        else:
            batch, labels = study.draw(unit)
            frames = [cells_of(study, fits, labels) for fits in _fits(study, batch, states)]
            cells, history = frames[-1], _over_steps(frames) if study.is_watched else None
    seconds = time.monotonic() - checkpoints.started
    return Piece(unit, cells, seconds, this_machine().device, package_versions(), history)


def _fits(
    study: Study, batch: Batch, states: Callable[[Steps], Iterator[Any]]
) -> Iterator[list[Fits]]:
    """The fits at each size: at the end, or in a watched study at the start and after each step."""
    fit = study.procedure.fit
    if not isinstance(fit, Batched | Stepwise):
        yield [fit_each(study.procedure, batch, targets) for targets in batch.labels]
        return
    batch, gather = shard(fit, with_arrays(batch))
    if isinstance(fit, Batched):
        yield list(map(gather, fit.many(batch)))
        return
    steps = fit.steps(batch)
    for state in states(steps):
        if study.is_watched:
            yield [gather(steps.read(state))]
    if not study.is_watched:
        yield [gather(steps.read(state))]


def _over_steps(frames: list[Cells]) -> Cells:
    history = {name: np.stack([frame[name] for frame in frames], axis=-1) for name in frames[0]}
    steps = np.broadcast_to(np.arange(len(frames), dtype=float), history["status"].shape)
    frames[-1]["step"] = steps[..., -1]
    return {"step": steps, **history}
