"""Solves Σ L + ridge/κ = n for κ, where L = λ/(λ + κ).

Written that way the equation cancels, since most L are nearly 0 or 1. It is solved instead as

    Σ_below L + ridge/κ + (learned − n)⁺ = Σ_above (1 − L) + (n − learned)⁺,

whose terms are all positive, by Newton's method on the logarithms of both sides and of κ.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ..spectra.spectrum import Side, Split, safe_log

_MAX_STEPS = 100
# The first guess is off by a factor of n at most.
_LOG_BRACKET = 40.0
_LOG_LARGE = 80.0


class Solution(NamedTuple):
    kappa: Array
    log_kappa: Array
    squares: Array
    """Σ L²."""
    spare: Array
    """n − Σ L²."""
    ridge_share: Array
    """ridge / (n κ): the share of the examples that the ridge absorbs."""


class _Sums(NamedTuple):
    """Sums of s, s(1 − s) and s² over a side, where s is L below κ and 1 − L above it."""

    log_scale: Array
    first: Array
    mixed: Array
    second: Array


def _sums(side: Side, log_odds: Array) -> _Sums:
    """`log_odds` is log(s / (1 − s)) at the edge. The sums come divided by those odds."""
    odds = jnp.exp(jnp.minimum(log_odds, _LOG_LARGE / 2)) * side.ratios
    complement = 1 / (1 + odds)
    terms = side.weights * side.ratios * complement
    mixed = terms * complement
    return _Sums(log_odds, jnp.sum(terms), jnp.sum(mixed), jnp.sum(mixed * odds))


def _times_exp(factor: Array, log_scale: Array) -> Array:
    """factor · exp(log_scale), without overflow, and with its derivative at factor = 0."""
    positive = factor > 0
    scaled = jnp.exp(jnp.log(jnp.where(positive, factor, 1)) + jnp.where(positive, log_scale, 0))
    largest = jnp.log(jnp.finfo(scaled.dtype).max) - 8
    return jnp.where(positive, scaled, factor * jnp.exp(jnp.minimum(log_scale, largest)))


def _log_sum(factors: list[Array], slopes: list[Array], logs: list[Array]) -> tuple[Array, Array]:
    """log Σ factor · exp(log), and the ratio of Σ slope · exp(log) to that sum."""
    log_scales = jnp.stack(logs)
    shift = jax.lax.stop_gradient(jnp.max(safe_log(jnp.stack(factors)) + log_scales))
    total, slope = _times_exp(jnp.array([factors, slopes]), log_scales - shift).sum(axis=1)
    return shift + jnp.log(total), slope / total


def _newton_step(split: Split, n: Array, ridge: Array, u: Array) -> Array:
    """The change in u = log κ − log_scale. It has the sign of the true change."""
    above = _sums(split.above, u - split.above.log_edge)
    below = _sums(split.below, split.below.log_edge - u)
    zero, one, surplus = jnp.zeros_like(u), jnp.ones_like(u), n - split.learned
    short, over = jnp.where(surplus < 0, -surplus, 0), jnp.where(surplus < 0, 0, surplus)
    log_inverse = -split.log_scale - u
    falling, falling_slope = _log_sum(
        [below.first, ridge, one, short],
        [below.mixed, ridge, one, zero],
        [below.log_scale, log_inverse, split.log_rest + log_inverse, zero],
    )
    rising, rising_slope = _log_sum(
        [above.first, over], [above.mixed, zero], [above.log_scale, zero]
    )
    return (falling - rising) / (falling_slope + rising_slope)


def _first_guess(split: Split, n: Array, ridge: Array) -> Array:
    """Solve with L ≈ λ/κ below and 1 − L ≈ κ/λ above, keeping the two largest terms."""
    log_mass = jnp.logaddexp(
        split.below.log_edge + safe_log(jnp.sum(split.below.weights * split.below.ratios)),
        jnp.logaddexp(safe_log(ridge), split.log_rest) - split.log_scale,
    )
    log_inverse_mass = _log_inverse_mass(split)
    balanced = (log_mass - log_inverse_mass) / 2
    log_surplus = safe_log(jnp.abs(n - split.learned))
    return jnp.where(
        n >= split.learned,
        jnp.minimum(log_mass - log_surplus, balanced),
        jnp.maximum(log_surplus - log_inverse_mass, balanced),
    )


def _log_inverse_mass(split: Split) -> Array:
    """log Σ_above 1/λ, in units of the split's scale."""
    return safe_log(jnp.sum(split.above.weights * split.above.ratios)) - split.above.log_edge


