"""Giving each column a type: numbers, dates or text, with missing cells marked."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api import types

from ..messages import counted, folded, option, quoted, tidy, words
from .notation import MISSING, NO_NUMBER, VOID, Dialect, mark_evidence, parse_column, parse_dates

_POSTCODE = re.compile(r"(.+ )?(zip|zip ?code|post(al)? ?code|plz|fips)5?")
_CODE = re.compile(r"\b(code|state|county|region|district|department|type|class|category)$")
_QUANTITY = re.compile(r"\b(\w*time|hhmm|hours?|days?|doy|age|amount|price|count|quantity)$")
_SAMPLED_CELLS = 500
_LONGEST_MARKER = 12
_ALL_BUT_ALL = 0.9  # with this share of numbers, the rest are slips and not categories


def typed(
    table: pd.DataFrame,
    dialect: Dialect,
    notes: list[str],
    *,
    as_text: Collection[str] = (),
    as_numbers: Collection[str] = (),
    as_classes: Collection[str] = (),
) -> pd.DataFrame:
    """Columns of floats, of dates, or of tidy text as categories. Some must be one or the other."""
    postcodes = (name for name in table if _POSTCODE.fullmatch(words(name)))
    as_text = {*as_text, *(name for name in postcodes if name not in as_numbers)}
    distinct = {
        name: _distinct(column, dialect)
        for name, column in table.items()
        if name in as_text or not _is_measured(column)
    }
    evidence = {
        name: mark_evidence(cells) for name, (_, cells) in distinct.items() if name not in as_text
    }
    proven = {mark for mark, _ in evidence.values() if mark}
    columns = {}
    for name, column in table.items():
        if name not in distinct:
            columns[name] = _measured(column, dialect)
            continue
        codes, cells = distinct[name]
        values = None
        coded = name not in as_numbers and _are_codes(name, cells)
        if not (name in as_text or coded or is_text(column)):
            mark = _decimal_mark(name, *evidence[name], proven, dialect)
            if not (name in as_classes and _has_named_class(cells, mark)):
                values = _parsed(column, codes, cells, mark, dialect, name in as_numbers, notes)
        if values is None:
            places, texts = pd.Index(map(tidy, cells), dtype=object).factorize()
            values = pd.CategoricalIndex(pd.Categorical.from_codes(places, texts))
        columns[name] = values.array.take(codes, allow_fill=True)
    return pd.DataFrame(columns).set_axis(table.index)


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def as_floats(column: pd.Series) -> np.ndarray:
    """Numbers as they are, and dates as days."""
    if types.is_datetime64_any_dtype(column):
        column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return column.to_numpy(float, na_value=np.nan)


def merge_spellings(column: pd.Series, notes: list[str]) -> pd.Series:
    """Write "yes", "Yes" and "YES." all in the commonest of those ways."""
    if not is_text(column):
        return column
    usual: dict[str, str] = {}
    counts = column.value_counts()
    spellings = counts.index[counts > 0]
    merged = {text: usual.setdefault(folded(text), text) for text in spellings}
    # Where nothing else tells the values apart, as in AA, Aa and aa, the case is the value.
    if len(usual) in (1, len(spellings)):
        return column
    notes.append(
        f"In {quoted(column.name)}, merged {counted(len(spellings) - len(usual), 'spelling')} with "
        "another of the same word. --keep-case keeps them apart."
    )
    return column.map(merged).astype("category")


def _is_measured(column: pd.Series) -> bool:
    kinds = (types.is_float_dtype, types.is_integer_dtype, types.is_datetime64_any_dtype)
    return any(is_kind(column) for is_kind in (*kinds, types.is_timedelta64_dtype))


def _measured(column: pd.Series, dialect: Dialect) -> pd.Series:
    column = column.reset_index(drop=True)
    if types.is_datetime64_any_dtype(column):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    return pd.Series(_without_markers(as_floats(column), dialect))


def _without_markers(values: np.ndarray, dialect: Dialect) -> np.ndarray:
    markers = pd.to_numeric(pd.Series([*dialect.missing], dtype=object), errors="coerce")
    return np.where(np.isinf(values) | np.isin(values, markers), np.nan, values)


def _distinct(column: pd.Series, dialect: Dialect) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct cells, or −1 if its cell is missing, and those cells."""
    try:
        codes, found = column.factorize()
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"Column {quoted(column.name)} holds lists or other nested values. Give each number a "
            f"column of its own, or leave it out with {option('drop', str(column.name))}."
        ) from None
    cells, markers = found.astype(object).to_numpy(), set(MISSING)
    if len(cells) > 2 and all(re.fullmatch("[A-Z]{2}|", str(cell)) for cell in cells):
        markers -= {"na"}  # North America, or Namibia
    markers |= set(map(folded, dialect.missing))
    longest = max(_LONGEST_MARKER, *map(len, markers))
    present = np.array(
        [len(text := str(cell).strip()) > longest or text.lower() not in markers for cell in cells],
        bool,
    )
    places = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)
    return places[codes], cells[present]


