"""Spectra without end, such as those of Theorem 3.1, whose eigenvalues are smooth in their index.

The first modes, and those on either side of κ, are added one by one. The stretches between and
beyond are integrals, on panels that follow the width of the step in λ/(λ + κ). Euler–Maclaurin
terms join sum to integral.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._checks import check_numbers
from .._precision import fresh
from .._pytrees import pytree
from .spectrum import LOG_LAST_MODE, Decay, Modes, Side, Spectrum, Split, as_floats, safe_log

_BLOCK = 24
_STENCIL = 6
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
# Panels next to the step, in units of its width. After them it has decayed to round-off.
_STEP_PANELS = np.array([1, 1.5, 2.5, 4, 6, 9, 14])
_FAR_PANELS = {-1: 7, 1: 42}


def gauss_panels(breaks: Any) -> tuple[Float[Array, "panels 10"], Float[Array, "panels 10"]]:
    """Gauss–Legendre nodes and weights between consecutive `breaks`."""
    half = (breaks[1:] - breaks[:-1])[:, None] / 2
    return breaks[:-1, None] + half * (1 + _NODES), abs(half) * fresh(_WEIGHTS)


def _junction_weights(block: int) -> np.ndarray:
    """Weights of `block` modes, and of the next few, when an integral takes over halfway between.

    They are the midpoint Euler–Maclaurin terms, with central differences for the derivatives.
    """
    order = 2 * np.arange(1, _STENCIL + 1)
    bernoulli = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730])
    moments = 2 * (np.arange(_STENCIL) + 0.5) ** (order[:, None] - 1)
    terms = np.linalg.solve(moments, (1 - 2.0 ** (1 - order)) * bernoulli / order)
    return np.concatenate([np.ones(block - _STENCIL), 1 - terms[::-1], terms])


class EndlessSpectrum(Spectrum, Modes):
    """Eigenvalues λ(1) ≥ λ(2) ≥ ..., where λ(i) is also defined between whole numbers."""

    def log_rest(self) -> Array:
        """log ∫ λ(i) di from exp(LOG_LAST_MODE) on. The default suits fast decay."""
        return jnp.array(-jnp.inf)

    @property
    def block(self) -> int:
        """How many modes in a row are added one by one."""
        return _BLOCK

    @property
    def modes(self) -> Modes:  # type: ignore[override]
        return self

    @property
    def nodes(self) -> int:
        return 3 * self.block + len(_NODES) * (sum(_FAR_PANELS.values()) + 2 * len(_STEP_PANELS))

    def log_levels(self, count: int) -> Array:
        return self.log_at(jnp.arange(1.0, count + 1))

    def log_moments_after(self, count: Array) -> tuple[Array, Array]:
        log_edge, (ratios, weights) = self.log_at(count + 1), self._below(count + 1)
        first = jnp.logaddexp(log_edge + jnp.log(weights @ ratios), self.log_rest())
        return first, 2 * log_edge + jnp.log(weights @ ratios**2)

    def splitter(self) -> Callable[[Array, Array], Split]:
        log_rest = self.log_rest()
        log_reach = jax.lax.stop_gradient(self.log_tails() - self.log_at(_whole_logs()))

        def split(n: Array, ridge: Array) -> Split:
            count = self._count_learned(*jax.lax.stop_gradient((n, ridge)), log_reach)
            edge = jnp.maximum(count, 1)
            gap = self._log_ratio(edge, count + 1, jnp.minimum(count, 1))
            above = Side(jnp.zeros_like(gap), *self._above(count))
            below = Side(gap, *self._below(count + 1))
            return Split(self.log_at(edge), count, above, below, log_rest)

        return split

    def log_tails(self) -> Array:
        """log ∫ λ from i = 1, e, e², ... on. It comes out too low where λ falls steeply."""
        i, weights = gauss_panels(_whole_logs())
        log_panels = jax.nn.logsumexp(self.log_at(i) + jnp.log(weights), axis=1)
        log_masses = jnp.append(log_panels, self.log_rest())
        from_here_on = np.tri(len(log_masses), dtype=bool).T
        return jax.nn.logsumexp(jnp.where(from_here_on, log_masses, -jnp.inf), axis=1)

    def _count_learned(self, n: Array, ridge: Array, log_reach: Array) -> Array:
        """The last mode above κ, to within the width of the step.

        It is the last i for which i + (ridge + the eigenvalues after i) / λ(i) is at most n.
        """
        log_reach, log_ridge = jnp.fmax(log_reach, -30), safe_log(ridge)

        def halve(step: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = bracket
            # Halving may never reach the top of the bracket in float32, so that is tried first.
            i = jnp.where(step == 0, high, jnp.ceil((low + high) / 2))
            panel, share = jnp.divmod(jnp.log(jnp.maximum(i, 1)), 1)
            left, right = jax.lax.dynamic_slice_in_dim(log_reach, panel.astype(int), 2)
            # The integral from i holds about half of mode i itself.
            after = jnp.maximum(jnp.exp(left + share * (right - left)) - 0.5, 0)
            after += jnp.exp(log_ridge - jax.lax.stop_gradient(self.log_at(i)))
            learned = i + (after - 0.5) <= n
            return jnp.where(learned, i, low), jnp.where(learned, high, jnp.maximum(i - 1, low))

        high = jnp.floor(n + 0.5)
        steps = jnp.ceil(jnp.log2(jnp.fmin(high, 2.0**60) + 1)).astype(int) + 2
        return jax.lax.fori_loop(0, steps, halve, (jnp.zeros_like(n), high))[0]

    def _above(self, count: Array) -> tuple[Array, Array]:
        junction = _junction_weights(self.block)
        steps = np.arange(len(junction), dtype=float)
        edge, apart = jnp.maximum(count, 1), count > 2 * self.block
        in_block = steps < self.block
        first = jnp.minimum(steps + 1, edge)
        last = jnp.maximum(edge - steps, 1)
        start = jnp.maximum(edge - self.block, self.block) + 0.5
        i, offsets, weights = self._integral(start, 0.5 - self.block, self.block + 0.5, -1)
        i = jnp.concatenate([first, last, jnp.where(apart, i, edge)])
        offsets = jnp.concatenate([first - edge, -jnp.minimum(steps, edge - 1), apart * offsets])
        weights = jnp.concatenate(
            [
                jnp.where(apart, junction, in_block & (steps < count)),
                jnp.where(apart, junction, in_block & (last > self.block)),
                apart * weights,
            ]
        )
        return jnp.exp(-self._log_ratio(edge, i, offsets)), weights

    def _below(self, edge: Array) -> tuple[Array, Array]:
        junction = _junction_weights(self.block)
        steps = np.arange(len(junction), dtype=float)
        lead = self.block - 0.5
        i, offsets, weights = self._integral(edge + lead, lead, math.exp(LOG_LAST_MODE), 1)
        i, offsets = jnp.concatenate([edge + steps, i]), jnp.concatenate([steps, offsets])
        return jnp.exp(self._log_ratio(edge, i, offsets)), jnp.concatenate([junction, weights])

    def _integral(
        self, start: Array, lead: float, stop: float, direction: int
    ) -> tuple[Array, Array, Array]:
        """Nodes from `start` to `stop`, their offsets from the edge at `start - lead`, weights."""
        length = jnp.abs(jnp.log(stop / start))
        width = 1 / jnp.abs(start * jax.lax.stop_gradient(self.slope(start)))
        # The sums are unrolled because `cumsum` is slow to compile. The last panel takes the rest.
        far = np.cumsum(np.linspace(1, 1.6, _FAR_PANELS[direction] - 1))
        ends = np.arange(len(_STEP_PANELS) + len(far) + 2)
        logs: Any = np.concatenate([np.zeros(len(_STEP_PANELS) + 1), far, [LOG_LAST_MODE]])
        for k, panel in enumerate(_STEP_PANELS):
            logs = logs + (ends > k) * jnp.fmin(width * panel, 0.8)
        logs = direction * jnp.minimum(logs, length)
        i, _ = gauss_panels(start * jnp.exp(logs))
        offsets, weights = gauss_panels(lead + start * jnp.expm1(logs))
        return i.ravel(), offsets.ravel(), weights.ravel()

    def slope(self, i: Array) -> Array:
        """d log λ / di."""
        return jax.jvp(self.log_at, (i,), (jnp.ones_like(i),))[1]

    def _log_ratio(self, edge: Array, i: Array, offsets: Array) -> Array:
        """log λ(i) − log λ(edge). Near a distant edge that cancels, so the slope is used."""
        near = jnp.abs(offsets) < jnp.finfo(edge.dtype).eps ** (1 / 3) * edge
        by_slope = offsets * self.slope(edge + jnp.where(near, offsets, 0) / 2)
        return jnp.where(near, by_slope, self.log_at(i) - self.log_at(edge))


def _whole_logs() -> Array:
    return jnp.asarray(np.exp(np.arange(LOG_LAST_MODE + 1)), float)


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class PowerLaw(EndlessSpectrum):
    alpha: Any

    def log_at(self, i: Array) -> Array:
        return -self.alpha * jnp.log(i)

    def log_rest(self) -> Array:
        return (1 - self.alpha) * LOG_LAST_MODE - jnp.log(self.alpha - 1)

    @property
    def decay(self) -> Decay:  # type: ignore[override]
        return Decay("power", "The eigenvalues follow a power law", self.alpha)


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class LogPowerLaw(EndlessSpectrum):
    alpha: Any
    decay = Decay("slow", "The eigenvalues fall like 1/(i log^α i)")

    def log_at(self, i: Array) -> Array:
        log_j = jnp.log(i + 1)
        return -log_j - self.alpha * jnp.log(log_j)

    def log_rest(self) -> Array:
        return (1 - self.alpha) * math.log(LOG_LAST_MODE) - jnp.log(self.alpha - 1)


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Superpolynomial(EndlessSpectrum):
    decay = Decay("fast", "The eigenvalues fall like i^(−log i)")

    def log_at(self, i: Array) -> Array:
        return -jnp.square(jnp.log(i))


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Exponential(EndlessSpectrum):
    rate: Any
    decay = Decay("fast", "The eigenvalues fall exponentially")

    def log_at(self, i: Array) -> Array:
        return -self.rate * i

    def log_rest(self) -> Array:
        return -self.rate * math.exp(LOG_LAST_MODE) - jnp.log(self.rate)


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
