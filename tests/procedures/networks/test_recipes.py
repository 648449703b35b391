import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tempered_jax.procedures import AfterEpochs, AtLoss, CrossValidated, StepSchedule, mlp
from tempered_jax.procedures.networks.network import merge_repeats
from tempered_jax.procedures.networks.recipes import Restarts, as_recipe
from tempered_jax.solvers.sgd_step import example_losses


@pytest.mark.parametrize(
    ("name", "n", "batch_size", "rates"),
    [
        ("mnist", 60_000, 256, {0: 1e-3, 59: 1e-3, 60: 1e-4, 90: 1e-5}),
        ("sphere", 119_999, 128, {149: 0.1, 150: 0.01, 350: 1e-3}),
        ("sphere", 120_000, 128, {499: 0.1, 500: 0.01, 750: 1e-3}),
        ("cifar10", 50_000, 128, {29: 0.1, 30: 0.02, 40: 0.004}),
        ("cifar10-binary", 100, 100, {29: 0.1, 30: 0.02, 40: 0.004}),
        ("svhn", 1000, 128, {0: 0.01, 9: 0.1, 30: 0.01, 40: 1e-3}),
        ("cinic10", 90_000, 128, {59: 0.1, 60: 0.01, 120: 1e-3}),
    ],
)
@jax.enable_x64(True)
def test_presets_follow_appendix_c(name, n, batch_size, rates):
    recipe = as_recipe(name, {})
    plan = recipe.plan(n, adam_rate=7)
    last_steps = 5 * np.array(list(rates)) + 4
    found = plan.rate * plan.schedule.at(last_steps, steps_per_epoch=5)
    np.testing.assert_allclose(found, list(rates.values()))
    assert plan.batch_size == batch_size
    assert recipe.flips == (name == "cifar10-binary")


def test_restarts_double_and_each_ends_near_zero():
    rates = np.asarray(Restarts().at(np.arange(3600), steps_per_epoch=3))
    dips = np.flatnonzero((rates[1:-1] < rates[:-2]) & (rates[1:-1] < rates[2:])) + 1
    assert list(dips) == [511, 1535, 3583]
    assert rates[dips].max() < 0.002 and rates.min() > 0 and 0.99 < rates.max() <= 1


def test_a_new_optimiser_does_not_inherit_the_presets_rate():
    assert as_recipe("cifar10", {"optimiser": "adam"}).plan(10, adam_rate=7).rate == 7
    assert as_recipe("cifar10", {"optimiser": optax.adam(1e-3)}).plan(10, adam_rate=7).rate == 1


def test_settings_may_be_functions_of_n():
    changes = {"stop": lambda n: AfterEpochs(n // 10), "learning_rate": lambda n: 1 / n}
    recipe = as_recipe(None, changes)
    assert (recipe.at(50).stop, recipe.plan(50, adam_rate=7).rate) == (AfterEpochs(5), 0.02)


@given(st.integers(0, 2**31), st.floats(0.1, 100))
def test_cross_entropy_is_the_divergence_from_the_labels(seed, scale):
    generator = np.random.default_rng(seed)
    logits = scale * generator.normal(size=(4, 3))
    targets = np.vstack([np.eye(3), generator.dirichlet(np.ones(3))])
    expected = special.rel_entr(targets, special.softmax(logits, axis=1)).sum(axis=1)
    with jax.enable_x64(True):
        found = example_losses("cross_entropy", logits, targets)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@given(st.lists(st.sampled_from([0.0, -0.0, 1.0, 2.0]), min_size=1))
def test_equal_rows_share_their_mean_label(values):
    x, labels = np.array(values), np.sqrt(np.arange(len(values)))
    expected = [labels[x == value].mean() for value in x]
    with jax.enable_x64(True):
        merged = merge_repeats(x[None, :, None], labels[None, None, :, None])
    np.testing.assert_allclose(np.ravel(merged), expected)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: mlp(recipe="cifar"), ValueError, "Did you mean 'cifar10'"),
        (lambda: mlp(optimizer="sgd"), ValueError, "Did you mean 'optimiser'"),
        (lambda: mlp(epochs=5), ValueError, r"stop=AfterEpochs"),
        (lambda: mlp(optimiser=optax.adam), TypeError, r"optax.adamw\(1e-3\)"),
        (lambda: mlp(optimiser=optax.adam(1.0), learning_rate=0.1), ValueError, "own rate"),
        (lambda: mlp(learning_rate=0), ValueError, "learning_rate"),
        (lambda: mlp(batch_size=0), ValueError, "batch_size"),
        (lambda: mlp(loss="hinge"), ValueError, "loss"),
        (lambda: mlp(flips="no"), TypeError, "flips"),
        (lambda: mlp(stop=10), TypeError, "AfterEpochs"),
        (lambda: mlp(stop=CrossValidated), TypeError, r"CrossValidated\(\)"),
        (lambda: mlp(recipe="svhn", stop=CrossValidated(10)), ValueError, "warm-up"),
        (lambda: AtLoss(0), ValueError, "loss"),
        (lambda: AfterEpochs(1.5), ValueError, "epochs"),
        (lambda: StepSchedule([-1]), ValueError, "cuts"),
    ],
)
def test_bad_settings_name_the_fix(call, error, words):
    with pytest.raises(error, match=words):
        call()
