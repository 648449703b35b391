"""Uniform inputs on a sphere: the paper's synthetic setting."""

import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from .. import spectra
from .._precision import array_module
from ..kernels import Kernel
from .sampling import TEST_SIZE
from .targets import uniform_task
from .task import Task

type Target = float | spectra.SphereTarget | Callable[[Array], ArrayLike] | None


def sphere(
    dim: int,
    target: Target = None,
    kind: str = "regression",
    *,
    n_classes: int = 2,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs uniform on S^dim, which lies in R^(dim+1), with labels that are a function of them.

    Args:
        target: A constant, a `spectra.sphere_target`, or a function from inputs to labels. By
            default it is zero for regression, and `n_classes` equal wedges for classification.
            In classification a constant is a class number, and a `sphere_target` gives its sign.
    """
    by_degree = isinstance(target, spectra.SphereTarget)
    if isinstance(target, list | tuple) or getattr(target, "shape", ()) != ():
        raise TypeError("For a target given by degree, pass spectra.sphere_target(power).")
    if by_degree and kind == "classification" and n_classes != 2:
        raise ValueError("A sphere_target gives two classes, by its sign. Leave n_classes at 2.")

    def harmonics(x: Array) -> ArrayLike:
        values = typing.cast(spectra.SphereTarget, target).evaluate(x)
        return values if kind == "regression" else values > 0

    labels = harmonics if by_degree else target
    task = uniform_task("sphere", dim, _uniform, _turns, labels, kind, n_classes, test_size)

    def eigensystem(kernel: Kernel) -> tuple[Any, Any]:
        known = target if by_degree else spectra.sphere_target(np.square([task.settings["target"]]))
        return spectra.on_sphere(kernel, dim), known

    target_is_known = kind == "regression" and (by_degree or not callable(target))
    return dataclasses.replace(
        task,
        settings={**task.settings, "target": target} if by_degree else task.settings,
        eigensystem=eigensystem if target_is_known else None,
    )


@functools.partial(jax.jit, static_argnums=(1, 2))
def _uniform(key: PRNGKeyArray, n: int, dim: int) -> Float[Array, "n dim+1"]:
    x = jax.random.normal(key, (n, dim + 1), jnp.float32).astype(float)  # alike in either precision
    return x / jnp.linalg.norm(x, axis=1, keepdims=True)


def _turns(x: np.ndarray) -> np.ndarray:
    return array_module().arctan2(x[:, 1], x[:, 0]) / (2 * np.pi)
