"""From predictions to the numbers in a profile's cells."""

from typing import Any

import numpy as np

from ..procedures import Fits, Status
from ..solvers.status import Reason
from .batches import Labels, as_targets
from .study import Metric, Study

type Cells = dict[str, np.ndarray]
"""Variables over (noise, n, seed). "status" and "reason" hold text, and the rest float64."""

TEXT_VARIABLES = ("status", "reason")
_RESERVED = ("noise", "n", "seed", "theory_risk")


def score(study: Study, fits: list[Fits], labels: Labels) -> Cells:
    seeds, levels = labels.noisy[0].shape[:2]
    cells: Cells = {}
    for size, seed, level in np.ndindex(len(fits), seeds, levels):
        for name, value in _score_cell(study, fits[size], labels, size, seed, level).items():
            if name not in cells:
                cells[name] = blank(name, (levels, len(fits), seeds))
            cells[name][level, size, seed] = value
    return cells


def blank(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A variable with nothing measured yet."""
    return np.full(shape, "", object) if name in TEXT_VARIABLES else np.full(shape, np.nan)


def _score_cell(
    study: Study, fits: Fits, labels: Labels, size: int, seed: int, level: int
) -> dict[str, Any]:
    n_classes = study.task.n_classes
    y_test, noisy = labels.test[seed], labels.noisy[size][seed, level]
    test, train = (np.asarray(part[seed, level], float) for part in (fits.test, fits.train))
    diagnostics = {
        name: np.broadcast_to(value, fits.test.shape[:2])[seed, level]
        for name, value in fits.diagnostics.items()
    }
    status = Status(int(diagnostics.pop("status", Status.OK)))
    if status.has_value and not (np.isfinite(test).all() and np.isfinite(train).all()):
        status = Status.FAILED
    reason = diagnostics.pop("reason", "") or status.advice

    risk = _squared_error if n_classes is None else _error_rate
    targets = as_targets(noisy, n_classes)
    constant = np.broadcast_to(targets.mean(axis=0), test.shape)
    cell: dict[str, Any] = {}
    for name, metric in {"risk": risk, **study.metrics}.items():
        pairs = {"test": (y_test, test), "train": (noisy, train), "constant": (y_test, constant)}
        for part, pair in pairs.items():
            measurable = status.has_value or part == "constant"
            value, trouble = _measure(name, metric, *pair) if measurable else (np.nan, "")
            cell[f"{part}_{name}"] = value
            reason = reason or trouble
    cell["realised_noise"] = risk(noisy, as_targets(labels.clean[seed, : len(noisy)], n_classes))
    if n_classes is not None:
        # The error rate hides noise that has not yet tipped a decision; the scores show it.
        spread = _within_class_variance(y_test, test) if status.has_value else np.nan
        misfit = _squared_error(targets, train) if status.has_value else np.nan
        cell |= {"score_variance": spread, "score_misfit": n_classes * misfit}
    for name, value in diagnostics.items():
        cell[f"learner_{name}" if name in cell or name in _RESERVED else str(name)] = value
    return {**cell, "status": status.name.lower(), "reason": reason}


def _measure(name: str, metric: Metric, y: np.ndarray, scores: np.ndarray) -> tuple[float, str]:
    try:
        return float(metric(y, scores)), ""
    except Exception as error:  # such as AUC on one class, which must not cost the whole sweep
        return np.nan, Reason.of(error, f"the metric {name}")


def _squared_error(y: np.ndarray, predictions: np.ndarray) -> float:
    with np.errstate(over="ignore"):  # a risk beyond float64 is infinite
        return float(np.mean(np.square(predictions - y)))


def _error_rate(y: np.ndarray, scores: np.ndarray) -> float:
    is_constant = scores.strides[0] == 0  # one row, broadcast
    return float(np.mean((scores[:1] if is_constant else scores).argmax(axis=1) != y))


def _within_class_variance(y: np.ndarray, scores: np.ndarray) -> float:
    """How much the scores of one class's test points scatter, summed over the scores."""
    totals = np.transpose([np.bincount(y, column) for column in scores.T])
    return scores.shape[1] * _squared_error(totals[y] / np.bincount(y)[y, None], scores)
