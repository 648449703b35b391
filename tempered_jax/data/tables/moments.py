"""When each row was observed, in a table that runs along a date."""

import re

import numpy as np
import pandas as pd

from .values import as_floats, is_text
from .wording import quoted, words

_BIRTH = re.compile(
    r"birth|\b(born|dob|d o b|bday|bdate)\b|geb(urt|oorte)|naiss|nacim|nasc|f[oö]dd"
)
_YEAR = re.compile(r"((fiscal|calendar|survey) )?(year|yr)|jahr|ann[eé]e|a[nñ]o|season")
_CALENDAR = re.compile(
    r"\b(date|datetime|time|timestamp|ts|period|month|quarter|week|day|yearmon\w*)\b"
)
# Years, Excel's days, 202401, 20240131, and Unix times in seconds and in milliseconds.
_SPANS = ((1500, 2200), (2e4, 6e4), (15e4, 22e4), (15e6, 22e6), (3e8, 4e9), (3e11, 4e12))
_FEWEST_MOMENTS = 3
_IN_ORDER = 0.9  # logs hold a few late entries


def find_time(table: pd.DataFrame) -> pd.Series | None:
    """The date that the rows run along, forwards or backwards, as a whole or within entities."""
    for name in sorted(table, key=lambda name: table[name].dtype.kind != "M"):
        if _BIRTH.search(words(name)) or not _is_calendar(table[name]):
            continue
        moments = as_moments(table, name)
        enough = moments.nunique() >= _FEWEST_MOMENTS and moments.count() > _IN_ORDER * len(table)
        if enough and _is_in_order(moments.dropna(), table[moments.notna()]):
            return moments
    return None


def as_moments(table: pd.DataFrame, name: str) -> pd.Series:
    """Numbers that put the rows in the order of this column, with NaN where it has a gap."""
    column = table[name]
    if is_text(column):
        periods = _periods(column)
        if periods is None:
            raise ValueError(
                f"The time column {quoted(name)} has text that cannot be put in order, such as "
                f"{quoted(column.dropna().iloc[0])}. Write it as dates, numbers or periods such "
                "as 2024-Q1."
            )
        return column.map(
            {text: rank for rank, text in enumerate(sorted(periods, key=periods.__getitem__))}
        )
    moments = pd.Series(as_floats(column), name=name)
    if _YEAR.fullmatch(words(name)):
        numeric = {words(other): table[other] for other in table.select_dtypes(float)}
        for part in ("quarter", "month", "day"):
            moments = (1000 * moments + numeric.get(part, 0)).rename(name)
    return moments


def _periods(column: pd.Series) -> dict[str, list[int]] | None:
    """For texts of one pattern, such as "Q1 2024", their numbers with any year first."""
    texts = column.dropna().unique()
    if len({re.sub(r"\d+", "0", text) for text in texts}) > 1:
        return None
    numbers = {text: sorted(re.findall(r"\d+", text), key=lambda n: len(n) != 4) for text in texts}
    return {text: list(map(int, parts)) for text, parts in numbers.items()}


def _is_calendar(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return True
    name = words(column.name)
    named = bool(_YEAR.fullmatch(name) or _CALENDAR.search(name))
    if is_text(column):
        period = r"(1[5-9]|20)\d\d(-(0[1-9]|1[0-2])|[- ]?[QMW]\d\d?)"
        pattern = r".*(1[5-9]|20)\d\d.*" if named else period
        alike = all(re.fullmatch(pattern, text) for text in column.dropna())
        return alike and bool(_periods(column))
    return named and any(low <= column.min() and column.max() <= high for low, high in _SPANS)


def _is_in_order(moments: pd.Series, table: pd.DataFrame) -> bool:
    def one_way(steps: np.ndarray, fewest: int) -> bool:
        forward, count = np.sum(steps > 0), np.count_nonzero(steps)
        return bool(count >= fewest and max(forward, count - forward) >= _IN_ORDER * count)

    steps = np.diff(moments)
    if one_way(steps, 1) or abs(np.corrcoef(moments.rank(), np.arange(len(moments)))[0, 1]) > 0.95:
        return True
    # In a panel the date starts again with each entity, whose rows stand together.
    stays = (np.diff(pd.factorize(column)[0]) == 0 for _, column in table.items())
    return any(one_way(steps[same], max(15, int(np.count_nonzero(steps)) // 3)) for same in stays)
