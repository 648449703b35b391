"""Inputs uniform on a sphere, the paper's synthetic setting, or in a cube, as in its Figure 1."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from .. import spectra
from .._checks import BySize, check_choice, check_count, check_number, count_at
from .._precision import array_module
from ..kernels import Kernel
from .sampling import TEST_SIZE, by_size, from_sampler
from .task import KINDS, Task

type Target = float | spectra.SphereTarget | Callable[[Array], ArrayLike] | None


def sphere(
    dim: BySize[int],
    target: Target = None,
    kind: str = "regression",
    *,
    n_classes: int = 2,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs uniform on S^dim, which lies in R^(dim+1), with labels that are a function of them.

    Args:
        dim: A number, or a function of n, which is rounded.
        target: A constant, a `spectra.sphere_target`, or a function from inputs to labels. By
            default it is zero for regression, and `n_classes` equal wedges for classification.
            In classification a constant is a class number, and a `sphere_target` gives its sign.
    """
    if callable(dim):
        return _growing(sphere, dim, target, kind, n_classes=n_classes, test_size=test_size)
    by_degree = isinstance(target, spectra.SphereTarget)
    if isinstance(target, list | tuple) or getattr(target, "shape", ()) != ():
        raise TypeError("For a target given by degree, pass spectra.sphere_target(power).")
    if by_degree and kind == "classification" and n_classes != 2:
        raise ValueError("A sphere_target gives two classes, by its sign. Leave n_classes at 2.")

    def harmonics(x: Array) -> ArrayLike:
        values = target.evaluate(x)  # type: ignore[union-attr]
        return values if kind == "regression" else values > 0

    labels = harmonics if by_degree else target
    task = _uniform_task("sphere", dim, _on_sphere, _turns, labels, kind, n_classes, test_size)

    def eigensystem(kernel: Kernel) -> tuple[Any, Any]:
        known = target if by_degree else spectra.sphere_target(np.square([task.settings["target"]]))
        return spectra.on_sphere(kernel, dim), known

    target_is_known = kind == "regression" and (by_degree or not callable(target))
    return dataclasses.replace(
        task,
        settings={**task.settings, "target": target} if by_degree else task.settings,
        eigensystem=eigensystem if target_is_known else None,
    )


@jax.jit(static_argnums=(1, 2))
def _on_sphere(key: PRNGKeyArray, n: int, dim: int) -> Float[Array, "n dim+1"]:
    # A float32 draw is alike in either precision, and a flat one compiles four times sooner.
    x = jax.random.normal(key, (n * (dim + 1),), jnp.float32).astype(float).reshape(n, -1)
    return x / jnp.linalg.norm(x, axis=1, keepdims=True)


def _turns(x: np.ndarray) -> np.ndarray:
    return array_module().arctan2(x[:, 1], x[:, 0]) / (2 * np.pi)


def cube(
    dim: BySize[int],
    target: float | Callable[[Array], ArrayLike] | None = None,
    kind: str = "regression",
    *,
    n_classes: int = 2,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs uniform on [−1, 1]^dim, with labels that are a function of them.

    Args:
        dim: A number, or a function of n, which is rounded.
        target: A constant, or a function from inputs of shape (n, dim) to labels. By default it is
            zero for regression, and `n_classes` equal slabs of the first axis for classification.
    """
    if callable(dim):
        return _growing(cube, dim, target, kind, n_classes=n_classes, test_size=test_size)
    return _uniform_task(
        "cube", dim, _in_cube, lambda x: (x[:, 0] + 1) / 2, target, kind, n_classes, test_size
    )


@jax.jit(static_argnums=(1, 2))
def _in_cube(key: PRNGKeyArray, n: int, dim: int) -> Float[Array, "n dim"]:
    # From float32 draws, which are alike in either precision. One alone would repeat its values.
    drawn = jax.random.uniform(key, (2 * n * dim,), "float32")
    coarse, fine = drawn.astype(float).reshape(2, n, -1)
    return 2 * (coarse + fine * 2.0**-23) - 1


def _growing(
    make: Callable[..., Task], dim: Callable[[int], int], *arguments: Any, **options: Any
) -> Task:
    like = make(1, *arguments, **options)  # which checks them
    return by_size(
        f"{make.__name__}(f(n))",
        lambda n: make(count_at("dim", dim, n), *arguments, **options),
        {**like.settings, "dim": dim},
        like.n_classes,
    )


def _uniform_task(
    shape: str,
    dim: int,
    inputs: Callable[[PRNGKeyArray, int, int], Array],
    position: Callable[[np.ndarray], np.ndarray],
    target: Any,
    kind: str,
    n_classes: int,
    test_size: int,
) -> Task:
    """A task with inputs from `inputs(key, n, dim)`, labelled by a constant or a function.

    With no target, regression has the zero target, and classification cuts `position(x)`, which is
    uniform modulo 1, into equal classes.
    """
    dim = check_count("dim", dim)
    check_choice("kind", kind, KINDS)
    if kind != "classification" and n_classes != 2:
        raise ValueError('n_classes is for classes. Add kind="classification", or leave it out.')
    classes = n_classes if kind == "classification" else None
    if target is None and classes is None:
        target = 0.0
    if not (target is None or callable(target)):
        check_number("target", target)

    def sample(key: PRNGKeyArray, n: int) -> tuple[Array, ArrayLike]:
        x, xp = inputs(key, n, dim), array_module()
        if target is None:
            return x, xp.floor(position(xp.asarray(x)) * n_classes) % n_classes
        return x, target(x) if callable(target) else np.full(n, target)

    name = f"{shape}({dim})"
    task = from_sampler(sample, classes, bayes_risk=0.0, test_size=test_size, name=name)
    settings = {"dim": dim, "target": target, "test_size": test_size}
    return dataclasses.replace(task, settings=settings, dim=dim)
