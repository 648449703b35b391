"""The laws that a positive curve may follow in n, and how well each explains its measurements.

With t = log(n / largest size), each law is a Gaussian process for the curve's logarithm:

    level + asymptote(t) + transient(t)

The asymptote decides the curve's fate. The transient is smooth, and fades like exp(−fading · t).
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float

from .._precision import eager_float64

FATES = "decay", "plateau", "growth"


def _power_of_n(t: np.ndarray, largest: float) -> np.ndarray:
    return t


def _power_of_log(t: np.ndarray, largest: float) -> np.ndarray:
    return np.log(np.log1p(largest * np.exp(t)) / np.log1p(largest))


def _down_to(floor: float, power: float) -> Callable[[np.ndarray, float], np.ndarray]:
    """A power law above a floor, which is this share of the curve at the largest size."""
    return lambda t, largest: np.log(floor + (1 - floor) * np.exp(-power * t))


# A fate, a function of t, and the mean and spread of its coefficient.
ASYMPTOTES = (
    ("decay", _power_of_n, -1.0, 0.25),
    ("decay", _power_of_n, -0.5, 0.15),
    ("decay", _power_of_n, -0.25, 0.08),
    ("decay", _power_of_n, -0.1, 0.04),
    ("decay", _power_of_log, -1.0, 0.2),
    ("plateau", _power_of_n, 0.0, 0.0),
    ("plateau", _down_to(0.25, 0.5), 1.0, 0.25),
    ("plateau", _down_to(0.55, 0.5), 1.0, 0.25),
    ("plateau", _down_to(0.7, 1.0), 1.0, 0.25),
    ("growth", _power_of_n, 0.25, 0.08),
    ("growth", _power_of_n, 0.7, 0.25),
    ("growth", _power_of_n, 2.0, 0.8),
)
AMPLITUDES = 0.01, 0.04, 0.15, 0.5, 1.5  # of the transient, at the largest size
SHAPES = (0.25, 10), (0.5, 30), (1.0, 30), (0.15, 3), (0.5, 3), (0.3, 1)  # fading, length in t
ROUGHNESS = 0.003, 0.06  # from one size to the next, as when a setting is rounded

# A law is one choice of each factor, with the last varying fastest.
_POWER, _SPREAD = np.array([law[2:] for law in ASYMPTOTES]).T[:, :, None]
_FADING, _LENGTH = np.array(SHAPES).T[:, :, None]
_LAWS_EACH = len(AMPLITUDES) * len(SHAPES) * len(ROUGHNESS)
FATE = np.repeat([FATES.index(fate) for fate, *_ in ASYMPTOTES], _LAWS_EACH)

_POINTS = 12  # every curve is thinned or padded to as many, so that one program serves all
_LEVEL_VARIANCE = 3.0**2
_NEWTON_STEPS, _CLEAR = 4, 8  # none are needed if each mean is so many errors above 0
_OUTLIER = 3.0  # no seed counts for more than this many times the median
_LEAST_ERROR = 0.002
_PRIOR_SEEDS, _USUAL_SCATTER = 0.02, 0.1  # without seeds to compare, 10% at n = 100
_PEAK = 2.0
_STEEPEST = ASYMPTOTES[-1][2]  # the power of n in the fastest growth
_SPAN, _FEWEST = 128, 4  # earlier sizes say little of the limit


class Curve(NamedTuple):
    """Means over the seeds at ascending sizes, with their standard errors."""

    sizes: np.ndarray
    means: np.ndarray
    errors: np.ndarray
    correlation: float  # of those errors: a seed keeps its test set and its first examples

    @property
    def scale(self) -> np.ndarray:
        """The mean, or twice its error where that is larger."""
        return np.hypot(self.means, 2 * self.errors)

    def covariance(self, sizes: np.ndarray) -> np.ndarray:
        """Of the relative errors, at these sizes. Beyond the curve they stay as at its end."""
        t = np.log(sizes)
        errors = np.interp(t, np.log(self.sizes), self.errors / self.scale)
        shared = self.correlation * np.exp(-np.abs(t[:, None] - t) / 4)
        return np.outer(errors, errors) * (shared + (1 - self.correlation) * np.eye(len(t)))


def summarise(
    sizes: np.ndarray, values: Float[np.ndarray, "n seed"], resolution: float | np.ndarray
) -> Curve:
    """`values` is NaN where a cell is unusable. `resolution` is the least that differs from 0."""
    seeds = np.sum(~np.isnan(values), axis=1)
    resolution = np.broadcast_to(resolution, sizes.shape)[seeds > 0]
    sizes, values, seeds = sizes[seeds > 0], values[seeds > 0], seeds[seeds > 0]
    bound = _OUTLIER * np.maximum(np.nanmedian(np.abs(values), axis=1), 10 * resolution)[:, None]
    values = values.clip(-bound, bound)
    means, size = np.nanmean(values, axis=1), np.nanmean(np.abs(values), axis=1) + resolution

    # A few seeds give a poor variance, so each size borrows from the others.
    sharpness = (sizes / 100) ** 0.25
    deviations = np.nan_to_num(values - means[:, None]) * (sharpness / size)[:, None]
    squares, spare = np.sum(deviations**2, axis=1), seeds - 1
    pooled = (squares.sum() + _PRIOR_SEEDS * _USUAL_SCATTER**2) / (spare.sum() + _PRIOR_SEEDS)
    variances = (squares + 4 * pooled) / (spare + 4) / seeds / sharpness**2
    errors = np.hypot(size * np.sqrt(variances + _LEAST_ERROR**2), resolution)
    correlation = np.sum(deviations[1:] * deviations[:-1]) / (pooled * (spare[1:].sum() + 4))
    return Curve(sizes, np.maximum(means, -errors), errors, float(np.clip(correlation, 0, 0.9)))


def recent(curve: Curve) -> Curve:
    """The sizes that count. The way up to a peak, as in double descent, does not."""
    count, top = len(curve.sizes), int(np.argmax(curve.means - 2 * curve.errors))
    first = min(int(np.argmax(_SPAN * curve.sizes >= curve.sizes[-1])), max(count - _FEWEST, 0))
    if curve.means[top] - 2 * curve.errors[top] > _PEAK * curve.scale[[0, -1]].max():
        first = max(first, min(top + 1, count - 2))
    return Curve(curve.sizes[first:], curve.means[first:], curve.errors[first:], curve.correlation)


class Fitted(NamedTuple):
    """Every law, conditioned on one curve."""

    curve: Curve
    sizes: np.ndarray
    log_evidence: Float[np.ndarray, " law"]
    surprise: Float[np.ndarray, "law point"]  # whitened
    whitening: Float[np.ndarray, "law point point"]

    def at(self, sizes: np.ndarray) -> tuple[Float[np.ndarray, "law size"], np.ndarray]:
        """Each law's mean and covariance for the curve's logarithm."""
        mean, covariance = _process(self.curve, np.concatenate([self.sizes, sizes]))
        links = covariance[:, _POINTS:, :_POINTS] @ self.whitening.swapaxes(1, 2)
        return (
            mean[:, _POINTS:] + (links @ self.surprise[:, :, None])[:, :, 0],
            covariance[:, _POINTS:, _POINTS:] - links @ links.swapaxes(1, 2),
        )

    def marginal(self, size: float) -> tuple[Float[np.ndarray, " law"], Float[np.ndarray, " law"]]:
        """Each law's mean and standard deviation for the logarithm at one size."""
        mean, covariance = self.at(np.array([size]))
        return mean[:, 0], np.sqrt(covariance[:, 0, 0].clip(0))


