import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import tempered_jax as tj
from tempered_jax import procedures

KEY = jax.random.key(0)
X, QUERIES = np.random.default_rng(0).standard_normal((2, 20, 3))
Y = np.random.default_rng(1).standard_normal(20)


@given(st.floats(0.1, 30))
def test_it_is_the_weighted_mean(power):
    weights = cdist(QUERIES, X) ** -power
    fit = procedures.nadaraya_watson(power)(KEY, X, Y, QUERIES)
    np.testing.assert_allclose(fit.predictions, weights @ Y / weights.sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_weights_beyond_floating_point_are_no_trouble(scale):
    weights = [mpmath.mpf(d) ** -40 for d in cdist(QUERIES[:1], X)[0] * scale]
    exact = mpmath.fdot(weights, Y) / mpmath.fsum(weights)
    fit = procedures.nadaraya_watson(lambda n: 2 * n)(KEY, X * scale, Y, QUERIES * scale)
    assert fit.predictions[0] == pytest.approx(float(exact), rel=1e-10)


def test_it_interpolates_exactly_and_averages_repeats():
    x = np.vstack([X[:19], X[:1]])
    predictions = procedures.nadaraya_watson(0.5)(KEY, x, Y, x).predictions
    np.testing.assert_array_equal(predictions[1:19], Y[1:19])
    np.testing.assert_allclose(predictions[[0, 19]], (Y[0] + Y[19]) / 2)


def test_above_the_dimension_the_risk_is_one_minus_dimension_over_power(caplog):
    task = tj.tasks.sphere(2, test_size=500)
    profile = tj.noise_profile(procedures.nadaraya_watson(6), task, [500], [1.0], seeds=8)
    risks = profile["test_risk"].values.ravel()
    assert (profile.theory_regime, profile.theory_level) == ("tempered", pytest.approx(2 / 3))
    assert risks.mean() == pytest.approx(2 / 3, abs=4 * stats.sem(risks))
    assert not profile["train_risk"].any()

    # Other draws and another power are only other numbers.
    with jax.log_compiles():
        hilbert = tj.noise_profile(procedures.nadaraya_watson(2), task, [500], [1.0], 8, seed=1)
    assert "Compiling" not in caplog.text
    assert hilbert.theory_regime == "benign"
    assert hilbert["test_risk"].max() < risks.min()


def test_under_jit_it_follows_the_caller_s_precision():
    procedure = procedures.nadaraya_watson(3)
    single = jax.jit(procedure)(KEY, X, Y, QUERIES).predictions
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, procedure(KEY, X, Y, QUERIES).predictions, atol=1e-5)


def test_theory_is_silent_where_it_is_not_sure():
    grid = np.array([10]), np.array([1.0])
    assert procedures.nadaraya_watson(1).fit.theory(tj.tasks.sphere(2), *grid) is None
    assert procedures.nadaraya_watson(3).fit.theory(tj.tasks.from_arrays(X, Y), *grid) is None


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="power must be"):
        procedures.nadaraya_watson(0)
    with pytest.raises(ValueError, match="power at n = 20"):
        procedures.nadaraya_watson(lambda n: -n)(KEY, X, Y, QUERIES)
    with pytest.raises(ValueError, match="x_test must have rows with the features of x"):
        procedures.nadaraya_watson(1)(KEY, X, Y, QUERIES[:, :2])
