import math
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import LogisticRegression

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax.procedures import AfterEpochs, AtLoss, CrossValidated, Job, Status, StepSchedule
from tempered_jax.procedures.networks import architectures

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(32, 5)), RANDOM.normal(size=32)
IMAGES = RANDOM.normal(size=(16, 4, 4, 1))
SPHERE = tj.tasks.sphere(4, lambda x: x[:, 0], test_size=200)


def small_mlp(**changes):
    return procedures.mlp(32, 2, batch_size=32, **changes)


def test_the_default_interpolates_and_early_stopping_costs_far_less():
    late, early = (
        tj.noise_profile(small_mlp(stop=stop), SPHERE, [96], [1], 2)
        for stop in (AtLoss(), CrossValidated(20))
    )
    assert (late["status"] == "ok").all() and (early["status"] == "ok").all()
    assert (late["train_risk"] < 2e-4).all() and (early["train_risk"] > 0.3).all()
    assert (early["test_risk"] < late["test_risk"] / 2).all()


@given(st.integers(-300, 300), st.integers(-300, 300))
def test_the_units_of_inputs_and_labels_do_not_matter(x_power, y_power):
    # Powers of two leave no round-off for training to amplify.
    procedure, x_unit, y_unit = small_mlp(stop=AtLoss(0.3)), 2.0**x_power, 2.0**y_power
    plain, scaled = procedure(KEY, X, Y, X), procedure(KEY, X * x_unit, Y * y_unit, X * x_unit)
    np.testing.assert_array_equal(scaled.predictions / y_unit, plain.predictions)
    assert 0.1 < np.mean((plain.predictions - Y) ** 2) / np.var(Y) <= 0.3


def test_labels_far_from_zero_are_interpolated():
    fit = small_mlp()(KEY, X + 1e9, Y + 1e9, X + 1e9)
    assert np.mean((fit.predictions - 1e9 - Y) ** 2) <= 1.001e-4 * np.var(Y)


@pytest.mark.parametrize("stop", [AtLoss(), AfterEpochs(2), CrossValidated(2)])
def test_constant_labels_need_no_training(stop):
    x = np.concatenate([X, X, X])
    fit = small_mlp(stop=stop)(KEY, x, np.full(len(x), 0.1), X + 1)
    assert (fit.predictions == 0.1).all()
    assert (fit.diagnostics["status"], fit.diagnostics["epochs"]) == (Status.OK, 0)


def test_other_sizes_seeds_and_rates_compile_no_network_again(caplog):
    def compiled(n, seed, **changes):
        caplog.clear()
        x, y, x_test, _ = SPHERE.draw(KEY, n)
        with jax.log_compiles():
            small_mlp(**changes)(jax.random.key(seed), x, y, x_test)
        return sorted(re.findall(r"Compiling jit\((\w+)\)", caplog.text))

    compiled(96, 0, stop=CrossValidated(1))
    assert compiled(96, 1, stop=CrossValidated(2), learning_rate=0.1) == []
    assert compiled(71, 0, stop=AfterEpochs(3)) == ["_gather"] * 2  # minibatches, and blocks


def test_a_classifier_interpolates_flipped_labels_with_probabilities():
    labels = np.eye(3)[RANDOM.integers(3, size=len(X))]
    fit = small_mlp(dtype="bfloat16")(KEY, X, labels, X)
    np.testing.assert_allclose(fit.predictions.sum(axis=1), 1)
    assert -np.mean(np.log(fit.predictions[labels == 1])) <= 1e-4
    assert fit.diagnostics["status"] == Status.OK


def test_one_logit_and_a_line_search_give_logistic_regression():
    classes = (X[:, 0] + 2 * Y > 0).astype(int)
    procedure = procedures.from_flax(nn.Dense(1), optax.lbfgs(), stop=AfterEpochs(20))
    large = 1000 * X  # so that the penalty on the weights is nothing
    expected = LogisticRegression(tol=1e-9).fit(large, classes).predict_proba(large)
    scores = procedure(KEY, X, np.eye(2)[classes], X).predictions
    np.testing.assert_allclose(scores, expected, atol=5e-3)


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, *, deterministic):
        x = nn.BatchNorm(use_running_average=deterministic, momentum=0.5)(x)
        return nn.Dropout(0.5, deterministic=deterministic)(x)[:, 0]


