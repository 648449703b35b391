"""The route that a sweep takes on an accelerator, run here on whichever device there is."""

import dataclasses

import jax
import numpy as np
import pytest
import xarray as xr

import tempered_jax as tj
from tempered_jax.profiles import devices

WEDGES = tj.tasks.sphere(2, kind="classification", n_classes=3, test_size=40)


@pytest.fixture
def accelerate(monkeypatch):
    return lambda is_on: monkeypatch.setattr(devices.Machine, "is_accelerator", is_on)


def with_own_noise(key, n):
    x = jax.random.normal(key, (n, 2))
    return x, x[:, 0] + np.random.default_rng().standard_normal(n)


@pytest.mark.parametrize(
    "task",
    [WEDGES, tj.tasks.cube(2, lambda x: np.sin(x[:, 0]), test_size=40)],
    ids=["JAX", "NumPy"],
)
def test_compiled_draws_and_scores_are_the_hosts(task, accelerate):
    profiles = []
    for is_on in (False, True):
        accelerate(is_on)
        profiles.append(tj.noise_profile(tj.procedures.knn(3), task, [8, 20], [0, 0.3], 3))
    xr.testing.assert_allclose(*profiles, rtol=1e-10)
    assert list(profiles[0]) == list(profiles[1])


def test_a_sampler_with_its_own_generator_is_not_frozen_by_a_trace(accelerate):
    accelerate(True)
    noise = []

    def fit_many(batch):
        noise.extend(np.asarray(batch.labels[0][:, 0, 0] - batch.x[:, 0, 0]))
        return tj.procedures.knn().fit.many(batch)

    learner = tj.procedures.Procedure("spy", tj.procedures.Batched(fit_many))
    tj.noise_profile(learner, tj.tasks.from_sampler(with_own_noise, test_size=9), [8], [0], 3)
    assert np.diff(np.sort(noise)).min() > 1e-9


def test_more_seeds_and_levels_cost_no_more_round_trips_and_new_ones_no_compilation(
    accelerate, monkeypatch, caplog
):
    accelerate(True)
    draws = []

    def draw(key, n):
        draws.append(isinstance(key, jax.core.Tracer))
        return WEDGES.draw(key, n)

    task, learner = dataclasses.replace(WEDGES, draw=draw), tj.procedures.nadaraya_watson(2)
    fetches, value = [], type(jax.numpy.zeros(0))._value
    counting = property(lambda array: fetches.append(array.shape) or value.fget(array))
    monkeypatch.setattr(type(jax.numpy.zeros(0)), "_value", counting)
    counts = []
    for seeds, noise in [(2, [0.1]), (7, [0, 0.1, 0.2])]:
        fetches.clear()
        tj.noise_profile(learner, task, [8, 20], noise, seeds)
        counts.append(len(fetches))
    assert 0 < counts[0] == counts[1]
    assert sum(draws) == 2  # one trace a sweep
    with jax.log_compiles():
        tj.noise_profile(learner, task, [8, 20], [0.3, 0.4, 0.5], 7, seed=1)
    assert "Compiling" not in caplog.text
