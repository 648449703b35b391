import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

import tempered_jax as tj
from tempered_jax.kernels import gaussian, laplace
from tempered_jax.procedures import Batch, Status, kernel_regression
from tempered_jax.solvers import cholesky

KEY = jax.random.key(0)


def laplace_gram(a, b):
    return np.exp(-cdist(a, b))


@given(seed=st.integers(0, 1000), ridge=st.sampled_from([0, 1e-3, 0.1, 10]))
def test_matches_scikit_learn(seed, ridge):
    x, y, x_test = np.random.default_rng(seed).standard_normal((3, 20, 3))
    reference = KernelRidge(alpha=ridge, kernel="precomputed").fit(laplace_gram(x, x), y)
    fit = kernel_regression(laplace(), ridge)(KEY, x, y, x_test)
    np.testing.assert_allclose(
        fit.predictions, reference.predict(laplace_gram(x_test, x)), atol=1e-10
    )


def test_clashing_repeats_cancel():
    fit = kernel_regression(laplace())(KEY, [0, 0, 1], [1, -1, 0], [0])
    assert fit.predictions == pytest.approx([0], abs=1e-14)
    assert fit.diagnostics["status"] == Status.OK


@given(seed=st.integers(0, 1000))
def test_repeated_rows_give_the_minimum_norm_solution(seed):
    rng = np.random.default_rng(seed)
    x, (y, x_test) = rng.integers(0, 2, (20, 3)) * 1.0, rng.standard_normal((2, 20, 3))
    expected = laplace_gram(x_test, x) @ np.linalg.pinv(laplace_gram(x, x), rcond=1e-10) @ y
    fit = kernel_regression(laplace())(KEY, x, y, x_test)
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-10)


def test_a_repeat_counts_only_from_the_size_at_which_it_arrives():
    task = tj.tasks.from_arrays([0, 0, 1], [1, -1, 0], [0], [0])
    profile = tj.noise_profile(kernel_regression(laplace()), task, [2, 3], [0], seeds=12)
    np.testing.assert_allclose(profile["test_risk"].sel(n=3), 0, atol=1e-20)
    np.testing.assert_allclose(profile["train_risk"].sel(n=3), 2 / 3)
    assert set(profile["test_risk"].sel(n=2).values.round(9).flat) == {0, 1}


def test_a_singular_size_is_marked_and_the_sound_ones_are_kept():
    learner, task = kernel_regression(gaussian()), tj.tasks.sphere(1, test_size=50)
    profile = tj.noise_profile(learner, task, [6, 100, 200], [1], seeds=2)
    alone = tj.noise_profile(learner, task, [6], [1], seeds=2)
    np.testing.assert_allclose(profile["test_risk"].sel(n=[6]), alone["test_risk"], rtol=1e-6)
    assert alone["test_risk"].notnull().all()
    singular = profile.sel(n=[100, 200])
    assert singular["test_risk"].isnull().all()
    assert all("singular" in reason for reason in singular["reason"].values.flat)


def test_whatever_passes_as_sound_agrees_with_exact_arithmetic(caplog):
    rng = np.random.default_rng(0)
    x, y, x_test = rng.uniform(-1, 1, 14), rng.standard_normal(14), np.linspace(-1, 1, 9)
    statuses = set()
    for width in np.geomspace(0.2, 2, 12):
        fit = kernel_regression(gaussian(width))(KEY, x, y, x_test)
        statuses.add(int(fit.diagnostics["status"]))
        if fit.diagnostics["status"] == Status.SINGULAR:
            assert np.isnan(fit.predictions).all()
            continue
        with mpmath.workdps(50):
            gram, cross = (
                mpmath.matrix(
                    [[mpmath.exp(-(((mpmath.mpf(a) - b) / width) ** 2)) for b in x] for a in z]
                )
                for z in (x, x_test)
            )
            exact = np.array((cross * mpmath.lu_solve(gram, y.tolist())).tolist(), float).ravel()
        assert np.linalg.norm(fit.predictions - exact) < 0.01 * np.linalg.norm(exact)
    assert statuses == {Status.OK, Status.SINGULAR}
    assert "singular" in caplog.text


