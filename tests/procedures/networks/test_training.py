"""The training loop, on a linear model whose every step NumPy can redo."""

import dataclasses
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from long_runs import in_a_process
from scipy import stats

import tempered_jax as tj
from tempered_jax.procedures import (
    AfterEpochs,
    AtLoss,
    Batch,
    CrossValidated,
    Status,
    StepSchedule,
)
from tempered_jax.procedures.networks import architectures, models, network, recipes
from tempered_jax.solvers import sgd_step

N = 32
KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
X, X_TEST = RANDOM.normal(size=(N, 40)), RANDOM.normal(size=(7, 40))
Y = X[:, 0] + RANDOM.normal(size=N)
LINEAR = models.from_linen(nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros))


def linear(**changes):
    """As `from_flax` builds it, but all of these share one model and so its compilations."""
    recipe = recipes.as_recipe(None, {"optimiser": "gd", "standardise": False, **changes})
    return network.Network(lambda n, outputs: LINEAR, recipe).as_procedure("linear", {})


def descend(x, y, rates, momentum=0.0):
    """The weights after each full-batch step."""
    weights, velocity = np.zeros(x.shape[1]), 0
    for rate in rates:
        velocity = momentum * velocity + 2 * x.T @ (x @ weights - y) / len(x)
        yield (weights := weights - rate * velocity)


def batch_of(*labels):
    return Batch(KEY[None], X[None], (np.stack(labels)[None],), X_TEST[None])


def test_momentum_warm_up_and_cuts_match_a_plain_loop():
    schedule = StepSchedule((4, 70), factor=0.2, warm_up=2)
    procedure = linear(optimiser="sgd", learning_rate=0.05, schedule=schedule, stop=AfterEpochs(90))
    fit = procedure(KEY, X, Y, X_TEST)
    rates = 0.05 * np.array([0.5, 1, 1, 1] + [0.2] * 66 + [0.04] * 20)
    *_, weights = descend(X, Y, rates, momentum=0.9)
    np.testing.assert_allclose(fit.predictions, X_TEST @ weights, atol=1e-2 * on_gpu() + 1e-4)
    assert fit.diagnostics["epochs"] == 90
    assert fit.diagnostics["final_loss"] == pytest.approx(np.mean((X @ weights - Y) ** 2), 1e-2)


def on_gpu():
    return jax.default_backend() == "gpu"  # whose float32 products keep ten bits


@pytest.mark.parametrize(("n", "twice"), [(32, 0), (27, 5)])
def test_an_epoch_shows_every_example_and_fills_its_last_batch(n, twice):
    # With orthonormal inputs, each visit moves one weight half the way to its label.
    x = np.eye(40)[:n]
    procedure = linear(learning_rate=4, batch_size=16, stop=AfterEpochs(1))
    values = [procedure(jax.random.key(seed), x, np.ones(n), x).predictions for seed in (0, 1)]
    assert sorted(values[0]) == [0.5] * (n - twice) + [0.75] * twice
    assert np.array_equal(*values) == (twice == 0)


def test_each_run_stops_on_its_own_at_weights_that_reach_the_loss():
    procedure = linear(schedule=StepSchedule(), stop=AtLoss(1e-3))
    fits = procedure.fit.steps(batch_of(Y, Y / 10)).run()
    for level, y in enumerate([Y, Y / 10]):
        losses = np.array([np.mean((X @ w - y) ** 2) for w in descend(X, y, [0.1] * 5000)])
        first = 1 + np.argmax(losses <= 1e-3)
        assert first * 0.99 <= fits.diagnostics["epochs"][0, level] <= first * 1.07 + 1
        reached = np.mean((fits.train[0, level] - y) ** 2)
        assert reached == pytest.approx(fits.diagnostics["final_loss"][0, level], 1e-4)
        assert reached <= 1e-3
    assert (fits.diagnostics["status"] == Status.OK).all()


def test_a_run_short_of_its_loss_is_unconverged_and_keeps_its_values():
    fit = linear(stop=AtLoss(max_epochs=3))(KEY, X, Y, X_TEST)
    assert (fit.diagnostics["status"], fit.diagnostics["epochs"]) == (Status.UNCONVERGED, 3)
    assert np.isfinite(fit.predictions).all()


