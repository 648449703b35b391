"""Dates written as text."""

import datetime
import re

import numpy as np
import pandas as pd

from .wording import option, quoted, tidy

_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d\d|\d{4})(?: \d+:.*)?")
_UNAMBIGUOUS = re.compile(
    r"(?:\d{4}([-/.])\d{1,2}\1\d{1,2}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d\d|\d{4})"
    r"|[A-Za-z]{3,9}\.?(?: \d{1,2},?)? \d{4})(?:[T ]\d+:.*)?"
)
_MONTHS = 12


def parse_dates(name: str, cells: np.ndarray, order: str | None) -> pd.DatetimeIndex:
    """Each cell as a moment in UTC, or NaT if it is no date."""
    texts = [cell.isoformat() if isinstance(cell, datetime.date) else tidy(cell) for cell in cells]
    year_last = [_YEAR_LAST.fullmatch(text) for text in texts]
    clear = [text if _UNAMBIGUOUS.fullmatch(text) else None for text in texts]
    dates = pd.to_datetime(clear, format="mixed", errors="coerce", utc=True)
    found = list(filter(None, year_last))
    # A few such cells among other text are only codes that happen to look like dates.
    if found and (2 * len(found) >= len(cells) or dates.notna().any()):
        day_first = (order or _order(name, found)) == "dmy"
        texts = [match[0] if match else "" for match in year_last]
        others = pd.to_datetime(
            texts, format="mixed", dayfirst=day_first, errors="coerce", utc=True
        )
        dates = others.as_unit("us").where(dates.isna(), dates.as_unit("us"))
    return dates.tz_localize(None)


def _order(name: str, found: list[re.Match[str]]) -> str:
    day_first = any(int(match[1]) > _MONTHS or match[2] == "." for match in found)
    month_first = any(int(match[3]) > _MONTHS for match in found)
    if day_first == month_first:
        raise ValueError(
            f"Column {quoted(name)} has dates such as {quoted(found[0][0])}, and the day may come "
            f"first or second. Say which: {option('date_order', 'dmy')} or "
            f"{option('date_order', 'mdy')}."
        )
    return "dmy" if day_first else "mdy"
