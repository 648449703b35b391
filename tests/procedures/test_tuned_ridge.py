import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeCV

import tempered_jax as tj
from tempered_jax import kernels
from tempered_jax.procedures import Status, tuned_kernel_regression

KEY = jax.random.key(0)
RIDGES = np.logspace(-4, 2, 7)
LINEAR = kernels.dot_product(lambda product: product)


def sample(seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    x, x_test = rng.normal(size=(40, 3)), rng.normal(size=(7, 3))
    return x, x[:, 0] + noise * rng.normal(size=40), x_test


def refit(x, y, x_test, ridge):
    weights = np.linalg.solve(np.exp(-cdist(x, x)) + ridge * np.eye(len(x)), y)
    return np.exp(-cdist(x_test, x)) @ weights


def brute_force_error(x, y, ridge):
    left_out = [refit(x[~out], y[~out], x[out], ridge)[0] for out in np.eye(len(x), dtype=bool)]
    return np.mean((left_out - y) ** 2)


@given(st.integers(0, 1000), st.floats(0, 3))
def test_it_matches_refitting_without_each_example(seed, noise):
    x, y, x_test = sample(seed, noise)
    x[1] = x[0]
    errors = [brute_force_error(x, y, ridge) for ridge in RIDGES]
    fit = tuned_kernel_regression(kernels.laplace(), RIDGES[::-1])(KEY, x, y, x_test)
    best = RIDGES[np.argmin(errors)]
    assert fit.diagnostics["ridge"] == best
    assert fit.diagnostics["loo_error"] == pytest.approx(min(errors), rel=1e-8)
    np.testing.assert_allclose(fit.predictions, refit(x, y, x_test, best), atol=1e-8)


def test_classes_share_one_ridge_as_in_scikit_learn():
    x, y, x_test = sample()
    one_hot = np.eye(3)[np.digitize(y, [-0.5, 0.5])]
    expected = RidgeCV(RIDGES, fit_intercept=False).fit(x, one_hot)
    fit = tuned_kernel_regression(LINEAR, RIDGES)(KEY, x, one_hot, x_test)
    assert fit.diagnostics["ridge"] == expected.alpha_
    assert fit.diagnostics["loo_error"] == pytest.approx(-expected.best_score_)
    np.testing.assert_allclose(fit.predictions, expected.predict(x_test), atol=1e-9)


def test_the_default_grid_follows_the_scale_of_the_kernel():
    def scaled(x1, x2, scale):
        return scale * kernels.laplace(4.0)(x1, x2)

    small, large = (
        tuned_kernel_regression(kernels.Kernel("scaled", scaled, {"scale": scale}))(KEY, *sample())
        for scale in (1.0, 100.0)
    )
    assert 1e-3 < small.diagnostics["ridge"] < 10
    assert large.diagnostics["ridge"] == pytest.approx(100 * small.diagnostics["ridge"])
    np.testing.assert_allclose(large.predictions, small.predictions, atol=1e-9)


def test_more_noise_gets_a_larger_ridge():
    task = tj.tasks.sphere(2, lambda x: x[:, 0], test_size=7)
    procedure = tuned_kernel_regression(kernels.gaussian())
    profile = tj.noise_profile(procedure, task, [60], [0, 0.01, 1], seeds=2)
    assert (profile["ridge"].diff("noise") > 0).all()
    assert (profile["test_risk"].sel(noise=0) < 1e-4).all()


def test_a_ridge_that_round_off_would_swamp_is_never_chosen():
    x, y, x_test = sample(noise=0)
    fit = tuned_kernel_regression(LINEAR, lambda n: [0, 1e-15, 1 / n])(KEY, x, y, x_test)
    assert fit.diagnostics["ridge"] == 1 / 40
    fit = tuned_kernel_regression(LINEAR, [0, 1e-16, 1e-15])(KEY, x, y, x_test)
    assert fit.diagnostics["status"] == Status.SINGULAR
    assert np.isnan(fit.predictions).all()


def test_a_narrow_kernel_is_flagged_and_ties_go_to_the_largest_ridge():
    fit = tuned_kernel_regression(kernels.laplace(1e-4), RIDGES)(KEY, *sample())
    assert fit.diagnostics["status"] == Status.NEAR_IDENTITY
    assert fit.diagnostics["ridge"] == RIDGES[-1]


def test_one_ridge_is_a_grid_of_one():
    fit = tuned_kernel_regression(kernels.laplace(), 0.1)(KEY, *sample())
    np.testing.assert_allclose(fit.predictions, refit(*sample(), 0.1), atol=1e-9)


def test_a_kernel_that_overflows_is_singular():
    kernel = kernels.dot_product(lambda product: jax.numpy.exp(1000 * product))
    assert tuned_kernel_regression(kernel)(KEY, *sample()).diagnostics["status"] == Status.SINGULAR


@pytest.mark.parametrize("ridges", [[], [1, -1], [np.nan], "auto"])
def test_bad_ridges_are_refused(ridges):
    with pytest.raises((ValueError, TypeError), match="ridges must"):
        tuned_kernel_regression(kernels.laplace(), ridges)