def import_nnx():
    return pytest.importorskip(
        "flax.nnx", reason="NNX does not support this JAX", exc_type=ImportError
    )


def normalised_nnx():
    nnx = import_nnx()
    return lambda rngs: nnx.Sequential(
        nnx.BatchNorm(5, momentum=0.5, rngs=rngs), nnx.Dropout(0.5, rngs=rngs), lambda x: x[:, 0]
    )


def test_a_built_nnx_module_is_refused():
    with pytest.raises(TypeError, match="lambda rngs"):
        procedures.from_flax(import_nnx().Sequential())


@pytest.mark.parametrize("build", [Normalised, normalised_nnx])
def test_batch_statistics_and_dropout_follow_the_mode(build):
    procedure = procedures.from_flax(
        build(), "gd", learning_rate=0.01, stop=AfterEpochs(400), standardise=False
    )
    x, first = 3 * X + 10, (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()
    # Dropping half and doubling the rest makes the best weight 1/2.
    np.testing.assert_allclose(
        procedure(KEY, x, first, x[:9]).predictions, first[:9] / 2, atol=0.06
    )


def test_whole_number_inputs_reach_an_embedding():
    tokens = np.arange(8)[:, None]
    module = nn.Sequential([nn.Embed(8, 1, embedding_init=nn.initializers.zeros), jnp.ravel])
    task = tj.tasks.from_arrays(tokens, Y[:8], tokens, Y[:8])
    profile = tj.noise_profile(procedures.from_flax(module, "sgd"), task, [8], [0], 1)
    assert profile["test_risk"] <= 1e-4 * np.var(Y[:8])


def test_flips_mirror_left_and_right_half_the_time():
    image = np.zeros((1, 4, 4, 1))
    image[0, 0, 0] = 1
    module = nn.Conv(1, (4, 4), padding="VALID", use_bias=False, kernel_init=nn.initializers.zeros)
    procedure = procedures.from_flax(
        nn.Sequential([module, jnp.ravel]),
        "gd",
        learning_rate=0.005,
        stop=AfterEpochs(1),
        flips=True,
        standardise=False,
    )
    pixels = np.eye(16).reshape(16, 4, 4, 1)
    weights = procedure(KEY, image.repeat(128, axis=0), np.ones(128), pixels).predictions
    assert list(np.flatnonzero(weights)) == [0, 3]
    np.testing.assert_allclose(weights[[0, 3]], 0.005, rtol=4 / math.sqrt(128))


def test_a_wide_resnet_interpolates_random_labels():
    labels = np.eye(2)[np.arange(len(IMAGES)) % 2]
    fit = procedures.wide_resnet(10, 1, stop=AtLoss(0.05))(KEY, IMAGES, labels, IMAGES)
    assert fit.diagnostics["status"] == Status.OK
    np.testing.assert_array_equal(fit.predictions.round(), labels)


@pytest.mark.parametrize(
    ("module", "count"),
    [
        (architectures.MLP(1024, 3, 10), 3073 * 1024 + 2 * 1025 * 1024 + 1025 * 10),
        # The cited code's, less the 10,096 biases of its convolutions.
        (architectures.WideResNet(28, 10, 10), 36_489_290 - 10_096),
        # torchvision's 20,035,392 in the convolutions, less 5,504 biases that batch norm cancels.
        (architectures.VGG(19, 64, 10), 20_035_392 - 5504 + 513 * 10),
    ],
)
def test_parameter_counts(module, count):
    mode = {} if isinstance(module, architectures.MLP) else {"train": False}
    outputs, variables = jax.eval_shape(
        lambda: module.init_with_output(KEY, jnp.zeros((2, 32, 32, 3)), **mode)
    )
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == count
    assert outputs.shape == (2, 10)


def test_the_wide_resnet_is_the_cited_one_but_for_its_strides():
    """In NumPy, with a bias in every convolution as the cited code has."""
    module, x = architectures.WideResNet(10, 1, 3), RANDOM.normal(size=(8, 8, 8, 3))
    outputs, variables = jax.jit(lambda: module.init_with_output(KEY, x, train=True))()
    params = jax.tree.map(np.asarray, variables["params"])
    filters = [params[f"Conv_{i}"]["kernel"] for i in range(9)]
    remaining = iter(filters)

    def conv(x, stride=1):
        size = len(weights := next(remaining))
        padded = np.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
        patches = sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]
        return np.einsum("bhwcij,ijco->bhwo", patches, weights) + RANDOM.normal(
            size=weights.shape[3]
        )

    def activate(x):
        return np.maximum(x - x.mean((0, 1, 2)), 0) / np.sqrt(x.var((0, 1, 2)) + 1e-5)

    x = conv(x)
    for stride in (1, 2, 2):
        x = conv(activate(conv(activate(x), stride))) + (x if stride == 1 else conv(x, stride))
    expected = activate(x).mean((1, 2)) @ params["Dense_0"]["kernel"] + params["Dense_0"]["bias"]
    np.testing.assert_allclose(
        outputs, expected, atol=1e-3 if jax.default_backend() == "gpu" else 1e-5
    )
    for weights in filters:  # Xavier's bound with a gain of √2
        bound = math.sqrt(12 / (len(weights) ** 2 * sum(weights.shape[2:])))
        assert (1 - 10 / weights.size) * bound < abs(weights).max() <= bound


