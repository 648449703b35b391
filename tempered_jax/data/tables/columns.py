"""Columns as a learner gets them: which are inputs, their encoding, and the target's labels."""

import collections
import re
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...tasks.labels import encode_classes, infer_kind
from ..messages import counted, listed, option, quoted, tidy, words
from ..standardising import FITTED_ROWS
from .leaks import number_rows, occurrences
from .notation import is_numeral
from .values import as_floats, is_text

_ID_NAME = re.compile(r"(?i:(^|[\W_])(uu)?id)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_ROW_NUMBER_NAME = re.compile(r"(^|[\W_])(index|key|no|nr|number|row|unnamed)([\W_]|$)", re.I)
_UNIQUE = 0.98  # codes such as postcodes may be this varied, and still be categories
_DENSE = 0.8  # distinct whole numbers that fill this share of their range are a numbering

MOST_CATEGORIES = 50

_FEW_CLASSES = 20
_MOST_CLASSES = 1000


def choose_inputs(
    table: pd.DataFrame, keep: Collection[str], notes: list[str]
) -> tuple[list[str], list[str]]:
    """The columns worth learning from, and the identifiers. None in `keep` is taken for one."""
    constant = [name for name, column in table.items() if column.nunique(dropna=False) < 2]
    rows = number_rows(table)
    counts = np.bincount(rows) // np.gcd.reduce(np.bincount(rows))
    # Copies would hide an identifier. But where most rows recur, any column would look like one.
    shown = counts[rows] if np.median(counts) >= 3 else 1
    distinct_rows = table[occurrences(rows) < shown]
    identifiers = [
        name
        for name, column in distinct_rows.items()
        if name not in (*constant, *keep) and _is_identifier(str(name), column.dropna())
    ]
    if constant:
        notes.append(f"Left out as empty or constant: {listed(constant)}.")
    if identifiers:
        notes.append(
            f"Left out as identifiers or free text: {listed(identifiers)}. To use one, add "
            f"{option('keep', identifiers[0])}."
        )
    for name in identifiers:
        if table[name].nunique() < _DENSE * distinct_rows[name].count():
            notes.append(
                f"Values of {quoted(name)} repeat. If such rows belong together, keep them on one "
                f"side of the split with {option('group', name)}."
            )
    inputs = [name for name in table if name not in (*constant, *identifiers)]
    if not inputs:
        raise ValueError(" ".join(["No column is left to learn from.", *notes]))
    return inputs, identifiers


def describe_inputs(inputs: pd.DataFrame, notes: list[str]) -> None:
    text = [name for name, column in inputs.items() if is_text(column)]
    dates = list(inputs.select_dtypes(["datetime", "datetimetz"]))
    if measured := [name for name in inputs if name not in text]:
        notes.append(
            f"Standardised {counted(len(measured), 'numeric column')} by the mean and spread of "
            f"the training rows: {listed(measured)}."
        )
    if dates:
        notes.append(f"Dates count as numbers of days: {listed(dates)}.")
    if text:
        notes.append(f"Gave each category of the training rows a 0/1 column, in {listed(text)}.")
    if crowded := [name for name in text if inputs[name].nunique(dropna=False) > MOST_CATEGORIES]:
        notes.append(f"Pooled all but the {MOST_CATEGORIES - 1} commonest, in {listed(crowded)}.")
    gaps = inputs.isna().sum()
    for names, treatment in (
        (measured, "with the training mean, and marked them in a 0/1 column"),
        (text, "with a category of their own"),
    ):
        if count := gaps[names].sum():
            where = listed(name for name in names if gaps[name])
            notes.append(f"Filled {counted(count, 'missing cell')} in {where} {treatment}.")


def _is_identifier(name: str, values: pd.Series) -> bool:
    if not is_text(values) and (
        values.dtype != float or not np.array_equal(values, values.round())
    ):
        return False
    count = values.nunique()
    if is_text(values):
        named = bool(_ID_NAME.search(name)) and count > MOST_CATEGORIES
        if named or count <= max(len(values) / 2, 10):
            return named
        return count > _UNIQUE * len(values) or values.str.isdecimal().mean() < 0.5
    if _ID_NAME.search(name):
        return count > 10
    if count < max(len(values), 10):
        return False
    return bool(_ROW_NUMBER_NAME.search(name)) or count >= _DENSE * (np.ptp(values) + 1)


class Inputs(NamedTuple):
    """A table's input columns. Every split gives the same number of features, as batches need."""

    numbers: np.ndarray  # (rows, numeric columns), NaN where missing
    gapped: np.ndarray  # which of those columns have a missing cell
    categories: np.ndarray  # (rows, text columns), as codes
    width: int  # the most 0/1 columns that the categories can take

    @classmethod
    def of(cls, table: pd.DataFrame, training_rows: int) -> Self:
        """From a table whose rows after the first `training_rows` are a separate test set."""
        columns = [column for _, column in table.items()]
        numbers = [as_floats(column) for column in columns if not is_text(column)]
        codes = [pd.factorize(column)[0] for column in columns if is_text(column)]
        matrix = np.array(numbers, float).reshape(-1, len(table)).T
        return cls(
            matrix,
            np.isnan(matrix[:training_rows]).any(axis=0),
            np.array(codes, int).reshape(-1, len(table)).T,
            sum(min(len(pd.unique(code[:training_rows])), MOST_CATEGORIES) for code in codes),
        )

    def encode(
        self, train: np.ndarray, test: np.ndarray, n: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features of the first n training rows, and of the test rows. No n changes them.

        They are standardised numbers, then marks for missing ones, then a 0/1 column a category.
        """
        rows, fitted_on = np.concatenate([train[:n], test]), train[:FITTED_ROWS]
        numbers, one_hot, start = self.numbers[rows], np.zeros((len(rows), self.width)), 0
        for codes in self.categories.T + 1:  # so that a gap is 0
            places = _places(np.bincount(codes[fitted_on], minlength=codes.max() + 1))
            own = places[codes[rows]]
            one_hot[own >= 0, start + own[own >= 0]] = 1
            start += places.max() + 1
        scaled = _standardised(numbers, self.numbers[fitted_on])
        x = np.hstack([scaled, np.isnan(numbers[:, self.gapped]), one_hot])
        return x[: len(train[:n])], x[len(train[:n]) :]


def _standardised(numbers: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`numbers` by the mean and spread of `known`, as scikit-learn's scaler rounds. A gap is 0."""
    # A column that does not vary in these rows has no scale, and nothing to teach.
    varies = np.fmax.reduce(known) > np.fmin.reduce(known)
    known = np.where(varies, known, 0)
    count = np.sum(~np.isnan(known), axis=0)
    mean = np.nansum(known, axis=0) / count
    first, second = (np.nansum((known - mean) ** power, axis=0) for power in (1, 2))
    variance, round_off = (second - first**2 / count) / count, count * np.finfo(float).eps
    spread = np.sqrt(
        np.where(variance > round_off * variance + (round_off * mean) ** 2, variance, 1)
    )
    return np.where(varies & ~np.isnan(numbers), (numbers - mean) / spread, 0)


def _places(counts: np.ndarray) -> np.ndarray:
    """Each category's 0/1 column, or −1. Of too many, the rare and the unseen share the last."""
    seen = np.flatnonzero(counts)
    own = np.sort(seen[np.argsort(counts[seen], kind="stable")][1 - MOST_CATEGORIES :])
    places = np.full(len(counts), len(own) if len(own) < len(seen) else -1)
    places[own] = np.arange(len(own))
    return places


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
    counts = column.cat.remove_unused_categories().value_counts()
    numeric = np.array([is_numeral(cell) for cell in counts.index])
    many = len(counts) > _FEW_CLASSES  # a few values, such as 1, 2 and "3+", are sound classes
    if many and counts[numeric].sum() > len(column) / 2 and not numeric.all():
        others = counts.index[~numeric]
        raise ValueError(
            f"The target {quoted(column.name)} mixes numbers with {listed(others, 3)}. Leave such "
            f"rows out with {option('missing', others[0])}, or add --kind classification."
        )
