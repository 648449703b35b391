"""Inputs as their owner has them: numbers, sparse matrices, texts or a table's rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse


def as_inputs(x: Any) -> Any:
    """An array or a CSR matrix with a row an example. What is no number stays an object."""
    if sparse.issparse(x):
        return x.tocsr()
    if isinstance(x, list | tuple) and x and isinstance(x[0], str | bytes | Mapping):
        return np.fromiter(x, object)
    try:
        array = np.asarray(x)
    except ValueError:  # examples of different lengths, such as lists of words
        return np.fromiter(x, object)
    if array.dtype.kind in "STU":
        return np.array(x, object)
    if array.dtype == object and hasattr(x, "columns"):
        kinds = {dtype.kind for dtype in x.dtypes}
        return x.to_numpy(float, na_value=np.nan) if kinds <= set("biuf") else array
    return array[:, None] if array.ndim == 1 and array.dtype != object else array


def as_numbers(x: Any) -> np.ndarray:
    """The dense, finite numbers that the built-in learners need."""
    numbers = x.toarray() if sparse.issparse(x) else x
    if numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
        found = "NaN or infinite values" if numbers.dtype.kind == "f" else "text or other objects"
        raise ValueError(
            f"x has {found}, but the built-in and compiled learners need finite numbers. Use an "
            "estimator that takes such inputs, or have tasks.from_table fill and encode them."
        )
    return numbers


def stacked(first: Any, second: Any) -> Any:
    """The rows of both."""
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    return np.concatenate([first, second])


def as_frame(x: np.ndarray, columns: Any) -> Any:
    """Rows of a DataFrame, with the names and types that the empty DataFrame `columns` has."""
    import pandas as pd

    typed = pd.DataFrame(x).astype(dict(enumerate(columns.dtypes)))
    return typed.set_axis(columns.columns, axis=1)