def test_a_narrow_bandwidth_is_pointed_out_and_still_solved(caplog):
    x, y, _ = np.random.default_rng(0).standard_normal((3, 20, 3))
    fit = kernel_regression(laplace(0.01))(KEY, x, y, x)
    np.testing.assert_allclose(fit.predictions, y, atol=1e-12)
    assert "all but the identity" in caplog.text


def test_laplace_on_the_circle_passes_on_two_thirds_of_the_noise():
    profile = tj.noise_profile(kernel_regression(laplace()), tj.tasks.sphere(1), [400], [2], 20)
    gain = profile["test_risk"].values.ravel() / 2
    assert gain.mean() == pytest.approx(2 / 3, abs=4 * stats.sem(gain))
    np.testing.assert_allclose(profile["train_risk"], 0, atol=1e-20)


def test_the_theory_beside_a_profile_matches_it_in_high_dimension():
    task = tj.tasks.sphere(9, tj.spectra.sphere_target([0, 1, 0.5]), test_size=500)
    profile = tj.noise_profile(kernel_regression(laplace(), 0.1), task, [300], [0, 1], 10)
    for level in (0, 1):
        risk = profile["test_risk"].sel(noise=level).values.ravel()
        expected = profile["theory_risk"].sel(noise=level).item()
        assert risk.mean() == pytest.approx(expected, abs=4 * stats.sem(risk))
    assert profile.attrs["theory_regime"] == "benign"


def test_whatever_passes_as_sound_in_float32_agrees_with_float64():
    x, x_test = np.random.default_rng(0).uniform(-1, 1, (2, 200, 3)).astype(np.float32)
    y, ridges = np.random.default_rng(1).standard_normal(200), np.geomspace(1e-7, 0.1, 19)
    fits = jax.jit(jax.vmap(lambda r: kernel_regression(gaussian(2.0), r)(KEY, x, y, x_test)))
    predictions, diagnostics = jax.device_get(fits(ridges))
    sound = diagnostics["status"] == Status.OK
    assert set(diagnostics["status"]) == {Status.OK, Status.SINGULAR}
    assert np.isnan(predictions[~sound]).all()
    gram, cross = (np.exp(-cdist(rows, x, "sqeuclidean") / 4) for rows in (x, x_test))
    for ridge, found in zip(ridges[sound], predictions[sound], strict=True):
        exact = cross @ np.linalg.solve(gram + ridge * np.eye(200), y)
        assert np.linalg.norm(found - exact) < 0.01 * np.linalg.norm(exact)


def test_a_traced_batch_keeps_its_sound_sizes_and_their_slopes_at_ridge_zero():
    x, y = np.random.default_rng(0).standard_normal((2, 12, 3))
    x[4], x[9] = x[1], x[2] + 1e-10  # a repeat in the smaller size, and worse in the larger
    batch = Batch(None, x[None], (y[None, None, :8, 0], y[None, None, :, 0]), y[None])

    def total(ridge):
        fits = cholesky.solve(gaussian(), ridge, batch)
        return fits[0].test.sum(), [part.diagnostics["status"][0, 0] for part in fits]

    def exact(ridge):
        gram, cross = (np.exp(-cdist(rows, x[:8], "sqeuclidean")) for rows in (x[:8], y))
        values, vectors = (part[..., 1:] for part in np.linalg.eigh(gram))  # the first is zero
        return (cross @ vectors @ (y[:8, 0] @ vectors / (values + ridge))).sum()

    with jax.enable_x64(True):
        (value, statuses), slope = jax.device_get(jax.jit(jax.value_and_grad(total, 0, True))(0.0))
    assert statuses == [Status.OK, Status.SINGULAR]
    assert value == pytest.approx(exact(0), rel=1e-10)
    assert slope == pytest.approx((exact(1e-6) - exact(-1e-6)) / 2e-6, rel=1e-6)


