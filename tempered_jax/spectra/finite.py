"""Spectra whose eigenvalues are listed: given by the user, or computed for a kernel."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._precision import is_traced
from .._pytrees import pytree
from ..kernels.kernel import GramFunction, Kernel, as_kernel
from .spectrum import Decay, Modes, Side, Spectrum, Split, as_vector, safe_log


class Listed(Modes):
    """Modes that can be listed level by level, in any order."""

    @property
    def nodes(self) -> int:
        return len(jax.tree.leaves(self)[0])

    @abc.abstractmethod
    def listing(self) -> tuple[Array, Array, Array]:
        """Each level's log λ and number of modes, and the log of the unlisted modes' sum."""

    def log_levels(self, count: int) -> Array:
        return jnp.append(self.listing()[0], jnp.full(count, -jnp.inf))[:count]

    def log_at(self, i: Array) -> Array:
        log_values, weights = self._descending()
        return jnp.append(log_values, -jnp.inf)[jnp.searchsorted(jnp.cumsum(weights), i - 0.5)]

    def log_moments_after(self, count: Array) -> tuple[Array, Array]:
        log_values, weights = self._descending()
        log_masses = log_values + safe_log(jnp.minimum(jnp.cumsum(weights) - count, weights))
        first = jnp.logaddexp(jax.nn.logsumexp(log_masses), self.listing()[2])
        return first, jax.nn.logsumexp(log_masses + log_values)

    def splitter(self) -> Callable[[Array, Array], Split]:
        log_values, weights = self._descending()
        log_rest = self.listing()[2]
        live = weights > 0
        log_masses = jnp.append(log_values + safe_log(weights), log_rest)
        log_tails = jax.lax.cumlogsumexp(jax.lax.stop_gradient(log_masses), reverse=True)[1:]
        # Roughly the n at which each level is half learned.
        halfway = jnp.cumsum(weights) - weights / 2 + jnp.exp(log_tails - log_values)
        position = jnp.arange(len(weights))

        def split(n: Array, ridge: Array) -> Split:
            learned = jnp.sum(live & (halfway + jnp.exp(safe_log(ridge) - log_values) <= n))
            is_above = position < learned
            edges = jnp.clip(learned + jnp.array([-1, 0]), 0, jnp.sum(live) - 1)
            upper, lower = jax.lax.stop_gradient(log_values[edges])
            gaps = jnp.where(is_above, upper - log_values, log_values - lower)
            ratios = jnp.exp(jnp.where(live, gaps, 0))
            above = Side(jnp.zeros_like(upper), ratios, jnp.where(is_above, weights, 0))
            below = Side(lower - upper, ratios, jnp.where(is_above, 0, weights))
            return Split(upper, jnp.sum(above.weights), above, below, log_rest)

        return split

    def _descending(self) -> tuple[Array, Array]:
        """The levels in order, with empty and zero ones last and weightless."""
        log_values, weights, _ = self.listing()
        log_values = jnp.where(weights > 0, log_values, -jnp.inf)
        order = jnp.argsort(-log_values)
        return log_values[order], jnp.where(log_values == -jnp.inf, 0, weights)[order]


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Exact(Listed):
    """Levels as they were given, so that a derivative can be taken with respect to them."""

    values: Float[Any, " levels"]
    multiplicities: Float[Any, " levels"]

    def listing(self) -> tuple[Array, Array, Array]:
        return safe_log(self.values), jnp.asarray(self.multiplicities), jnp.array(-jnp.inf)


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Table(Listed):
    """Computed levels, and how far they can be trusted."""

    log_values: Float[Any, " nodes"]
    weights: Float[Any, " nodes"]
    log_rest: float = -math.inf
    relative_errors: Float[Any, " #nodes"] = 0.0
    log_rest_error: float = -math.inf
    log_next: float = -math.inf
    """The log of a bound on each eigenvalue in the rest."""
    log_least_kappa: float = -math.inf
    """Below this, κ rests on eigenvalues of which nothing is known."""

    def listing(self) -> tuple[Array, Array, Array]:
        return jnp.asarray(self.log_values), jnp.asarray(self.weights), jnp.asarray(self.log_rest)

    def doubt(self, log_kappa: Array) -> Array:
        gaps = jnp.where(self.log_values > -jnp.inf, self.log_values - log_kappa, -jnp.inf)
        sensitivity = jax.nn.sigmoid(gaps) * jax.nn.sigmoid(-gaps)
        listed = jnp.sum(self.weights * self.relative_errors * sensitivity)
        log_as_ridge = self.log_rest + jax.nn.log_sigmoid(self.log_next - log_kappa)
        log_rest_doubt = jnp.logaddexp(log_as_ridge, self.log_rest_error)
        rest = jnp.where(log_rest_doubt > -jnp.inf, jnp.exp(log_rest_doubt - log_kappa), 0)
        return jnp.where(log_kappa < self.log_least_kappa, jnp.inf, listed + rest)


@pytree
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ListedSpectrum(Spectrum):
    modes: Any  # `Exact` or a `Table`
    decay: Decay = dataclasses.field(metadata={"static": True})
    name: str = dataclasses.field(metadata={"static": True})
    levels: int = dataclasses.field(metadata={"static": True})
    size: float = dataclasses.field(default=math.inf, metadata={"static": True})
    is_by_degree: bool = dataclasses.field(default=False, metadata={"static": True})

    def __repr__(self) -> str:
        return self.name


def from_eigenvalues(values: ArrayLike, multiplicities: ArrayLike | None = None) -> ListedSpectrum:
    """A spectrum of finite rank. `values` may come in any order, and may include zeros.

    A target has one coefficient for each of `values`. Where a value has several modes, that is
    the norm of the target's coefficients on all of them. Do not use this for the start of an
    endless spectrum: the missing tail acts as a ridge, and changes the answer.
    """
    eigenvalues = as_vector("values", values, at_least=0)
    if not is_traced(eigenvalues) and not eigenvalues.any():
        raise ValueError("values must include a positive eigenvalue.")
    if multiplicities is None:
        multiplicities = np.ones(len(eigenvalues))
    counts = as_vector("multiplicities", multiplicities, at_least=1)
    if len(counts) != len(eigenvalues):
        raise ValueError(
            f"multiplicities needs one entry for each of the {len(eigenvalues)} values, "
            f"but has {len(counts)}."
        )
    if not is_traced(counts) and np.any(counts % 1):
        raise ValueError("multiplicities must be whole numbers.")
    decay, levels = Decay("finite", "The spectrum has finite rank"), len(eigenvalues)
    name = f"from_eigenvalues({levels} values)"
    return ListedSpectrum(Exact(eigenvalues, counts), decay, name, levels)


def fixed_kernel(kernel: Kernel | GramFunction, caller: str) -> Kernel:
    """A kernel that has one spectrum, which NumPy can compute."""
    kernel = as_kernel(kernel)
    if is_traced(kernel):
        raise TypeError(f"{caller} needs a kernel with concrete settings. Call it outside jit.")
    if kernel.varies_with_size:
        raise ValueError(
            f"kernel has a setting that depends on n: pass kernel.at(n), not {kernel}."
        )
    return kernel
