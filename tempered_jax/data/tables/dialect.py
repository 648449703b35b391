"""How a table was written down, where that cannot be seen from the table itself."""

import dataclasses
from collections.abc import Sequence

from ..._checks import check_choice

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "?", "#n/a"}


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
