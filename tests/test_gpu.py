"""A GPU gives the CPU's results, and repeats its own. Products in TF32 would break the first."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import xarray as xr
from families import CLASSICAL, NETWORKS, Family, line, table, wedges
from long_runs import checkpoint_every_step

import tempered_jax as tj
from tempered_jax import kernels, procedures
from tempered_jax.profiles.checkpoints import Checkpoints

NOISE = [0, 0.3]
IS_EXACT = "--xla_gpu_deterministic_ops=true" in os.environ.get("XLA_FLAGS", "")
OTHERS = {
    "ntk": Family(lambda: procedures.kernel_regression(kernels.relu_ntk(), 0.1), 1e-7),
    "stax": Family(lambda: procedures.stax_mlp(64, 2, time=5.0), 1e-2, wedges, (100,)),
    "simplicial": Family(procedures.simplicial, 1e-9, line),
}
FAMILIES = CLASSICAL | NETWORKS | OTHERS
FIGURE_7 = """
import numpy as np, tempered_jax as tj
x = np.tile(np.random.default_rng(0).standard_normal((1000, 32, 32, 3), "f4"), (105, 1, 1, 1))
task = tj.tasks.from_arrays(x, np.arange(len(x)) % 2, kind="classification")
network = tj.procedures.wide_resnet(recipe="svhn", stop=tj.procedures.AfterEpochs(1))
assert (tj.noise_profile(network, task, [100_000], [0.1, 0.2], 1)["status"] == "ok").all()
"""


@pytest.fixture(autouse=True)
def on_a_gpu(request):
    if jax.default_backend() != "gpu" and not request.config.getoption("--gpu"):
        pytest.skip("needs a GPU")
    assert jax.default_backend() == "gpu"


def sweep_of(name):
    if name in ("ntk", "stax"):
        pytest.importorskip("frozendict", reason="needs the ntk extra")
    family = FAMILIES[name]
    return family.learner(), family.task(), family.sizes, NOISE, 2


def smooth_variable(task):
    """An error rate jumps when one decision tips, and the scores do not."""
    return "score_misfit" if task.n_classes else "test_risk"


def on_the_cpu(*grid, **options):
    with jax.default_device(jax.devices("cpu")[0]):
        return tj.noise_profile(*grid, **options)


def test_the_papers_network_trains_in_the_memory_of_a_small_card():
    """Figure 7's largest size for one epoch, in 12 GiB: JAX's part of 16. It is slow, so first."""
    whole = jax.devices()[0].memory_stats()["bytes_limit"] / 0.75
    share = {"XLA_CLIENT_MEM_FRACTION": str(min(12 * 2**30 / whole, 0.75))}
    subprocess.run([sys.executable, "-c", FIGURE_7], env=os.environ | share, check=True)


@pytest.mark.parametrize("name", FAMILIES)
def test_profiles_match_the_cpus(name):
    grid, tolerance = sweep_of(name), FAMILIES[name].tolerance
    on_gpu, on_cpu = tj.noise_profile(*grid), on_the_cpu(*grid)
    assert on_cpu.attrs["device"] == "cpu" != on_gpu.attrs["device"]
    np.testing.assert_array_equal(on_gpu["status"], on_cpu["status"])
    variable = smooth_variable(grid[1])
    assert np.isfinite(on_cpu[variable].sel(noise=NOISE[-1])).all()
    np.testing.assert_allclose(on_gpu[variable], on_cpu[variable], rtol=tolerance, atol=1e-14)


@pytest.mark.parametrize("name", ["laplace", "7-nn", "nadaraya-watson", "least-squares"])
def test_float32_is_not_tf32(name):
    grid = sweep_of(name)
    narrow, wide = tj.noise_profile(*grid, precision="float32"), on_the_cpu(*grid)
    np.testing.assert_allclose(narrow["test_risk"], wide["test_risk"], rtol=1e-3, atol=1e-6)


def test_networks_interpolate_and_stop_early():
    profiles = [
        tj.noise_profile(procedures.mlp(256, 2, stop=stop), table(), [128], [1], 3)
        for stop in (procedures.AtLoss(), procedures.CrossValidated(20))
    ]
    assert all((profile["status"] == "ok").all() for profile in profiles)
    assert profiles[0]["train_risk"].max() < 1e-3 < profiles[1]["train_risk"].min()


@pytest.mark.parametrize("name", ["eigenpro", "mlp", "wide-resnet", "vgg"])
def test_an_interrupted_sweep_resumes(name, tmp_path, monkeypatch):
    """With deterministic operations, to identical numbers."""
    learner, task, sizes, *rest = sweep_of(name)
    grid, steps, save = (learner, task, sizes[-1:], *rest), [], Checkpoints.save_if_due
    whole = tj.noise_profile(*grid)

    def interrupt_once(self, step, state):
        save(self, step, state)
        steps.append(step)
        if len(steps) == 1:
            raise KeyboardInterrupt

    checkpoint_every_step(monkeypatch.setattr)
    monkeypatch.setattr(Checkpoints, "save_if_due", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        tj.noise_profile(*grid, out=tmp_path)
    jax.clear_caches()  # as a new process would compile again
    resumed, variable = tj.noise_profile(*grid, out=tmp_path), smooth_variable(task)
    assert steps.count(1) == 1
    np.testing.assert_allclose(resumed[variable], whole[variable], FAMILIES[name].tolerance)
    if IS_EXACT:
        xr.testing.assert_equal(resumed, whole)
    xr.testing.assert_equal(tj.noise_profile(*grid, out=tmp_path), resumed)  # which replays a cell


def test_a_sweep_begun_on_the_cpu_goes_on_on_the_gpu(tmp_path):
    *grid, seeds = sweep_of("laplace")
    on_the_cpu(*grid, seeds, out=tmp_path)
    assert (tj.noise_profile(*grid, seeds + 1, out=tmp_path)["status"] == "ok").all()