def test_a_negative_ridge_and_nan_data_are_named():
    with pytest.raises(ValueError, match="ridge"):
        kernel_regression(laplace(), -0.1)
    with pytest.raises(ValueError, match="x_test has NaN"):
        kernel_regression(laplace())(KEY, [0, 1], [0, 1], [np.nan])


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the figure is for XLA's CPU back end")
def test_a_solve_needs_under_two_and_a_half_gram_matrices():
    n = 8192
    with jax.enable_x64(True):
        shapes = [(1, n, 784), (1, 2, n), (1, 2000, 784)]
        x, y, x_test = (jax.ShapeDtypeStruct(shape, float) for shape in shapes)
        solve = jax.jit(
            lambda x, y, x_test: cholesky.solve(laplace(), 0.0, Batch(None, x, (y,), x_test))
        )
        compiled = solve.lower(x, y, x_test).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2.5 * 8 * n**2


def test_theory_calls_a_ridge_tempered_if_the_kernel_cannot_express_the_target():
    ridged = kernel_regression(tj.kernels.linear(), ridge=1.0)
    regimes = [
        ridged.fit.theory(
            tj.tasks.sphere(2, tj.spectra.sphere_target(power)), np.array([50]), np.ones(1)
        )
        for power in ([0, 1], [0, 1, 1])
    ]
    assert [theory.regime for theory in regimes] == ["benign", "tempered"]


@pytest.mark.parametrize("place", [np.asarray, jax.numpy.asarray], ids=["LAPACK", "XLA"])
def test_repeats_uneven_sizes_and_a_singular_end_on_the_host_and_compiled(place):
    generator = np.random.default_rng(0)
    x, x_test = generator.normal(size=(2, 103, 20)), generator.normal(size=(2, 9, 20))
    x[:, 50], x[0, 90] = x[:, 3], x[0, 5] + 1e-9  # a repeat, and for one seed a near repeat
    labels = tuple(generator.normal(size=(2, 3, n)) for n in (10, 61, 103))
    with jax.enable_x64(True):
        fits = cholesky.solve(gaussian(6.0), 0.0, Batch(None, place(x), labels, x_test))
    assert fits[2].diagnostics["status"].ravel().tolist() == [Status.SINGULAR, Status.OK]
    for seed, size in [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]:
        y = labels[size][seed].T
        train, test = (
            np.exp(-cdist(z[seed], x[seed, : len(y)], "sqeuclidean") / 36) for z in (x, x_test)
        )
        weights = np.linalg.pinv(train[: len(y)], 1e-10) @ y
        np.testing.assert_allclose(fits[size].test[seed].T, test @ weights, atol=1e-9)
        np.testing.assert_allclose(fits[size].train[seed].T, train[: len(y)] @ weights, atol=1e-9)


@pytest.mark.parametrize(
    ("function", "regime"), [(jax.numpy.exp, "inconclusive"), (jax.numpy.square, "tempered")]
)
def test_an_eigenvalue_under_round_off_is_not_taken_for_zero(function, regime):
    task = tj.tasks.sphere(4, tj.spectra.sphere_target([1] + [0] * 13 + [0.01]))
    learner = tj.procedures.kernel_regression(tj.kernels.dot_product(function), 0.1)
    assert learner.fit.theory(task, np.array([64]), np.array([1.0])).regime == regime


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator compiles each shape")
def test_new_sizes_on_a_cpu_compile_nothing_and_match_a_plain_solve(caplog):
    x, x_test = np.random.default_rng(0).standard_normal((2, 1100, 3))
    learner = kernel_regression(laplace())
    learner(KEY, x[:300], x[:300, 0], x_test[:300])
    with jax.log_compiles():
        fit = learner(KEY, x, x[:, 0], x_test[:700])
    assert "Compiling" not in caplog.text
    expected = np.exp(-cdist(x_test[:700], x)) @ np.linalg.solve(np.exp(-cdist(x, x)), x[:, 0])
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-10)