@pytest.mark.parametrize("stop", [AfterEpochs(500), AtLoss(), CrossValidated(500)])
def test_a_diverging_run_ends_early_without_values(stop):
    fit = linear(learning_rate=1.0, schedule=StepSchedule(), stop=stop)(KEY, X, Y, X_TEST)
    assert fit.diagnostics["status"] == Status.DIVERGED
    assert fit.diagnostics["epochs"] < 20
    assert np.isnan(fit.predictions).all()


def test_repeated_rows_are_fitted_by_their_mean_label():
    x = np.concatenate([X[:-1], X[:1]])
    fit = linear(optimiser="sgd")(KEY, x, Y, x)
    assert fit.diagnostics["status"] == Status.OK
    np.testing.assert_allclose(fit.predictions[[0, -1]], (Y[0] + Y[-1]) / 2, atol=0.05)


@pytest.mark.parametrize("warm_up", [0, 40])
def test_cross_validation_chooses_the_epoch_that_a_plain_search_does(warm_up):
    x = X * np.append(1.5, np.full(39, 0.4))  # the signal is learnt first, and then the noise
    schedule = StepSchedule(warm_up=warm_up)
    fit = linear(learning_rate=0.05, schedule=schedule, stop=CrossValidated(60))(KEY, x, Y, X_TEST)

    rates = 0.05 * np.minimum(np.arange(1, 61) / max(warm_up, 1), 1)
    key = sgd_step.key_for(jax.random.key_data(KEY), "folds", 0)
    halves = np.split(np.asarray(jax.random.permutation(key, N)), 2)
    risks = sum(
        np.array([np.mean((x[out] @ w - Y[out]) ** 2) for w in descend(x[fold], Y[fold], rates)])
        for fold, out in (halves, halves[::-1])
    )
    assert 0 < risks.argmin() < 40
    best = warm_up + 1 + risks[warm_up:].argmin()
    assert abs(fit.diagnostics["epochs"] - best) <= on_gpu()
    *_, weights = descend(x, Y, rates[: fit.diagnostics["epochs"]])
    np.testing.assert_allclose(fit.predictions, X_TEST @ weights, atol=1e-2 * on_gpu() + 1e-4)


