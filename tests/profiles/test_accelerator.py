"""The route that a sweep takes on an accelerator, run here on whichever device there is."""

import contextlib
import dataclasses
import gc

import jax
import numpy as np
import pytest
import xarray as xr
from families import pretend_gpu
from long_runs import checkpoint_every_step, table

import tempered_jax as tj
from tempered_jax.procedures import Fits, Steps
from tempered_jax.procedures.networks import network
from tempered_jax.profiles import devices, replay
from tempered_jax.profiles.checkpoints import Checkpoints
from tempered_jax.profiles.planning import unit_bytes
from tempered_jax.profiles.study import prepare
from tempered_jax.solvers import sgd_loop, sgd_step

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


def off_by(share):
    """A trained learner, whose error stands for the kernels that a process happens to choose."""

    def steps(batch):
        def read(state):
            test, train = ((1 + share) * x[:, None, :, 0] for x in (batch.x_test, batch.x))
            return Fits(2 * test, 2 * train, {})

        return Steps(lambda: 0, lambda state: 1, bool, read)

    return tj.procedures.Procedure("trained", tj.procedures.Stepwise(steps))


@pytest.mark.parametrize(
    ("is_on", "share", "resumes"), [(False, 1e-3, False), (True, 1e-3, True), (True, 0.1, False)]
)
def test_the_replay_allows_for_tf32_and_no_more(is_on, share, resumes, accelerate, tmp_path):
    accelerate(is_on)
    tj.noise_profile(off_by(0), table(), [10], [0], 1, out=tmp_path)
    with contextlib.nullcontext() if resumes else pytest.raises(ValueError, match="has changed"):
        assert (
            tj.noise_profile(off_by(share), table(), [10], [0], 2, out=tmp_path).sizes["seed"] == 2
        )


def test_the_replay_nudges_inputs_that_are_drawn_on_the_device():
    with jax.enable_x64(True):
        plain, nudged = (
            jax.jit(lambda key, task=task: task.draw(key, 8).x)(jax.random.key(0))
            for task in (WEDGES, replay._nudged(WEDGES, 1e-3, 1))
        )
    assert 1e-4 < np.abs(np.divide(*jax.device_get([nudged, plain])) - 1).max() <= 1e-3


@pytest.mark.parametrize(("weight", "momentum", "step"), [(1.01, 0.013, 5), (2, 0.01, 0)])
def test_a_checkpoint_outlives_a_gpus_round_off(weight, momentum, step, tmp_path, monkeypatch):
    pretend_gpu(monkeypatch)
    checkpoint_every_step(monkeypatch.setattr)
    saver = Checkpoints(tmp_path)
    for taken in (1, 5):
        saver.save_if_due(taken, [np.full(4, 1.0), np.full(4, 0.01)])
    steps = Steps(lambda: [np.full(4, float(weight)), np.full(4, momentum)], list, None, None)
    assert Checkpoints(tmp_path).restore(steps)[0] == step


@pytest.mark.parametrize("stop", [tj.procedures.AfterEpochs(34), tj.procedures.CrossValidated(2)])
def test_a_network_holds_on_the_device_what_its_plan_says(stop, accelerate, monkeypatch):
    accelerate(True)
    monkeypatch.setattr(network, "accelerator_bytes", lambda: 2**34)
    monkeypatch.setattr(sgd_step, "accelerator_bytes", lambda: 2**34)
    x = np.random.default_rng(0).standard_normal((300, 200), np.float32)
    learner = tj.procedures.mlp(100, 1, batch_size=1, stop=stop)
    grid, held = (tj.tasks.from_arrays(x, x[:, 0]), [200], [0, 1], 1), []
    gc.collect()
    before = [*jax.live_arrays()]

    def descend(*arguments):
        run = sgd_step.descend(*arguments)
        held.append(sum(x.nbytes for x in jax.live_arrays()) - sum(x.nbytes for x in before))
        return run

    monkeypatch.setattr(sgd_loop, "descend", descend)
    tj.noise_profile(learner, *grid, progress=False)
    # What is within a call cannot be seen from here.
    monkeypatch.setattr(
        network, "layout", lambda *own: sgd_step.layout(*own)._replace(call_bytes=0)
    )
    study, _, job = prepare(learner, *grid, 0)
    assert 0.8 < max(held) / unit_bytes(study, job) <= 1
