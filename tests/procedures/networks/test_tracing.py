"""Networks in `measure` under jit, vmap and grad, against NumPy and finite differences."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tempered_jax as tj
from tempered_jax import procedures, tasks
from tempered_jax.measurement.draws import draw_batch
from tempered_jax.procedures import AfterEpochs, AtLoss, CrossValidated, Status, StepSchedule
from tempered_jax.procedures.networks.architectures import MLP
from tempered_jax.solvers.loops import while_loop

pytestmark = pytest.mark.usefixtures("full_float32")

N = 16
KEYS = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(3), np.arange(2))
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((40, 20)) * np.append(1.2, np.full(19, 0.6))
ARRAYS = tasks.from_arrays(X, X[:, 0])
SPHERE = tasks.sphere(2, lambda x: x[:, 0], test_size=30)
PIXELS = RANDOM.integers(256, size=(40, 4, 4, 3), dtype=np.uint8)
LINEAR = nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros)


def jit(function):
    """These programs are tiny, so optimising them would take most of the time."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


@pytest.fixture
def full_float32():
    with jax.default_matmul_precision("highest" if jax.default_backend() == "gpu" else None):
        yield


@jax.enable_x64(True)
def drawn(task, key):
    """The inputs, the noisy labels at any level, the test set and the learner's key."""
    batch, labels = draw_batch(task, key[None], [N], np.array([1.0]))
    clean, noise = labels.clean[0], labels.noisy[0][0, 0] - labels.clean[0]
    test_set = np.asarray(batch.x_test[0]), labels.test[0]
    return np.asarray(batch.x[0]), lambda level: clean + level**0.5 * noise, test_set, batch.keys[0]


def slopes(function, *point, step=1e-9):
    """Central differences, so close that no ReLU changes sides between them."""
    shifts = step * np.eye(len(point))
    return [(function(*(point + h)) - function(*(point - h))) / (2 * step) for h in shifts]


def adam_in_numpy(layers, x, y, x_test, rate, steps):
    """One hidden layer, on standardised inputs and labels, with the whole set in each batch."""
    centre, scale = x.mean(axis=0), x.var(axis=0).mean() ** 0.5
    x, x_test, targets = (x - centre) / scale, (x_test - centre) / scale, (y - y.mean()) / y.std()
    weights = [np.array(layer[name], float) for layer in layers for name in ("kernel", "bias")]
    means, squares = ([0 * w for w in weights] for _ in range(2))
    w, b, v, c = weights
    for step in range(1, steps + 1):
        hidden = np.maximum(x @ w + b, 0)
        outer = 2 * (hidden @ v + c - targets[:, None]) / len(x)
        inner = (hidden > 0) * (outer @ v.T)
        gradients = x.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            weight -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return y.mean() + y.std() * (np.maximum(x_test @ w + b, 0) @ v + c)[:, 0]


def test_an_mlp_and_its_derivatives_match_numpy():
    def risk(key, noise, rate):
        network = procedures.mlp(64, 1, learning_rate=rate, stop=AfterEpochs(40))
        return tj.measure(network, SPHERE, key, N, noise).test_risk

    def reference(key):
        x, labels, (x_test, y_test), own = drawn(SPHERE, key)
        layers = jit(MLP(64, 1, 1).init)(own, x)["params"].values()
        return lambda noise, rate: np.mean(
            (adam_in_numpy(layers, x, labels(noise), x_test, rate, 40) - y_test) ** 2
        )

    traced = jit(jax.vmap(jax.value_and_grad(risk, (1, 2)), (0, None, None)))
    values, gradients = traced(KEYS, 0.3, 0.01)
    for key, value, *gradient in zip(KEYS, values, *gradients, strict=True):
        expected = reference(key)
        np.testing.assert_allclose([value, risk(key, 0.3, 0.01)], expected(0.3, 0.01), rtol=1e-4)
        np.testing.assert_allclose(gradient, slopes(expected, 0.3, 0.01), rtol=2e-3)


