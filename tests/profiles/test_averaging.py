import dataclasses

import jax
import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import tempered_jax as tj
from tempered_jax import kernels, procedures

LINEAR = {
    "knn": procedures.knn(3),
    "ridge": procedures.kernel_regression(kernels.laplace(), 0.5),
    "ridgeless": procedures.kernel_regression(kernels.laplace(), solver="direct"),
    "nadaraya-watson": procedures.nadaraya_watson(2),
    "piecewise linear": procedures.piecewise_linear(),
    "simplicial": procedures.simplicial(),
    "random features": procedures.random_features(8, 0.1),
}


def test_k_neighbours_pass_on_exactly_a_kth_of_the_noise():
    profile = tj.noise_profile(
        procedures.knn(4), tj.tasks.sphere(2), [8, 30], [0, 2], seeds=2, average_noise=True
    )
    assert abs(profile["test_risk"] - profile["noise"] / 4).max() < 1e-14
    assert abs(profile["train_risk"] - profile["noise"] * 3 / 4).max() < 1e-14
    assert abs(profile["constant_risk"] - profile["noise"] / profile["n"]).max() < 1e-14


def test_kernel_ridge_matches_its_closed_form():
    x, x_test = np.split(np.random.default_rng(0).normal(size=(50, 3)), [30])
    task = tj.tasks.from_arrays(x, x[:, 0], x_test, x_test[:, 0])
    profile = tj.noise_profile(LINEAR["ridge"], task, [30], [0.3], seeds=1, average_noise=True)
    smoother = np.exp(-cdist(x_test, x)) @ np.linalg.inv(np.exp(-cdist(x, x)) + 0.5 * np.eye(30))
    bias = np.mean((smoother @ x[:, 0] - x_test[:, 0]) ** 2)
    assert profile["test_risk"].item() == pytest.approx(bias + 0.3 * np.sum(smoother**2) / 20)


@pytest.mark.parametrize("name", LINEAR)
def test_it_is_the_mean_of_sampled_noise(name):
    x, x_test = np.split(np.random.default_rng(1).uniform(size=40), [20])
    task = tj.tasks.from_arrays(x, x, x_test, x_test)
    exact, sampled = (
        tj.noise_profile(LINEAR[name], task, [20], [1], seeds=100, average_noise=averaged)
        for averaged in (True, False)
    )
    for risk in ("test_risk", "train_risk", "constant_risk"):
        gaps = (sampled[risk] - exact[risk]).values
        assert abs(gaps.mean()) <= 4 * gaps.std() / 10 + 1e-12


@pytest.mark.parametrize(
    "learner",
    [
        procedures.knn(),
        procedures.knn(lambda n: n / 10),
        procedures.kernel_regression(kernels.laplace(lambda n: 40 / n), solver="direct"),
        procedures.kernel_regression(kernels.gaussian(1e5), solver="direct"),  # singular
    ],
)
def test_a_learners_own_gains_are_those_of_the_unit_vectors(learner):
    generator = np.random.default_rng(2)
    x, x_test = generator.binomial(4, 0.2, (70, 2)), generator.normal(size=(25, 2))  # many repeats
    task = tj.tasks.from_arrays(x, generator.normal(size=70), x_test, x_test[:, 0])
    plain = dataclasses.replace(learner, fit=dataclasses.replace(learner.fit, noise_gains=None))
    own, expected = (
        tj.noise_profile(each, task, [10, 70], [0, 2], seeds=3, average_noise=True)
        for each in (learner, plain)
    )
    xr.testing.assert_allclose(own, expected, rtol=1e-6)
    batch = procedures.Batch(None, x[None], (np.zeros((1, 1, 70)),), x_test[None])
    with jax.enable_x64(True):
        compiled = jax.jit(learner.fit.noise_gains)(batch)
        if own["test_risk"].notnull().all():
            np.testing.assert_allclose(compiled, learner.fit.noise_gains(batch), rtol=1e-9)


def test_it_is_refused_where_it_would_not_be_exact(tmp_path):
    tuned, sphere = procedures.tuned_kernel_regression(kernels.laplace()), tj.tasks.sphere(2)
    with pytest.raises(ValueError, match="linear in the labels"):
        tj.noise_profile(tuned, sphere, [8], average_noise=True)
    with pytest.raises(ValueError, match="Gaussian noise"):
        tj.noise_profile(
            LINEAR["knn"], tj.tasks.sphere(2, kind="classification"), [8], average_noise=True
        )
    tj.noise_profile(LINEAR["knn"], sphere, [8], seeds=1, out=tmp_path)
    with pytest.raises(ValueError, match="average_noise is new"):
        tj.noise_profile(LINEAR["knn"], sphere, [8], seeds=1, average_noise=True, out=tmp_path)
