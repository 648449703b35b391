"""Running one unit of work, by the quickest path that the procedure offers."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._precision import to_host
from ..procedures import Batch, Batched, Fit, Fits, Procedure, Status, Steps, Stepwise
from ..solvers.status import Reason
from ..tasks.inputs import stacked
from .averaging import averaged_cells
from .batches import draw_batch
from .distribution.sharding import fit_sharded
from .machines import package_versions, this_machine
from .results import Piece
from .scoring import Cells, score
from .storage.checkpoints import Checkpoints
from .study import Grid, Study


def run_piece(
    study: Study, unit: Grid, checkpoint_folder: Path | None, on_step: Callable[[int], None]
) -> Piece:
    """Run `unit` and time it. An iterative learner saves its state as it goes, given a folder."""
    checkpoints = Checkpoints(checkpoint_folder)

    def train(steps: Steps) -> Fits:
        step, state = checkpoints.restore(steps)
        while not steps.done(state):
            state, step = jax.block_until_ready(steps.advance(state)), step + 1
            checkpoints.save_if_due(step, state)
            on_step(step)
        return steps.read(state)

    with jax.enable_x64(True):
        if history := _watch(study, unit, on_step) if study.is_watched else None:
            cells = {name: values[..., -1] for name, values in history.items()}
        else:
            cells = run_unit(study, unit, train)
    seconds = time.monotonic() - checkpoints.started
    return Piece(unit, cells, seconds, this_machine().device, package_versions(), history)


def _watch(study: Study, unit: Grid, on_step: Callable[[int], None]) -> Cells:
    """Every measurement at the start and after each step, along a new last axis."""
    batch, labels = draw_batch(study, unit)
    assert isinstance(study.procedure.fit, Stepwise)
    steps = study.procedure.fit.steps(batch)

    def measure(state: Any, step: int) -> Cells:
        cells = score(study, to_host([steps.read(state)]), labels)
        return {"step": np.full(cells["status"].shape, step, float), **cells}

    frames = [measure(state := steps.init(), 0)]
    while not steps.done(state):
        frames.append(measure(state := steps.advance(state), len(frames)))
        on_step(len(frames) - 1)
    return {name: np.stack([frame[name] for frame in frames], axis=-1) for name in frames[0]}


def run_unit(study: Study, unit: Grid, train: Callable[[Steps], Fits] = Steps.run) -> Cells:
    """Every measurement of the cells in `unit`. Call it with 64-bit types switched on."""
    if study.averages_noise:
        return averaged_cells(study, unit)
    batch, labels = draw_batch(study, unit)
    procedure, fit = study.procedure, study.procedure.fit
    if isinstance(fit, Batched):
        fits = fit_sharded(procedure, fit.many, batch, split_levels=False)
    elif isinstance(fit, Stepwise):
        fits = fit_sharded(
            procedure,
            lambda sharded: [train(fit.steps(part)) for part in sharded.by_size()],
            batch,
            split_levels=True,
        )
    else:
        fits = [fit_each(procedure, batch, targets) for targets in batch.labels]
    return score(study, fits, labels)


def fit_each(procedure: Procedure, batch: Batch, labels: np.ndarray) -> Fits:
    """The plain fit, once for each seed and noise level of one size's labels."""
    (seeds, levels, n), test_size = labels.shape[:3], batch.x_test[0].shape[0]
    predictions = np.empty((seeds, levels, test_size + n, *labels.shape[3:]))
    diagnostics: dict[str, np.ndarray] = {}
    for seed, level in np.ndindex(seeds, levels):
        # Copies, since a user's function may well change its arguments in place.
        x, y = batch.x[seed][:n].copy(), labels[seed, level].copy()
        fit = _guarded(procedure, batch.keys[seed], x, y, stacked(batch.x_test[seed], x))
        predictions[seed, level] = fit.predictions
        for name, value in fit.diagnostics.items():
            if np.ndim(value) or (name != "reason" and isinstance(value, str | None)):
                raise TypeError(f"The diagnostic {name!r} must be one number, not {value!r}.")
            blank = {"status": Status.OK, "reason": ""}.get(name, np.nan)
            diagnostics.setdefault(name, np.full((seeds, levels), blank, object))
            diagnostics[name][seed, level] = value if name == "reason" else float(value)
    return Fits(predictions[:, :, :test_size], predictions[:, :, test_size:], diagnostics)


def _guarded(procedure: Procedure, *arguments: Any) -> Fit:
    try:
        return procedure.fit(*arguments)
    except Exception as error:  # anyone's code may run here, and it costs this cell alone
        return Fit(np.nan, {"status": Status.FAILED, "reason": Reason.of(error)})
