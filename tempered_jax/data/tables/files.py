"""From a file or a DataFrame to a table of cells with named columns."""

import bz2
import collections
import contextlib
import csv
import dataclasses
import gzip
import io
import itertools
import json
import lzma
import os
import warnings
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from ..messages import RefusalError, find_name, listed, option, parsing, quoted, tidy
from .layout import column_names, cut_out, header_position
from .notation import Dialect

type Source = str | os.PathLike[str] | pd.DataFrame

FEWEST_ROWS = 20
MAX_BYTES = 256 * 2**20
MAX_CELLS = 20_000_000
MAX_COLUMNS = 5_000
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
_EXCEL_SUFFIXES = (".xlsx", ".xlsm")

_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
_SEPARATORS = "\t;,|"  # on a tie the first wins, since commas are the likeliest inside cells
_SAMPLED_LINES = 200
_SAMPLE_ADVICE = "Save a random sample of the rows: the default sizes use about 10,000 of them."


class File(NamedTuple):
    content: bytes  # unpacked
    suffix: str  # of the format, in lower case


class Opened(NamedTuple):
    cells: pd.DataFrame
    dialect: Dialect  # with the separator that was found
    original: pd.DataFrame | None = None  # where the source was a DataFrame already


def open_table(source: Source, column: Any, dialect: Dialect, notes: list[str]) -> Opened:
    """The table in `source` that has this column."""
    if isinstance(source, pd.DataFrame):
        _check_cells(*source.shape)
        if column in source.index.names and column is not None and column not in source:
            source = source.reset_index(column)
        return Opened(source.set_axis(column_names(source.columns), axis=1), dialect, source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"A table must be a path or a pandas DataFrame, not a {type(source).__name__}. "
            "For arrays, use tasks.from_arrays."
        )
    file = unpack(Path(source).expanduser())
    if file.suffix in _FRAME_READERS:
        return open_table(_FRAME_READERS[file.suffix](file), column, dialect, notes)
    if file.suffix in _EXCEL_SUFFIXES:
        cells = _read_sheet(file, dialect.sheet, column, notes)
        return Opened(cut_out(cells, column, notes), dialect)
    if file.suffix not in _TEXT_SUFFIXES and dialect.separator is None:
        raise ValueError(
            "Save it as .csv, .tsv, .jsonl, .xlsx, .parquet or .feather. If it is text under "
            f"another name, give its separator, as in {option('separator', ';')}."
        )
    cells, separator = read_text(file, dialect)
    return Opened(cut_out(cells, column, notes), dataclasses.replace(dialect, separator=separator))


def stem(path: str | os.PathLike[str]) -> str:
    """A file's name without the suffixes of its format and its compression."""
    path = Path(path)
    packed = path.suffix.lower() in (*_DECOMPRESSORS, ".zip")
    known = Path(path.stem).suffix.lower() in _SUFFIXES
    return Path(path.stem).stem if packed and known else path.stem


def unpack(path: Path) -> File:
    """The file, or the one that it compresses. Reading stops at the limit, whatever it declares."""
    if not path.is_file():
        raise ValueError("There is no such file.")
    suffix = path.suffix.lower()
    with parsing(f"a {suffix} file"), contextlib.ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            name = _only_table(archive.namelist())
            stream, suffix = archive.open(name), Path(name).suffix or ".txt"
        elif suffix in _DECOMPRESSORS:
            stream, suffix = _DECOMPRESSORS[suffix](path), Path(path.stem).suffix or ".txt"
        else:
            stream = path.open("rb")
        content = stack.enter_context(stream).read(MAX_BYTES + 1)
    _check_bytes(len(content))
    return File(content, suffix.lower())


def _check_cells(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise RefusalError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save the "
            "inputs as arrays in an .npz file."
        )
    if rows * columns > MAX_CELLS:
        raise RefusalError(
            f"The table has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}. "
            f"{_SAMPLE_ADVICE}"
        )


