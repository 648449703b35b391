"""An endless spectrum from a user's own formula."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from .._checks import check_count
from .._precision import eager_float64, is_traced
from .._pytrees import pytree
from .endless import EndlessSpectrum, gauss_panels
from .spectrum import LOG_LAST_MODE, MAX_N, Decay

# Values of log i at which the formula's far tail is read.
_FAR = np.array([40.0, 50.0, LOG_LAST_MODE])
_FIRST_SMOOTH_MODE = 16
_PANELS = 60
_ROUGHNESS = 1e-8


@pytree
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CustomSpectrum(EndlessSpectrum):
    formula: Callable[[Array], Array] = dataclasses.field(metadata={"static": True})
    head: int = dataclasses.field(metadata={"static": True})
    log_far_mass: Any = -math.inf

    def log_at(self, i: Array) -> Array:
        return self.formula(i)

    def log_rest(self) -> Array:
        return jnp.asarray(self.log_far_mass)

    @property
    def block(self) -> int:
        return super().block + self.head

    @property
    def decay(self) -> Decay:  # type: ignore[override]
        with jax.core.eval_context(), jax.enable_x64(True):
            powers = np.asarray(_read(self.formula, self.head)[1])
            earlier, excess = np.asarray(_fit(powers)[0])
        if earlier == excess == 0:
            return Decay("slow", "Out to mode 10²⁶ the eigenvalues fall like 1/(i log^α i)")
        if abs(excess - earlier) < 1e-3 * excess:
            evidence = "Out to mode 10²⁶ the eigenvalues approach a power law"
            return Decay("power", evidence, 1 + excess)
        first_rise, second_rise = np.diff(powers)
        if second_rise > 0.999 * first_rise > 1e-3:
            return Decay("fast", "Out to mode 10²⁶ the local power grows at least like log i")
        return Decay("unknown", "At mode 10²⁶ the eigenvalues have settled into no known decay")

    def __repr__(self) -> str:
        return f"from_log_eigenvalues({getattr(self.formula, '__name__', 'fn')})"


@eager_float64
def from_log_eigenvalues(fn: Callable[[Array], Array], head: int = 0) -> CustomSpectrum:
    """The endless spectrum with log λᵢ = fn(i), for i = 1, 2, ...

    `fn` is an elementwise JAX function that never rises. It is also called between whole numbers,
    and must be smooth there past the first `head` modes, which are added one by one.

    Past mode 10²⁶ the formula is continued as i^−a log^−b i. If that part holds a share of the
    sum that matters, and the formula has not taken this form by then, it is refused.
    """
    if not callable(fn):
        raise TypeError("fn must be a function from i to log λᵢ. For a list, use from_eigenvalues.")
    spectrum = CustomSpectrum(fn, check_count("head", head, at_least=0))
    try:
        log_far_mass, faults = _examine(*_read(fn, spectrum.head), spectrum.head)
    except jax.errors.JAXTypeError as error:
        raise TypeError("JAX cannot trace fn. Write it with jax.numpy, elementwise.") from error
    if is_traced(faults):
        sound = jnp.all(jnp.isinf(jnp.array(list(faults.values()))))
        log_far_mass = jnp.where(sound, log_far_mass, jnp.nan)
    else:
        _refuse(**{name: float(i) for name, i in faults.items()})
    return dataclasses.replace(spectrum, log_far_mass=log_far_mass)


def _refuse(infinite: float, rising: float, rough: float, unsummable: float) -> None:
    """Each argument is the first mode with that fault, or ∞."""
    if infinite < math.inf:
        raise ValueError(
            f"fn is not finite at i = {infinite:.6g}. It must give log λᵢ for all i ≥ 1: work in "
            "logarithms throughout, and use from_eigenvalues for a spectrum that ends."
        )
    if rising < math.inf:
        raise ValueError(f"fn rises after i = {rising:.6g}. Give the eigenvalues largest first.")
    if rough < math.inf:
        raise ValueError(
            f"fn has a jump or a sharp bend before i = {rough:.0f}, so its sum is not an "
            f"integral there. Smooth it, or pass head={rough:.0f} to add those modes one by one."
        )
    if unsummable < math.inf:
        raise ValueError(
            "fn falls too slowly: its sum is infinite, or rests on modes past 10²⁶ that cannot be "
            "extrapolated. A heavy tail must have the form i^−a log^−b i by then, with a > 1, or "
            "a = 1 and b > 1."
        )


def _probes(head: int) -> tuple[np.ndarray, ...]:
    """Where a formula is examined: the first modes, and a fine and a coarse rule for the others."""
    smooth_from = head + _FIRST_SMOOTH_MODE
    breaks: Any = np.geomspace(smooth_from, math.exp(LOG_LAST_MODE), 2 * _PANELS + 1)
    rules = [*gauss_panels(breaks), *gauss_panels(breaks[::2])]
    return np.arange(1.0, smooth_from + 1), *(np.reshape(x, (_PANELS, -1)) for x in rules)


@jax.jit(static_argnums=(0, 1))
def _read(fn: Callable[[Array], Array], head: int) -> tuple[Array, Array]:
    """The formula and its local power at the probes. This alone is compiled for each formula."""
    first, fine, _, coarse, _ = _probes(head)
    i = jnp.asarray(np.concatenate([first, fine.ravel(), coarse.ravel(), np.exp(_FAR)]), float)
    values, slopes = jax.jvp(fn, (i,), (i,))
    if jnp.shape(values) != i.shape:
        raise TypeError("fn must be elementwise: one log λᵢ for each i in an array.")
    return values, -slopes[-len(_FAR) :]


@jax.jit(static_argnums=2)
def _examine(values: Array, powers: Array, head: int) -> tuple[Array, dict[str, Array]]:
    """The log of the sum past the last mode, and the first mode with each fault."""
    first, i, weights, coarse_i, coarse_weights = _probes(head)
    modes = np.append(first, i)
    ordered, coarse, far = jnp.split(values, [modes.size, modes.size + coarse_i.size])
    fine, precision = ordered[len(first) :].reshape(i.shape), jnp.finfo(values.dtype).eps

    # Quadrature rules agree on a smooth function, and on nothing else.
    spans = weights.sum(axis=1, keepdims=True)
    mean = jnp.sum(fine * (weights / spans), axis=1)
    coarse_mean = jnp.sum(coarse.reshape(coarse_i.shape) * (coarse_weights / spans), axis=1)
    rough = jnp.abs(mean - coarse_mean) > (_ROUGHNESS + 100 * precision) * (1 + jnp.abs(mean))
    rising = jnp.diff(ordered) > 10 * precision * jnp.abs(ordered[1:])

    earlier, later = _log_far_masses(far, powers)
    log_beyond_n = jax.nn.logsumexp((fine + np.log(weights))[i > MAX_N])
    log_tolerance = math.log(max(1e-9, 1e5 * precision)) + jnp.logaddexp(log_beyond_n, later)
    log_error = jnp.maximum(earlier, later) + jnp.log(-jnp.expm1(-jnp.abs(earlier - later)))
    summable = (log_error <= log_tolerance) & (later < jnp.inf)

    def earliest(where: Any, faulty: Array) -> Array:
        return jnp.min(jnp.where(faulty, where, jnp.inf))

    return later, {
        "infinite": earliest(modes, ~jnp.isfinite(ordered)),
        "rising": earliest(modes[:-1], rising),
        "rough": earliest(i[:, -1], rough),
        "unsummable": earliest(modes[-1], ~summable),
    }


@jax.jit
def _fit(powers: Array) -> tuple[Array, Array]:
    """Two fits of the local power as 1 + excess + log_power / log i."""
    log_power = jnp.diff(powers) / np.diff(1 / _FAR)
    excess = powers[1:] - 1 - log_power / _FAR[1:]
    return jnp.where(jnp.abs(excess) < 100 * jnp.finfo(powers.dtype).eps, 0, excess), log_power


def _log_far_masses(far_values: Array, powers: Array) -> Array:
    """log ∫ λ past the last mode, by each of the two fits."""
    excess, log_power = _fit(powers)
    mean_power = (far_values[0] - far_values[-1]) / (_FAR[-1] - _FAR[0])
    # With s = log i − LOG_LAST_MODE, the trapezoid rule in log s converges exponentially.
    step = 0.25
    log_s = np.arange(-40, 40, step)
    s = np.exp(log_s)
    terms = log_s - excess[:, None] * s - log_power[:, None] * np.log1p(s / LOG_LAST_MODE)
    converges = log_power > 1 + 1e-9
    log_length = jnp.select(
        [mean_power > 2, excess > 0, (excess == 0) & converges],
        [
            -jnp.log(jnp.maximum(mean_power, 2) - 1),  # far too little is left to matter
            jax.nn.logsumexp(terms, axis=1) + math.log(step),
            jnp.log(LOG_LAST_MODE / jnp.where(converges, log_power - 1, 1)),
        ],
        jnp.inf,
    )
    return LOG_LAST_MODE + far_values[-1] + log_length
