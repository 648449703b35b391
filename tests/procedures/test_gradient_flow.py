"""Gradient flow against its closed form, and against neural-tangents."""

import math

import jax
import numpy as np
import pytest
from scipy import linalg

import tempered_jax as tj
from tempered_jax.procedures import Batch, Status, gradient_flow, kernel_regression

KEY = jax.random.key(0)
NTK = tj.kernels.relu_ntk(2)
TASK = tj.tasks.sphere(4, target=1.0, test_size=16)
X, _, X_TEST, _ = TASK.draw(KEY, 16)
Y = 1 + np.random.default_rng(0).normal(size=16)


@pytest.mark.parametrize("time", [0.001, 3, 500])
def test_flow_matches_the_matrix_exponential_at_every_level(time):
    labels, gram = np.stack([Y, Y**2]), NTK(X, X)
    batch = Batch(KEY[None], X[None], (labels[None],), X_TEST[None])
    with jax.enable_x64(True):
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


def test_time_means_what_it_does_in_neural_tangents():
    with jax.enable_x64(True):
        predict = tj.kernels.neural_tangents_module("predict")
        flow = predict.gradient_descent_mse(jax.numpy.array(NTK(X, X)), Y[:, None])
        expected = np.ravel(flow(3.0, 0.0, 0.0, NTK(X_TEST, X))[1])
    np.testing.assert_allclose(gradient_flow(NTK, 3)(KEY, X, Y, X_TEST)[0], expected, atol=1e-9)
