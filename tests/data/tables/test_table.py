import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tempered_jax as tj
from tempered_jax.data.tables.splitting import random_split
from tempered_jax.tasks import from_table

KEY = jax.random.key(0)


def rows_of(task, key=KEY):
    draw = task.row_numbers.draw(key, task.max_size)
    return draw.x[:, 0], draw.x_test[:, 0]


def said(task, words):
    return any(words in note for note in task.notes)


def test_scaling_and_encoding_match_a_hand_calculation(houses):
    houses = houses[["area", "town", "price"]]
    task = from_table(houses, "price")
    train, test = (houses.iloc[rows] for rows in rows_of(task))
    draw = task.draw(KEY, task.max_size)

    def standardised(name, rows):
        return (rows[name] - train[name].mean()) / train[name].std(ddof=0)

    for x, y, rows in [(draw.x, draw.y, train), (draw.x_test, draw.y_test, test)]:
        towns = [rows["town"] == town for town in houses["town"].unique()]
        expected = [standardised("area", rows).fillna(0), rows["area"].isna(), *towns]
        np.testing.assert_allclose(x, np.array(expected, float).T, atol=1e-12)
        np.testing.assert_allclose(y * task.spread, rows["price"] - train["price"].mean())
    assert task.spread == pytest.approx(houses["price"].std(ddof=0))


@pytest.mark.parametrize("towns", [49, 50, 51, 120])
def test_the_features_are_those_of_scikit_learn(rng, towns):
    codes = np.append(np.arange(towns), rng.integers(towns, size=400 - towns))
    table = pd.DataFrame({"far": rng.normal(1e9, 1, 400), "town": codes, "y": rng.random(400)})
    task = from_table(table, "y", categorical="town")
    train, test = (table.iloc[rows] for rows in rows_of(task))
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50)
    steps = (StandardScaler(), ["far"]), (one_hot, ["town"])
    encoder = make_column_transformer(*steps, sparse_threshold=0).fit(train)
    draw = task.draw(KEY, task.max_size)
    for x, rows in [(draw.x, train), (draw.x_test, test)]:
        np.testing.assert_allclose(x, encoder.transform(rows), rtol=1e-12)


