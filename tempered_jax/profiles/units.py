"""One unit of work: `measure` for a block of cells, with the work that the learner can share."""

import contextlib
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jaxlib
import numpy as np
import scipy

from .. import __version__
from .._precision import to_host
from ..measurement.draws import Labels, as_targets, with_arrays
from ..measurement.host import fit_each
from ..measurement.scoring import score
from ..procedures import Batch, Batched, Fits, Status, Stepwise
from ..solvers.status import Reason
from .checkpoints import Checkpoints
from .devices import shard, this_machine
from .study import Grid, Metric, Study

type Cells = dict[str, np.ndarray]
"""Variables over (noise, n, seed). "status" and "reason" hold text, and the rest float64."""

TEXT_VARIABLES = ("status", "reason")
_PACKAGES = {"tempered-jax": __version__} | {
    package.__name__: package.__version__ for package in (jax, jaxlib, np, scipy)
}
_NAMES = np.array([status.name.lower() for status in Status], object)
_ADVICE = np.array([status.advice for status in Status], object)


class UnitResult(NamedTuple):
    """The cells of one unit, and what it took to compute them."""

    unit: Grid
    cells: Cells
    seconds: float
    device: str
    packages: dict[str, str]
    history: Cells | None = None  # of a watched study: the cells, with a last axis of measurements
    compiling: float = 0.0  # the part of `seconds` that a like unit would not need again

    @property
    def warm_seconds(self) -> float:
        return max(self.seconds - self.compiling, 1e-6)

    @property
    def finished(self) -> np.ndarray:
        """Which cells need no second try. A failure may have been a passing lack of memory."""
        return self.cells["status"] != "failed"


def run_unit(
    study: Study,
    unit: Grid,
    checkpoint_folder: Path | None = None,
    on_step: Callable[[int], None] = lambda step: None,
) -> UnitResult:
    """Run `unit` and time it. An iterative learner saves its state as it goes, given a folder."""
    checkpoints = Checkpoints(None if study.is_watched else checkpoint_folder)
    with jax.enable_x64(study.precision == "float64"), _compilations() as spans:
        if isinstance(study.procedure.fit, Stepwise):
            frames = _trained_cells(study, study.procedure.fit, unit, checkpoints, on_step)
        else:
            frames = [(_averaged_cells if study.averages_noise else _fitted_cells)(study, unit)]
    history = _over_steps(frames) if study.is_watched else None
    seconds, device = time.monotonic() - checkpoints.started, this_machine().device
    compiling, reached = 0.0, 0.0
    for start, end in sorted(spans):  # which nest, and overlap between threads
        compiling, reached = compiling + max(end - max(start, reached), 0), max(end, reached)
    return UnitResult(unit, frames[-1], seconds, device, _PACKAGES, history, compiling)


