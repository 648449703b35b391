"""A file as people really save it gives the clean table's draws, or a message that names a flag."""

import re
import unicodedata
import zipfile

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tempered_jax.data.tables import files
from tempered_jax.tasks import from_table


def assert_same_draws(task, reference):
    assert (task.max_size, task.n_classes) == (reference.max_size, reference.n_classes)
    draws = (each.draw(jax.random.key(0), each.max_size) for each in (task, reference))
    for part, expected in zip(*draws, strict=True):
        np.testing.assert_allclose(part, expected, atol=1e-9)


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(text, place, line):
    lines = text.splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


def priced(frame, form):
    return frame.assign(price=frame["price"].map(form))


SAVED_AS = {
    "plain": csv,
    "tabs": lambda frame: csv(frame, sep="\t"),
    "decimal commas": lambda frame: csv(frame, sep=";", decimal=","),
    "thousands points": lambda frame: csv(
        priced(frame, lambda x: f"{x:,.1f}".translate(str.maketrans(",.", ".,"))),
        sep=";",
        decimal=",",
    ),
    "currency": lambda frame: csv(priced(frame, "${:,.1f}".format)),
    "units": lambda frame: csv(priced(frame, "{} EUR".format)),
    "byte-order mark": lambda frame: "\ufeff" + csv(frame),
    "Windows": lambda frame: csv(frame).replace("\n", "\r\n"),
    "title": lambda frame: "Price\nExported,2024-01-31\n\n" + csv(frame),
    "blank rows": lambda frame: with_line(csv(frame), 5, "\n  \n,,,,,,") + "\n\n",
    "row of units": lambda frame: with_line(csv(frame), 1, ",m2,,,,%,EUR"),
    "header again": lambda frame: with_line(csv(frame), 30, ",".join(frame)),
    "labelled totals": lambda frame: csv(frame) + "Total,1,2,,,3,4\n",
    "bare totals": lambda frame: csv(frame) + f",,,Summe,,,{frame['price'].sum()}\n",
    "footnote": lambda frame: csv(frame) + "Source: the land registry\n",
    "spaces": lambda frame: csv(frame).replace(",", " , "),
    "capitals": lambda frame: csv(frame.rename(columns=str.upper)).replace("Oslo", "OSLO", 1),
    "loose accents": lambda frame: csv(frame).replace("ü", unicodedata.normalize("NFD", "ü"), 3),
    "day first": lambda frame: csv(frame, date_format="%d/%m/%Y"),
    "month first": lambda frame: csv(frame, date_format="%m/%d/%y"),
    "month names": lambda frame: csv(frame, date_format="%d %b %Y"),
    "marked gaps": lambda frame: csv(frame, na_rep="#DIV/0!"),
    "with an index": lambda frame: frame.to_csv(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_files_give_the_clean_result(houses, tmp_path, form):
    path = tmp_path / "houses.CSV"
    path.write_bytes(SAVED_AS[form](houses).encode())
    assert_same_draws(from_table(path, "price"), from_table(houses, "price"))


def test_a_first_row_with_gaps_is_not_taken_for_units(houses, tmp_path):
    houses.loc[0, "area"] = np.nan
    houses = houses[["area", "town"]]
    (path := tmp_path / "houses.csv").write_text(csv(houses, na_rep="NA"), "utf-8")
    assert_same_draws(from_table(path, "town"), from_table(houses, "town"))


def test_parquet_gives_the_clean_result(houses, tmp_path):
    houses.astype({"town": "category", "rooms": "Int64"}).to_parquet(tmp_path / "houses.parquet")
    assert_same_draws(from_table(tmp_path / "houses.parquet", "price"), from_table(houses, "price"))


def test_excel_finds_the_sheet_and_the_table_on_it(houses, tmp_path):
    path = tmp_path / "houses.xlsx"
    with pd.ExcelWriter(path) as book:
        glossary = pd.DataFrame({"column": ["price"], "meaning": ["in euros"]})
        glossary.to_excel(book, sheet_name="Notes", index=False)
        houses.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
    task = from_table(path, "price")
    assert_same_draws(task, from_table(houses, "price"))
    assert "Read the sheet 'Sales'." in task.notes


def test_two_sheets_with_the_target_need_a_choice(houses, tmp_path):
    path = tmp_path / "houses.xlsx"
    with pd.ExcelWriter(path) as book:
        houses[:30].to_excel(book, sheet_name="North", index=False)
        houses[30:].to_excel(book, sheet_name="South", index=False)
    with pytest.raises(ValueError, match="--sheet North"):
        from_table(path, "price")
    assert_same_draws(from_table(path, "price", sheet="south"), from_table(houses[30:], "price"))


def test_another_encoding_is_asked_for_and_not_guessed(houses, tmp_path):
    path = tmp_path / "houses.csv"
    path.write_bytes(csv(houses).encode("cp1252"))
    with pytest.raises(ValueError, match="--encoding cp1252"):
        from_table(path, "price")
    assert set(from_table(path, "price", encoding="cp1252").frame["town"]) == set(houses["town"])


@pytest.mark.parametrize(("mark", "first"), [(".", 1.1), (",", 1100)])
def test_a_mark_that_may_be_either_is_asked_for(tmp_path, mark, first):
    path = tmp_path / "doubtful.csv"
    path.write_text("x;y\n" + "".join(f"1.{100 + 7 * i};{i * i}\n" for i in range(30)))
    with pytest.raises(ValueError, match=r"'x'.*--decimal"):
        from_table(path, "y")
    assert from_table(path, "y", decimal=mark).frame["x"][0] == first


def test_dates_that_may_be_either_are_asked_for(tmp_path):
    path = tmp_path / "doubtful.csv"
    path.write_text("day,y\n" + "".join(f"01/{2 + i % 9:02}/2024,{i * i}\n" for i in range(30)))
    with pytest.raises(ValueError, match="--date-order dmy"):
        from_table(path, "y")
    months = [from_table(path, "y", date_order=way).frame["day"][0].month for way in ("dmy", "mdy")]
    assert months == [2, 1]


def test_a_stray_word_among_numbers_is_named_with_its_row(houses, tmp_path):
    path = tmp_path / "houses.csv"
    path.write_text("Sales\n" + csv(houses, na_rep="ask Jo"), "utf-8")
    with pytest.raises(ValueError, match=r"'area'.*row 6 has 'ask Jo'.*--missing 'ask Jo'"):
        from_table(path, "price")
    assert_same_draws(from_table(path, "price", missing="ask Jo"), from_table(houses, "price"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", ",,\n,,\n", "empty"),
        ("a.csv", "x,price\n", "0 rows"),
        ("a.csv", "x price\n1 2\n", "--separator"),
        ("a.csv", "x,price\n1,2\n1,5,2\n", "Row 3 has cells beyond"),
        ("a.csv", 'x,price\n1,2\n"1,2\n', "stray quote"),
        ("a.csv", "price,price\n1,2\n", "Two columns"),
        ("a.jsonl", '{"price": 1}\n\n{"price": 2},\n', "Line 3 .* one JSON object"),
        ("a.xlsx", "x,price\n", "Excel workbook"),
        ("a.parquet", "x,price\n", "Parquet"),
        ("a.xls", "x,price\n", "Save it as"),
    ],
)
def test_what_is_no_table_is_refused_by_name(tmp_path, name, content, message):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{re.escape(name)}: .*{message}"):
        from_table(path, "price")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_limits_hold_for_every_format(houses, tmp_path, monkeypatch, limit, suffix):
    path = tmp_path / f"houses.{suffix}"
    getattr(houses, f"to_{suffix.replace('xlsx', 'excel')}")(path)
    monkeypatch.setattr(files, limit, 5)
    with pytest.raises(ValueError, match="the limit is"):
        from_table(path, "price")


def zipped(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/sales.csv", csv(frame))
        archive.writestr("__MACOSX/data/._sales.csv", "\0")
        archive.writestr("README.txt", "Sales of houses")


def zstandard(frame, path):
    with pa.output_stream(path, compression="zstd") as stream:
        stream.write(csv(frame).encode())


def json_lines(frame, path):
    frame.to_json(path, orient="records", lines=True, date_format="iso")


FORMATS = {
    **dict.fromkeys(
        ["csv.gz", "CSV.bz2", "txt.xz", "csv.zip", "gz", "data"],
        lambda frame, path: frame.to_csv(path, index=False),
    ),
    **dict.fromkeys(["jsonl", "ndjson", "jsonl.gz"], json_lines),
    "dat": lambda frame, path: frame.to_csv(path, index=False, sep=" ", na_rep="?"),
    "zip": zipped,
    "csv.zst": zstandard,
    "feather": lambda frame, path: frame.to_feather(path),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_clean_result(houses, tmp_path, suffix):
    FORMATS[suffix](houses, path := tmp_path / f"houses.v2.{suffix}")
    if suffix == "gz":
        path = path.rename(tmp_path / "houses.gz")
    task = from_table(path, "price")
    assert_same_draws(task, from_table(houses, "price"))
    assert task.name == ("houses" if suffix == "gz" else "houses.v2")


@pytest.mark.parametrize("suffix", ["csv.gz", "txt.xz", "zip", "csv.zst", "jsonl.gz", "feather"])
def test_the_limit_is_on_the_unpacked_size(houses, tmp_path, monkeypatch, suffix):
    FORMATS[suffix](houses.assign(remark="a" * 2000), path := tmp_path / f"houses.{suffix}")
    monkeypatch.setattr(files, "MAX_BYTES", 50_000)
    assert path.stat().st_size < 50_000
    with pytest.raises(ValueError, match="the limit is"):
        from_table(path, "price")


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "csv.zst", "jsonl", "feather"])
def test_a_file_cut_short_is_refused(houses, tmp_path, suffix):
    FORMATS[suffix](houses, path := tmp_path / f"houses.{suffix}")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cannot be read as"):
        from_table(path, "price")


COLUMNS = {
    "mixed": lambda frame: frame,
    "numbers": lambda frame: frame[["area", "slope", "price"]],
    "whole numbers": lambda frame: frame[["price", "rooms"]].astype(int),
    "text": lambda frame: frame[["town"]].assign(big=np.where(frame["rooms"] > 2, "yes", "no")),
    "gaps at first": lambda frame: frame.assign(
        **{name: frame[name].mask(frame.index == 0) for name in ("area", "town", "sold", "slope")}
    ),
}


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("case", COLUMNS)
def test_a_column_number_reads_every_row_with_or_without_a_header(houses, tmp_path, case, header):
    table = COLUMNS[case](houses)
    (path := tmp_path / "houses.data").write_text(csv(table, header=header), "utf-8")
    for target in (-1, "-1", str(table.shape[1] - 1)):
        assert_same_draws(from_table(path, target), from_table(table, table.columns[-1]))


@pytest.mark.parametrize("target", ["price", None])
def test_a_missing_header_is_named_as_the_cause(houses, tmp_path, target):
    (path := tmp_path / "houses.csv").write_text(csv(houses, header=False), "utf-8")
    with pytest.raises(ValueError, match=r"no header.*--target -1"):
        from_table(path, target)


@pytest.mark.parametrize("names", [["2", "a", "b"], [2, 1, 0], [2, 30, 45]])
def test_a_name_wins_over_a_position(houses, tmp_path, names):
    table = houses[["price", "area", "slope"]]
    (path := tmp_path / "houses.csv").write_text(csv(table, header=names))
    assert_same_draws(from_table(path, "2"), from_table(table, "price"))