def test_a_table_is_read_and_drawn_without_the_slow_libraries(houses, tmp_path):
    pd.concat([houses, houses[:3]]).to_csv(path := tmp_path / "houses.csv", index=False)
    script = (
        "import sys, jax; from tempered_jax import tasks; "
        "tasks.from_table(sys.argv[1], 'price').draw(jax.random.key(0), 9); "
        "print(*{'sklearn', 'scipy.stats', 'scipy.optimize'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, path]).strip()


def test_test_rows_have_no_say_in_the_training_set(houses):
    task = from_table(houses, "price")
    test = rows_of(task)[1]
    houses.loc[test, ["area", "price"]] *= 1000
    changed = from_table(houses, "price")
    before, after = (each.draw(KEY, 40) for each in (task, changed))
    np.testing.assert_array_equal(before.x, after.x)
    np.testing.assert_allclose(before.y * task.spread, after.y * changed.spread)


def test_a_smaller_draw_is_a_prefix_and_every_seed_has_one_shape(houses):
    houses.loc[0, "town"] = "Lone"
    task = from_table(houses, "price")
    small, large = task.draw(KEY, 7), task.draw(KEY, 48)
    for part, whole in zip(small, [large.x[:7], large.y[:7], *large[2:]], strict=True):
        np.testing.assert_array_equal(part, whole)
    draws = [task.draw(jax.random.key(seed), 48) for seed in range(12)]
    assert {(draw.x.shape, draw.x_test.shape) for draw in draws} == {((48, 9), (12, 9))}
    # Where the lone town is held out, training never made a column for it.
    assert {draw.x_test[:, 5:].sum(axis=1).min() for draw in draws} == {0, 1}


@given(st.lists(st.integers(1, 30), min_size=2, max_size=25), st.integers(0, 99))
def test_families_never_straddle_the_split(sizes, seed):
    families = np.repeat(np.arange(len(sizes)), sizes)
    split = random_split(families, [])
    (train, test), (_, other_test) = (split.rows(np.random.default_rng(seed + i)) for i in (0, 1))
    assert len(set(train)) == split.train_size > 0
    assert len(set(test)) == len(other_test) > 0
    assert not set(families[train]) & set(families[test])


def test_equal_groups_waste_no_rows():
    assert random_split(np.repeat(np.arange(5), 20), []).train_size == 80


def test_repeats_and_groups_are_linked_through_each_other(houses):
    houses["street"] = np.arange(60) // 3
    copies = houses[:9].assign(id=np.arange(61, 70), street=np.arange(9) + 100, price=1.5)
    table = pd.concat([houses, copies], ignore_index=True)
    task = from_table(table, "price", group="Street")
    assert said(task, "Found 9 rows with the same inputs")
    for seed in range(10):
        train, test = (table.iloc[rows] for rows in rows_of(task, jax.random.key(seed)))
        assert not set(train["street"]) & set(test["street"])
        assert not set(train["slope"]) & set(test["slope"])


def test_an_audited_test_set_is_used_whole_and_its_twins_leave_training(houses):
    audited = houses[45:].rename(columns=str.upper).iloc[:, ::-1].assign(remark="checked")
    task = from_table(houses[:50], "price", test=audited)
    assert task.max_size == 45
    assert said(task, "Left out 5 training rows")
    price = houses["price"]
    expected = (price[45:] - price[:45].mean()) / price[:45].std(ddof=0)
    np.testing.assert_allclose(task.draw(KEY, 10).y_test, expected)
    with pytest.raises(ValueError, match="Unknown test column 'area'"):
        from_table(houses, "price", test=audited.drop(columns="AREA"))
    with pytest.raises(ValueError, match="repeats the inputs"):
        from_table(houses, "price", test=houses)


def test_a_test_file_may_write_dates_and_gaps_its_own_way(houses, tmp_path):
    houses[45:].assign(area=np.nan).to_csv(tmp_path / "audited.csv", sep=";", decimal=",")
    ours, reference = (
        from_table(houses[:45], "price", test=test).draw(KEY, 10)
        for test in (tmp_path / "audited.csv", houses[45:].assign(area=np.nan))
    )
    np.testing.assert_allclose(ours.x_test, reference.x_test)


def test_columns_that_teach_nothing_are_left_out_and_named(houses):
    extra = {"one": 1, "void": None, "remark": [f"note {i}" for i in range(60)]}
    task = from_table(houses.assign(**extra, ownerId=np.arange(60) // 2 * 17), "price")
    np.testing.assert_array_equal(task.draw(KEY, 9).x, from_table(houses, "price").draw(KEY, 9).x)
    assert said(task, "empty or constant: 'one', 'void'")
    assert said(task, "free text: 'id', 'remark', 'ownerId'")
    assert said(task, "--group ownerId")


def test_columns_can_be_kept_dropped_or_made_categories(houses):
    def features(**options):
        return from_table(houses, "price", **options).draw(KEY, 9).x.shape[1]

    assert features() == 8
    assert features(keep="id") == 9
    assert features(drop=["town", "sold"]) == 4
    assert features(categorical="rooms") == 12


@pytest.mark.parametrize(
    ("labels", "kind", "classes"),
    [
        (["yes", "no", "Yes ", "yes", None], None, ("no", "yes")),
        (["AA", "Aa", "aa"], None, ("AA", "Aa", "aa")),
        (["NA", "EU", "AS"], None, ("AS", "EU", "NA")),
        (["None", "Mild", "NA"], None, ("Mild", "None")),
        ([True, False], None, ("False", "True")),
        ([10, 2, 3.0], None, ("2", "3", "10")),
        ([10, 2, 3.0], "regression", ()),
        ([0.5, 1.5], None, ()),
        ([0.5, 1.5], "classification", ("0.5", "1.5")),
    ],
)
def test_the_kind_is_inferred_or_set(houses, labels, kind, classes):
    task = from_table(houses.assign(label=labels * (60 // len(labels))), "label", kind)
    assert task.classes == classes
    assert task.n_classes == (len(classes) or None)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, {"target": "prise"}, "Did you mean 'price'"),
        ({}, {"target": None}, "--target price"),
        ({}, {"group": "twon"}, "Did you mean 'town'"),
        ({}, {"group": "price"}, "must all differ"),
        ({}, {"decimals": ","}, "Did you mean 'decimal'"),
        ({}, {"kind": "classification"}, "too many for classes"),
        ({}, {"target": "town", "kind": "regression"}, "should hold numbers"),
        ({"price": 3}, {}, "in every row"),
        ({"price": [*range(45), *["sold out"] * 15]}, {}, "mixes numbers with 'sold out'"),
        ({"shop": "a"}, {"group": "shop"}, "none can be held out"),
        ({"list": [[1]] * 60}, {}, "--drop list"),
        ({}, {"drop": ["area", "rooms", "town", "sold", "slope"]}, "No column is left"),
    ],
)
def test_bad_input_names_the_fix(houses, change, arguments, message):
    with pytest.raises(ValueError, match=message):
        from_table(houses.assign(**change), **{"target": "price", **arguments})


def test_a_pipeline_gets_raw_rows_from_the_same_draws(houses, tmp_path):
    houses["remark"] = [f"note {i}" for i in range(60)]
    task = from_table(houses, "price", drop=["area", "town", "sold"])
    by_name = make_column_transformer(("passthrough", ["rooms", "slope"]))
    pipeline = tj.procedures.from_sklearn(make_pipeline(by_name, LinearRegression()))
    grid = {"sizes": [10, 40], "noise": [0, 0.5], "seeds": 2}
    raw = tj.noise_profile(*tj.procedures.with_raw_rows(pipeline, task), **grid, out=tmp_path)
    # Least squares does not care about scaling, so only other rows or labels could change it.
    encoded = tj.noise_profile(tj.procedures.from_sklearn(LinearRegression()), task, **grid)
    np.testing.assert_allclose(raw["test_risk"], encoded["test_risk"])
    pd.testing.assert_frame_equal(task.frame, houses[["id", "rooms", "slope", "remark"]])

    houses.loc[0, "remark"] = "changed"
    changed = from_table(houses, "price", drop=["area", "town", "sold"])
    with pytest.raises(ValueError, match="other settings"):
        tj.noise_profile(*tj.procedures.with_raw_rows(pipeline, changed), **grid, out=tmp_path)
    with pytest.raises(ValueError, match="needs numbers"):
        tj.procedures.with_raw_rows(tj.procedures.knn(), task)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["OK", "NG", "NA"], {}, ("NA", "NG", "OK")),
        (["OK", "NG", "NA"], {"missing": ["NA"]}, ("NG", "OK")),
        (["none", "1", "2"], {"kind": "classification"}, ("1", "2", "none")),
        (["1", "2"] * 14 + ["3+"] * 2, {"kind": "classification"}, ("1", "2", "3+")),
        (["1", "2", "#DIV/0!", "-"], {"kind": "classification"}, ("1", "2")),
        (["2", "10", ""], {"kind": "classification"}, ("2", "10")),
    ],
)
def test_what_the_user_says_of_the_target_decides_its_classes(labels, options, classes):
    table = pd.DataFrame({"x": np.sin(np.arange(90)), "y": np.resize(labels, 90)})
    assert from_table(table, "y", **options).classes == classes