def fit(curve: Curve) -> Fitted:
    return _fit(*(tuple(part.tolist()) for part in curve[:3]), correlation=curve.correlation)


@functools.lru_cache(16)  # every noise level shares one baseline
def _fit(*parts: tuple[float, ...], correlation: float) -> Fitted:
    sizes, means, errors = map(np.array, parts)
    curve = Curve(sizes, means, errors, correlation)
    kept = np.linspace(0, len(sizes) - 1, min(len(sizes), _POINTS)).round().astype(int)
    is_real = np.arange(_POINTS) < len(kept)
    kept = np.pad(kept, (0, _POINTS - len(kept)), "edge")
    noise = np.where(np.outer(is_real, is_real), curve.covariance(sizes[kept]), np.eye(_POINTS))
    steps = _NEWTON_STEPS * bool((means < _CLEAR * errors).any())
    measured = means[kept], errors[kept], noise, is_real
    return Fitted(curve, sizes[kept], *_condition(*_process(curve, sizes[kept]), *measured, steps))


def _process(curve: Curve, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Before any measurement: each law's mean over (law, size), and its covariance."""
    largest = float(curve.sizes[-1])
    t = np.log(np.append(sizes, largest) / largest)
    shape = np.array([law[1](t[:-1], largest) for law in ASYMPTOTES])
    gaps = t[:, None] - t
    transient = _outer(np.exp(-_FADING * t.clip(-np.log(_SPAN)))) * np.exp(
        -((gaps / _LENGTH[:, :, None]) ** 2) / 2
    )
    # The level is the curve's at the largest size, so the transient is taken from there.
    transient = transient[:, :-1] - transient[:, -1:]
    transient = np.multiply.outer(np.square(AMPLITUDES), transient[..., :-1] - transient[..., -1:])
    rough = np.multiply.outer(np.square(ROUGHNESS), gaps[:-1, :-1] == 0)
    asymptote = _LEVEL_VARIANCE + _outer(_SPREAD * shape)
    # An explosion would fit no law, and the least bad one would take it for noise around 0.
    rise, span = (np.log(x[-1] / x[0]) for x in (curve.scale, curve.sizes))
    stretch = np.where(FATES.index("growth") == FATE, max(1, rise / span / _STEEPEST), 1)[:, None]
    covariance = asymptote[:, None, None, None] + (transient[:, :, None] + rough)
    mean = np.log(curve.scale[-1]) + stretch * np.repeat(_POWER * shape, _LAWS_EACH, axis=0)
    return mean, stretch[:, None] ** 2 * covariance.reshape(len(FATE), len(sizes), len(sizes))


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows[:, :, None] * rows[:, None, :]


@eager_float64
@jax.jit
def _condition(
    mean: Array,
    covariance: Array,
    means: Array,
    errors: Array,
    noise: Array,
    is_real: Array,
    steps: int,
) -> tuple[Array, Array, Array]:
    """Laplace's approximation, by Gauss-Newton steps.

    A mean is observed through asinh(mean / 2·error). Far above its error that is its logarithm.
    Near 0 it is linear, so a cost that is lost in the noise gives a bound, and may be negative.
    """
    observed = jnp.arcsinh(means / (2 * errors))

    def one_law(mean: Array, covariance: Array) -> tuple[Array, Array, Array]:
        def linearised(logs: Array) -> tuple[Array, Array, Array]:
            ratio = jnp.exp((logs - jnp.log(2 * errors)).clip(max=50))
            slope = is_real * ratio / jnp.hypot(1, ratio)
            surprise = is_real * (observed - jnp.arcsinh(ratio)) + slope * (logs - mean)
            return slope, surprise, jnp.linalg.cholesky(slope[:, None] * covariance * slope + noise)

        def step(_: int, logs: Array) -> Array:
            slope, surprise, factor = linearised(logs)
            return mean + covariance @ (slope * cho_solve((factor, True), surprise))

        logs = jax.lax.fori_loop(0, steps, step, jnp.log(jnp.maximum(means, errors)))
        slope, surprise, factor = linearised(logs)
        inverse = solve_triangular(factor, jnp.eye(_POINTS), lower=True)
        white = inverse @ surprise
        return -white @ white / 2 - jnp.log(jnp.diag(factor)).sum(), white, inverse * slope

    return jax.vmap(one_law)(mean, covariance)