@jax.custom_jvp
def _root(split: Split, n: Array, ridge: Array) -> Array:
    def improve(state: tuple[Array, ...]) -> tuple[Array, ...]:
        u, low, high, _, steps = state
        step = _newton_step(split, n, ridge, u)
        low, high = jnp.where(step > 0, u, low), jnp.where(step < 0, u, high)
        inside = (low <= u + step) & (u + step <= high)
        return jnp.where(inside, u + step, (low + high) / 2), low, high, jnp.abs(step), steps + 1

    def unfinished(state: tuple[Array, ...]) -> Array:
        *_, change, steps = state
        # A step squares the error, so the last one leaves only round-off.
        return (change > jnp.finfo(n.dtype).eps ** 0.45) & (steps < _MAX_STEPS)

    u = _first_guess(split, n, ridge)
    start: Any = u, u - _LOG_BRACKET, u + _LOG_BRACKET, jnp.ones_like(u), jnp.array(0)
    return jax.lax.while_loop(unfinished, improve, start)[0]


@_root.defjvp
def _root_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    """Implicit differentiation: the root moves as the Newton step from it does."""
    u = _root(*primals)
    return u, jax.jvp(functools.partial(_newton_step, u=u), primals, tangents)[1]


def solve(split: Split, n: Array, ridge: Array) -> Solution:
    """κ and the sums that Eq. 4 needs, for one n and one ridge."""
    # Once a ridgeless fit has as many examples as modes, κ is 0 and has no logarithm to find.
    exhausted = ~jnp.any(split.below.weights != 0) & (split.log_rest == -jnp.inf)
    saturated = exhausted & (ridge == 0) & (n >= split.learned)
    return jax.tree.map(
        lambda at_zero, solved: jnp.where(saturated, at_zero, solved),
        _saturated(split, n, jnp.where(saturated, ridge, 0)),
        _unsaturated(split, jnp.where(saturated, split.learned - 0.5, n), ridge),
    )


def _unsaturated(split: Split, n: Array, ridge: Array) -> Solution:
    u = _root(split, n, ridge)
    log_kappa = split.log_scale + u
    above, below = (
        _times_exp(jnp.stack(sums[1:]), sums.log_scale)
        for sums in (
            _sums(split.above, u - split.above.log_edge),
            _sums(split.below, split.below.log_edge - u),
        )
    )
    absorbed = _times_exp(ridge, -log_kappa)
    return Solution(
        kappa=jnp.exp(log_kappa),
        log_kappa=log_kappa,
        squares=split.learned - above[0] - above[1] + below[2],
        spare=above[1] + below[1] + absorbed + jnp.exp(split.log_rest - log_kappa),
        ridge_share=absorbed / n,
    )


def _saturated(split: Split, n: Array, ridge: Array) -> Solution:
    """Least squares. The terms in `ridge`, which is 0, carry the derivative."""
    surplus = n - split.learned
    kappa = ridge / jnp.where(surplus > 0, surplus, 1)
    unlearned = _times_exp(kappa, _log_inverse_mass(split) - split.log_scale)
    return Solution(
        kappa=kappa,
        log_kappa=jnp.full_like(n, -jnp.inf),
        squares=split.learned - 2 * unlearned,
        spare=surplus + 2 * unlearned,
        ridge_share=(surplus + unlearned) / n,
    )
