import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import tempered_jax as tj
from tempered_jax.tasks import from_table

ROWS = 400
EVERY_NINTH = np.arange(ROWS) % 9 == 4


@pytest.fixture
def table(rng):
    x = rng.normal(size=ROWS)
    price = 40 + 9 * (x + rng.normal(size=ROWS))
    return pd.DataFrame({"x": x, "price": price, "grade": rng.choice(list("pqr"), ROWS)})


def features(task):
    return task.draw(jax.random.key(0), 1).x.shape[1]


LEAKS = {
    "affine": ("price", lambda y: 3 - y / 7),
    "monotone": ("price", lambda y: np.exp(y / 10)),
    "rounded": ("price", lambda y: y.round()),
    "banded": ("price", lambda y: y // 10),
    "single precision": ("price", lambda y: (y * 1.19).astype("float32")),
    "gaps": ("price", lambda y: y.mask(EVERY_NINTH)),
    "one wrong cell": ("price", lambda y: y.mask(y.index == 5, -999)),
    "recoded": ("grade", lambda y: y.map({"p": 7, "q": 1, "r": 4})),
    "recoded with gaps": ("grade", lambda y: ("is " + y).mask(EVERY_NINTH)),
    "a gap for a class": ("grade", lambda y: ("is " + y).mask(y == "q")),
}
PREDICTORS = {
    "strong": ("price", lambda y, rng: y + rng.normal(0, 0.3, ROWS)),
    "all different": ("price", lambda y, rng: rng.random(ROWS)),
    "high or low": ("price", lambda y, rng: y > 40),
    "nearly always right": ("grade", lambda y, rng: y.mask(y.index < 9, "p")),
    "clusters": ("grade", lambda y, rng: 50 * y.map(ord) + rng.normal(size=ROWS)),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_copy_of_the_target_is_left_out(table, case):
    target, copy = LEAKS[case]
    task = from_table(table.assign(echo=copy(table[target])), target)
    np.testing.assert_equal(
        *(each.draw(jax.random.key(0), 30) for each in (task, from_table(table, target)))
    )
    assert any("'echo' is the target under another name" in note for note in task.notes)
    assert task.frame["echo"].nunique(dropna=False) == 1


@pytest.mark.parametrize("from_file", [False, True])
def test_a_pipeline_finds_a_copy_by_name_and_learns_nothing_from_it(table, tmp_path, from_file):
    table = table.assign(echo=table["price"] * 3)
    table.to_csv(path := tmp_path / "prices.csv", index=False)

    def risk(columns, **options):
        model = make_pipeline(make_column_transformer(("passthrough", columns)), LinearRegression())
        task = from_table(path if from_file else table, "price", **options)
        raw = tj.procedures.with_raw_rows(tj.procedures.from_sklearn(model), task)
        return tj.measure(*raw, jax.random.key(0), n=100, noise=0).test_risk

    assert risk(["x", "echo"]) == pytest.approx(risk(["x"], drop="echo"))
    assert risk(["x", "echo"], keep="echo") < 1e-20


def test_a_copy_that_looks_like_an_identifier_is_constant_in_raw_rows_too(table):
    number = np.arange(ROWS) % 16
    table = table.assign(grade=[f"g{i}" for i in number], grade_id=number, id=np.arange(ROWS))
    frame = from_table(table, "grade").frame
    assert (frame["grade_id"].nunique(), frame["id"].nunique()) == (1, ROWS)


@pytest.mark.parametrize("case", PREDICTORS)
def test_a_predictor_is_no_leak(table, rng, case):
    target, predictor = PREDICTORS[case]
    task = from_table(table.assign(hint=predictor(table[target], rng)), target)
    assert features(task) > features(from_table(table, target))
    assert not any("another name" in note for note in task.notes)


def test_a_dose_with_a_clear_effect_is_no_leak(table, rng):
    dose = rng.integers(8, size=ROWS)
    task = from_table(table.assign(dose=dose, price=dose + table["x"] / 9), "price")
    assert features(task) == 5


def test_a_copy_stays_if_asked_for_or_alone(table):
    table["echo"] = table["price"] * 12
    alone = table[["echo", "price"]]
    for task, count in [
        (from_table(table, "price", keep="echo"), 5),
        (from_table(alone, "price"), 1),
    ]:
        assert features(task) == count
        assert any("another name" in note and "--drop echo" in note for note in task.notes)