def read_text(file: File, dialect: Dialect) -> tuple[pd.DataFrame, str]:
    """Every cell as text, with rows numbered from 1, and the separator between cells."""
    try:
        text = io.TextIOWrapper(io.BytesIO(file.content), dialect.encoding).read()
    except LookupError:
        raise ValueError(f"Unknown encoding {dialect.encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise ValueError(
            f"The text is not in the encoding {dialect.encoding.removesuffix('-sig')}. Name its "
            f"encoding: {option('encoding', 'cp1252')} for Excel's CSV in western Europe and the "
            f"Americas, or {option('encoding', 'utf-16')} for its Unicode text."
        ) from error
    if not text.strip():
        raise ValueError("The file is empty.")
    with parsing("a table: look for a stray quote, or a row with too many cells"):
        candidates = _SEPARATORS + " " * (file.suffix in (".data", ".dat"))
        separator = dialect.separator or max(candidates, key=lambda s: _even_rows(text, s))
        width = max(_widths(text, separator))
        _check_cells(text.count("\n"), width)
        cells = pd.read_csv(
            io.StringIO(text.replace("\0", "")),
            sep=separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    return cells.set_axis(cells.index + 1), separator


def _read_sheet(file: File, sheet: str | None, column: Any, notes: list[str]) -> pd.DataFrame:
    """The cells of the sheet with that name, or else with that column, in rows numbered from 1."""
    content = io.BytesIO(file.content)
    with parsing("an Excel workbook"), warnings.catch_warnings():
        _check_bytes(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it does not read
        found = pd.read_excel(
            content, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    sheets = {tidy(name): cells.fillna("") for name, cells in found.items()}
    names = list(sheets) if sheet is None else [find_name(sheet, list(sheets), "sheet", "sheets")]
    named = [name for name in names if header_position(sheets[name], column) is not None]
    if len(tables := [name for name in named if len(sheets[name]) > FEWEST_ROWS]) > 1:
        raise ValueError(
            f"The sheets {listed(tables)} all have a column {quoted(column)}. Choose one, as in "
            f"{option('sheet', tables[0])}."
        )
    sheet = max(named or names, key=lambda name: len(sheets[name]))
    if len(names) > 1:
        notes.append(f"Read the sheet {quoted(sheet)}.")
    _check_cells(*sheets[sheet].shape)
    return sheets[sheet].set_axis(sheets[sheet].index + 1)


@parsing("a Parquet file")
def _read_parquet(file: File) -> pd.DataFrame:
    from pyarrow import parquet

    layout = parquet.read_metadata(io.BytesIO(file.content))
    _check_cells(layout.num_rows, layout.num_columns)
    _check_bytes(sum(layout.row_group(i).total_byte_size for i in range(layout.num_row_groups)))
    return pd.read_parquet(io.BytesIO(file.content))


@parsing("a Feather file")
def _read_feather(file: File) -> pd.DataFrame:
    reader, rows, size = pa.ipc.open_file(file.content), 0, 0
    # The format does not declare its unpacked size.
    for batch in map(reader.get_batch, range(reader.num_record_batches)):
        _check_cells(rows := rows + batch.num_rows, batch.num_columns)
        _check_bytes(size := size + batch.nbytes)
    return reader.read_pandas()


def _read_json_lines(file: File) -> pd.DataFrame:
    records, names = [], set[str]()
    for number, line in enumerate(file.content.splitlines(), start=1):
        if line.strip():
            with parsing("one JSON object", f"Line {number}"):
                records.append(json.loads(line))
                names.update(records[-1].keys())
    _check_cells(len(records), len(names))
    return pd.DataFrame(records)


_FRAME_READERS = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".feather", ".arrow"], _read_feather),
    **dict.fromkeys([".jsonl", ".ndjson"], _read_json_lines),
}
_SUFFIXES = (*_TEXT_SUFFIXES, *_EXCEL_SUFFIXES, *_FRAME_READERS)


def _only_table(members: list[str]) -> str:
    # macOS adds a hidden twin of each file.
    names = [name for name in members if not name.endswith("/") and Path(name).name[0] != "."]
    tables = [name for name in names if name.lower().endswith(_SUFFIXES)] or names
    tables = [name for name in tables if not name.lower().endswith(".txt")] or tables
    if len(tables) != 1:
        raise ValueError(f"it holds {listed(tables) or 'nothing'}: unpack it, and give one table")
    return tables[0]


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise RefusalError(
            f"The table is too large: the limit is {MAX_BYTES // 2**20} MiB, unpacked. "
            f"{_SAMPLE_ADVICE}"
        )


def _widths(text: str, separator: str) -> list[int]:
    lines = itertools.islice(io.StringIO(text[: 2**22]), _SAMPLED_LINES)
    return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _even_rows(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    counts = collections.Counter(width for width in _widths(text, separator) if width > 1)
    return max(counts.values(), default=0)
