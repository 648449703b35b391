"""Finding the table among a sheet's cells: below titles, and without blank rows or footers."""

import collections
import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..messages import counted, folded, is_position, option, tidy
from .notation import MISSING, NO_NUMBER, is_numeral

_HEAD_ROWS = 60
_COMPARED_ROWS = 1000
_COMPARED_COLUMNS = 100
_FOOTER_ROWS = 10
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?")


def header_position(cells: pd.DataFrame, column: Any) -> int | None:
    """Where the fullest of the first rows that name `column` is, if any does."""
    head = _head(cells)
    filled = (head != "").sum(axis=1)
    naming = [
        row
        for row, place in np.argwhere(head == folded(column))
        # A value that recurs among the data is no heading.
        if all((other == head[row]).all() for other in head[head[:, place] == head[row, place]])
        or filled[row] > filled[head[:, place] == head[row, place]].min()
    ]
    return int(max(naming, key=lambda row: filled[row])) if naming else None


def cut_out(cells: pd.DataFrame, column: Any, notes: list[str]) -> pd.DataFrame:
    """The rows under the header that names `column`, or else from the first full row on.

    Where `column` is a number and that row holds data, the columns are named by their numbers.
    """
    if cells.empty:
        raise ValueError("The file is empty.")
    numbered = is_position(column, cells.shape[1])
    start, headed = None if numbered else header_position(cells, column), True
    if start is None:
        counts = (_head(cells) != "").sum(axis=1)
        # A first row of data may have gaps, and must not be taken for a title.
        measured = cells.iloc[:_HEAD_ROWS].map(is_numeral).to_numpy()
        numbers = (counts > 1) & (measured.sum(axis=1) == counts)
        start = int(np.argmax((counts >= 0.65 * counts.max()) | numbers))
        headed = _is_header(cells.iloc[start : start + _COMPARED_ROWS])
    if not headed and not numbered:
        raise ValueError(
            "The first row holds data, so the file has no header to name its columns. Give the "
            f"target's number, from 0, or {option('target', '-1')} for the last column."
        )
    if titles := int((_head(cells)[:start] != "").any(axis=1).sum()):
        notes.append(f"Skipped {counted(titles, 'row')} above the table.")

    header, body = cells.iloc[start], cells.iloc[start + headed :]
    filled = _are_filled(body.to_numpy())
    rows = filled.any(axis=1)
    if headed:
        named = np.array([tidy(name) != "" for name in header])
        rows &= (body != header).any(axis=1).to_numpy()
    else:
        named = filled.sum(axis=0) >= min(2, len(body))
        notes.append("The file has no header, so its columns are numbered from 0.")
    _check_overflow(body, filled, named)
    columns = named | filled.any(axis=0)
    names = column_names(header[columns] if headed else range(columns.sum()))
    body = body.loc[rows, columns].set_axis(names, axis=1)
    return _without_footer(_without_units(body, notes) if headed else body, notes)


def column_names(header: Iterable[Any]) -> list[str]:
    """Tidy names, all different. A second "x" becomes "x (2)"."""
    names: list[str] = []
    seen: collections.Counter[str] = collections.Counter()
    for place, cell in enumerate(header, start=1):
        name = base = tidy(cell) or f"Unnamed {place}"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names


def ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row holds the sum of some column of varied, positive numbers."""
    numbers = table.select_dtypes(float)
    body = numbers.iloc[:-1]
    varied = (body.nunique() >= 5) & (body.min() >= 0)
    return bool((np.isclose(numbers.iloc[-1], body.sum(), rtol=1e-4, atol=0) & varied).any())


def _is_header(cells: pd.DataFrame) -> bool:
    """Whether the first row is unlike those below it."""
    texts = np.frompyfunc(folded, 1, 1)(cells.iloc[:, :_COMPARED_COLUMNS].to_numpy())
    first, body = texts[0], texts[(texts != texts[0]).any(axis=1)]
    names = [cell for cell in first if cell]
    if len(names) > 3 and names == [str(place) for place in range(len(names))]:
        return True  # as pandas writes an array
    votes = []
    for cell, column in zip(first, body.T, strict=True):
        below = collections.Counter(text for text in column if text not in MISSING)
        if cell in MISSING or not below:
            continue
        sample = list(itertools.islice(below, _HEAD_ROWS))
        if cell in below or _is_fraction(cell):
            votes.append(-1)
        elif not is_numeral(cell) and np.mean([is_numeral(text) for text in sample]) > 0.9:
            votes.append(2 if NO_NUMBER.fullmatch(cell) is None else 0)
        elif min(below.values()) > 1 or (is_numeral(cell) and all(map(_is_fraction, sample))):
            votes.append(1)
    if votes:
        return (sum(votes) >= 0 and any(votes)) or (2 in votes and not (first == body).any())
    return not any(map(is_numeral, first))


def _is_fraction(cell: str) -> bool:
    return is_numeral(cell) and bool(re.search(r"[.,]\d", cell))


def _head(cells: pd.DataFrame) -> np.ndarray:
    return np.frompyfunc(folded, 1, 1)(cells.iloc[:_HEAD_ROWS].to_numpy())


def _are_filled(cells: np.ndarray) -> np.ndarray:
    return np.asarray(np.frompyfunc(str.strip, 1, 1)(np.frompyfunc(str, 1, 1)(cells)), bool)


def _check_overflow(body: pd.DataFrame, filled: np.ndarray, named: np.ndarray) -> None:
    """Cells beyond the last name mean that a row was cut in the wrong places."""
    if not named.any():
        raise ValueError("The file is empty.")
    beyond = filled[:, np.flatnonzero(named)[-1] + 1 :].any(axis=1)
    if beyond.any():
        raise ValueError(
            f"Row {body.index[beyond.argmax()]} has cells beyond the last column name. Name every "
            "column, put quotes around cells that hold the separator, or give the right one, as "
            f"in {option('separator', ';')}."
        )


def _without_units(body: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop a first row that has words or nothing wherever the rows below have numbers."""
    if len(body) < 2:
        return body
    numeric = body.iloc[1:_HEAD_ROWS].map(is_numeral).mean() > 0.5
    first = body.iloc[0]
    worded = ~first.map(folded).isin(MISSING)
    # One word among the numbers, beside filled text cells, is a slip in a row of data.
    enough = worded[numeric].sum() > worded[~numeric].any()
    if first[numeric].map(is_numeral).any() or not enough:
        return body
    notes.append(f"Skipped row {body.index[0]}, which has no numbers and looks like units.")
    return body.iloc[1:]


def _without_footer(body: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for _ in range(min(_FOOTER_ROWS, len(body) - 1)):
        words = body.iloc[-1][_are_filled(body.iloc[-1].to_numpy())]
        name, first = words.index[0], words.iloc[0]
        lone_remark = len(words) == 1 and body.shape[1] > 2 and name == body.columns[0]
        summary = _SUMMARY.fullmatch(folded(first)) and (body[name] == first).sum() == 1
        if not (lone_remark or summary):
            break
        notes.append(f"Skipped row {body.index[-1]}, which is a footer.")
        body = body.iloc[:-1]
    return body
