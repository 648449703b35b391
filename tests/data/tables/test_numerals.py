import pytest
from hypothesis import given
from hypothesis import strategies as st

from tempered_jax.data.tables.notation import mark_evidence, parse


@pytest.mark.parametrize(
    ("cell", "mark", "expected"),
    [
        ("1,234.5", ".", (1234.5, "")),
        ("1.234,5", ",", (1234.5, "")),
        ("1\u00a0234,5", ",", (1234.5, "")),
        ("1'234.5", ".", (1234.5, "")),
        ("1,23,456", ".", (123456, "")),
        ("(12.5)", ".", (-12.5, "")),
        ("12.5-", ".", (-12.5, "")),
        ("−.5e-1", ".", (-0.05, "")),
        ("１２．５", ".", (12.5, "")),
        ("-$3", ".", (-3, "$")),
        ("3,5 m²", ",", (3.5, "m²")),
        ("12%", ".", (12, "%")),
        *[(text, ".", None) for text in ["1,5", "0,123", "1.2.3", "2024-01-31", "A1", "(3", "."]],
        (True, ".", None),
    ],
)
def test_numbers_as_people_write_them(cell, mark, expected):
    assert parse(cell, mark) == expected


@given(st.floats(-1e12, 1e12))
def test_both_conventions_round_trip_and_prove_their_mark(value):
    english = f"{value:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert parse(english, ".") == parse(german, ",") == (float(f"{value:.2f}"), "")
    assert [mark_evidence([text])[0] for text in (english, german)] == [".", ","]
