"""Numbers as people write them: 1,234.5 and 1 234,5, (12) and −12, $3 and 3 kg."""

import collections
import decimal
import itertools
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

_SAMPLED_CELLS = 500
_PLAIN_FORMS = str.maketrans("−–－．，’\u00a0\u202f\u2009", "---.,'   ")
_CURRENCY = "[$€£¥₹]"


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
