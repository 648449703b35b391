"""Pasted rows count once. Inputs that recur by nature split as they would in cross-validation."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from tempered_jax.tasks import from_table


def coded(rng, rows, columns, levels, flips=0.1):
    codes = rng.integers(levels, size=(rows, columns))
    label = (codes[:, :2].sum(axis=1) % 2 == 1) ^ (rng.random(rows) < flips)
    return pd.DataFrame(np.array(list("abcdefghijkl"))[codes]).add_prefix("c").assign(y=label)


def measured(rng, rows=500, columns=3, decimals=12):
    x = rng.normal(size=(rows, columns)).round(decimals)
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.normal(size=rows) > 0)


def correlated(rng):
    """Twelve answers that mostly follow one hidden party."""
    party = rng.random(700) < 0.5
    return pd.DataFrame(party[:, None] ^ (rng.random((700, 12)) < 0.07)).assign(y=party)


def towns(rng, count, flips):
    """Every input is a fact about the town, so each value occurs in one distinct row only."""
    town = rng.integers(count, size=1200)
    facts = {"town": [f"t{i}" for i in town], "code": [f"k{i}" for i in town]}
    if flips or count < 100:
        facts |= {"height": rng.random(count)[town], "rain": rng.random(count)[town]}
    return pd.DataFrame(facts).assign(y=(town % 3 == 0) ^ (rng.random(1200) < flips))


def partly_idle(rng):
    table = measured(rng, 900).assign(plan=rng.choice(list("abc"), 900))
    table.loc[:499, ["x0", "x1", "x2"]] = 0
    table.loc[:499, "y"] = table["plan"][:500] == "b"
    return table


def heaped(rng):
    """Wages that heap on a few values, converted to another currency."""
    return measured(rng, 2000, 1).assign(x0=rng.lognormal(size=3000)[rng.zipf(1.3, 2000) % 3000])


NATURAL = {
    "heaped": heaped,
    "few cells": lambda rng: coded(rng, 900, 2, 5, flips=0),
    "noisy cells": lambda rng: coded(rng, 900, 3, 4),
    "sparse cells": lambda rng: coded(rng, 1500, 5, 6),
    "chance pairs": lambda rng: coded(rng, 2000, 6, 8),
    "a designed grid": lambda rng: pd.concat([coded(rng, 900, 2, 5, 0).drop_duplicates()] * 30),
    "one rounded column": lambda rng: measured(rng, 900, 1, 2),
    "two rounded columns": lambda rng: measured(rng, 900, 2, 1),
    "correlated": correlated,
    "few towns": lambda rng: towns(rng, 40, 0),
    "many towns": lambda rng: towns(rng, 300, 0),
    "partly idle": partly_idle,
}
DISTINCT = {
    "measured": measured,
    "one column": lambda rng: measured(rng, columns=1),
    "rounded": lambda rng: measured(rng, columns=6, decimals=1),
    "many categories": lambda rng: coded(rng, 500, 12, 6),
    "many flags": lambda rng: coded(rng, 500, 30, 2),
    "measured target": lambda rng: coded(rng, 500, 2, 3).assign(y=rng.normal(size=500)),
    "numbered": lambda rng: coded(rng, 500, 2, 3).assign(id=np.arange(500)),
}


def assert_same_task(task, plain):
    assert task.max_size == plain.max_size
    np.testing.assert_equal(*(each.draw(jax.random.key(3), 15) for each in (task, plain)))


@pytest.mark.parametrize("case", NATURAL)
def test_inputs_that_recur_by_nature_are_independent_rows(rng, case):
    table = NATURAL[case](rng)
    task = from_table(table, "y")
    assert len(task.frame) == len(table)
    assert task.max_size == round(0.8 * len(table))


def test_the_risk_on_a_categorical_table_is_that_of_cross_validation(rng):
    table, tree = coded(rng, 1500, 3, 4), DecisionTreeClassifier(random_state=0)
    task = from_table(table, "y")
    draws = [task.draw(jax.random.key(seed), 1200) for seed in range(20)]
    ours = np.mean([tree.fit(x, y).score(*test) for x, y, *test in draws])
    splitter = ShuffleSplit(20, test_size=0.2, random_state=0)
    theirs = cross_val_score(tree, pd.get_dummies(table.drop(columns="y")), table["y"], cv=splitter)
    assert ours == pytest.approx(theirs.mean(), abs=0.015)


@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("case", [*DISTINCT, *sorted(NATURAL.keys() - {"a designed grid"})])
def test_a_repeated_table_is_the_plain_table(rng, case, times):
    table = (NATURAL | DISTINCT)[case](rng)
    plain, repeated = from_table(table, "y"), pd.concat([table] * times)
    assert_same_task(from_table(repeated, "y"), plain)
    shuffled = from_table(repeated.sample(frac=1, random_state=0), "y")
    assert shuffled.frame.value_counts().to_dict() == plain.frame.value_counts().to_dict()
    assert not any("another name" in note for note in shuffled.notes)


@pytest.mark.parametrize("case", DISTINCT)
@pytest.mark.parametrize("pasted", [[7], range(0, 500, 4), [*range(20)] * 25], ids=len)
def test_pasted_rows_count_once(rng, case, pasted):
    table = DISTINCT[case](rng)
    with_copies = pd.concat([table, table.iloc[list(pasted)]])
    assert_same_task(from_table(with_copies, "y"), from_table(table, "y"))


def test_repeated_measurements_are_all_kept_and_stay_together(rng, sides):
    table = towns(rng, 400, flips=0.2)
    task = from_table(table, "y")
    assert len(task.frame) == len(table)
    for seed in range(5):
        train, test = sides(task, seed)
        assert not set(train["height"]) & set(test["height"])


def test_a_categorical_test_set_leaves_training_whole(rng):
    assert from_table(coded(rng, 600, 3, 3), "y", test=coded(rng, 200, 3, 3)).max_size == 600


def test_common_cells_do_not_chain_groups_together(rng, sides):
    task = from_table(coded(rng, 600, 2, 3).assign(ward=np.arange(600) // 20), "y", group="ward")
    train, test = sides(task)
    assert (len(train), len(test)) == (480, 120)
    assert not set(train["ward"]) & set(test["ward"])


def test_copies_do_not_make_up_for_too_few_rows(rng):
    with pytest.raises(ValueError, match="12 distinct rows"):
        from_table(pd.concat([measured(rng, 12)] * 2), "y")
