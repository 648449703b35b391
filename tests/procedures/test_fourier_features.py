import functools

import jax
import mpmath
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax._precision import eager_float64
from tempered_jax.procedures import Status
from tempered_jax.solvers.least_squares import draw_waves

KEY = jax.random.key(0)
X, QUERIES = np.random.default_rng(0).standard_normal((2, 16, 2))
Y = np.random.default_rng(1).standard_normal(16)


@functools.cache
@eager_float64
def waves():
    return draw_waves(KEY[None], 20_000, 2)


def features(p, bandwidth=1.0):
    """The first p features of X and of QUERIES."""
    frequencies, phases = (part[0, :p] for part in waves())
    return [np.sqrt(2 / p) * np.cos(x @ frequencies.T / bandwidth + phases) for x in (X, QUERIES)]


def test_the_features_approach_the_gaussian_kernel():
    train, test = features(20_000, 1.5)
    # Each of the 20,000 terms has a variance of at most 1.
    gaussian = np.exp(-((cdist(QUERIES, X) / 1.5) ** 2))
    np.testing.assert_allclose(test @ train.T, gaussian, atol=5 / np.sqrt(20_000))


@pytest.mark.parametrize("p", [6, 16, 40])
@pytest.mark.parametrize("rows", [np.arange(16), np.arange(16) // 2], ids=["distinct", "repeats"])
def test_it_is_the_minimum_norm_solution(p, rows):
    train, test = features(p)
    fit = procedures.random_features(p)(KEY, X[rows], Y, QUERIES)
    np.testing.assert_allclose(fit.predictions, test @ np.linalg.pinv(train[rows]) @ Y, atol=1e-8)


@pytest.mark.parametrize("p", [6, 40])
def test_the_ridge_is_not_multiplied_by_n(p):
    train, test = features(p)
    fit = procedures.random_features(p, lambda n: 4 / n)(KEY, X, Y, QUERIES)
    expected = Ridge(0.25, fit_intercept=False).fit(train, Y).predict(test)
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-12)


def test_a_condition_number_too_large_to_square_is_solved():
    train, test = features(16, 40.0)
    assert np.linalg.cond(train) > 1e9
    with mpmath.workdps(50):
        exact = mpmath.matrix(test) * mpmath.lu_solve(mpmath.matrix(train), mpmath.matrix(Y))
    exact = np.array(list(exact), float)
    fit = procedures.random_features(bandwidth=40.0)(KEY, X, Y, QUERIES)
    np.testing.assert_allclose(fit.predictions, exact, atol=1e-3 * np.abs(exact).max())


@pytest.mark.parametrize("p", [6, 16])
def test_dependent_features_are_marked(p):
    fit = procedures.random_features(p, bandwidth=1e9)(KEY, X, Y, QUERIES)
    assert fit.diagnostics["status"] == Status.SINGULAR
    assert np.isnan(fit.predictions).all()


def test_only_the_peak_is_called_catastrophic():
    arguments = tj.tasks.sphere(9), np.array([8, 16]), np.array([1.0])
    assert procedures.random_features().fit.theory(*arguments).regime == "catastrophic"
    assert procedures.random_features(16).fit.theory(*arguments) is None
    assert procedures.random_features(ridge=0.1).fit.theory(*arguments) is None


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="ridge"):
        procedures.random_features(ridge=-1)
    with pytest.raises(ValueError, match="features at n = 16"):
        procedures.random_features(lambda n: n // 20)(KEY, X, Y, QUERIES)
