"""A file of eigenvalues: a list of numbers, or named columns with their multiplicities."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.messages import folded, naming
from ..data.tables.files import read_text, unpack
from ..data.tables.layout import cut_out, header_position
from ..data.tables.notation import Dialect
from ..data.tables.values import typed

_NUMBER_LIKE = r"\W*\d"
_SHAPES = (
    'Write one eigenvalue a line, or columns headed "eigenvalue" and "multiplicity". '
    "For one a line with decimal commas, add --decimal ,"
)


def read_eigenvalues(path: Path, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, and their multiplicities if the file has them."""
    with naming(path):
        if not path.is_file():
            raise ValueError("There is no such file.")
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return np.lib.format.read_array(file, allow_pickle=False), None
        dialect = Dialect(**options)
        if dialect.decimal == "," and dialect.separator is None:
            dialect = dataclasses.replace(dialect, separator=";")
        cells, separator = read_text(unpack(path), dialect)
        table = _columns(cells)
        dialect = dataclasses.replace(dialect, separator=separator)
        numbers = typed(table, dialect, [], as_numbers=list(table))
        if (gaps := numbers.isna().any(axis=1)).any():
            raise ValueError(f"Row {gaps.idxmax()} lacks a number.")
        counts = numbers["multiplicity"].to_numpy() if "multiplicity" in numbers else None
        return numbers["eigenvalue"].to_numpy(), counts


def _columns(cells: pd.DataFrame) -> pd.DataFrame:
    filled = cells.map(str.strip) != ""
    table = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if table.empty:
        raise ValueError("The file is empty.")
    if len(table) == 1:
        table = table.T.set_axis([table.index[0]] * table.size)
    if table.shape[1] == 1:
        start = int(np.argmax(table.iloc[:, 0].str.match(_NUMBER_LIKE)))  # below any heading
        return table.iloc[start:].set_axis(["eigenvalue"], axis=1)
    heading = "eigenvalues" if header_position(cells, "eigenvalue") is None else "eigenvalue"
    if header_position(cells, heading) is None:
        raise ValueError(_SHAPES)
    plural = {"eigenvalues": "eigenvalue", "multiplicities": "multiplicity"}
    table = cut_out(cells, heading, []).rename(columns=folded).rename(columns=plural)
    return table.filter(["eigenvalue", "multiplicity"])
