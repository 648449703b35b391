"""One battery for every learner.

Each fit and each acceleration is held to a reference in NumPy, SciPy or scikit-learn. `measure`
must give that reference's risk eagerly and traced, and its finite differences under `grad`.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import interpolate, linalg, special
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import tempered_jax as tj
from tempered_jax import kernels, procedures, tasks
from tempered_jax.procedures import Batch, Job, Status
from tempered_jax.solvers.least_squares import draw_waves

KEYS = jax.random.split(jax.random.key(0))
SETTINGS = 0.1, 1.5  # a ridge and a bandwidth, or what the learner has in their place
N, TESTS = 12, 7


def laplace(a, b, width):
    return np.exp(-cdist(a, b) / width)


def ridged(key, x, y, queries, ridge, width):
    model = KernelRidge(ridge, kernel="precomputed").fit(laplace(x, x, width), y)
    return model.predict(laplace(queries, x, width))


def ridgeless(key, x, y, queries, _, width):
    return laplace(queries, x, width) @ linalg.pinvh(laplace(x, x, width), rtol=1e-10) @ y


def shrinking(key, x, y, queries, ridge, width):
    return ridged(key, x, y, queries, ridge / len(x), 8 * width / len(x))


def tuned(key, x, y, queries, ridge, width):
    gram = laplace(x, x, width)

    def error_left_out(ridge):
        shifted = gram + ridge * np.eye(len(x))
        guesses = [
            gram[i, rest] @ np.linalg.solve(shifted[np.ix_(rest, rest)], y[rest])
            for i, rest in enumerate(~np.eye(len(x), dtype=bool))
        ]
        return np.mean((guesses - y) ** 2)

    best = min([ridge / 5, ridge, 5 * ridge], key=error_left_out)
    return ridged(key, x, y, queries, best, width)


def flowed(key, x, y, queries, ridge, width):
    """The weights follow dα/dt = (y − K α) / y.size, whose solution is one matrix exponential."""
    n, columns = len(x), y.reshape(len(x), -1)
    motion = np.zeros(2 * [n + columns.shape[1]])
    motion[:n] = np.hstack([-laplace(x, x, width), columns])
    weights = linalg.expm(motion * (n / ridge) / y.size)[:n, n:]
    return laplace(queries, x, width) @ weights.reshape(y.shape)


def cosines(count):
    def reference(key, x, y, queries, ridge, width):
        with jax.enable_x64(True):
            (frequencies,), (phases,) = jax.device_get(draw_waves(key[None], count, x.shape[1]))
        train, test = (
            np.sqrt(2 / count) * np.cos(rows @ frequencies.T / width + phases)
            for rows in (x, queries)
        )
        return Ridge(ridge, fit_intercept=False).fit(train, y).predict(test)

    return reference


def relus(key, x, y, queries, ridge, _):
    with jax.enable_x64(True):
        (weights,), _ = jax.device_get(draw_waves(key[None], 9, x.shape[1]))
    train, test = (np.maximum(rows @ weights.T, 0) / 3 for rows in (x, queries))
    return Ridge(ridge, fit_intercept=False).fit(train, y).predict(test)


def neighbours(k):
    def reference(key, x, y, queries, *_):
        # Ties go to the earlier row, so later rows stand a little further off.
        apart = cdist(queries, x) + 1e-9 * np.arange(len(x))
        model = KNeighborsRegressor(k(len(x)), metric="precomputed").fit(cdist(x, x), y)
        return model.predict(apart)

    return reference


def weighted(key, x, y, queries, _, power):
    weights = np.maximum(cdist(queries, x), 1e-30) ** -power
    return weights / weights.sum(axis=1, keepdims=True) @ y


def through_means(interpolant):
    def reference(key, x, y, queries, *_):
        nodes = np.unique(x, axis=0)
        means = np.array([y[(x == node).all(axis=1)].mean(axis=0) for node in nodes])
        return interpolant(nodes, means, queries)

    return reference


def broken_line(x, y, queries):
    return interpolate.make_interp_spline(x[:, 0], y, 1)(queries[:, 0].clip(x.min(), x.max()))


def polynomial(x, y, queries):
    return interpolate.KroghInterpolator(x[:, 0], y)(queries[:, 0])


def simplices(x, y, queries):
    inside = interpolate.LinearNDInterpolator(x, y)(queries)
    return np.where(np.isnan(inside), interpolate.NearestNDInterpolator(x, y)(queries), inside)


def attention(width):
    def fit(key, x, y, x_test):
        return jax.nn.softmax(x_test @ x.T / width) @ y, {"spread": jnp.std(y)}

    return procedures.from_function(fit, jit=True)


class Learner(NamedTuple):
    build: Callable  # from the two settings
    reference: Callable  # from the arguments of a fit, and the two settings
    features: int = 2
    tolerance: float = 1e-9


def regression(ridge, width, solver="direct"):
    return procedures.kernel_regression(kernels.laplace(width), ridge, solver)


TRACED = {
    "direct": Learner(regression, ridged),
    "eigenpro": Learner(
        lambda r, w: regression(r, w, procedures.eigenpro(1e-16)), ridged, tolerance=1e-7
    ),
    "tuned": Learner(
        lambda r, w: procedures.tuned_kernel_regression(kernels.laplace(w), [5 * r, r, r / 5]),
        tuned,
    ),
    "gradient flow": Learner(
        lambda r, w: procedures.gradient_flow(kernels.laplace(w), lambda n: n / r), flowed
    ),
    "few features": Learner(lambda r, w: procedures.random_features(5, r, bandwidth=w), cosines(5)),
    "many features": Learner(
        lambda r, w: procedures.random_features(30, r, bandwidth=w), cosines(30)
    ),
    "least squares": Learner(
        lambda r, _: procedures.least_squares(r),
        lambda key, x, y, queries, r, _: Ridge(r, fit_intercept=False).fit(x, y).predict(queries),
    ),
    "k(n)-nn": Learner(lambda *_: procedures.knn(np.log), neighbours(lambda n: round(np.log(n)))),
    "nadaraya-watson": Learner(lambda _, power: procedures.nadaraya_watson(power), weighted),
}
LEARNERS = TRACED | {
    "ridgeless": Learner(lambda _, w: regression(0, w), ridgeless),
    "relu features": Learner(lambda r, _: procedures.relu_features(9, r), relus),
    "shrinking": Learner(lambda r, w: regression(lambda n: r / n, lambda n: 8 * w / n), shrinking),
    "1-nn": Learner(lambda *_: procedures.knn(), neighbours(lambda n: 1)),
    "broken line": Learner(lambda *_: procedures.piecewise_linear(), through_means(broken_line), 1),
    "polynomial": Learner(lambda *_: procedures.polynomial(), through_means(polynomial), 1, 1e-7),
    "simplicial": Learner(lambda *_: procedures.simplicial(), through_means(simplices)),
    "jitted function": Learner(
        lambda _, w: attention(w), lambda key, x, y, q, _, w: special.softmax(q @ x.T / w, 1) @ y
    ),
}


def sample(features):
    """Two seeds, two noise levels and two sizes, of three classes. Each size adds a repeat."""
    generator = np.random.default_rng(0)
    x, x_test = np.split(generator.uniform(-1, 1, (2, N + TESTS, features)), [N], axis=1)
    x[:, [4, 10]] = x[:, [1, 2]]
    labels = tuple(np.eye(3)[generator.integers(3, size=(2, 2, n))] for n in (7, N))
    return Batch(KEYS, x, labels, x_test)


def assert_all_cells_match(procedure, batch, fit, tolerance):
    job = Job(batch.sizes, 2, TESTS, batch.x.shape[2:], 3)
    with jax.enable_x64(True):
        by_size = jax.device_get(procedure.for_job(job).fit.many(batch))
    for fits, labels in zip(by_size, batch.labels, strict=True):
        assert not np.any(fits.diagnostics.get("status", Status.OK))
        for seed, level in np.ndindex(2, 2):
            x = batch.x[seed, : labels.shape[2]]
            expected = fit(KEYS[seed], x, labels[seed, level], np.vstack([batch.x_test[seed], x]))
            found = np.vstack([fits.test[seed, level], fits.train[seed, level]])
            np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_acceleration_gives_the_reference_in_every_cell(name):
    build, reference, features, tolerance = LEARNERS[name]
    assert_all_cells_match(
        build(*SETTINGS), sample(features), lambda *data: reference(*data, *SETTINGS), tolerance
    )


def test_a_network_in_a_batch_trains_as_it_does_alone():
    """Its training has no closed form. The networks' own tests hold each step to a reference."""
    mlp = procedures.mlp(8, 1, batch_size=6, stop=procedures.CrossValidated(3))
    batch = sample(2).by_size()[1]
    assert_all_cells_match(mlp, batch, lambda *data: mlp(*data).predictions, 1e-2)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_fit_gives_the_reference(name):
    build, reference, features, tolerance = LEARNERS[name]
    batch = sample(features)
    data = KEYS[0], batch.x[0], np.sin(np.arange(N)), batch.x_test[0]
    found = build(*SETTINGS)(*data).predictions
    np.testing.assert_allclose(found, reference(*data, *SETTINGS), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("shape", [(3, 5), (0, 2)], ids=["wider", "empty"])
def test_test_inputs_of_another_shape_are_named(name, shape):
    with pytest.raises(ValueError, match="x_test must have rows with the features of x"):
        LEARNERS[name].build(*SETTINGS)(KEYS[0], np.eye(2), np.ones(2), np.ones(shape))


def over_keys_and_noise(function):
    grid = jax.vmap(jax.vmap(function, (0, None)), (None, 0))
    return jax.jit(grid, compiler_options={"xla_backend_optimization_level": 0})  # it runs once


def repeated_rows():
    x, x_test = np.split(np.random.default_rng(1).normal(size=(9 + TESTS, 2)), [9])
    x = x[np.arange(N) % 9]
    return tasks.from_arrays(x, x[:, 0], x_test, x_test[:, 0])


@pytest.mark.parametrize("name", TRACED)
def test_risks_and_their_gradients_are_the_references(name):
    build, reference, _, tolerance = TRACED[name]
    task, levels = repeated_rows(), np.array([0.05, 0.6])

    def measured(key, point):
        cell = tj.measure(build(point[0], point[1]), task, key, N, point[2])
        return jnp.stack([cell.test_risk, cell.train_risk])

    def expected(key, point):
        data_key, noise_key, learner_key = jax.random.split(key, 3)
        x, y, x_test, y_test = task.draw(data_key, N)
        y = y + np.sqrt(point[2]) * tasks.gaussian_noise(noise_key, np.zeros(N), 1.0)
        predictions = reference(learner_key, x, y, np.vstack([x_test, x]), *point[:2])
        errors = (predictions - np.append(y_test, y)) ** 2
        return np.array([errors[:TESTS].mean(), errors[TESTS:].mean()])

    def traced(key, noise):
        risks, pull_back = jax.vjp(lambda at: measured(key, at), jnp.array([*SETTINGS, noise]))
        return risks, pull_back(mixture)[0]

    mixture = np.array([1, 0.7])  # of the two risks, so that one gradient checks both
    with jax.enable_x64(True):
        risks, gradients = jax.device_get(over_keys_and_noise(traced)(KEYS, levels))
    for level, seed in np.ndindex(2, 2):
        key, point = KEYS[seed], np.array([*SETTINGS, levels[level]])
        eager = tj.measure(build(*SETTINGS), task, key, N, levels[level])  # after the trace
        for found in (risks[level, seed], eager[:2]):
            np.testing.assert_allclose(found, expected(key, point), rtol=10 * tolerance)
        slopes = [expected(key, point + h) - expected(key, point - h) for h in 1e-6 * np.eye(3)]
        np.testing.assert_allclose(gradients[level, seed], slopes @ mixture / 2e-6, 1e-5, 1e-8)


def test_a_float32_trace_on_images_gives_the_references(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(2 * N, 2, 2, 3), dtype=np.uint8)
    np.savez(tmp_path / "images.npz", x=pixels, y=np.arange(2 * N) % 3)
    task, levels, settings = tasks.from_npz(tmp_path / "images.npz"), np.array([0, 0.25]), (0.1, 5)
    learners = {name: learner.build(*settings) for name, learner in TRACED.items()}
    learners["eigenpro"] = regression(*settings, "eigenpro")  # a tolerance that float32 can reach

    def cells(key, noise):
        return {name: tj.measure(each, task, key, N, noise) for name, each in learners.items()}

    found = jax.device_get(over_keys_and_noise(cells)(KEYS, levels))
    data_key, noise_key, learner_key = jax.random.split(KEYS[1], 3)
    x, y, x_test, y_test = task.draw(data_key, N)
    y, rows = np.eye(3)[tasks.flip_labels(noise_key, y, 0.25, 3)], np.vstack([x, x_test])
    rows = rows.reshape(len(rows), -1).astype(float)
    for name, cell in found.items():
        scores = TRACED[name].reference(learner_key, rows[:N], y, rows, *settings)
        assert cell.test_risk.dtype == np.float32
        assert not cell.status.any(), name
        assert cell.test_risk[1, 1] == pytest.approx(np.mean(scores[N:].argmax(1) != y_test)), name
        misfit = 3 * np.mean((scores[:N] - y) ** 2)
        assert cell.diagnostics["score_misfit"][1, 1] == pytest.approx(misfit, 1e-4, 1e-9), name
