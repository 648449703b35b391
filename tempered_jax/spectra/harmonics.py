"""Spherical harmonics by degree, and targets made of them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._checks import check_numbers
from .._precision import eager_float64, fresh
from .._pytrees import pytree
from .spectrum import as_vector


def log_multiplicity(degree: np.ndarray, dim: int) -> np.ndarray:
    """The log of the number of harmonics of each degree on S^dim. Degrees need not be whole."""
    positive = np.maximum(degree, 1.0)
    log_count = np.log((2 * positive + dim - 1) / (positive + dim - 1))
    for k in range(1, dim):  # a product, because a difference of log-gammas cancels
        log_count += np.log1p(positive / k)
    return np.where(degree == 0, 0.0, log_count)


def _recurrence(degrees: int, dim: int) -> np.ndarray:
    """b with t·Z_l = b[l + 1]·Z_(l+1) + b[l]·Z_(l−1), for zonal harmonics of mean square 1."""
    k = np.arange(2.0, degrees + 1)
    squares = k * (k + dim - 2) / ((2 * k + dim - 1) * (2 * k + dim - 3))
    return np.sqrt(np.concatenate([[0, 1 / (dim + 1)], squares]))


def zonal_harmonics(t: np.ndarray, degrees: int, dim: int) -> Iterator[np.ndarray]:
    """Z_0(t), Z_1(t), ..., each with mean square 1 on S^dim."""
    b = _recurrence(degrees, dim)
    previous, current = np.zeros_like(t), np.ones_like(t)
    for degree in range(degrees):
        yield current
        previous, current = current, (t * current - b[degree] * previous) / b[degree + 1]


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class SphereTarget:
    """A function on the sphere with mean square `power[l]` at degree l."""

    power: Float[Array, " degrees"]

    @eager_float64
    def evaluate(self, x: ArrayLike) -> Float[Array, " n"]:
        """The function at unit vectors `x`. It depends on their first coordinate alone."""
        x = jnp.asarray(x, float)
        if x.ndim != 2 or x.shape[1] < 2:
            raise ValueError(f"x must hold unit vectors, with shape (n, dim + 1), not {x.shape}.")
        return _zonal_sum(fresh(self.power), x)


@jax.jit
def _zonal_sum(power: Array, x: Array) -> Array:
    t = x[:, 0]
    b = jnp.asarray(_recurrence(len(power), x.shape[1] - 1), t.dtype)

    def add(state: Any, terms: Any) -> tuple[Any, None]:
        (total, previous, current), (coefficient, lower, upper) = state, terms
        return (
            total + coefficient * current,
            current,
            (t * current - lower * previous) / upper,
        ), None

    start = (jnp.zeros_like(t), jnp.zeros_like(t), jnp.ones_like(t))
    return jax.lax.scan(add, start, (jnp.sqrt(power).astype(t.dtype), b[:-1], b[1:]))[0][0]


def sphere_target(power: ArrayLike | Sequence[float]) -> SphereTarget:
    """A target on a sphere of any dimension, whose mean square at degree l is `power[l]`.

    Give the same object to `tasks.sphere` and to `theory.predict`. `[0, 1]` is a linear function
    with mean square 1.
    """
    check_numbers("power", power, at_least=0)
    return SphereTarget(as_vector("power", power))
