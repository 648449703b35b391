"""Eq. 4: the risk of kernel regression at a finite n, over arrays of settings."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._checks import check_count, check_numbers
from .._cores import map_in_threads
from .._devices import on_cpu
from .._precision import eager_float64, fresh, is_eager, is_traced
from .._pytrees import pytree
from ..spectra.spectrum import MAX_N, Modes, Spectrum, as_floats, check_levels, check_spectrum
from ..spectra.targets import ModeTarget, aligned
from .kappa import solve

_NODES_AT_ONCE = 2**17
_LEAST_PADDED = 16
_A_THREAD = 256  # settings; their operations are too small for XLA to share among cores
_TOLERANCE = 1e-4
"""The largest relative error that uncertain eigenvalues may leave in κ or E₀."""


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """Eq. 4, with each field in the shape that n, noise_var and ridge broadcast to."""

    kappa: Array
    """The eigenvalue of a mode that is half learned. It can underflow; `log_kappa` cannot."""
    log_kappa: Array
    overfitting_coefficient: Array
    """E₀ = n / (n − Σ L²)."""
    bias: Array
    """E₀ Σ (1 − L)² v²: the risk that remains without noise."""
    variance: Array
    """(E₀ − 1) noise_var: what fitting the noise adds."""
    risk: Array
    """The mean squared error on noisy test labels."""
    excess_risk: Array
    """bias + variance: the error on clean test labels, which a profile calls `test_risk`."""
    train_risk: Array
    """The mean squared error on the noisy training labels."""


@eager_float64
def predict(
    spectrum: Spectrum,
    n: ArrayLike,
    noise_var: ArrayLike = 1.0,
    ridge: ArrayLike = 0.0,
    target: Any = None,
) -> Prediction:
    """The expected risk of kernel regression with K + ridge·I on `n` examples.

    `n`, `noise_var` and `ridge` broadcast together. `target` is None for the zero function, a
    `sphere_target`, a `powerlaw_target`, or the coefficients vᵢ on the first eigenvalues, in the
    order they were given.

    An n that the spectrum does not resolve raises ValueError, or gives NaN under a JAX trace.
    """
    modes, target = aligned(spectrum, target)
    n, noise_var, ridge = checked_settings(n=n, noise_var=noise_var, ridge=ridge)
    prediction = call_padded(evaluate, modes, target, n, noise_var, ridge)
    check_resolved(spectrum, n, prediction.log_kappa)
    return prediction


@eager_float64
def learnabilities(
    spectrum: Spectrum, n: ArrayLike, ridge: ArrayLike = 0.0, count: int | None = None
) -> Float[Array, "... count"]:
    """L = λ/(λ + κ) for the first `count` eigenvalues, in the order that a target follows.

    L is the share of a mode that the fit recovers. On a sphere there is one for each degree.
    `count` may be left out for a list of eigenvalues, to get them all.
    """
    check_spectrum(spectrum)
    if count is None and spectrum.levels is None:
        raise ValueError(f"{spectrum} has no end: pass count, the number of eigenvalues wanted.")
    count = check_count("count", spectrum.levels if count is None else count)
    check_levels("count", count, spectrum)
    log_kappa = predict(spectrum, n, ridge=ridge).log_kappa
    log_levels = fresh(spectrum.modes).log_levels(count)
    return jax.nn.sigmoid(_log_odds(log_levels, log_kappa[..., None]))


def _log_odds(log_eigenvalues: Array, log_kappa: Array) -> Array:
    """log(λ/κ), where a zero eigenvalue is never learned, even when κ is 0."""
    return jnp.where(log_eigenvalues == -jnp.inf, -jnp.inf, log_eigenvalues - log_kappa)


def _scaled(amount: Array, factor: Array) -> Array:
    """amount · factor, where no error times the infinite E₀ at n = rank is still no error."""
    return amount * jnp.where((amount == 0) & jnp.isinf(factor), 0, factor)


@jax.jit
def evaluate(
    modes: Modes, target: ModeTarget, n: Array, noise_var: Array, ridge: Array
) -> Prediction:
    """`predict` without its checks."""
    split, log_levels, power = modes.splitter(), target.log_eigenvalues(modes), target.power

    def at(n: Array, ridge: Array) -> Any:
        solution = solve(split(n, ridge), n, ridge)
        missed = jnp.sum(power * jax.nn.sigmoid(-_log_odds(log_levels, solution.log_kappa)) ** 2)
        sound = modes.doubt(solution.log_kappa) <= _TOLERANCE * solution.spare
        sound &= (n > 0) & (n <= MAX_N) & (ridge >= 0)
        return jax.tree.map(lambda x: x * jnp.where(sound, 1, jnp.nan), (solution, missed))

    solution, missed = map_in_batches(at, modes.nodes + len(power), n, ridge)
    coefficient = n / solution.spare
    bias = _scaled(missed, coefficient)
    variance = _scaled(noise_var, solution.squares / solution.spare)
    risk = bias + variance + noise_var
    train_risk = _scaled(solution.ridge_share**2, risk)
    fields = solution.kappa, solution.log_kappa, coefficient, bias, variance
    return Prediction(*jnp.broadcast_arrays(*fields, risk, bias + variance, train_risk))


def checked_settings(n: Any, **others: Any) -> list[Any]:
    """`n` and the other settings as floats, once they are valid and broadcast together."""
    check_numbers("n", n, above=0)
    for name, value in others.items():
        check_numbers(name, value, at_least=0)
    settings = {name: as_floats(value) for name, value in {"n": n, **others}.items()}
    if not is_traced(n) and np.any(settings["n"] > MAX_N):
        raise ValueError(f"n must be at most {MAX_N:g}. For n → ∞, use theory.limit.")
    shapes = {name: value.shape for name, value in settings.items()}
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"These must broadcast together, but have shapes {shapes}.") from None
    return list(settings.values())


def check_resolved(spectrum: Spectrum, n: Any, result: Array) -> None:
    if not is_traced(result) and (unresolved := np.isnan(np.asarray(result))).any():
        raise ValueError(
            f"n = {np.broadcast_to(n, unresolved.shape)[unresolved].min():g} is beyond what "
            f"{spectrum} resolves: the answer rests on eigenvalues that are not known well enough. "
            "Use a smaller n or a larger ridge."
        )


def call_padded(
    function: Callable[..., Any], modes: Modes, target: ModeTarget, *settings: Any
) -> Any:
    """`function(modes, target, *settings)`, where eager calls of similar size share a compilation.

    Compiling takes a thousand times as long as solving for a few more values of n.
    """
    modes = fresh(modes)
    if not is_eager():
        return function(modes, target, *settings)
    broadcast = np.broadcast_arrays(*settings)
    shape, size = broadcast[0].shape, broadcast[0].size
    padding = 0, _padded_length(len(target.power)) - len(target.power)
    index = None if target.index is None else np.pad(target.index, padding, "edge")
    target = ModeTarget(index, np.pad(target.power, padding))
    in_threads = size > _A_THREAD and on_cpu()
    layout = (-(-size // _A_THREAD), _A_THREAD) if in_threads else (1, _padded_length(size))
    rows = zip(*(np.resize(x, layout) for x in broadcast), strict=True)
    compiled = functools.partial(_soon_compiled(function), modes, target)
    results = (map_in_threads if in_threads else map)(lambda row: compiled(*row), rows)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:size].reshape(shape)[()], *results)


@functools.cache
def _soon_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A third sooner, and it runs as fast. Only an outermost `jit` takes options."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 1})


def _padded_length(length: int) -> int:
    return max(_LEAST_PADDED, 1 << (length - 1).bit_length())


def map_in_batches(function: Callable[..., Any], nodes: int, *arrays: Array) -> Any:
    """Apply a function of scalars to broadcast arrays, as many at once as stay in cache."""
    broadcast = jnp.broadcast_arrays(*arrays)
    shape, size = broadcast[0].shape, broadcast[0].size
    batches = max(1, -(-size // max(1, _NODES_AT_ONCE // nodes)))
    batch = -(-size // batches)
    # Equal batches compile once, where a remainder would compile again.
    stacked = [jnp.resize(array, (batches, batch)) for array in broadcast]
    results = jax.lax.map(lambda row: jax.vmap(function)(*row), stacked)
    return jax.tree.map(lambda result: result.ravel()[:size].reshape(shape), results)