@pytest.mark.parametrize(
    ("values", "labels", "from_file"),
    [
        ([7, 3, 12], (3, 7, 12), (3, 7, 12)),
        ([True, False], (False, True), (False, True)),
        (["10", "2"], ("2", "10"), (2, 10)),
        (["yes", "no", "yes", "Yes"], ("no", "yes"), ("no", "yes")),
        (pd.array([5, None, 1], "Int8"), (1, 5), (1, 5)),
        (pd.Categorical([20, 3]), (20, 3), (3, 20)),
        (["007", "012"], ("007", "012"), (7, 12)),
    ],
)
def test_classes_keep_their_owners_labels(houses, tmp_path, values, labels, from_file):
    houses["y"] = pd.Series(values).iloc[np.arange(60) % len(values)].array
    houses.to_csv(path := tmp_path / "houses.csv")
    for source, expected in [(houses, labels), (path, from_file)]:
        task = from_table(source, "y")
        assert repr(task.labels) == repr(task.row_numbers.labels) == repr(expected)
    task = from_table(houses, "y")
    rows, y, *_ = task.row_numbers.draw(KEY, 20)
    given = houses["y"].dropna().iloc[rows[:, 0]]
    assert [str(task.labels[i]).lower() for i in y] == [str(label).lower() for label in given]


