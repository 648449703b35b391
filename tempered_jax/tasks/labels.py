"""Checks on inputs and labels, shared by every way of making a task."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from .._checks import check_finite
from .inputs import as_inputs

_FEW_CLASSES = 20


def checked_examples(x: Any, y: ArrayLike, suffix: str = "") -> tuple[Any, np.ndarray]:
    """Inputs with one label each. `suffix` completes their names in errors."""
    x, y = as_inputs(x), np.asarray(y)
    if not x.shape or 0 in x.shape:
        raise ValueError(f"x{suffix} must hold at least one example, but has shape {x.shape}.")
    if y.shape not in [(x.shape[0],), (x.shape[0], 1)]:
        raise ValueError(
            f"y{suffix} must hold one label for each of the {x.shape[0]} rows of x{suffix}, "
            f"but has shape {y.shape}."
        )
    return x, y.reshape(-1)


def checked_targets(name: str, y: np.ndarray) -> np.ndarray:
    """Regression labels, in float64."""
    if y.dtype.kind in "OSU":
        raise TypeError(f'{name} holds text or objects. For classes, pass kind="classification".')
    check_finite(name, y)
    return y.astype(float)


def checked_classes(name: str, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Class numbers 0 … K−1, as integers."""
    valid = np.isin(y, np.arange(n_classes))
    if not valid.all():
        raise ValueError(
            f"{name} must be class numbers from 0 to {n_classes - 1}, but include {y[~valid][0]}."
        )
    return y.astype(int)


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in sorted order, and each label's number among them."""
    import pandas as pd

    numbers, classes = pd.factorize(y, sort=True)
    if (numbers < 0).any():
        raise ValueError(f"The labels have {(numbers < 0).sum()} missing values. Drop those rows.")
    if len(classes) < 2:
        raise ValueError(f"Classification needs two classes, but every label is {classes[0]}.")
    if y.dtype.kind == "f" and len(classes) > len(y) / 2 and (classes % 1).any():
        raise ValueError(
            f"The {len(y)} labels take {len(classes)} different values, which look like "
            'measurements and not classes. Pass kind="regression".'
        )
    return classes, numbers


def infer_kind(y: np.ndarray) -> str:
    """Text, booleans and a few whole numbers are classes. Anything else is a measurement.

    A few is up to 20 values that repeat. More are classes only if numbered 0 … K−1 or 1 … K and
    about equally common, as in CIFAR-100. Counts and ages are not so even.
    """
    if y.dtype.kind not in "iuf":
        return "classification" if y.dtype.kind in "bOSTU" else "regression"
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    if len(values) < 2 or (values % 1).any():
        return "regression"
    few = len(values) <= _FEW_CLASSES and counts.mean() >= 2
    numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()
    balanced = counts.mean() >= 10 and counts.max() <= 4 * counts.min()
    return "classification" if few or (numbered and balanced) else "regression"
