import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import tempered_jax as tj
from tempered_jax import kernels
from tempered_jax.kernels.distances import distances
from tempered_jax.procedures import Batch, Job, Status, eigenpro, kernel_regression
from tempered_jax.solvers import gauss_seidel

KEY = jax.random.key(0)
N = 520  # four batches


def stable(x1, x2, scale, width, power):
    return scale * jnp.exp(-((distances(x1, x2) / width) ** power))


def kernel(scale=1.0, width=1.0, power=1.0):
    """Laplace by default, and Gaussian at power 2. All of them share one compilation."""
    return kernels.Kernel("stable", stable, {"scale": scale, "width": width, "power": power})


def sample(seed=0):
    """Inputs, and labels at two noise levels."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(N, 3))
    return x, np.stack([x[:, 0], x[:, 0] + rng.normal(size=N)])


def steps(x, y, kernel=kernel(), ridge=0.0, x_test=None, **limits):  # noqa: B008
    """By default it is tested on its training inputs, which checks the residual that it carries."""
    batch = Batch(KEY[None], x[None], (y[None],), (x if x_test is None else x_test)[None])
    return kernel_regression(kernel, ridge, eigenpro(**limits)).fit.steps(batch)


@jax.enable_x64(True)
def fit(*arguments, **options):
    return jax.tree.map(lambda part: part[0], steps(*arguments, **options).run())


def mse(a, b):
    return np.mean((a - b) ** 2, axis=1)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([0.0, 0.1]), st.sampled_from([1e-4, 1e-16]))
def test_it_agrees_with_a_direct_solve(seed, ridge, tolerance):
    (x, y), (x_test, _) = sample(seed), sample(seed + 1)
    gram = np.exp(-cdist(x, x))
    weights = np.linalg.solve(gram + ridge * np.eye(N), y.T).T
    fits = fit(x, y, ridge=ridge, x_test=x_test, tolerance=tolerance)
    assert (fits.diagnostics["status"] == Status.OK).all()
    assert (mse(fits.train, weights @ gram) <= tolerance).all()
    assert (mse(fits.test, weights @ np.exp(-cdist(x, x_test))) <= 2 * tolerance).all()


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1.0, 1e6])
def test_the_loss_is_really_reached_for_labels_of_any_scale(scale):
    x, y = sample()
    y = scale * (y + 5)
    fits = fit(x, y)
    assert (fits.diagnostics["status"] == Status.OK).all()
    assert (mse(fits.test, y) <= 1e-4 * np.minimum(y.var(axis=1), 1)).all()


def test_constant_labels_are_fitted():
    y = np.array([0, 1e-3])[:, None] * np.ones(N)
    fits = fit(sample()[0], y)
    assert (fits.diagnostics["status"] == Status.OK).all()
    assert (mse(fits.test, y) <= [0, 1e-10]).all()


def test_the_scale_of_the_kernel_and_an_offset_of_the_inputs_change_nothing():
    x, y = sample()
    plain = fit(x, y)
    assert plain.diagnostics["epochs"].max() <= 10
    for other in (fit(x, y, kernel(scale=100.0)), fit(x + 1e7, y)):
        np.testing.assert_array_equal(other.diagnostics["epochs"], plain.diagnostics["epochs"])
        np.testing.assert_allclose(other.test, plain.test, atol=1e-4)


def test_test_inputs_keep_digits_that_the_training_inputs_lack():
    x, y = sample()
    x = np.round(50 * x)  # whole numbers, which float32 holds even beside the offset
    near, far = (fit(x + at, y, kernel(width=50.0), x_test=x + at + 0.4) for at in (0, 1e7))
    np.testing.assert_allclose(far.test, near.test, atol=1e-4)


def test_a_level_does_not_depend_on_its_company():
    x, y = sample()
    together, alone = fit(x, y), fit(x, y * [[1], [0]])
    assert together.diagnostics["epochs"][1] > together.diagnostics["epochs"][0]
    np.testing.assert_allclose(together.test[0], alone.test[0], atol=1e-6)


@pytest.mark.parametrize("distinct", [1, 5, N - 100])
def test_repeated_rows_get_the_mean_of_their_labels(distinct):
    (x, y), group = sample(), np.arange(N) % distinct
    means = np.array([np.bincount(group, level) / np.bincount(group) for level in y])[:, group]
    fits = fit(x[group], y)
    assert (fits.diagnostics["status"] == Status.OK).all()
    assert (mse(fits.test, means) <= 1e-4).all()
    np.testing.assert_allclose(fits.train, fits.test, atol=1e-4)


def test_twins_that_float32_cannot_tell_apart_are_both_fitted():
    x, y = sample()
    x[1] = x[0] + 1e-8
    y[:, 1] = y[:, 0] + 3
    assert (mse(fit(x, y).test, y) <= 1e-4).all()


def test_a_neural_tangent_kernel_on_classes():
    pytest.importorskip("frozendict")
    x, y = sample()
    x = np.float32(10 * x)  # a diagonal far from 1
    one_hot = np.eye(3)[np.digitize(y[1], [-1, 1])]
    result = kernel_regression(kernels.relu_ntk(1), solver="eigenpro")(KEY, x, one_hot, x)
    assert result.diagnostics["status"] == Status.OK
    assert np.mean((result.predictions - one_hot) ** 2) <= 1e-4


def test_running_out_of_epochs_is_reported_with_the_true_loss():
    x, y = sample()
    fits = fit(x, y, max_epochs=2)
    assert fits.diagnostics["status"][1] == Status.UNCONVERGED
    assert fits.diagnostics["epochs"][1] == 2
    assert "max_epochs" in fits.diagnostics["reason"][1]
    assert mse(fits.train, y)[1] == pytest.approx(mse(fits.test, y)[1], rel=1e-3)


@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        (kernel(width=30.0, power=2.0), Status.SINGULAR),
        (kernel(power=4.0), Status.SINGULAR),  # not positive definite
        (kernel(power=2.0), Status.DIVERGED),
        (kernel(width=1e-3), Status.NEAR_IDENTITY),
    ],
)
def test_trouble_is_named_and_wrong_predictions_are_withheld(trouble, status):
    fits = fit(*sample(), trouble, max_epochs=2)
    assert fits.diagnostics["status"][1] == status
    for part in (fits.test, fits.train):
        assert (np.isfinite(part[1]) == status.has_value).all()


@jax.enable_x64(True)
def test_a_saved_state_resumes_exactly():
    first, second = steps(*sample()), steps(*sample())
    state = jax.tree.map(np.copy, first.advance(first.init()))
    resumed = second._replace(init=lambda: state).run()
    np.testing.assert_array_equal(resumed.test, first.run().test)


@jax.enable_x64(True)
def test_an_epoch_is_one_program_that_leaves_its_state_on_the_device():
    iteration = steps(*sample())
    state = iteration.advance(iteration.init())
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state))
    program = jax.make_jaxpr(iteration.advance)(state)  # which no look at a value would survive
    assert len(program.eqns) == 1
    assert "callback" not in str(program)


def test_a_trace_takes_the_same_epochs_and_has_the_direct_solve_s_gradient():
    (x, y), (x_test, _) = sample(), sample(1)

    def risk(settings):
        width, ridge = settings
        fits = steps(x, y, kernel(width=width), ridge, x_test).run()
        return jnp.mean(fits.test**2), fits.diagnostics

    def exact(width, ridge):
        weights = np.linalg.solve(np.exp(-cdist(x, x) / width) + ridge * np.eye(N), y.T)
        return np.mean((np.exp(-cdist(x_test, x) / width) @ weights) ** 2)

    at = np.array([1.0, 0.1])
    (value, diagnostics), slopes = jax.jit(jax.value_and_grad(risk, has_aux=True))(at)
    eager = fit(x, y, ridge=0.1, x_test=x_test)
    assert (np.asarray(diagnostics["status"]) == Status.OK).all()
    np.testing.assert_array_equal(diagnostics["epochs"][0], eager.diagnostics["epochs"])
    assert value == pytest.approx(np.mean(eager.test**2), rel=1e-4)
    # The fit is good to the root of the tolerance, and so is the gradient that starts from it.
    expected = [(exact(*at + h) - exact(*at - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(slopes, expected, rtol=1e-2)


def test_every_row_is_in_one_batch():
    for n in (1, 2, 3, 257, 1999):
        x = np.random.default_rng(0).normal(size=(n, 2))
        order = np.ravel(jax.jit(gauss_seidel.arrange)(x, np.ones(n, bool)))
        assert sorted(order[:n]) == list(range(n))
        assert (order[n:] == n).all()


def test_memory_is_linear_in_n_and_the_plan_covers_it():
    procedure, n = kernel_regression(kernels.laplace(), solver="eigenpro"), 200_000
    assert procedure.fit.memory(Job((n,), 1, 1000, (3,), 1)) < 8 * n * 9000 + 2**30

    x, ones = np.random.default_rng(0).normal(size=(12, 128, 3)), np.ones((12, 128))
    points, outcomes = gauss_seidel.Points(kernels.laplace(), x, ones, 0 * ones), []
    for room, count in [(2**30, 55), (10 * 4 * 128**2, 10), (0, 0)]:
        system = gauss_seidel.prepare(points, np.float32, room)
        outcomes.append(jax.jit(gauss_seidel.epoch)(system, x[..., :1]))
        held = sum(part.nbytes for part in jax.tree.leaves(system))
        assert len(system.blocks) == 2 * 12 + count
        assert held < procedure.fit.memory(Job((ones.size,), 1, 1, (3,), 1))
        np.testing.assert_array_equal(outcomes[-1], outcomes[0])  # keeping blocks changes nothing


def test_the_largest_size_picks_one_solver_for_a_profile():
    def solver(*sizes):
        procedure = kernel_regression(kernels.laplace()).for_job(Job(sizes, 1, 10, (3,), 1))
        return procedure.settings["solver"]

    assert (solver(8, 16_384), solver(8, 16_385)) == ("direct", "eigenpro")


def test_a_direct_call_picks_by_its_own_size(monkeypatch):
    monkeypatch.setattr("tempered_jax.procedures.kernel_machines.LARGEST_DIRECT_SIZE", N - 1)
    x, y = sample()
    procedure = kernel_regression(kernel())
    assert "epochs" in jax.eval_shape(lambda: procedure(KEY, x, y[0], x)).diagnostics
    assert "epochs" not in jax.eval_shape(lambda: procedure(KEY, x[1:], y[0, 1:], x)).diagnostics


@pytest.mark.parametrize(("solver", "n"), [("direct", 10**6), ("auto", 10**9)])
def test_a_job_too_large_for_its_solver_is_refused(solver, n):
    with pytest.raises(ValueError, match="GiB"):
        tj.noise_profile(kernel_regression(kernel(), solver=solver), tj.tasks.sphere(2), [n])


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="Did you mean 'eigenpro'"):
        kernel_regression(kernel(), solver="EigenPro")
    with pytest.raises(ValueError, match="tolerance"):
        eigenpro(tolerance=0)
    with pytest.raises(ValueError, match="max_epochs"):
        eigenpro(max_epochs=0)
