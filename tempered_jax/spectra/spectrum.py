"""What the theory asks of a spectrum."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._checks import check_count, check_numbers
from .._precision import eager_float64, fresh, is_traced

MAX_N = 1e15
"""The largest n for which float64 still counts modes one by one."""
LOG_LAST_MODE = 60.0
"""Past mode e⁶⁰, λ/(λ + κ) is λ/κ for every n allowed: those modes add up to a ridge."""


class Side(NamedTuple):
    """The modes on one side of κ, as a quadrature rule that no κ nearby can overflow."""

    log_edge: Float[Array, ""]
    """The log of the eigenvalue nearest κ, less `Split.log_scale`."""
    ratios: Float[Array, " nodes"]
    """λ/edge below κ, and edge/λ above it: from 0 to 1."""
    weights: Float[Array, " nodes"]


class Split(NamedTuple):
    """A spectrum cut near κ, so that sums need only add up what each side departs from 1 or 0."""

    log_scale: Float[Array, ""]
    learned: Float[Array, ""]
    """The exact number of modes above the cut."""
    above: Side
    below: Side
    log_rest: Float[Array, ""]
    """The log of the sum of the eigenvalues beyond the last node."""


class Modes(abc.ABC):
    """The numbers of a spectrum, in levels: eigenvalues, each shared by one or more modes."""

    @property
    @abc.abstractmethod
    def nodes(self) -> int:
        """About how many nodes a split has."""

    @abc.abstractmethod
    def splitter(self) -> Callable[[Array, Array], Split]:
        """A function from one n and one ridge to the split that suits them."""

    @abc.abstractmethod
    def log_levels(self, count: int) -> Float[Array, " count"]:
        """log λ of the first levels, in the order that a target follows."""

    @abc.abstractmethod
    def log_at(self, i: Array) -> Array:
        """log λ of these modes, counted from 1 in descending order."""

    @abc.abstractmethod
    def log_moments_after(self, count: Array) -> tuple[Array, Array]:
        """The logs of Σ λ and Σ λ² over all but the `count` largest modes."""

    def doubt(self, log_kappa: Array) -> Array:
        """How far errors in the eigenvalues could move Σ λ/(λ + κ)."""
        return jnp.zeros_like(log_kappa)


@dataclasses.dataclass(frozen=True)
class Decay:
    """How the eigenvalues fall off, in the cases of Theorem 3.1."""

    kind: Literal["finite", "slow", "power", "fast", "unknown"]
    evidence: str
    exponent: Any = None


class Spectrum:
    """The eigenvalues of a kernel. Every spectrum is a pytree.

    Attributes:
        modes: The numbers alone, so that spectra which differ only in name share a compilation.
        levels: How many levels a target can name, or None if they have no end.
        size: How many modes have a known eigenvalue.
        is_by_degree: Whether the levels are the degrees of the spherical harmonics.
    """

    modes: Modes
    decay: Decay
    levels: int | None = None
    size: float = math.inf
    is_by_degree: bool = False


def as_floats(values: Any) -> Any:
    """Concrete values stay in NumPy, where they keep all 64 bits."""
    return jnp.asarray(values, float) if is_traced(values) else np.asarray(values, float)[()]


def as_vector(name: str, values: Any, **bound: float) -> Any:
    check_numbers(name, values, **bound)
    vector = as_floats(values)
    if vector.ndim != 1 or not vector.size:
        raise ValueError(f"{name} must be a list of one or more numbers, not shape {vector.shape}.")
    return vector


def safe_log(x: ArrayLike) -> Array:
    """log x, which is −∞ with gradient 0 wherever x ≤ 0."""
    x = jnp.asarray(x, float)
    return jnp.where(x <= 0, -jnp.inf, jnp.log(jnp.where(x <= 0, 1, x)))


def check_spectrum(spectrum: Any) -> None:
    if not isinstance(spectrum, Spectrum):
        raise TypeError(
            f"spectrum must come from tempered_jax.spectra, but is a {type(spectrum).__name__}. "
            "Use spectra.from_eigenvalues for an array, or spectra.on_sphere for a kernel."
        )


@eager_float64
def leading_eigenvalues(spectrum: Spectrum, count: int) -> Float[Array, " count"]:
    """The `count` largest eigenvalues, one a mode, in descending order.

    A spectrum of finite rank continues with zeros.
    """
    check_spectrum(spectrum)
    count = check_count("count", count)
    if count > spectrum.size:
        raise ValueError(
            f"count must be at most {spectrum.size:.0f}, the modes resolved in {spectrum}."
        )
    return _leading(fresh(spectrum.modes), count)


@jax.jit(static_argnums=1)
def _leading(modes: Modes, count: int) -> Array:
    return jnp.exp(modes.log_at(jnp.arange(1.0, count + 1)))


@eager_float64
def tail_after(spectrum: Spectrum, count: int) -> tuple[float, float]:
    """The sum of all but the `count` largest eigenvalues, and their effective rank (Σ λ)²/Σ λ²."""
    first, second = map(float, _log_moments_after(fresh(spectrum.modes), float(count)))
    return math.exp(first), math.exp(min(LOG_LAST_MODE, 2 * first - second))


_log_moments_after = jax.jit(lambda modes, count: modes.log_moments_after(count))


def check_levels(name: str, count: int, spectrum: Spectrum) -> None:
    if spectrum.levels is not None and count > spectrum.levels:
        raise ValueError(
            f"{name} covers {count} eigenvalues, but {spectrum} lists {spectrum.levels}. A part of "
            "the target that the kernel cannot express goes on an eigenvalue of 0."
        )