@pytest.mark.parametrize("stop", [AtLoss(0.05), CrossValidated(10)])
@jax.enable_x64(True)
def test_a_traced_run_stops_where_an_eager_one_does_and_its_derivative_holds_that_fixed(stop):
    def risk(noise, decay):
        optimiser = optax.chain(optax.add_decayed_weights(decay), optax.sgd(0.1))
        network = procedures.from_flax(
            LINEAR, optimiser, schedule=StepSchedule(), stop=stop, standardise=False
        )
        cell = tj.measure(network, ARRAYS, KEYS[0], N, noise)
        return cell.test_risk, cell

    # The second run diverges, which must leave the first alone.
    traced = jit(jax.vmap(jax.grad(risk, (0, 1), has_aux=True), (None, 0)))
    gradients, cells = traced(0.3, np.float32([0.02, 500]))
    assert list(cells.status) == [Status.OK, Status.DIVERGED] and np.isnan(cells.test_risk[1])
    epochs = risk(0.3, 0.02)[1].diagnostics["epochs"]
    x, labels, (x_test, y_test), _ = drawn(ARRAYS, KEYS[0])

    def expected(noise, decay):
        weights = np.zeros(x.shape[1])
        for _ in range(epochs):
            weights -= 0.1 * (2 * x.T @ (x @ weights - labels(noise)) / N + decay * weights)
        return np.mean((x_test @ weights - y_test) ** 2)

    assert cells.diagnostics["epochs"][0] == epochs > 1
    np.testing.assert_allclose(cells.test_risk[0], expected(0.3, 0.02), rtol=1e-5)
    np.testing.assert_allclose(np.array(gradients)[:, 0], slopes(expected, 0.3, 0.02), rtol=1e-3)


class Dropping(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(1)(nn.Dropout(0.01, deterministic=not train)(x))


def images(folder):
    np.savez(folder / "images.npz", x=PIXELS, y=np.arange(len(PIXELS)) % 3)
    return tasks.from_npz(folder / "images.npz")


CASES = {
    "to a loss": lambda _: (
        procedures.from_flax(Dropping(), "gd", batch_size=6, stop=AtLoss(0.05, max_epochs=50)),
        ARRAYS,
    ),
    "stax": lambda _: (procedures.stax_mlp(8, 1, time=3), SPHERE),
    "wide resnet": lambda folder: (
        procedures.wide_resnet(10, 1, recipe="cifar10-binary", batch_size=8, stop=AfterEpochs(1)),
        images(folder),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_traced_grid_is_the_profile(name, tmp_path):
    (network, task), levels = CASES[name](tmp_path), np.array([0, 0.25])

    def cell(key, noise):
        return tj.measure(network, task, key, N, noise)

    grid = jit(jax.vmap(jax.vmap(cell, (0, None)), (None, 0))).trace(KEYS, levels)
    assert "callback" not in str(grid.jaxpr)  # so the host is never asked
    cells = grid.lower().compile()(KEYS, levels)
    profile = tj.noise_profile(network, task, [N], levels, 2, 3).squeeze("n")
    assert (np.asarray(cells.status) == Status.OK).all()
    traced = {"test_risk": cells.test_risk, "train_risk": cells.train_risk, **cells.diagnostics}
    for variable in ("test_risk", "train_risk", "epochs", "final_loss"):
        np.testing.assert_allclose(traced[variable], profile[variable], rtol=1e-3)
    if name == "to a loss":
        assert len(np.unique(profile["epochs"])) > 1


@jax.enable_x64(True)
def test_a_loop_of_any_length_has_the_right_reverse_derivative():
    def final(start, rate, turns):
        def step(state):
            return state[0] + 1, state[1] / (1 + rate * state[1])

        return while_loop(lambda state: state[0] < turns, step, (0, start))[1]

    turns = np.array([0, 1, 2, 7, 64, 5000])  # the last is more than the kept states can halve
    gradients = jit(jax.vmap(jax.grad(final, (0, 1)), (None, None, 0)))(2.0, 0.01, turns)
    end = 1 / (1 / 2.0 + 0.01 * turns)
    np.testing.assert_allclose(jnp.stack(gradients), [end**2 / 2.0**2, -turns * end**2], rtol=1e-9)
