"""Kernels of infinitely wide networks, from neural-tangents."""

import functools
import importlib
import importlib.util
import math
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from jaxtyping import Array

from .._checks import check_choice, check_count, check_number
from .distances import as_rows
from .kernel import Kernel

WEIGHT_STD = math.sqrt(2)
BIAS_STD = 0.1
_PACKAGE = "neural_tangents"


def relu_ntk(depth: int = 3, weight_std: float = WEIGHT_STD, bias_std: float = BIAS_STD) -> Kernel:
    """The neural tangent kernel of a ReLU MLP with `depth` hidden layers. It is tempered.

    Without a bias, parallel inputs make the Gram matrix singular, and at depth 1 every odd
    harmonic above the first has eigenvalue zero.
    """
    depth = check_count("depth", depth)
    check_number("weight_std", weight_std, above=0)
    check_number("bias_std", bias_std, at_least=0)
    return _relu_ntk(depth, float(weight_std), float(bias_std))


def from_neural_tangents(kernel_fn: Callable[..., Any], get: str = "ntk") -> Kernel:
    """The "ntk" or "nngp" kernel of any `stax` network. Inputs keep their shape."""
    check_choice("get", get, ["ntk", "nngp"])

    def gram(x1: Array, x2: Array) -> Array:
        return kernel_fn(x1, x2, get)

    return Kernel(f"neural_tangents_{get}", gram)


def relu_mlp(
    depth: int,
    width: int = 1,
    outputs: int = 1,
    weight_std: float = WEIGHT_STD,
    bias_std: float = BIAS_STD,
) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    """The `stax` triple (init_fn, apply_fn, kernel_fn) of the MLP behind `relu_ntk`."""
    stax = neural_tangents_module("stax")
    dense = functools.partial(stax.Dense, W_std=weight_std, b_std=bias_std)
    return stax.serial(*[dense(width), stax.Relu()] * depth, dense(outputs))


@functools.cache  # the same function object each time, so that `jit` reuses its compilation
def _relu_ntk(depth: int, weight_std: float, bias_std: float) -> Kernel:
    _, _, kernel_fn = relu_mlp(depth, weight_std=weight_std, bias_std=bias_std)

    def gram(x1: Array, x2: Array) -> Array:
        return kernel_fn(as_rows(x1), as_rows(x2), "ntk")

    return Kernel(
        f"relu_ntk(depth={depth}, weight_std={weight_std:.4g}, bias_std={bias_std:g})", gram
    )


def neural_tangents_module(name: str = "stax") -> ModuleType:
    """Import `neural_tangents.stax` or `neural_tangents.predict`.

    The package's `__init__` needs TensorFlow and JAX internals that no longer exist. These two
    modules need neither, so the package is registered without running it.
    """
    if sys.modules.get(_PACKAGE) is None:
        spec = importlib.util.find_spec(_PACKAGE)
        if spec is None or importlib.util.find_spec("frozendict") is None:
            raise ImportError(
                "This needs neural-tangents. To install it without TensorFlow, run "
                "`python -m pip install --no-deps neural-tangents==0.6.5 frozendict`."
            )
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    with warnings.catch_warnings():
        # Its last release predates these deprecations, and users can do nothing about them.
        warnings.simplefilter("ignore", DeprecationWarning)
        return importlib.import_module(f"{_PACKAGE}.{name}")
