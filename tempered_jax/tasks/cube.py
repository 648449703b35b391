"""Uniform inputs in a cube. The interval of Figure 1 is the cube of dimension 1."""

import functools
from collections.abc import Callable

import jax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from .sampling import TEST_SIZE
from .targets import uniform_task
from .task import Task


def cube(
    dim: int,
    target: float | Callable[[Array], ArrayLike] | None = None,
    kind: str = "regression",
    *,
    n_classes: int = 2,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs uniform on [−1, 1]^dim, with labels that are a function of them.

    Args:
        target: A constant, or a function from inputs of shape (n, dim) to labels. By default it is
            zero for regression, and `n_classes` equal slabs of the first axis for classification.
    """
    return uniform_task(
        "cube", dim, _uniform, lambda x: (x[:, 0] + 1) / 2, target, kind, n_classes, test_size
    )


@functools.partial(jax.jit, static_argnums=(1, 2))
def _uniform(key: PRNGKeyArray, n: int, dim: int) -> Float[Array, "n dim"]:
    # From float32 draws, which are alike in either precision. One alone would repeat its values.
    coarse, fine = jax.random.uniform(key, (2, n, dim), "float32").astype(float)
    return 2 * (coarse + fine * 2.0**-23) - 1
