"""The target column as labels."""

import collections
from typing import Any

import numpy as np
import pandas as pd

from ...tasks.labels import encode_classes, infer_kind
from .numerals import is_numeral
from .values import as_floats, is_text
from .wording import listed, option, quoted, tidy, words

_FEW_CLASSES = 20
_MOST_CLASSES = 1000


def read_labels(
    column: pd.Series, kind: str | None, notes: list[str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The labels, and the names of the classes. A regression target has none."""
    name = quoted(column.name)
    values = column.to_numpy() if is_text(column) else as_floats(column)
    if column.nunique() < 2:
        raise ValueError(f"The target {name} is {quoted(values[0])} in every row. Choose another.")
    if kind is None and is_text(column):
        _refuse_numbers_with_words(column)
    found = kind or infer_kind(values, words(column.name))
    other = "regression" if found == "classification" else "classification"
    hint = "" if kind or is_text(column) else f" If that is wrong, add {option('kind', other)}."
    if found == "regression":
        notes.append(f"The target {name} is taken as a measurement: regression.{hint}")
        return values, ()

    if column.nunique() > min(len(column) / 2, _MOST_CLASSES):
        raise ValueError(
            f"The target {name} has {column.nunique():,} different values in {len(column):,} rows, "
            f"such as {listed(values[:2])}, which is too many for classes. Choose another target"
            + ("." if is_text(column) else f", or {option('kind', 'regression')}.")
        )
    classes, labels = encode_classes(values)
    notes.append(f"The target {name} is taken as {len(classes)} classes: {listed(classes)}.{hint}")
    return labels, tuple(map(tidy, classes))


def own_labels(
    classes: tuple[str, ...], labels: np.ndarray, original: pd.Series | None
) -> tuple[Any, ...]:
    """Each class as its owner has it: a DataFrame's value, or as pandas reads it from a file."""
    if {name.lower() for name in classes} == {"true", "false"}:
        found: list[Any] = [name.lower() == "true" for name in classes]
    else:
        numbers = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce")
        found = numbers.tolist() if numbers.nunique() == len(classes) else list(classes)
    if original is not None and classes:
        for number, cells in original.astype(object).groupby(labels[: len(original)]):
            usual = collections.Counter(cells).most_common(1)[0][0]
            found[number] = usual.item() if isinstance(usual, np.generic) else usual
    return tuple(found)


def _refuse_numbers_with_words(column: pd.Series) -> None:
    counts = column.value_counts()
    numeric = np.array([is_numeral(cell) for cell in counts.index])
    many = len(counts) > _FEW_CLASSES  # a few values, such as 1, 2 and "3+", are sound classes
    if many and counts[numeric].sum() > len(column) / 2 and not numeric.all():
        others = counts.index[~numeric]
        raise ValueError(
            f"The target {quoted(column.name)} mixes numbers with {listed(others, 3)}. Leave such "
            f"rows out with {option('missing', others[0])}, or add --kind classification."
        )