@contextlib.contextmanager
def _compilations() -> Iterator[list[tuple[float, float]]]:
    """When JAX began and ended each trace, lowering and compilation."""
    spans = []

    def listen(event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            spans.append((start_time, end_time))

    jax.monitoring.register_event_time_span_listener(listen)
    try:
        yield spans
    finally:
        jax.monitoring.unregister_event_time_span_listener(listen)


def blank(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A variable with nothing measured yet."""
    return np.full(shape, "", object) if name in TEXT_VARIABLES else np.full(shape, np.nan)


def _fitted_cells(study: Study, unit: Grid) -> Cells:
    if not isinstance(fit := study.procedure.fit, Batched):
        batch, labels = study.draw(unit)
        return _cells(study, [fit_each(study.procedure, batch, y) for y in batch.labels], labels)
    batch, labels = study.draw(unit, this_machine().is_accelerator)
    batch, gather = shard(fit, with_arrays(batch))
    return _cells(study, list(map(gather, fit.many(batch))), labels)


def _trained_cells(
    study: Study,
    fit: Stepwise,
    unit: Grid,
    checkpoints: Checkpoints,
    on_step: Callable[[int], None],
) -> list[Cells]:
    """The cells at the end, and in a watched study before each step too."""
    batch, labels = study.draw(unit, this_machine().is_accelerator)
    batch, gather = shard(fit, with_arrays(batch))
    steps, frames = fit.steps(batch), []
    step, state = checkpoints.restore(steps)
    while not steps.done(state):
        if study.is_watched:
            frames.append(_cells(study, [gather(steps.read(state))], labels))
        state, step = jax.block_until_ready(steps.advance(state)), step + 1
        checkpoints.save_if_due(step, state)
        on_step(step)
    return [*frames, _cells(study, [gather(steps.read(state))], labels)]


def _over_steps(frames: list[Cells]) -> Cells:
    for step, frame in enumerate(frames):
        frame["step"] = np.full(frame["status"].shape, float(step))
    return {name: np.stack([frame[name] for frame in frames], axis=-1) for name in frames[0]}


def _averaged_cells(study: Study, unit: Grid) -> Cells:
    """The cells of one size, each risk being its mean over every draw of the Gaussian noise.

    If predictions are S y, noise of variance σ² adds σ² |S|² to their expected squared error.
    """
    fit, (batch, labels) = study.procedure.fit, study.draw(Grid((0.0,), unit.sizes, unit.seeds))
    assert isinstance(fit, Batched)
    batch = with_arrays(batch)
    if fit.noise_gains:
        spread, gather = shard(fit, batch)
        fits = gather(*fit.many(spread))
        test, train = (gain[: len(unit.seeds)] for gain in to_host(fit.noise_gains(spread)))
    else:
        fits, test, train = _with_unit_vectors(fit, batch)
    gains = {"test_risk": test, "train_risk": train}
    gains |= {"constant_risk": 1 / unit.sizes[0], "realised_noise": 1.0}
    clean = _cells(study, [fits], labels)
    cells = {name: np.repeat(values, len(unit.noise), axis=0) for name, values in clean.items()}
    for level, variance in enumerate(unit.noise):
        for name, gain in gains.items() if variance else ():
            cells[name][level] += variance * gain
    lost = np.isnan(cells["test_risk"]) & (cells["status"] == "ok")
    cells["status"][lost], cells["reason"][lost] = "round_off", Status.ROUND_OFF.advice
    return cells


def _with_unit_vectors(fit: Batched, batch: Batch) -> tuple[Fits, np.ndarray, np.ndarray]:
    """The batch's fits and noise gains. The n unit vectors, as labels, give the columns of S."""
    seeds, _, n = batch.labels[0].shape
    columns = np.zeros((seeds, n, 1 + n)).swapaxes(1, 2)  # in memory as the solvers want it
    columns[:, :1], columns[:, 1 + np.arange(n), np.arange(n)] = batch.labels[0], 1
    batch, gather = shard(fit, batch._replace(labels=(columns,)))
    test, train, diagnostics = to_host(gather(*fit.many(batch)))
    with np.errstate(over="ignore"):
        misfits = test[:, 1:], train[:, 1:] - columns[:, 1:]
        on_test, on_train = (np.einsum("sij,sij->s", x, x) / x.shape[2] for x in misfits)
    first = {name: np.broadcast_to(x, test.shape[:2])[:, :1] for name, x in diagnostics.items()}
    return Fits(test[:, :1], train[:, :1], first), on_test, on_train


def _cells(study: Study, fits: list[Fits], labels: Labels) -> Cells:
    """The fits at each size, scored: with names for statuses, reasons and the user's metrics."""
    seeds, levels = labels.noisy[0].shape[:2]
    reasons = [np.asarray(each.diagnostics.get("reason", ""), object) for each in fits]
    if this_machine().is_accelerator and not (study.metrics or study.procedure.runs_on_host):
        numbers = [each._replace(diagnostics={**each.diagnostics, "reason": None}) for each in fits]
        scores = jax.device_get(_compiled_scores(numbers, labels, study.task.n_classes))
    else:
        fits, labels = to_host((fits, labels))
        scores = _scores(fits, labels, study.task.n_classes)
    cells: Cells = {}
    for size, each in enumerate(zip(scores, reasons, fits, strict=True)):
        for name, values in _named(study, *each, labels, size).items():
            cells.setdefault(name, blank(name, (levels, len(fits), seeds)))[:, size] = values.T
    return cells


def _scores(fits: list[Fits], labels: Labels, n_classes: int | None) -> list[Cells]:
    # `jit` would sort a plain dict, and so the profile's variables.
    return [OrderedDict(score(each, labels, size, n_classes)) for size, each in enumerate(fits)]


_compiled_scores = jax.jit(_scores, static_argnums=2)


def _named(
    study: Study, cells: Cells, own: np.ndarray, fits: Fits, labels: Labels, size: int
) -> Cells:
    codes = cells["status"]
    reasons = np.where(own != "", own, _ADVICE[codes])
    metrics: dict[str, np.ndarray] = {}
    for cell in np.ndindex(codes.shape if study.metrics else 0):
        y_test, noisy = labels.test[cell[0]], labels.noisy[size][cell]
        test, train = (np.asarray(part[cell], float) for part in (fits.test, fits.train))
        constant = np.broadcast_to(as_targets(noisy, study.task.n_classes).mean(axis=0), test.shape)
        pairs = {"test": (y_test, test), "train": (noisy, train), "constant": (y_test, constant)}
        for name, metric in study.metrics.items():
            for part, pair in pairs.items():
                values = metrics.setdefault(f"{part}_{name}", np.full(codes.shape, np.nan))
                if Status(int(codes[cell])).has_value or part == "constant":
                    values[cell], trouble = _guarded(name, metric, *pair)
                    reasons[cell] = reasons[cell] or trouble
    kept = {f"learner_{name}" if name in metrics else name: x for name, x in cells.items()}
    return kept | metrics | {"status": _NAMES[codes], "reason": reasons}


def _guarded(name: str, metric: Metric, y: np.ndarray, scores: Any) -> tuple[float, str]:
    try:
        return float(metric(y, scores)), ""
    except Exception as error:  # such as AUC on one class, which must not cost the whole sweep
        return np.nan, Reason.of(error, f"the metric {name}")
