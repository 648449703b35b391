"""The built-in convolutions, against XLA's own and its derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tempered_jax.procedures.networks.convolution import convolve


def reference(x, filters, strides):
    padding, layout = [(len(filters) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, filters, strides, padding, dimension_numbers=layout)


@pytest.mark.parametrize("shape", [(3, 1, 1, 2), (2, 5, 8, 3), (6, 32, 15, 1)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [1, 3])
@jax.default_matmul_precision("highest")
def test_values_and_gradients(size, stride, shape):
    generator = np.random.default_rng(0)
    x = generator.standard_normal(shape, np.float32)
    filters = generator.standard_normal((size, size, shape[3], 4), np.float32)

    def outcome(function):
        values, pull_back = jax.vjp(lambda *both: function(*both, (stride, stride)), x, filters)
        return values, *pull_back(jnp.sin(values))

    for ours, expected in zip(
        *(jax.jit(outcome, static_argnums=0)(f) for f in (convolve, reference)), strict=True
    ):
        np.testing.assert_allclose(ours, expected, atol=1e-5 * abs(expected).max())


@jax.default_matmul_precision("highest")
def test_a_gradient_step_can_be_differentiated():
    generator = np.random.default_rng(0)
    x, filters = (generator.standard_normal(s, np.float32) for s in [(2, 4, 4, 1), (3, 3, 1, 2)])

    def second_derivatives(function):
        def loss(x, filters):
            return jnp.sin(function(x, filters, (2, 2))).mean()

        def after_a_step(x, filters):
            return loss(x, filters - jax.grad(loss, 1)(x, filters))

        return jax.jit(jax.grad(after_a_step, (0, 1)))(x, filters)

    for ours, expected in zip(*map(second_derivatives, (convolve, reference)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5 * abs(expected).max())
