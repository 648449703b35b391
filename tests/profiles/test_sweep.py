import jax
import numpy as np
import pytest
import xarray as xr
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import tempered_jax as tj
from tempered_jax.procedures import kernel_regression, knn
from tempered_jax.profiles import planning
from tempered_jax.profiles.study import prepare

TASK = tj.tasks.sphere(2, lambda x: x[:, 0], test_size=40)
CLASSES = tj.tasks.sphere(2, kind="classification", test_size=40)


def mean_label(key, x, y, x_test):
    return np.broadcast_to(y.mean(axis=0), (len(x_test), *y.shape[1:]))


def test_a_cell_does_not_depend_on_the_rest_of_the_grid():
    learner = kernel_regression(tj.kernels.laplace())
    whole = tj.noise_profile(learner, TASK, [10, 30, 600], [0, 0.5, 1], seeds=3)
    part = tj.noise_profile(learner, TASK, [30], [0.5], seeds=2)
    assert whole["test_risk"].dims == ("noise", "n", "seed")
    xr.testing.assert_allclose(part["test_risk"], whole["test_risk"].sel(part.coords), rtol=1e-10)


def test_another_seed_gives_other_numbers_and_compiles_nothing(caplog):
    first = tj.noise_profile(knn(3), TASK, [10, 30], [1], seeds=2)
    with jax.log_compiles():
        second = tj.noise_profile(knn(3), TASK, [10, 30], [1], seeds=2, seed=1)
    assert "Compiling" not in caplog.text
    assert not set(first["test_risk"].values.flat) & set(second["test_risk"].values.flat)


def test_risks_are_against_clean_test_labels_and_noisy_training_labels():
    def zero(key, x, y, x_test):
        return np.zeros(len(x_test)), {"total": y.sum()}

    task = tj.tasks.sphere(2, 2.0, test_size=40)
    profile = tj.noise_profile(zero, task, [10], [3], noise_model=lambda key, y, level: y + level)
    expected = {
        "test_risk": 4,
        "train_risk": 25,
        "constant_risk": 9,
        "realised_noise": 9,
        "total": 50,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(profile[name], value)


def test_metrics_take_scikit_learns_arguments():
    metrics = {
        "auc": lambda y, scores: roc_auc_score(y, scores[:, 1]),
        "balanced": lambda y, scores: balanced_accuracy_score(y, scores.argmax(axis=1)),
    }
    profile = tj.noise_profile(knn(1), CLASSES, [30], [0.2], seeds=2, metrics=metrics)
    np.testing.assert_allclose(profile["test_auc"], profile["test_balanced"])
    np.testing.assert_allclose(profile["train_auc"], 1)
    np.testing.assert_allclose(profile["constant_auc"], 0.5)
    np.testing.assert_allclose(profile["realised_noise"], 0.2)


def test_a_learner_that_fails_loses_only_those_cells(caplog):
    def brittle(key, x, y, x_test):
        if len(x) == 10:
            raise RuntimeError("too few")
        y[:] = np.nan if len(x) == 20 else 0  # the labels are its own to change
        return mean_label(key, x, y, x_test)

    profile = tj.noise_profile(brittle, TASK, [10, 20, 30], [1], seeds=1).squeeze()
    assert profile["status"].values.tolist() == ["failed", "failed", "ok"]
    assert profile["reason"].values[0].startswith("RuntimeError from the learner, in test_sweep.py")
    assert 'in brittle\n    raise RuntimeError("too few")\nRuntimeError: too few' in caplog.text
    assert profile["test_risk"].isnull().values.tolist() == [True, True, False]
    assert profile["train_risk"].sel(n=30) > 0.5


def test_a_learner_that_always_fails_is_an_error():
    with pytest.raises(ValueError, match="must return one number for each row"):
        tj.noise_profile(lambda key, x, y, x_test: y, TASK, [10], [1], seeds=1)


def test_a_classifier_may_return_class_numbers():
    def hemisphere(key, x, y, x_test):
        return (x_test[:, 1] < 0).astype(int)

    profile = tj.noise_profile(hemisphere, CLASSES, [10], [0.3], seeds=2)
    np.testing.assert_array_equal(profile["test_risk"], 0)
    np.testing.assert_allclose(profile["train_risk"], 0.3)


def test_defaults_suit_the_data():
    y = 100 * np.random.default_rng(0).standard_normal(200)
    profile = tj.noise_profile(mean_label, tj.tasks.from_arrays(y, y), seeds=1)
    assert profile["n"].values[[0, -1]].tolist() == [16, 160]
    assert profile["noise"][0] == 0
    assert 0.5 < profile["noise"][-1] / y.var() < 2


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        (tj.tasks.from_arrays(np.arange(10), np.arange(10)), {"sizes": [9]}, "only 8 training"),
        (TASK, {"sizes": [0]}, "sizes"),
        (TASK, {"sizes": []}, "sizes"),
        (TASK, {"noise": [-1]}, "noise"),
        (CLASSES, {"noise": [20]}, "Write 20% as 0.2"),
        (TASK, {"seeds": 0}, "seeds"),
        (TASK, {"metrics": {"risk": max}}, "cannot be called 'risk'"),
        (TASK, {"sizes": [10**12]}, "GiB of memory"),
    ],
)
def test_bad_arguments_are_named(task, arguments, message):
    with pytest.raises(ValueError, match=message):
        tj.noise_profile(kernel_regression(tj.kernels.laplace()), task, **arguments)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("name", ["n", "noise", "seed", "test_risk", "theory_risk"])
