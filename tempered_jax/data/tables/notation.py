"""Numbers and dates as people write them: 1,234.5 and 1 234,5, (12), $3, 3 kg and 31/01/24."""

import collections
import dataclasses
import datetime
import decimal
import itertools
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._checks import check_choice
from ..messages import option, quoted, tidy

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "?", "#n/a"}
VOID = re.compile(r"missing|n\.a|[-–—.]+|[-+]?inf(inity)?|#[a-z/0]+[!?]")  # never a class
NO_NUMBER = re.compile(f"none|unknown|{VOID.pattern}")  # among numbers, a gap

_SAMPLED_CELLS = 500
_PLAIN_FORMS = str.maketrans("−–－．，’\u00a0\u202f\u2009", "---.,'   ")
_CURRENCY = "[$€£¥₹]"

_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d\d|\d{4})(?: \d+:.*)?")
_UNAMBIGUOUS = re.compile(
    r"(?:\d{4}([-/.])\d{1,2}\1\d{1,2}"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d\d|\d{4})"
    r"|[A-Za-z]{3,9}\.?(?: \d{1,2},?)? \d{4})(?:[T ]\d+:.*)?"
)
_MONTHS = 12


@dataclasses.dataclass(frozen=True)
class Dialect:
    """What is None is read off the file. An error asks for it if the file is ambiguous.

    Attributes:
        sheet: The name of an Excel sheet.
        encoding: Of a text file. The default is UTF-8, with or without a byte-order mark.
        separator: The character between cells, or "tab".
        decimal: "." or ",".
        date_order: "dmy" or "mdy", for dates such as 01/02/2024.
        missing: Further spellings of a missing value, such as "-999".
        keep_case: Whether "a" and "A" are different categories.
    """

    sheet: str | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    keep_case: bool = False

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f'separator must be one character or "tab", not {self.separator!r}.')
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ["dmy", "mdy"])
        if isinstance(self.missing, str | int | float):
            object.__setattr__(self, "missing", [self.missing])


def _pattern(mark: str, thousands: str) -> re.Pattern[str]:
    mark, group = re.escape(mark), f"[{thousands} ']"
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY}?) ?(?P<late_sign>-?)"
        rf"(?=(?:{mark})?\d)(?P<whole>(?!0)\d{{1,3}}(?:{group}\d\d)*(?:{group}\d{{3}})+|\d*)"
        rf"(?:{mark}(?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?(?P<last_sign>-?)"
        rf" ?(?P<unit>(?:{_CURRENCY}|[%°℃]|[^\W\d_])(?:[^\W\d_]|[/.²³]){{0,9}}[23]?)?(?(open)\))"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse(cell: Any, mark: str) -> tuple[float, str] | None:
    """A cell's number and the unit written beside it, given the decimal mark."""
    if not isinstance(cell, str):
        is_number = isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)
        return (float(cell), "") if is_number else None
    found = _PATTERNS[mark].fullmatch(cell.translate(_PLAIN_FORMS).strip())
    if found is None:
        return None
    part = found.groupdict("")
    whole = "".join(filter(str.isdecimal, part["whole"]))
    size = float(f"0{whole}.{part['fraction']}{part['exponent']}")
    negative = part["open"] or "-" in part["sign"] + part["late_sign"] + part["last_sign"]
    return -size if negative else size, part["currency"] + part["unit"]


def is_numeral(cell: Any) -> bool:
    return any(parse(cell, mark) for mark in _PATTERNS)


def mark_evidence(cells: Iterable[Any]) -> tuple[str | None, str | None]:
    """The decimal mark that a column's cells prove, and a cell that depends on which it is."""
    marked = (cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    votes: collections.Counter[str | None] = collections.Counter()
    doubtful = None
    for cell in itertools.islice(marked, _SAMPLED_CELLS):
        point, comma = parse(cell, "."), parse(cell, ",")
        if point and comma:
            doubtful = cell if point != comma else doubtful
        else:
            votes["." if point else "," if comma else None] += 1
    return (votes.most_common(1)[0][0] if votes else None), doubtful


def parse_column(cells: np.ndarray, mark: str) -> tuple[np.ndarray, str]:
    """The numbers that come in the column's usual unit, with NaN for other cells, and that unit."""
    if mark == "." and all(isinstance(cell, str) and "_" not in cell for cell in cells):
        try:
            return cells.astype(float), ""
        except ValueError:
            pass  # not all plain, so each cell needs the pattern
    parsed = [parse(cell, mark) or (math.nan, None) for cell in cells]
    units = collections.Counter(unit for _, unit in parsed if unit is not None)
    usual = units.most_common(1)[0][0] if units else ""
    return np.array([x if unit == usual or x == 0 else math.nan for x, unit in parsed]), usual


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
