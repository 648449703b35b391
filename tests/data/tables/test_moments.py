"""A table that runs along a date is tested on its latest rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from tempered_jax.tasks import from_table

DAYS = pd.date_range("2011-03-05", periods=200, freq="2D")
MONTHS = pd.period_range("2001-01", periods=200, freq="M")


@pytest.fixture
def table(rng):
    """`step` grows with time, and is no date by its name or its values."""
    step = np.arange(200) + 0.5
    return pd.DataFrame({"step": step, "x": rng.normal(size=200), "y": rng.normal(size=200)})


@pytest.fixture
def panel(rng):
    shops = pd.DataFrame({"shop": [f"s{i}" for i in range(40)]})
    table = shops.merge(pd.DataFrame({"day": DAYS[:5]}), how="cross")
    return table.assign(x=rng.normal(size=200), y=rng.normal(size=200))


DATED = {
    "dates": lambda table: table.assign(day=DAYS),
    "newest first": lambda table: table.assign(day=DAYS)[::-1],
    "text": lambda table: table.assign(day=DAYS.strftime("%d/%m/%Y")),
    "time zone": lambda table: table.assign(day=DAYS.tz_localize("Asia/Tokyo")),
    "index": lambda table: table.set_index(DAYS),
    "period index": lambda table: table.set_index(MONTHS),
    "year-month": lambda table: table.assign(billed=MONTHS.astype(str)),
    "month names": lambda table: table.assign(billed=MONTHS.strftime("%b %Y")),
    "years": lambda table: table.assign(Year=1980 + np.arange(200) // 10),
    "year and month": lambda table: table.assign(year=MONTHS.year, month=MONTHS.month),
    "digits": lambda table: table.assign(date=DAYS.strftime("%Y%m%d").astype(int)),
    "Excel's days": lambda table: table.assign(day=44_000 + 3 * np.arange(200)),
    "Unix time": lambda table: table.assign(timestamp=1_600_000_000 + 977 * np.arange(200)),
    "an event's time": lambda table: table.assign(paidAt=1_700_000_000 + 61 * np.arange(200)),
    "late entries": lambda table: table.assign(day=DAYS).iloc[np.r_[5:90, :5, 90:200]],
    "beside a birthday": lambda table: table.assign(dob=DAYS[::-1], seen=DAYS),
}
UNDATED = {
    "sorted numbers": lambda table: table,
    "shuffled": lambda table: table.assign(day=DAYS).sample(frac=1, random_state=0),
    "year built": lambda table: table.assign(year_built=1800 + np.arange(200) // 2),
    "a duration": lambda table: table.assign(time=np.arange(200) * 3.5),
    **{
        name: lambda table, name=name: table.assign(**{name: DAYS})
        for name in ("date_of_birth", "DOB", "birthDate", "born", "Geburtsdatum")
    },
}


@pytest.mark.parametrize("case", DATED)
def test_the_test_rows_are_scikit_learns_last_fold(table, sides, case):
    task = from_table(DATED[case](table), "y")
    *_, expected = TimeSeriesSplit(4).split(table)
    for rows, positions in zip(sides(task), expected, strict=True):
        assert sorted(rows["step"]) == list(table["step"][positions])
    assert any("split in time" in note for note in task.notes)


@pytest.mark.parametrize("case", UNDATED)
def test_other_tables_are_split_at_random(table, sides, case):
    task = from_table(UNDATED[case](table), "y")
    assert set(sides(task, 0)[1]["step"]) != set(sides(task, 1)[1]["step"])


def test_sorted_numbers_that_may_be_dates_are_left_to_the_user(table, sides):
    table["sold"] = 44_000 + 3 * np.arange(200)
    task, shuffled = (
        from_table(rows, "y") for rows in (table, table.sample(frac=1, random_state=0))
    )
    assert sides(task)[1]["step"].min() < 100
    assert any("--time sold" in note for note in task.notes)
    assert not any("--time" in note for note in shuffled.notes)


def test_each_seed_orders_the_earlier_rows_anew(table, sides):
    task = from_table(table.assign(day=DAYS), "y")
    first, second = (sides(task, seed)[0]["step"].to_numpy() for seed in (0, 1))
    assert abs(np.corrcoef([first, second, np.arange(160)])[np.triu_indices(3, 1)]).max() < 0.3


@pytest.mark.parametrize(
    "when",
    [
        DAYS,
        np.arange(200) // 8,
        [f"week {i}" for i in range(200)],
        pd.cut(np.arange(200), 5, labels=["dawn", "noon", "dusk", "night", "after"]),
    ],
    ids=["dates", "numbers", "text", "ordered categories"],
)
@pytest.mark.parametrize("drop", [[], ["when"]])
def test_any_ordered_column_can_be_named(table, sides, when, drop):
    shuffled = table.assign(when=when).sample(frac=1, random_state=0)
    train, test = sides(from_table(shuffled, "y", time="When", drop=drop))
    assert (train["step"].max(), test["step"].min(), len(test)) == (159.5, 160.5, 40)


def test_a_dropped_date_still_orders_the_rows(table, sides):
    assert sides(from_table(table.assign(day=DAYS), "y", drop="day"))[1]["step"].min() == 160.5


def test_one_moment_stays_on_one_side_and_undated_rows_on_neither(table, sides):
    table["day"] = pd.Series(DAYS[np.arange(200) // 23]).mask(table.index % 50 == 7)
    train, test = sides(from_table(table, "y"))
    assert train["day"].max() < test["day"].min()
    assert len(train) + len(test) == 196


def test_a_panel_is_tested_on_every_entitys_last_day(panel, sides):
    for table in (panel, panel.set_index(["shop", "day"])):
        test = sides(from_table(table, "y"))[1]
        assert set(test["x"]) == set(panel["x"][panel["day"] == DAYS[4]])


def test_groups_in_a_panel_are_tested_on_new_entities_at_later_times(panel, sides):
    train, test = sides(from_table(panel, "y", group="shop"))
    assert (len(train), len(test)) == (32 * 4, 8)
    assert train["day"].max() < test["day"].min()
    assert not set(train["shop"]) & set(test["shop"])


def test_shuffle_and_a_test_set_override_the_date(table, sides):
    table["day"] = DAYS
    train, test = sides(from_table(table, "y", shuffle=True))
    assert test["day"].min() < train["day"].median()
    assert sides(from_table(table[50:], "y", test=table[:50]))[1]["step"].max() == 49.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day", "shuffle": True}, "--time and --shuffle"),
        ({"time": "day", "test": "later.csv"}, "--time and --test"),
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": "y"}, "target cannot"),
        ({"time": "mood"}, "cannot be put in order"),
        ({"time": "site"}, "two different values"),
    ],
)
def test_a_time_that_cannot_split_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        from_table(table.assign(day=DAYS, mood=["up", "down"] * 100, site=3), "y", **options)
