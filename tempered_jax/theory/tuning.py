"""The best ridge, and what doing without it costs."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from .._precision import eager_float64
from ..spectra.spectrum import Modes, Spectrum
from ..spectra.targets import ModeTarget, aligned
from .risk import call_padded, check_resolved, checked_settings, evaluate, map_in_batches, predict

# The search starts from these logs of ridge / λ₁, and each round narrows it 48-fold.
_LOG_RANGE = (-90.0, 50.0)
_POINTS = 97
_ROUNDS = 5


@eager_float64
def optimal_ridge(
    spectrum: Spectrum, n: ArrayLike, noise_var: ArrayLike = 1.0, target: Any = None
) -> Array:
    """The ridge, from 0 to ∞, at which Eq. 4's risk is least.

    It is ∞ when predicting 0 is best, as it is for the zero target.
    """
    modes, target = aligned(spectrum, target)
    n, noise_var = checked_settings(n=n, noise_var=noise_var)
    ridge = call_padded(_best_ridge, modes, target, n, noise_var)
    check_resolved(spectrum, n, ridge)
    return ridge


@eager_float64
def cost_of_overfitting(
    spectrum: Spectrum, n: ArrayLike, noise_var: ArrayLike = 1.0, target: Any = None
) -> Array:
    """Eq. 4's ridgeless risk over its risk at the best ridge, both on noisy test labels.

    It lies between 1 and the ridgeless E₀, and equals E₀ for the zero target.
    """
    modes, target = aligned(spectrum, target)
    n, noise_var = checked_settings(n=n, noise_var=noise_var)
    ridgeless = predict(spectrum, n, noise_var, target=target).risk
    # At a minimum, the risk's derivative owes nothing to the ridge's.
    ridge = call_padded(_search, *jax.lax.stop_gradient((modes, target, n, noise_var)))
    check_resolved(spectrum, n, ridge)
    silent = jnp.isinf(ridge)
    tuned = predict(spectrum, n, noise_var, jnp.where(silent, 1, ridge), target).risk
    tuned = jnp.where(silent, jnp.sum(target.power) + noise_var, tuned)
    perfect = (ridgeless == 0) & (tuned == 0)
    return jnp.where(perfect, 1, ridgeless / jnp.where(perfect, 1, tuned))


@jax.jit
def _search(modes: Modes, target: ModeTarget, n: Array, noise_var: Array) -> Array:
    """Narrow a grid around its best point. The risk can have several minima."""
    log_top = modes.log_at(jnp.ones(1))[0]
    bounds = jnp.finfo(log_top.dtype)

    def at(n: Array, noise_var: Array) -> Array:
        def narrow(bracket: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
            logs = jnp.linspace(bracket[0], bracket[1], _POINTS)
            ridges = jnp.append(jnp.exp(logs), 0)
            risks = evaluate(modes, target, n, noise_var, ridges).excess_risk
            best = jnp.nanargmin(risks[:-1])
            around = jnp.clip(best + jnp.array([-1, 1]), 0, _POINTS - 1)
            return logs[around], (ridges[best], risks[best], risks[around[0]], risks[-1])

        start = jnp.clip(
            log_top + jnp.array(_LOG_RANGE), jnp.log(bounds.tiny) + 1, -jnp.log(bounds.tiny)
        )
        rounds = jax.lax.scan(narrow, start, length=_ROUNDS)[1]
        ridge, risk, risk_just_below, ridgeless = (values[-1] for values in rounds)
        # A minimum at the edge of the ridges that are resolved may really lie beyond it.
        ridge = jnp.where(jnp.isnan(risk_just_below), jnp.nan, ridge)
        as_good, silent = risk * (1 + 100 * bounds.eps), jnp.sum(target.power)
        return jnp.select([ridgeless <= as_good, silent <= as_good], [0, jnp.inf], ridge)

    return map_in_batches(at, _POINTS * modes.nodes, n, noise_var)


_best_ridge = jax.custom_jvp(_search)


@_best_ridge.defjvp
def _best_ridge_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    """The risk's slope stays 0 at an inner minimum, and a minimum at 0 or ∞ stays put."""
    ridge = _best_ridge(*primals)
    inner = (ridge > 0) & (ridge < jnp.inf)
    log_ridge, ones = jnp.log(jnp.where(inner, ridge, 1)), jnp.ones_like(ridge)

    def slope(log_ridge: Array, *settings: Any) -> Array:
        def risk(log_ridge: Array) -> Array:
            return evaluate(*settings, jnp.exp(log_ridge)).excess_risk

        return jax.jvp(risk, (log_ridge,), (ones,))[1]

    curvature = jax.jvp(lambda at: slope(at, *primals), (log_ridge,), (ones,))[1]
    drift = jax.jvp(lambda *settings: slope(log_ridge, *settings), primals, tangents)[1]
    return ridge, drift * jnp.where(inner, -jnp.exp(log_ridge) / curvature, 0)