def test_a_diagnostic_may_have_a_name_that_the_profile_uses(name, jit, tmp_path):
    def counting(key, x, y, x_test):
        return 0 * x_test[:, 0], {name: 3 * len(x)}

    learner = tj.procedures.from_function(counting, jit=jit)
    tj.noise_profile(learner, tj.tasks.sphere(2, 2.0), [5, 7], [0], seeds=1, out=tmp_path)
    profile = tj.load_profile(tmp_path / "profile.nc").squeeze()
    assert profile[f"learner_{name}"].values.tolist() == [15, 21]
    assert profile["test_risk"].to_series().to_dict() == {5: 4, 7: 4}


@pytest.mark.parametrize("several", [[0.5, 2.0], np.array([0.5]), np.ones(30)], ids=len)
@pytest.mark.parametrize(
    "build",
    [
        lambda value: kernel_regression(tj.kernels.gaussian(value)),
        lambda value: kernel_regression(tj.kernels.laplace(lambda n: value)),
        lambda value: kernel_regression(tj.kernels.laplace(), value),
        lambda value: kernel_regression(tj.kernels.laplace(), lambda n: value),
        lambda value: kernel_regression(tj.kernels.spiky_smooth(tj.kernels.laplace(), 0.1, value)),
        lambda value: kernel_regression(tj.kernels.relu_ntk(weight_std=value)),
        lambda value: kernel_regression(tj.kernels.laplace(), solver=tj.procedures.eigenpro(value)),
        lambda value: tj.procedures.random_features(4, bandwidth=value),
        lambda value: tj.procedures.gradient_flow(tj.kernels.laplace(), value),
        lambda value: tj.procedures.mlp(4, 1, learning_rate=value),
        lambda value: tj.procedures.mlp(4, 1, stop=tj.procedures.AtLoss(value)),
        lambda value: tj.procedures.nadaraya_watson(value),
        lambda value: knn(lambda n: value),
    ],
)
def test_a_setting_that_is_one_number_takes_no_array(build, several):
    with pytest.raises(TypeError, match=r"must be (one|a whole) number"):
        tj.noise_profile(build(several), TASK, [30], [0], seeds=1)


def test_many_classes_make_smaller_units_and_the_same_numbers(monkeypatch):
    learner = kernel_regression(tj.kernels.laplace())
    study, grid, job = prepare(learner, CLASSES, [64, 512, 4096], [0, 0.2, 0.4], 1, 0, None, None)
    assert len(planning.plan(study, grid, job)) == 1
    wide = job._replace(outputs=900, test_size=5000)
    for unit in planning.plan(study, grid, wide):
        part = wide._replace(sizes=unit.sizes, levels=len(unit.noise))
        assert planning.unit_bytes(study, part) < 2**30

    whole = tj.noise_profile(learner, CLASSES, [10, 30], [0, 0.2], 1)
    monkeypatch.setattr(planning, "_MOST_PREDICTION_BYTES", 1)
    xr.testing.assert_allclose(tj.noise_profile(learner, CLASSES, [10, 30], [0, 0.2], 1), whole)