@pytest.mark.parametrize(
    ("name", "cells", "is_code"),
    [
        ("where", ["02134", "90210", "00501", "10001"], True),
        ("ZipCode", ["60601", "90210", "73301", "10001"], True),
        ("state", ["01", "06", "36", "48"], True),
        ("month", ["01", "06", "09", "12"], False),
        ("h", ["00", "07", "13", "23"], False),
        ("dep_time", ["0630", "0915", "1200", "2145"], False),
        ("where", ["60601", "90210", "73301", "10001"], False),
    ],
)
def test_leading_zeros_mark_codes_except_on_a_clock(houses, tmp_path, name, cells, is_code):
    table = houses[["price"]].assign(**{name: cells * 15})
    table.to_csv(path := tmp_path / "houses.csv", index=False)
    for source in (table, path):
        assert from_table(source, "price").draw(KEY, 40).x.shape[1] == (4 if is_code else 1)


def test_varied_codes_are_kept_where_a_padded_numbering_is_not(houses):
    codes = {
        "where": [f"{i % 45 * 731:05}" for i in range(60)],
        "ref": [f"{i:04}" for i in range(60)],
    }
    assert said(from_table(houses.assign(**codes), "price"), "free text: 'id', 'ref'.")


def test_a_count_is_known_by_its_columns_name(houses):
    table = houses.assign(y=np.arange(60) % 3)
    kinds = [from_table(table.rename(columns={"y": y}), y).kind for y in ("NumFaults", "faultType")]
    assert kinds == ["regression", "classification"]


@pytest.mark.parametrize("from_arrays", [False, True])
def test_every_seed_has_the_same_units(houses, from_arrays):
    houses.loc[17, "price"] = 4e7
    if from_arrays:
        task = tj.tasks.standardise_target(tj.tasks.from_arrays(houses[["id"]], houses["price"]))
    else:
        task = from_table(houses, "price")
    assert task.spread == pytest.approx(houses["price"].std(ddof=0))
    for seed in range(12):
        _, y, _, y_test = task.draw(jax.random.key(seed), 48)
        assert np.std([*y, *y_test]) == pytest.approx(1)


def test_a_standardised_target_leaves_an_estimator_its_dataframe(houses):
    task = tj.tasks.from_arrays(houses[["town", "slope"]], houses["slope"])
    by_name = make_column_transformer(("passthrough", ["slope"]))
    pipeline = tj.procedures.from_sklearn(make_pipeline(by_name, LinearRegression()))
    cell = tj.measure(pipeline, tj.tasks.standardise_target(task), KEY, n=20, noise=0)
    assert cell.test_risk == pytest.approx(0)


def test_a_fixed_test_set_has_no_say_in_the_units(houses):
    x, y = houses[["slope"]], houses["price"]
    task = tj.tasks.standardise_target(tj.tasks.from_arrays(x[:40], y[:40], x[40:], 99 * y[40:]))
    assert task.spread == pytest.approx(y[:40].std(ddof=0))


def test_notes_quote_no_input(houses, tmp_path):
    table = houses.assign(
        sold=pd.date_range("1987-01-01", periods=60),
        town=["secret a", "SECRET A", "secret b"] * 20,
        mass=[f"{i % 7} secrets" for i in range(60)],
        size=["1", "2", "3", "secret c"] * 15,
        owner=[f"secret {i // 2}" for i in range(60)],
        remark=[f"secret remark {i}" for i in range(60)],
    )
    path = tmp_path / "houses.csv"
    path.write_text(f"secret title\n{table[:50].to_csv(index=False)}secret footer\n", "utf-8")
    for options in ({}, {"test": table[50:]}):
        notes = " ".join(from_table(path, "price", group="owner", **options).notes)
        assert all(word in notes for word in ("spelling", "unit", "as text", "footer"))
        assert "secret" not in notes.lower()
        assert "1987" not in notes