def _are_codes(name: str, cells: np.ndarray) -> bool:
    """Digits padded with zeros to one width are codes, except on a clock or a calendar."""
    digits = [text for cell in cells[:_SAMPLED_CELLS] if (text := str(cell).strip()).isdecimal()]
    width = max(map(len, digits), default=0)
    full = [text for text in digits if len(text) == width > 1]
    if len(full) <= min(len(cells), _SAMPLED_CELLS) / 2 or _QUANTITY.search(words(name)):
        return False
    padded = re.compile(rf"\s*0\d{{{width - 1}}}\s*")
    if not any(padded.fullmatch(str(cell)) for cell in cells):
        return False
    return max(map(int, full)) > 60 or width > 2 or bool(_CODE.search(words(name)))


def _has_named_class(cells: np.ndarray, mark: str) -> bool:
    """Among classes, "none" or "3+" is one more. A dash or a spreadsheet's error is not."""
    unread = cells[np.isnan(parse_column(cells, mark)[0])]
    return not all(VOID.fullmatch(folded(cell)) for cell in unread)


def _decimal_mark(
    name: str, own: str | None, doubtful: str | None, proven: set[str], dialect: Dialect
) -> str:
    if mark := dialect.decimal or own:
        return mark
    if doubtful is None:
        return "."
    if len(proven) == 1:
        return next(iter(proven))
    if "," not in doubtful and dialect.separator != ";":
        return "."
    raise ValueError(
        f"In column {quoted(name)}, the mark in {quoted(doubtful)} may set off decimals or "
        f"thousands. Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}"
    )


def _parsed(
    column: pd.Series,
    codes: np.ndarray,
    cells: np.ndarray,
    mark: str,
    dialect: Dialect,
    required: bool,
    notes: list[str],
) -> pd.Index | None:
    """The distinct cells as numbers or as dates, or None if the column is text."""
    name, rows = str(column.name), np.bincount(codes[codes >= 0], minlength=len(cells))
    numbers, unit = parse_column(cells, mark)
    values, unread = pd.Index(_without_markers(numbers, dialect)), np.isnan(numbers)
    if 2 * rows[unread].sum() > rows.sum():
        dates = parse_dates(name, cells, dialect.date_order)
        if rows[dates.isna()].sum() < rows[unread].sum():
            values, unread, unit = dates, dates.isna(), ""

    strays = unread.copy()
    strays[unread] = [not NO_NUMBER.fullmatch(folded(cell)) for cell in cells[unread]]
    share = rows[~unread].sum() / (rows[~unread | strays].sum() or 1)
    if not strays.any():
        if unit:
            notes.append(f"Read {quoted(name)} as numbers, without their unit.")
        return None if len(cells) and unread.all() and not required else values
    if required or share >= _ALL_BUT_ALL:
        first = int(np.argmax((codes >= 0) & strays[codes]))
        stray = tidy(cells[codes[first]])
        fixes = (
            f" Correct that cell, or read it as missing with {option('missing', stray)}, or read "
            f"the column as categories with {option('categorical', name)}."
        )
        raise ValueError(
            f"Column {quoted(name)} should hold {'numbers' if values.dtype == float else 'dates'}, "
            f"but row {column.index[first]} has {quoted(stray)}.{'' if required else fixes}"
        )
    if share >= 0.5:
        notes.append(
            f"Read {quoted(name)} as text, since it has {counted(int(rows[strays].sum()), 'cell')} "
            "that cannot be read like the others."
        )
    return None