@pytest.mark.parametrize("stop", [AtLoss(1e-2), CrossValidated(12)])
def test_resuming_from_any_saved_state_gives_the_same_result(stop):
    procedure, batch = linear(batch_size=16, stop=stop), batch_of(Y, X.sum(axis=1))
    steps = procedure.fit.steps(batch)
    states = [steps.init()]
    while not steps.done(states[-1]):
        states.append(steps.advance(states[-1]))
    expected = steps.read(states[-1])
    kinds = {str(jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), state)) for state in states}
    assert len(kinds) == 1
    for saved in states[1 :: len(states) // 4]:
        for restore in (np.array, jnp.asarray):
            resumed = procedure.fit.steps(batch)._replace(init=lambda: jax.tree.map(restore, saved))  # noqa: B023
            jax.tree.map(np.testing.assert_array_equal, resumed.run(), expected)


@pytest.mark.parametrize("stop", [AtLoss(1e-2), CrossValidated(12)])
def test_vmapped_runs_match_separate_ones(stop, monkeypatch):
    task = tj.tasks.from_arrays(X, X.sum(axis=1), X_TEST, X_TEST.sum(axis=1))
    procedure, profiles = linear(batch_size=16, stop=stop), []
    for room in (None, 2 * 3.5 * 12 * 64 * 16 * 40):  # for the chunks of three runs
        monkeypatch.setattr(sgd_step, "accelerator_bytes", lambda room=room: room)
        with jax.default_matmul_precision("highest" if on_gpu() else None):
            profiles.append(tj.noise_profile(procedure, task, [N], [0, 1, 9, 25, 100], 1))
    assert len(np.unique(profiles[0]["epochs"])) > 1
    for name in ("epochs", "test_risk", "train_risk"):
        np.testing.assert_allclose(profiles[0][name], profiles[1][name], rtol=1e-3)


@pytest.mark.parametrize(("gibibytes", "width"), [(None, 1), (12, 1), (36, 3), (1000, 6)])
def test_an_accelerator_vmaps_a_wide_resnet_as_far_as_memory_allows(gibibytes, width, monkeypatch):
    monkeypatch.setattr(sgd_step, "accelerator_bytes", lambda: gibibytes and gibibytes * 2**30)
    asked = []
    monkeypatch.setattr(sgd_step, "_compiled_bytes", lambda *_: asked.append(1) or 4 * 2**30)
    model = models.built_in(architectures.WideResNet, 28, 10, 10)
    optimiser = recipes.RECIPES["cifar10"].transformation
    trainer = sgd_step.Trainer(model, optimiser, "cross_entropy", False, (32, 32, 3), "f4", 10)
    layout = sgd_step.layout(trainer, 128, runs=6)
    assert layout.width == width
    assert gibibytes is None or layout.call_bytes <= gibibytes * 2**30 / 2
    assert len(asked) == (gibibytes in (12, 36))  # neither a CPU nor ample room needs the compiler


def test_an_accelerator_keeps_its_inputs_and_is_awaited_once_in_128_steps(monkeypatch):
    monkeypatch.setattr(sgd_step, "accelerator_bytes", lambda: 2**40)
    waits = []

    def counted(wait):
        def call(tree):
            arrays = [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]
            waits.extend([sum(leaf.size for leaf in arrays)] if arrays else [])
            return wait(tree)

        return call

    batch = batch_of(Y, -Y)._replace(x=jnp.asarray(X[None]), x_test=jnp.asarray(X_TEST[None]))
    steps = linear(batch_size=16, stop=AfterEpochs(5000)).fit.steps(batch)
    state = steps.init()._replace(epoch=np.int32(4096))
    for name in ("device_get", "block_until_ready"):
        monkeypatch.setattr(jax, name, counted(getattr(jax, name)))
    with jax.transfer_guard_device_to_host("disallow"):  # which a CPU does not enforce
        state = steps.advance(state)
        assert not steps.done(state)
    assert state.epoch == 4096 + 256  # of two steps each
    assert waits == [2 * 3] * 4  # only three losses a run come back
    assert len(state.runs) == 1


def test_each_epoch_has_its_own_uniformly_random_order():
    n, epochs, keys = 5, 6000, np.array([[0, 0], [0, 1]], np.uint32)
    with jax.enable_x64(False):
        chunk = sgd_step.next_chunk(StepSchedule(), (n * epochs, 1), n, 1.0, 0, np.zeros(2), keys)
    orders = np.reshape(chunk.examples, (2, epochs, n))
    assert (np.sort(orders) == np.arange(n)).all()
    _, counts = np.unique(orders.reshape(-1, n), axis=0, return_counts=True)
    assert len(counts) == math.factorial(n) and stats.chisquare(counts).pvalue > 1e-3
    for one, other in (orders, (orders[0, 1:], orders[0, :-1])):
        same = int(np.sum(one[:, 0] == other[:, 0]))
        assert stats.binomtest(same, len(one), 1 / n).pvalue > 1e-3


def test_runs_train_on_the_device_that_their_labels_were_sent_to():
    def check():
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", 2)
        procedure, used = linear(batch_size=16, stop=CrossValidated(3)), []

        def steps(batch):
            own = procedure.fit.steps(batch)
            state = own.advance(own.init())
            used.append({leaf.device for leaf in jax.tree.leaves(state[0].folds.runs)})
            return own

        watched = dataclasses.replace(procedure, fit=tj.procedures.Stepwise(steps))
        arguments = watched, tj.tasks.from_arrays(X, Y, X, Y), [N], [0, 1], 2
        spread = tj.noise_profile(*arguments)
        with jax.default_device(jax.devices()[0]):
            single = tj.noise_profile(*arguments)
        assert (len(used[0]), len(used[-1])) == (2, 1)
        np.testing.assert_array_equal(spread["test_risk"], single["test_risk"])

    with in_a_process(check) as process:
        process.join()
    assert process.exitcode == 0


def test_a_tiny_mean_loss_does_not_hide_a_wrong_label():
    # One example among very many has its own feature, which starts on the wrong side and is slow.
    class Lookup(nn.Module):
        @nn.compact
        def __call__(self, x):
            return x @ self.param("logits", lambda key: jnp.array([30.0, -0.1]))

    rare = np.arange(10_000) == 0
    x = np.stack([~rare, rare], axis=1) * 1.0
    procedure = tj.procedures.from_flax(
        Lookup(), "gd", learning_rate=200, batch_size=None, schedule=StepSchedule()
    )
    fit = procedure(KEY, x, np.tile([0.0, 1.0], (len(x), 1)), x[:1])
    assert fit.predictions[0, 1] > 0.5
    assert 5 < fit.diagnostics["epochs"] < 15
