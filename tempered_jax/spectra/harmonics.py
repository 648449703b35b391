"""Spherical harmonics by degree, targets made of them, and a kernel's projection on them."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, ArrayLike, Float

from .._precision import eager_float64, fresh
from .._pytrees import pytree
from ..kernels import Kernel
from .endless import gauss_panels
from .spectrum import as_vector

DEGREES = 2048
TRACE_NOISE = 1e-7
"""A kernel written in x · y keeps half its digits near x = y, and so does its trace."""
_EPS = np.finfo(float).eps
# With more harmonics than this in one degree, its eigenvalue is far below any κ.
_LOG_MOST_HARMONICS = math.log(1e22)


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
        following = (t * current - lower * previous) / upper
        return (total + coefficient * current, current, following), None

    start = (jnp.zeros_like(t), jnp.zeros_like(t), jnp.ones_like(t))
    return jax.lax.scan(add, start, (jnp.sqrt(power).astype(t.dtype), b[:-1], b[1:]))[0][0]


def sphere_target(power: ArrayLike | Sequence[float]) -> SphereTarget:
    """A target on a sphere of any dimension, whose mean square at degree l is `power[l]`.

    Give the same object to `tasks.sphere` and to `theory.predict`. `[0, 1]` is a linear function
    with mean square 1.
    """
    return SphereTarget(as_vector("power", power, at_least=0))


class Samples(NamedTuple):
    """A kernel at the angles of two quadrature rules, whose disagreement measures their error."""

    angles: np.ndarray
    weights: np.ndarray
    """One row a rule, zero at the other's angles."""
    values: np.ndarray
    trace: float


class Masses(NamedTuple):
    """The sum of the eigenvalues at each degree from 0, with a bound on its error."""

    values: np.ndarray
    errors: np.ndarray

    @property
    def significant(self) -> np.ndarray:
        return self.values > 2 * self.errors


def count_degrees(dim: int, at_most: int) -> int:
    """How many degrees are worth listing."""
    return int(np.sum(log_multiplicity(np.arange(at_most), dim) < _LOG_MOST_HARMONICS))


def sample(kernel: Kernel, dim: int) -> Samples:
    """Evaluate `kernel` along a great circle, and check that only the angle matters."""
    (first, first_weights), (second, second_weights) = _rule(1400), _rule(1301)
    angles = np.concatenate([first, second])
    weights = np.stack([np.append(first_weights, 0 * second), np.append(0 * first, second_weights)])

    # One call gives the circle, its pole, and a few pairs of points in general position.
    scattered = np.random.default_rng(0).normal(size=(7, dim + 1))
    scattered /= np.linalg.norm(scattered, axis=1, keepdims=True)
    left, right = scattered[:3], scattered[3:]
    along = np.concatenate([angles, np.arccos(left @ right.T).ravel(), [0]])
    circle = np.zeros((len(along), dim + 1))
    circle[:, 0], circle[:, 1] = np.cos(along), np.sin(along)
    gram = kernel(np.vstack([circle[-1], left]), np.vstack([circle, right]))
    values, found = gram[0, : len(along)], gram[1:, len(along) :].ravel()
    expected = values[len(angles) : -1]
    if not (np.isfinite(values).all() and np.isfinite(found).all()):
        raise ValueError(f"kernel must be finite on the sphere, but {kernel} gives NaN or ∞.")
    if np.abs(found - expected).max() > 10 * TRACE_NOISE * np.abs(values).max():
        raise ValueError(
            f"kernel must depend only on x · y on the sphere, but {kernel} changes when both "
            "points are rotated. Spherical harmonics are not its eigenfunctions."
        )
    return Samples(angles, weights, np.asarray(values[: len(angles)]), float(values[-1]))


def _rule(panels: int) -> tuple[np.ndarray, np.ndarray]:
    """A rule on [0, π] that closes in on both ends, where kernels have their cusps and spikes."""
    even = np.linspace(0, np.pi, panels + 1)
    graded = even[1] * 0.5 ** np.arange(24, 0, -1)
    breaks = np.concatenate([[0], graded, even[1:-1], np.pi - graded[::-1], [np.pi]])
    angles, weights = gauss_panels(breaks)  # type: ignore[arg-type]
    return np.asarray(angles).ravel(), np.asarray(weights).ravel()


def masses(samples: Samples, dim: int) -> Masses:
    """Project the kernel on the zonal harmonics of S^dim: the Funk–Hecke formula."""
    degrees = count_degrees(dim, DEGREES)
    weights = samples.weights * np.sin(samples.angles) ** (dim - 1)
    weighted = weights / weights.sum(axis=1, keepdims=True) * samples.values
    harmonics = zonal_harmonics(np.cos(samples.angles), degrees, dim)
    first, second = np.array([weighted @ harmonic for harmonic in harmonics]).T
    # The two rules can agree at one degree by chance, but not at all of its neighbours.
    disagreement = scipy.ndimage.maximum_filter1d(np.abs(first - second), 9)
    # Both share the round-off of the harmonics' recurrence, which grows with the degree.
    round_off = (4 + np.arange(degrees) / 64) * _EPS * np.abs(samples.values).max()
    errors = 2 * disagreement + round_off
    root_counts = np.exp(log_multiplicity(np.arange(degrees), dim) / 2)
    return Masses(root_counts * (first + second) / 2, root_counts * errors)


def gaussian_log_eigenvalues(degrees: np.ndarray, dim: int, bandwidth: float) -> np.ndarray:
    """λ = exp(−2/w²) w^(d−1) Γ((d+1)/2) I_(l+(d−1)/2)(2/w²), in logarithms."""
    scale = (dim - 1) * math.log(bandwidth) + math.lgamma((dim + 1) / 2)
    return scale + _log_scaled_bessel(degrees + (dim - 1) / 2, 2 / bandwidth**2)


def _log_scaled_bessel(order: np.ndarray, z: float) -> np.ndarray:
    """log(e⁻ᶻ I_order(z)), far past where SciPy's `ive` underflows."""
    radius = np.hypot(order, z)
    # Debye's uniform expansion (DLMF 10.41.3), whose error here is below radius⁻⁴.
    p2 = (order / radius) ** 2
    u1 = (3 - 5 * p2) / 24
    u2 = (81 - 462 * p2 + 385 * p2**2) / 1152
    u3 = (30375 - 369603 * p2 + 765765 * p2**2 - 425425 * p2**3) / 414720
    result = (
        order**2 / (radius + z) - order * np.arcsinh(order / z) - np.log(2 * np.pi * radius) / 2
    )
    small = radius < 100
    result += np.log1p(np.where(small, 0, (u1 + (u2 + u3 / radius) / radius) / radius))
    low = order[small]
    series = np.log(scipy.special.hyp0f1(low + 1, z * z / 4))
    result[small] = low * math.log(z / 2) - scipy.special.gammaln(low + 1) + series - z
    return result
