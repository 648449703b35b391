"""Figure 8: gradient flow against its closed form, and the finite network against the flow."""

import math

import jax
import numpy as np
import pytest
from scipy import linalg

import tempered_jax as tj
from tempered_jax.procedures import Batch, Status, gradient_flow, kernel_regression, stax_mlp

KEY = jax.random.key(0)
NTK = tj.kernels.relu_ntk(2)
TASK = tj.tasks.sphere(4, target=1.0, test_size=16)
X, _, X_TEST, _ = TASK.draw(KEY, 16)
Y = 1 + np.random.default_rng(0).normal(size=16)


@pytest.mark.parametrize("time", [0.001, 3, 500])
def test_flow_matches_the_matrix_exponential_at_every_level(time):
    labels, gram = np.stack([Y, Y**2]), NTK(X, X)
    batch = Batch(KEY[None], X[None], (labels[None],), X_TEST[None])
    fits = gradient_flow(NTK, time).fit.steps(batch).run()
    fitted = labels @ (np.eye(16) - linalg.expm(-gram * time / 16))
    np.testing.assert_allclose(fits.train[0], fitted, atol=1e-9)
    np.testing.assert_allclose(fits.test[0], fitted @ linalg.solve(gram, NTK(X, X_TEST)), atol=1e-9)


@pytest.mark.parametrize("time", [1e8, math.inf])
@pytest.mark.parametrize("x", [X, X[np.arange(16) % 8]], ids=["distinct", "repeated"])
def test_flow_ends_at_ridgeless_regression(time, x):
    expected = NTK(X_TEST, x) @ linalg.pinv(NTK(x, x), rtol=1e-7) @ Y
    np.testing.assert_allclose(kernel_regression(NTK)(KEY, x, Y, X_TEST)[0], expected, atol=1e-5)
    np.testing.assert_allclose(gradient_flow(NTK, time)(KEY, x, Y, X_TEST)[0], expected, atol=1e-5)


def test_a_time_that_would_follow_round_off_is_marked():
    fit = gradient_flow(NTK, 1e17)(KEY, X, Y, X_TEST)
    assert fit.diagnostics["status"] == Status.SINGULAR
    assert np.isnan(fit.predictions).all()


def test_a_wide_network_tracks_the_infinite_one():
    finite, infinite = (
        tj.training_curves(procedure, TASK, [16], [1], 1)
        for procedure in (stax_mlp(1024, 2, time=20, learning_rate=0.4), gradient_flow(NTK, 20))
    )
    assert finite["epochs"].max() == 50
    for name in ("train_risk", "test_risk"):
        # The finite network's kernel is off by a few times width^(−1/2).
        np.testing.assert_allclose(
            finite[name], infinite[name].interp(time=finite["time"]), rtol=0.15, atol=0.02
        )
    assert finite["test_risk"].isel(time=0).item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("time", [0, -1, math.nan])
def test_time_must_be_positive(time):
    for build in (lambda: stax_mlp(time=time), lambda: gradient_flow(NTK, time)):
        with pytest.raises(ValueError, match="time"):
            build()
