"""The named spectra of Theorem 3.1."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .._checks import check_numbers
from .._pytrees import pytree
from .endless import EndlessSpectrum
from .spectrum import LOG_LAST_MODE, Decay, as_floats


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class PowerLaw(EndlessSpectrum):
    alpha: Any

    def log_eigenvalue(self, i: Array) -> Array:
        return -self.alpha * jnp.log(i)

    def log_rest(self) -> Array:
        return (1 - self.alpha) * LOG_LAST_MODE - jnp.log(self.alpha - 1)

    @property
    def decay(self) -> Decay:
        return Decay("power", "The eigenvalues follow a power law", self.alpha)


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class LogPowerLaw(EndlessSpectrum):
    alpha: Any

    def log_eigenvalue(self, i: Array) -> Array:
        log_j = jnp.log(i + 1)
        return -log_j - self.alpha * jnp.log(log_j)

    def log_rest(self) -> Array:
        return (1 - self.alpha) * math.log(LOG_LAST_MODE) - jnp.log(self.alpha - 1)

    @property
    def decay(self) -> Decay:
        return Decay("slow", "The eigenvalues fall like 1/(i log^α i)")


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Superpolynomial(EndlessSpectrum):
    def log_eigenvalue(self, i: Array) -> Array:
        return -jnp.square(jnp.log(i))

    @property
    def decay(self) -> Decay:
        return Decay("fast", "The eigenvalues fall like i^(−log i)")


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Exponential(EndlessSpectrum):
    rate: Any

    def log_eigenvalue(self, i: Array) -> Array:
        return -self.rate * i

    def log_rest(self) -> Array:
        return -self.rate * math.exp(LOG_LAST_MODE) - jnp.log(self.rate)

    @property
    def decay(self) -> Decay:
        return Decay("fast", "The eigenvalues fall exponentially")


def powerlaw(alpha: float) -> PowerLaw:
    """i^−α for i = 1, 2, ... It is tempered: E₀ tends to α. The sum is finite only if α > 1."""
    return PowerLaw(_setting("alpha", alpha, above=1))


def log_powerlaw(alpha: float) -> LogPowerLaw:
    """1 / (j log^α j) for j = 2, 3, ... and α > 1. It is benign even without a ridge."""
    return LogPowerLaw(_setting("alpha", alpha, above=1))


def superpolynomial() -> Superpolynomial:
    """i^(−log i) for i = 1, 2, ...: the slowest decay that Theorem 3.1 proves catastrophic."""
    return Superpolynomial()


def exponential(rate: float = 1.0) -> Exponential:
    """exp(−rate · i) for i = 1, 2, ... It is catastrophic: E₀ grows in proportion to n."""
    return Exponential(_setting("rate", rate, above=0))


def _setting(name: str, value: Any, *, above: float) -> Any:
    check_numbers(name, value, above=above)
    number = as_floats(value)
    if number.ndim:
        raise ValueError(f"{name} must be one number. Use jax.vmap to try several.")
    return number if isinstance(number, jax.Array) else float(number)
