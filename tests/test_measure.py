"""`measure` eagerly, under JAX's transformations, and mapped over a grid."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge

import tempered_jax as tj
from tempered_jax import kernels, procedures, tasks
from tempered_jax.procedures import Fit, Procedure, Status

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((90, 3))
PIXELS = RANDOM.integers(256, size=(60, 6, 6, 3), dtype=np.uint8)
KEYS = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(3), np.arange(2))
LEVELS = np.array([0, 0.25])
N = 24


def images(folder, **test):
    np.savez(folder / "images.npz", x=PIXELS, y=np.arange(60) % 3, **test)
    return tasks.from_npz(folder / "images.npz")


def table():
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down"), "y": X @ X[0]})
    return tasks.from_table(frame, "y")


SPHERE = tasks.sphere(2, lambda x: x[:, 0], test_size=30)
TASKS = {
    "sphere": lambda _: tasks.sphere(3, tj.spectra.sphere_target([0, 1]), test_size=30),
    "wedges": lambda _: tasks.sphere(2, kind="classification", n_classes=3, test_size=600),
    "cube": lambda _: tasks.cube(2, 1.5, test_size=30),
    "eigenfunctions": lambda _: tasks.gaussian_eigenfunctions(
        tj.spectra.powerlaw(2), "paper", 40, test_size=30
    ),
    "a tail": lambda _: tasks.gaussian_eigenfunctions(
        tj.spectra.powerlaw(1.5), "paper", test_size=30
    ),
    "growing": lambda _: tasks.gaussian(
        lambda n: n // 4, tj.spectra.powerlaw(2), [1], test_size=30
    ),
    "arrays": lambda _: tasks.standardise_target(tasks.from_arrays(X, X[:, 0])),
    "arrays, tested apart": lambda _: tasks.from_arrays(
        X[:50], X[:50, 0] > 0, X[50:], X[50:, 0] > 0, "classification"
    ),
    "images": images,
    "images, tested apart": lambda at: images(at, x_test=PIXELS[:9, ::-1], y_test=np.arange(9) % 3),
}
HOST_TASKS = {
    "NumPy target": lambda _: tasks.cube(2, lambda x: np.sin(3 * x[:, 0]), test_size=30),
    "sparse": lambda _: tasks.from_arrays(sparse.csr_array(X), X[:, 0]),
    "table": lambda _: table(),
}


def over_grid(procedure, task, **options):
    def cell(key, noise):
        return tj.measure(procedure, task, key, N, noise, **options)

    cells = jax.vmap(jax.vmap(cell, (0, None)), (None, 0))
    # It compiles sooner. At level 0, JAX 0.11 rounds the float32 draws differently.
    return jax.jit(cells, compiler_options={"xla_backend_optimization_level": 1})


def assert_grid_is_the_profile(procedure, task, tolerance, **options):
    """Seed i of a profile has the key fold_in(key(seed), i)."""
    cells = over_grid(procedure, task, **options)(KEYS, LEVELS.copy())
    profile = tj.noise_profile(procedure, task, [N], LEVELS, 2, 3, **options).squeeze("n")
    alone = tj.measure(procedure, task, KEYS[1], N, LEVELS[1], **options)
    assert (np.asarray(cells.status) == Status.OK).all() and alone.status is Status.OK
    traced = {"test_risk": cells.test_risk, "train_risk": cells.train_risk, **cells.diagnostics}
    for name in {"test_risk", "train_risk", "constant_risk", "realised_noise"}:
        np.testing.assert_allclose(traced[name], profile[name], rtol=tolerance, atol=tolerance)
    assert alone.test_risk == pytest.approx(profile["test_risk"][1, 1].item(), rel=tolerance)


def correlation(key, x, y, x_test):
    """It reads every input and label, and compiles far sooner than a built-in learner."""
    return x_test.reshape(len(x_test), -1) @ (x.reshape(len(x), -1).T @ y) / x.size


@pytest.mark.parametrize("wide", [False, True], ids=["float32", "float64"])
@pytest.mark.parametrize("name", TASKS | HOST_TASKS)
def test_every_task_gives_the_same_cells_traced(name, wide, tmp_path):
    task = (TASKS | HOST_TASKS)[name](tmp_path)
    procedure = procedures.from_function(correlation, jit=True)
    if name in ("wedges", "images", "table"):
        procedure = procedures.kernel_regression(kernels.laplace(5.0), 0.1)
    with jax.enable_x64(wide):
        tolerance = 1e-10 if wide and "images" not in name else 1e-4  # pixels are float32
        assert_grid_is_the_profile(procedure, task, tolerance)
        program = str(over_grid(procedure, task).trace(KEYS, LEVELS.copy()).jaxpr)
    assert ("callback" in program) == (name in HOST_TASKS)


def in_place(key, x, y, x_test):
    y -= y.mean()
    y[0] = 0
    return x_test @ np.linalg.lstsq(x, y)[0] + float(jax.random.normal(key, (), "float32"))


@pytest.mark.parametrize("wide", [False, True], ids=["float32", "float64"])
@pytest.mark.parametrize(
    ("procedure", "task"),
    [
        (in_place, SPHERE),
        (procedures.from_sklearn(Ridge()), SPHERE),
        (procedures.simplicial(), SPHERE),
        (
            procedures.from_sklearn(LogisticRegression(class_weight={"b": 4})),
            tasks.from_arrays(
                sparse.csr_array(X), np.where(X[:, 0] > 0, "a", "b"), kind="classification"
            ),
        ),
        procedures.with_raw_rows(procedures.from_function(lambda k, x, y, q: q["a"]), table()),
    ],
    ids=["NumPy", "estimator", "SciPy", "labels", "raw rows"],
)
def test_host_learners_are_called_back(procedure, task, wide):
    with jax.enable_x64(wide):
        assert_grid_is_the_profile(procedure, task, 1e-10 if wide else 1e-5)


def test_a_noise_model_of_ones_own_is_traced_or_called_back():
    def shifted(key, y, level):
        return y + level + 1

    for model in (shifted, lambda key, y, level: shifted(key, np.asarray(y), level)):
        assert_grid_is_the_profile(procedures.knn(2), SPHERE, 1e-5, noise_model=model)


def by_numpy(ridge, bandwidth, noise):
    data_key, noise_key, _ = jax.random.split(KEYS[0], 3)
    x, y, x_test, y_test = SPHERE.draw(data_key, N)
    y = y + np.sqrt(noise) * tasks.gaussian_noise(noise_key, np.zeros(N), 1.0)
    gram, cross = (np.exp(-cdist(rows, x) / bandwidth) for rows in (x, x_test))
    return np.mean((cross @ np.linalg.solve(gram + ridge * np.eye(N), y) - y_test) ** 2)


def test_the_risk_and_its_gradient_are_numpys():
    def risk(ridge, bandwidth, noise):
        learner = procedures.kernel_regression(kernels.laplace(bandwidth), ridge)
        return tj.measure(learner, SPHERE, KEYS[0], N, noise).test_risk

    at = np.array([0.1, 1.5, 0.3])
    assert risk(*at) == pytest.approx(by_numpy(*at), rel=1e-12)
    expected = [(by_numpy(*at + h) - by_numpy(*at - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(jax.grad(risk, (0, 1, 2))(*at), expected, rtol=1e-3)
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(jax.grad(risk, (0, 1, 2)))(*at), expected, rtol=1e-6)
    assert risk(*at) == pytest.approx(by_numpy(*at), rel=1e-12)  # no trace has left a mark


def test_a_plain_function_in_jax_has_a_gradient():
    def risk(value):
        constant = Procedure("constant", lambda key, x, y, q: Fit(jnp.full(len(q), value), {}))
        return tj.measure(constant, tasks.sphere(2, 2.0), KEYS[0], N, 0.5).test_risk

    assert jax.grad(risk)(5.0) == pytest.approx(6)


def test_trouble_is_a_status_under_a_trace():
    gapped = tasks.from_arrays(np.where(X > 1, np.nan, X), X[:, 0])
    for procedure, task, status in [
        (procedures.kernel_regression(kernels.linear()), SPHERE, Status.SINGULAR),
        (lambda key, x, y, x_test: 1 / 0, SPHERE, Status.FAILED),
        (procedures.knn(), gapped, Status.FAILED),
    ]:
        cells = over_grid(procedure, task)(KEYS, LEVELS)
        assert (np.asarray(cells.status) == status).all()
        assert np.isnan(cells.test_risk).all()


def test_what_an_eager_call_refuses_has_no_risk_under_a_trace():
    classes = tasks.sphere(2, kind="classification", test_size=9)

    def cell(learner, noise, ridge):
        learner = learner or procedures.kernel_regression(kernels.laplace(), ridge)
        return tj.measure(learner, classes, KEYS[0], N, noise)

    for learner, expected in [
        (None, [1, 0, 0, 0]),
        (lambda k, x, y, q: np.array(q)[:, :2], [1, 0, 0, 1]),
    ]:
        cells = jax.vmap(functools.partial(cell, learner))(
            jnp.array([1, 1.5, -0.2, 0.2]), jnp.array([0.1, 0.1, 0.1, -0.01])
        )
        np.testing.assert_array_equal(np.isfinite(cells.test_risk), expected)
        np.testing.assert_array_equal(cells.status == Status.OK, expected)


@pytest.mark.parametrize("offsets", [(1_700_000_000, 0), (0, 1e9)], ids=["inputs", "labels"])
def test_data_that_float32_cannot_resolve_is_refused_in_it(offsets):
    task = tasks.from_arrays(offsets[0] + 7 * np.arange(60), offsets[1] + np.sin(np.arange(60)))

    def risk():
        return tj.measure(procedures.knn(), task, KEYS[0], N).test_risk

    with pytest.raises(ValueError, match="float32 would round"):
        jax.jit(risk)()
    with pytest.raises(ValueError, match="float32 would round"):
        tj.noise_profile(procedures.knn(), task, [N], [0], 1, precision="float32")
    with jax.enable_x64(True):
        assert jax.jit(risk)() == pytest.approx(risk(), rel=1e-9)


def test_a_replaced_fit_takes_its_acceleration_and_theory_with_it():
    for built_in in (procedures.knn(), procedures.kernel_regression(kernels.laplace())):
        three = dataclasses.replace(built_in, fit=lambda key, x, y, q: Fit(3 + 0 * q[:, 0], {}))
        profile = tj.noise_profile(three, tasks.sphere(2), [9], [1], 1)
        assert profile["test_risk"].item() == 9
        assert "theory_regime" not in profile.attrs


def test_one_compilation_serves_every_key_and_noise_level(caplog):
    cell = jax.jit(lambda key, noise: tj.measure(procedures.knn(), SPHERE, key, N, noise))
    first, second = KEYS
    cell(first, 0.1)
    with jax.log_compiles():
        cell(second, 0.7)
    assert "Compiling" not in caplog.text


def test_a_profile_can_be_computed_in_float32():
    arguments = procedures.kernel_regression(kernels.laplace(), 0.1), SPHERE, [N, 600], [0.5], 2
    wide, narrow = (tj.noise_profile(*arguments, precision=p) for p in ("float64", "float32"))
    assert 1e-10 < abs(narrow["test_risk"] / wide["test_risk"] - 1).max() < 1e-3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 0.1), "n must be"),
        ((73, 0.1), "only 72"),
        ((9, 20), "20% as"),
        ((9, [0, 1]), "one num"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    task = tasks.from_arrays(X, X[:, 0] > 0, kind="classification")
    with pytest.raises((TypeError, ValueError), match=message):
        tj.measure(procedures.knn(), task, KEYS[0], *arguments)
