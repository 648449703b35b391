import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import tempered_jax as tj
from tempered_jax.procedures import knn

KEY = jax.random.key(0)


@pytest.mark.parametrize(("k", "features"), [(1, 40), (4, 2)])
@given(seed=st.integers(0, 1000), offset=st.sampled_from([0, 1e4]))
def test_matches_scikit_learn_on_the_centred_values(k, features, seed, offset):
    rng = np.random.default_rng(seed)
    x, x_test = (rng.standard_normal((2, 30, features)) + offset).astype(np.float32)
    y = rng.standard_normal(30)
    reference = KNeighborsRegressor(k).fit(x.astype(float) - offset, y)
    expected = reference.predict(x_test.astype(float) - offset)
    np.testing.assert_allclose(knn(k)(KEY, x, y, x_test).predictions, expected, atol=1e-12)


def test_class_scores_match_scikit_learn_when_queries_come_in_blocks():
    rng = np.random.default_rng(0)
    x, x_test, y = rng.random((2500, 2)), rng.random((1001, 2)), rng.integers(0, 3, 2500)
    expected = KNeighborsClassifier(8).fit(x, y).predict_proba(x_test)
    fit = knn(np.log)(KEY, x, np.eye(3)[y], x_test)
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-12)


def test_ties_go_to_the_earlier_example():
    assert knn(1)(KEY, [0.1, 0.3, 0.1], [1, 2, 3], [0.1, 0.2]).predictions.tolist() == [1, 1]


@pytest.mark.parametrize("k", [1, 4])
def test_the_excess_risk_is_one_over_k(k):
    profile = tj.noise_profile(knn(k), tj.tasks.sphere(2, test_size=300), [300], [1], seeds=20)
    risk = profile["test_risk"].values.ravel()
    assert risk.mean() == pytest.approx(1 / k, abs=4 * stats.sem(risk))
    assert profile.attrs["theory_level"] == 1 / k


def test_one_neighbour_errs_as_often_as_its_labels():
    task = tj.tasks.sphere(2, 0, "classification", test_size=300)
    profile = tj.noise_profile(knn(1), task, [300], [0.2], seeds=20)
    error = profile["test_risk"].values.ravel()
    assert error.mean() == pytest.approx(0.2, abs=4 * stats.sem(error))
    assert (profile["train_risk"] == 0).all()


def test_a_bad_k_is_named():
    with pytest.raises(ValueError, match="k must be a whole number"):
        knn(1.5)
    with pytest.raises(ValueError, match="k = 5 exceeds the size n = 3"):
        tj.noise_profile(knn(5), tj.tasks.sphere(2), [3, 10], [1])


@pytest.mark.parametrize("k", [lambda n: 3, lambda n: n // 10, lambda n: n // 2])
@pytest.mark.parametrize("place", [np.asarray, jax.device_put], ids=["host", "compiled"])
def test_every_size_gets_the_neighbours_of_a_stable_sort(k, place):
    generator, sizes = np.random.default_rng(0), (10, 11, 60)
    x, x_test = generator.integers(0, 5, (2, 60, 2)).astype(float)  # full of ties
    y = generator.standard_normal(60)
    labels = tuple(y[None, None, :n] for n in sizes)
    with jax.enable_x64(True):
        batch = tj.procedures.Batch(KEY[None], place(x[None]), labels, x_test[None])
        fits = knn(k).fit.fit_many(batch)
    for n, fit in zip(sizes, fits, strict=True):
        order = np.argsort(np.square(x_test[:, None] - x[:n]).sum(axis=2), kind="stable")
        np.testing.assert_allclose(np.asarray(fit.test)[0, 0], y[order[:, : k(n)]].mean(axis=1))


@pytest.mark.parametrize("k", [1, 4, 20])
@pytest.mark.parametrize("features", [2, 37], ids=["tree", "float32"])
def test_the_quick_search_changes_no_neighbour(k, features):
    generator, sizes = np.random.default_rng(0), (20, 90, 301)
    shape = 2, sizes[-1], features
    plain = generator.standard_normal(shape)
    inputs = [
        plain,
        generator.integers(0, 2, shape),  # full of ties
        plain + 3000 * generator.integers(0, 2, (*shape[:2], 1)),  # float32 cancels within each
        plain * 1e-24,  # squares underflow
        plain * 1e19,  # or overflow
    ]
    x, x_test = np.stack(inputs, axis=1)
    y = generator.standard_normal((len(inputs), 1, sizes[-1]))
    batch = tj.procedures.Batch(None, x, tuple(y[..., :n] for n in sizes), x_test)
    with jax.enable_x64(True):
        fits = jax.device_get(knn(k).fit.fit_many(batch))
    for (n, fit), case in itertools.product(zip(sizes, fits, strict=True), range(len(inputs))):
        for queries, found in (x_test[case], fit.test), (x[case, :n], fit.train):
            order = np.argsort(cdist(queries, x[case, :n], "sqeuclidean"), kind="stable")
            np.testing.assert_allclose(found[case, 0], y[case, 0, order[:, :k]].mean(axis=1))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator compiles each shape")
@pytest.mark.parametrize("features", [2, 37])
def test_a_new_size_compiles_no_search(features, caplog):
    x = np.random.default_rng(0).standard_normal((211, features))
    with jax.log_compiles():
        knn(3)(KEY, x, x[:, 0], x[:7])
    assert "Compiling" not in caplog.text


def test_many_ties_among_wide_rows_go_to_the_earlier():
    """Enough of them that the second search takes several blocks."""
    generator = np.random.default_rng(0)
    x, x_test = generator.integers(0, 2, (2, 2100, 37))
    y = generator.standard_normal(len(x))
    order = np.argsort(cdist(x_test, x, "sqeuclidean"), kind="stable")
    np.testing.assert_allclose(knn(4)(KEY, x, y, x_test).predictions, y[order[:, :4]].mean(axis=1))
