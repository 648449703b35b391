"""Which columns are inputs, and which say nothing or only name their row."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from .copies import number_rows, occurrences
from .encoding import MOST_CATEGORIES
from .values import is_text
from .wording import counted, listed, option, quoted

_ID_NAME = re.compile(r"(?i:(^|[\W_])(uu)?id)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_ROW_NUMBER_NAME = re.compile(r"(^|[\W_])(index|key|no|nr|number|row|unnamed)([\W_]|$)", re.I)
_UNIQUE = 0.98  # codes such as postcodes may be this varied, and still be categories
_DENSE = 0.8  # distinct whole numbers that fill this share of their range are a numbering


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


def ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row holds the sum of some column of varied, positive numbers."""
    numbers = table.select_dtypes(float)
    body = numbers.iloc[:-1]
    varied = (body.nunique() >= 5) & (body.min() >= 0)
    return bool((np.isclose(numbers.iloc[-1], body.sum(), rtol=1e-4, atol=0) & varied).any())


def _is_identifier(name: str, values: pd.Series) -> bool:
    count = values.nunique()
    if is_text(values):
        named = bool(_ID_NAME.search(name)) and count > MOST_CATEGORIES
        if named or count <= max(len(values) / 2, 10):
            return named
        return count > _UNIQUE * len(values) or values.str.isdecimal().mean() < 0.5
    if values.dtype != float or (values % 1).any():
        return False
    if _ID_NAME.search(name):
        return count > 10
    if count < max(len(values), 10):
        return False
    return bool(_ROW_NUMBER_NAME.search(name)) or count >= _DENSE * (np.ptp(values) + 1)