def test_pooling_matches_flax_on_odd_sizes():
    x = np.abs(RANDOM.normal(size=(2, 7, 4, 3))).astype(np.float32)
    expected = nn.max_pool(x, (2, 2), (2, 2), "SAME")
    np.testing.assert_array_equal(jax.jit(architectures._halve)(x), expected)


def test_memory_covers_the_weights_and_grows_with_the_runs():
    memory, job = procedures.vgg(11).fit.memory, Job((1000,), 1, 100, (28, 28), 10)
    with_adam = 3 * 4 * 9.2e6
    assert with_adam < memory(job) < 30 * with_adam
    assert memory(job._replace(levels=5)) - memory(job) > 4 * with_adam


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: procedures.mlp(0), ValueError, "width"),
        (lambda: procedures.mlp(dtype=np.float64), ValueError, "dtype"),
        (lambda: procedures.wide_resnet(27), ValueError, "10, 16, 22, 28"),
        (lambda: procedures.vgg(12), ValueError, "11, 13, 16 or 19"),
        (lambda: procedures.vgg()(KEY, X, Y, X), ValueError, "Reshape x"),
        (lambda: small_mlp(flips=True)(KEY, X, Y, X), ValueError, "flips needs images"),
        (lambda: small_mlp(loss="cross_entropy")(KEY, X, Y, X), ValueError, "needs classes"),
        (lambda: small_mlp()(KEY, X, Y, X[:, :2]), ValueError, "x_test"),
        (lambda: small_mlp(stop=CrossValidated())(KEY, X[:1], Y[:1], X), ValueError, "at least 2"),
        (lambda: small_mlp(schedule=lambda n: 0.1)(KEY, X, Y, X), TypeError, "StepSchedule"),
        (lambda: procedures.from_flax(nn.Dense), TypeError, "an instance"),
        (lambda: procedures.from_flax(nn.Dense(4))(KEY, X, Y, X), ValueError, r"shape \(32, 1\)"),
    ],
)
def test_bad_input_names_the_fix(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_saved_sweep_knows_one_recipe_from_another(tmp_path):
    def sweep(cut):
        procedure = small_mlp(stop=AfterEpochs(2), schedule=StepSchedule([cut]))
        return tj.noise_profile(procedure, SPHERE, [96], [1], 2, out=tmp_path)

    assert sweep(1)["test_risk"].equals(sweep(1)["test_risk"])
    with pytest.raises(ValueError, match="schedule"):
        sweep(2)


def test_a_width_or_batch_size_that_depends_on_n_is_rounded():
    def fit(width, batch_size):
        learner = procedures.mlp(width, 1, batch_size=batch_size, stop=AfterEpochs(2))
        return learner(KEY, X, Y, X).predictions

    np.testing.assert_array_equal(fit(lambda n: 2 * n**0.5, lambda n: 0.1 * n), fit(11, 3))
