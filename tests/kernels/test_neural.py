import importlib.metadata
import subprocess
import sys

import numpy as np
import pytest

from tempered_jax import kernels


def ntk_by_recursion(x, depth, weight_var, bias_var):
    """The arc-cosine recursion of Jacot et al. (2018)."""
    ntk = covariance = weight_var * x @ x.T / x.shape[1] + bias_var
    for _ in range(depth):
        norms = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        angle = np.arccos(np.clip(covariance / norms, -1, 1))
        expectation = norms * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
        covariance = weight_var * expectation + bias_var
        ntk = covariance + weight_var * ntk * (np.pi - angle) / (2 * np.pi)
    return ntk


@pytest.fixture
def x():
    x = np.random.default_rng(0).standard_normal((6, 3))
    x[0], x[2], x[3] = 0, 2 * x[1], -x[1]
    return x


@pytest.mark.parametrize("depth", [1, 3])
def test_ntk_matches_the_recursion_at_zero_and_for_parallel_inputs(x, depth):
    expected = ntk_by_recursion(x, depth, 2, 0.01)
    np.testing.assert_allclose(kernels.relu_ntk(depth)(x, x), expected, rtol=1e-6)


def test_ntk_without_a_bias_vanishes_at_zero(x):
    gram = kernels.relu_ntk(1, bias_std=0)(x, x)
    np.testing.assert_array_equal(gram[0], 0)
    np.testing.assert_allclose(gram[1:, 1:], ntk_by_recursion(x[1:], 1, 2, 0), atol=1e-6)


def test_any_neural_tangents_kernel_serves(x):
    stax = kernels.neural_tangents_module("stax")
    _, _, kernel_fn = stax.serial(stax.Dense(1), stax.Erf(), stax.Dense(1))
    inner = x @ x.T / 3
    norms = np.sqrt(1 + 2 * np.diag(inner))
    williams = 2 / np.pi * np.arcsin(2 * inner / np.outer(norms, norms))
    gram = kernels.from_neural_tangents(kernel_fn, "nngp")(x, x)
    np.testing.assert_allclose(gram, williams, atol=1e-12)


@pytest.mark.parametrize("missing", ["neural_tangents", "frozendict"])
def test_the_error_installs_the_tested_release_without_tensorflow(missing, monkeypatch):
    monkeypatch.delitem(sys.modules, "neural_tangents", raising=False)
    monkeypatch.setitem(sys.modules, missing, None)
    release = importlib.metadata.version("neural-tangents")
    command = f"pip install --no-deps neural-tangents=={release} frozendict"
    with pytest.raises(ImportError, match=command):
        kernels.relu_ntk(depth=17)


def test_loading_imports_no_tensorflow_and_changes_no_jax_setting():
    script = (
        "import sys, jax; before = dict(jax.config.values);"
        "import tempered_jax as tj; tj.kernels.relu_ntk(); tj.noise_profile; tj.diagnose;"
        "assert not {'tensorflow', 'flax', 'matplotlib'} & set(sys.modules);"
        "assert before.items() <= jax.config.values.items()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
