import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax.procedures import Status

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)


def exact_interpolant(x, y, queries):
    """Newton's divided differences, with far more digits than they can lose."""
    with mpmath.workdps(400):
        x, table = [mpmath.mpf(v) for v in x], [mpmath.mpf(v) for v in y]
        for order in range(1, len(x)):
            for i in reversed(range(order, len(x))):
                table[i] = (table[i] - table[i - 1]) / (x[i] - x[i - order])
        values = []
        for query in queries:
            value = 0
            for node, coefficient in zip(x[::-1], table[::-1], strict=True):
                value = value * (mpmath.mpf(query) - node) + coefficient
            values.append(float(value))
    return np.array(values)


@given(st.lists(st.integers(-5, 5), min_size=8, max_size=8))
def test_both_pass_through_the_mean_label_of_each_input(inputs):
    x, y, queries = np.array(inputs), np.sin(np.arange(8)), np.arange(-6, 6.5, 0.5)
    nodes = np.unique(x)
    means = [y[x == node].mean() for node in nodes]
    joined = procedures.piecewise_linear()(KEY, x, y, queries).predictions
    np.testing.assert_allclose(joined, np.interp(queries, nodes, means), atol=1e-14)
    curved = procedures.polynomial()(KEY, x, y, queries).predictions
    exact = exact_interpolant(nodes.tolist(), means, queries)
    np.testing.assert_allclose(curved, exact, rtol=1e-10, atol=1e-12)


def test_piecewise_linear_passes_on_two_thirds_of_the_noise():
    task = tj.tasks.cube(1, lambda x: np.sin(3 * x[:, 0]))
    profile = tj.noise_profile(procedures.piecewise_linear(), task, [1000], [1.0], seeds=10)
    risks = profile["test_risk"].values.ravel()
    assert profile.theory_level == pytest.approx(2 / 3)
    assert risks.mean() == pytest.approx(2 / 3, abs=4 * stats.sem(risks))


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])  # where plain weights under- and overflow
def test_the_blow_up_is_the_exact_polynomial_s(scale):
    x, y = scale * RNG.uniform(-1, 1, 200), RNG.standard_normal(200)
    queries = scale * np.linspace(-1, 1, 9)
    exact = exact_interpolant(x, y, queries)
    assert np.abs(exact).max() > 1e40
    np.testing.assert_allclose(procedures.polynomial()(KEY, x, y, queries)[0], exact, rtol=1e-9)


def test_clean_labels_are_trusted_on_good_nodes_and_not_on_random_ones():
    queries = np.linspace(-1, 1, 9)
    chebyshev, random = np.cos(np.linspace(0, np.pi, 200)), RNG.uniform(-1, 1, 200)
    fit = procedures.polynomial()(KEY, chebyshev, np.exp(chebyshev), queries)
    np.testing.assert_allclose(fit.predictions, np.exp(queries), rtol=1e-11)
    fit = procedures.polynomial()(KEY, random, np.exp(random), queries)
    assert fit.diagnostics["status"] == Status.ROUND_OFF
    assert np.isnan(fit.predictions).all()


def test_a_profile_loses_only_the_clean_cells_that_are_swamped():
    task = tj.tasks.cube(1, lambda x: x[:, 0] ** 3, test_size=100)
    profile = tj.noise_profile(procedures.polynomial(), task, [6, 1500], [0, 0.1], seeds=2)
    clean, noisy = profile.sel(noise=0), profile.sel(noise=0.1)
    assert clean["test_risk"].sel(n=6).max() < 1e-18
    assert (clean["status"].sel(n=1500) == "round_off").all()
    assert clean["test_risk"].sel(n=1500).isnull().all()
    assert (noisy["status"] == "ok").all()
    assert (noisy["test_risk"].sel(n=1500) == np.inf).all()
    assert not noisy["train_risk"].any()
    assert profile.theory_regime == "catastrophic"


@pytest.mark.parametrize("build", [procedures.piecewise_linear, procedures.polynomial])
def test_more_features_are_refused(build):
    with pytest.raises(ValueError, match="one feature, but x has 2"):
        build()(KEY, np.eye(2), np.ones(2), np.eye(2))


def test_at_an_example_the_broken_line_has_the_slope_of_one_side():
    def predict(query):
        fit = procedures.piecewise_linear()(KEY, [0, 1, 2], [0, 3, 7], query[None])
        return fit.predictions[0]

    assert jax.grad(predict)(jax.numpy.array(1.0)) in (3, 4)
