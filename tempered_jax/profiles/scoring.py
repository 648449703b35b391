"""A unit's cells as a profile holds them: with names for statuses, reasons and the user's metrics."""

from typing import Any

import numpy as np

from ..measurement.draws import Labels, as_targets
from ..measurement.scoring import score
from ..procedures import Fits, Status
from ..solvers.status import Reason
from .study import Metric, Study

type Cells = dict[str, np.ndarray]
"""Variables over (noise, n, seed). "status" and "reason" hold text, and the rest float64."""

TEXT_VARIABLES = ("status", "reason")
_NAMES = np.array([status.name.lower() for status in Status], object)
_ADVICE = np.array([status.advice for status in Status], object)


def cells_of(study: Study, fits: list[Fits], labels: Labels) -> Cells:
    seeds, levels = labels.noisy[0].shape[:2]
    cells: Cells = {}
    for size, each in enumerate(fits):
        for name, values in _at_size(study, each, labels, size).items():
            cells.setdefault(name, blank(name, (levels, len(fits), seeds)))[:, size] = values.T
    return cells


def blank(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A variable with nothing measured yet."""
    return np.full(shape, "", object) if name in TEXT_VARIABLES else np.full(shape, np.nan)


def _at_size(study: Study, fits: Fits, labels: Labels, size: int) -> dict[str, np.ndarray]:
    cells = score(fits, labels, size, study.task.n_classes)
    codes, own = cells["status"], np.asarray(fits.diagnostics.get("reason", ""), object)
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
                if Status(codes[cell]).has_value or part == "constant":
                    values[cell], trouble = _guarded(name, metric, *pair)
                    reasons[cell] = reasons[cell] or trouble
    kept = {f"learner_{name}" if name in metrics else name: x for name, x in cells.items()}
    return kept | metrics | {"status": _NAMES[codes], "reason": reasons}


def _guarded(name: str, metric: Metric, y: np.ndarray, scores: Any) -> tuple[float, str]:
    try:
        return float(metric(y, scores)), ""
    except Exception as error:  # such as AUC on one class, which must not cost the whole sweep
        return np.nan, Reason.of(error, f"the metric {name}")
