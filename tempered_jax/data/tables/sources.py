"""From a path or a DataFrame to a table with named columns."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from . import files
from .dialect import Dialect
from .layout import column_names, cut_out, header_position
from .wording import listed, option, quoted

type Source = str | os.PathLike[str] | pd.DataFrame

FEWEST_ROWS = 20


class Opened(NamedTuple):
    cells: pd.DataFrame
    dialect: Dialect  # with the separator that was found
    original: pd.DataFrame | None = None  # where the source was a DataFrame already


def open_table(source: Source, column: Any, dialect: Dialect, notes: list[str]) -> Opened:
    """The table in `source` that has this column."""
    if isinstance(source, pd.DataFrame):
        files.check_cells(*source.shape)
        if column in source.index.names and column is not None and column not in source:
            source = source.reset_index(column)
        return Opened(source.set_axis(column_names(source.columns), axis=1), dialect, source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"A table must be a path or a pandas DataFrame, not a {type(source).__name__}. "
            "For arrays, use tasks.from_arrays."
        )
    file = files.unpack(Path(source).expanduser())
    if file.suffix in files.FRAME_READERS:
        return open_table(files.FRAME_READERS[file.suffix](file), column, dialect, notes)
    if file.suffix in files.EXCEL_SUFFIXES:
        cells = _choose_sheet(files.read_sheets(file, dialect.sheet), column, notes)
        files.check_cells(*cells.shape)
        return Opened(cut_out(cells, column, notes), dialect)
    if file.suffix not in files.TEXT_SUFFIXES and dialect.separator is None:
        raise ValueError(
            "Save it as .csv, .tsv, .jsonl, .xlsx, .parquet or .feather. If it is text under "
            f"another name, give its separator, as in {option('separator', ';')}."
        )
    cells, separator = files.read_text(file, dialect)
    return Opened(cut_out(cells, column, notes), dataclasses.replace(dialect, separator=separator))


@contextlib.contextmanager
def naming(source: Source) -> Iterator[None]:
    """Begin an error's message with the file that it is about."""
    try:
        yield
    except ValueError as error:
        if isinstance(source, pd.DataFrame):
            raise
        raise ValueError(f"{source}: {error}") from error


def _choose_sheet(sheets: dict[str, pd.DataFrame], column: Any, notes: list[str]) -> pd.DataFrame:
    named = [name for name, cells in sheets.items() if header_position(cells, column) is not None]
    tables = [name for name in named if len(sheets[name]) > FEWEST_ROWS]
    if len(tables) > 1:
        raise ValueError(
            f"The sheets {listed(tables)} all have a column {quoted(column)}. Choose one, as in "
            f"{option('sheet', tables[0])}."
        )
    name = max(named or sheets, key=lambda name: len(sheets[name]))
    if len(sheets) > 1:
        notes.append(f"Read the sheet {quoted(name)}.")
    return sheets[name]
