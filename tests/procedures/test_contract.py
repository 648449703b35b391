"""One battery for every learner: each fast path gives what the plain fit gives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tempered_jax as tj
from tempered_jax import kernels, procedures
from tempered_jax.measurement.draws import with_arrays
from tempered_jax.profiles.study import prepare


def nearest_mean(key, x, y, x_test):
    return jax.nn.softmax(x_test @ x.T) @ y, {"spread": jnp.std(y)}


# name: (a function that builds the procedure, the tolerance on its predictions)
LEARNERS = {
    "ridgeless": (lambda: procedures.kernel_regression(kernels.laplace()), 1e-9),
    "shrinking": (
        lambda: procedures.kernel_regression(kernels.laplace(lambda n: 8 / n), lambda n: 1 / n),
        1e-9,
    ),
    "eigenpro": (lambda: procedures.kernel_regression(kernels.laplace(), solver="eigenpro"), 1e-4),
    "tuned ridge": (lambda: procedures.tuned_kernel_regression(kernels.laplace()), 1e-9),
    "1-nn": (lambda: procedures.knn(1), 1e-12),
    "k(n)-nn": (lambda: procedures.knn(np.log), 1e-12),
    "nadaraya-watson": (lambda: procedures.nadaraya_watson(lambda n: 2 + 12 / n), 1e-12),
    "simplicial": (procedures.simplicial, 1e-9),
    "random features": (lambda: procedures.random_features(bandwidth=0.5), 1e-8),
    "piecewise linear": (procedures.piecewise_linear, 1e-12),
    "polynomial": (procedures.polynomial, 1e-9),
    "mlp": (lambda: procedures.mlp(8, 1, batch_size=6, stop=procedures.CrossValidated(3)), 1e-2),
    "gradient flow": (lambda: procedures.gradient_flow(kernels.laplace(), lambda n: n), 1e-9),
    "jitted function": (lambda: procedures.from_function(nearest_mean, jit=True), 1e-12),
}
TASKS = {
    "regression": lambda shape: shape(lambda x: x[:, 0], test_size=7),
    "classification": lambda shape: shape(kind="classification", n_classes=3, test_size=7),
}
ONE_FEATURE = ("piecewise linear", "polynomial")


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("name", LEARNERS)
def test_fast_path_matches_plain_fit(name, kind):
    build, tolerance = LEARNERS[name]
    shape = partial(tj.tasks.cube, 1) if name in ONE_FEATURE else partial(tj.tasks.sphere, 2)
    with jax.enable_x64(True):
        study, grid, _ = prepare(build(), TASKS[kind](shape), [12, 24], [0, 0.3], 2, 0, None, None)
        batch = with_arrays(study.draw(grid)[0])
        procedure = study.procedure
        fast = jax.device_get(procedure.fit.many(batch))

    # The smaller size is the telling one: the fast path saw later examples, and must ignore them.
    fits, labels, n = fast[0], batch.labels[0], batch.sizes[0]
    for seed, level in np.ndindex(labels.shape[:2]):
        x = batch.x[seed, :n]
        queries = np.concatenate([batch.x_test[seed], x])
        plain = procedure(batch.keys[seed], x, labels[seed, level], queries).predictions
        both = np.concatenate([fits.test[seed, level], fits.train[seed, level]])
        assert np.isfinite(plain).all()
        np.testing.assert_allclose(both, plain, atol=tolerance, rtol=tolerance)
