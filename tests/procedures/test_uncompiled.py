"""On a CPU, an eager call of these learners runs in NumPy. It must agree with the compiled one."""

import jax
import numpy as np
import pytest

from tempered_jax import kernels, procedures

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="all is compiled there")

KEY = jax.random.key(0)
LEARNERS = {
    "least squares": procedures.least_squares(),
    "ridged least squares": procedures.least_squares(0.1),
    "cosines": procedures.random_features(3),
    "ReLUs": procedures.relu_features(20),
    "piecewise linear": procedures.piecewise_linear(),
    "polynomial": procedures.polynomial(),
    "gradient flow": procedures.gradient_flow(kernels.laplace(), 30.0),
}
X, Y, QUERIES = np.random.default_rng(0).standard_normal((3, 9, 1))
AWKWARD = {
    "plain": (X, Y),
    "repeats": (X.round(), Y),
    "all zero": (0 * X, Y),
    "tiny inputs": (1e-100 * X, Y),
    "huge labels": (X, 1e150 * Y),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_new_size_compiles_nothing(name, caplog):
    LEARNERS[name](KEY, X[:4], Y[:4, 0], QUERIES[:2])
    with jax.log_compiles():
        LEARNERS[name](KEY, X[:7], Y[:7, 0], QUERIES[:3])
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("name", LEARNERS)
def test_awkward_data_gives_the_compiled_fit_and_status(name):
    compiled = jax.jit(LEARNERS[name])
    for case, (x, y) in AWKWARD.items():
        with jax.enable_x64(True):
            expected, diagnostics = jax.device_get(compiled(KEY, x, y[:, 0], QUERIES))
        fit = LEARNERS[name](KEY, x, y[:, 0], QUERIES)
        assert fit.diagnostics["status"] == diagnostics["status"], case
        np.testing.assert_allclose(fit.predictions, expected, 1e-8, 1e-12, err_msg=case)
