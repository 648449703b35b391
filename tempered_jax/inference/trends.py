"""The future of one positive curve, averaged over many laws of how its slope may change.

With t = log(n / largest size), each law is a Gaussian process for the curve's logarithm:

    level + slope · (1 − exp(−fading · t)) / fading + wander · (integrated Brownian motion)

A fading of 0 is a power law, a positive one runs into a floor, and a negative one steepens. The
wander is what no such formula foresees. Each law is weighted by how well it explains the curve.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

_LEVEL_VARIANCE = 100.0  # in effect, nothing is assumed of the level
_OUTLIER = 3.0  # no seed counts for more than this many times the median
_LEAST_ERROR = 0.005
# With no seeds to compare, one seed's logarithm is taken to scatter by 0.1 at n = 100.
_USUAL_SCATTER = 0.1**2 * 100**0.5
_PRIOR_SEEDS = 0.02
_PEAK = 0.7  # in the logarithm: twice as high as both ends


class Level(NamedTuple):
    """One noise level. Its curves are NaN where a cell is unusable."""

    noise: float
    risk: Float[np.ndarray, "n seed"]
    train_risk: Float[np.ndarray, "n seed"]
    baseline_share: float
    """How much of the baseline risk shows through this noise."""
    cost: Float[np.ndarray, "n seed"]
    """The risk, less that share of the baseline risk. All NaN if there is no baseline run."""
    train_cost: Float[np.ndarray, "n seed"]
    softness: float | None
    """0 for a classifier whose scores are all or nothing, up to 1. None in regression."""
    bounds: tuple[float, float]
    resolution: float
    """The least risk that the test sets can tell from 0, or 0 for a squared error."""


class Curve(NamedTuple):
    """A curve's logarithm at ascending sizes."""

    sizes: np.ndarray
    logs: np.ndarray
    variances: np.ndarray
    """Of each point's own error."""
    shared_variance: float
    """Of the error that a set of seeds carries to every size."""


class Family(NamedTuple):
    """Laws with each of these fadings and wanders, which share the family's odds equally."""

    odds: float
    slope: float
    spread: float
    """The standard deviation of the slope at the largest size, about `slope`."""
    fadings: tuple[float, ...]
    wanders: tuple[float, ...]
    pull: float = 0.0
    """How fast the slope tends to `final_slope`, past the largest size."""
    final_slope: float = 0.0


# From the seeds' values to a curve.


def summarise(sizes: np.ndarray, values: Float[np.ndarray, "n seed"], resolution: float) -> Curve:
    """`values` is NaN where a cell is unusable, but each size has some usable cell.

    `resolution` is the least value that can be told from 0, and must be positive.
    """
    seeds = np.sum(~np.isnan(values), axis=1)
    typical = np.nanmedian(np.abs(values), axis=1, keepdims=True)
    bound = _OUTLIER * np.maximum(typical, 10 * resolution)
    values = np.clip(values, -bound, bound)
    scale = np.maximum(np.nanmean(np.abs(values), axis=1), resolution)
    means = np.maximum(np.nanmean(values, axis=1), scale / 4)

    deviations = (values - np.nanmean(values, axis=1, keepdims=True)) / means[:, None]
    # A seed keeps its test set and its first examples, so part of its luck lasts.
    weights = np.sqrt(sizes)[:, None] * ~np.isnan(values)
    luck = np.nansum(weights * deviations, axis=0) / np.maximum(weights.sum(axis=0), 1)
    squares = np.nansum((deviations - luck) ** 2, axis=1) * len(sizes) / (len(sizes) - 1)
    spare = seeds - 1
    pooled = (squares @ np.sqrt(sizes) + _PRIOR_SEEDS * _USUAL_SCATTER) / (
        spare.sum() + _PRIOR_SEEDS
    )
    scatter = (squares + 4 * pooled / np.sqrt(sizes)) / (spare + 4)
    variances = scatter / seeds + _LEAST_ERROR**2 + (resolution / means) ** 2
    shared = (luck @ luck + _PRIOR_SEEDS * scatter[-1]) / (spare.max() + _PRIOR_SEEDS)
    return Curve(sizes, np.log(means), variances, shared / seeds.max())


def past_peak(curve: Curve) -> Curve:
    """The way up to a peak, as in double descent, says nothing of the way down."""
    top = np.argmax(curve.logs)
    if curve.logs[top] < max(curve.logs[0], curve.logs[-1]) + _PEAK:
        return curve
    after = slice(min(top + 1, len(curve.logs) - 2), None)
    return Curve(
        curve.sizes[after], curve.logs[after], curve.variances[after], curve.shared_variance
    )


# The posterior.


def draw_logs(
    curve: Curve, sizes: np.ndarray, prior: list[Family], rng: np.random.Generator, draws: int
) -> Float[np.ndarray, "sizes draws"]:
    """Draws of the logarithm that new seeds would measure at `sizes`."""
    weights, means, variances = _posterior(curve, sizes, prior)
    laws = np.searchsorted(np.cumsum(weights), (np.arange(draws // 2) + 0.5) / (draws // 2))
    errors = np.sqrt(variances[laws].T) * rng.standard_normal(len(laws))
    paired = np.hstack([means[laws].T + errors, means[laws].T - errors])
    return paired[:, rng.permutation(paired.shape[1])]


def draw_between(
    curve: Curve, sizes: np.ndarray, rng: np.random.Generator, draws: int
) -> Float[np.ndarray, "sizes draws"]:
    """The same for sizes among those measured, by joining the measurements and assuming no law."""
    means, variances, steps = (
        np.interp(np.log(sizes), np.log(curve.sizes), part)[:, None]
        for part in (curve.logs, curve.variances, np.abs(np.gradient(curve.logs)))
    )
    between = ~np.isin(sizes, curve.sizes)[:, None]
    spread = np.sqrt(2 * (variances + curve.shared_variance) + between * (steps / 2) ** 2)
    return means + spread * rng.standard_normal((len(sizes), draws))


def _posterior(
    curve: Curve, sizes: np.ndarray, prior: list[Family]
) -> tuple[Float[np.ndarray, " laws"], Float[np.ndarray, "laws sizes"], np.ndarray]:
    """Each law's weight, and its mean and variance at `sizes`."""
    laws = [
        (f.odds / len(f.fadings) / len(f.wanders), f.slope, f.spread, f.pull, f.final_slope, *law)
        for f in prior
        for law in itertools.product(f.fadings, f.wanders)
    ]
    odds, slope, spread, pull, final_slope, fading, wander = np.array(laws).T[:, :, None]
    t = np.log(np.concatenate([curve.sizes, sizes]) / curve.sizes[-1])
    ahead = np.maximum(t, 0)
    # A steepening that went on exponentially would outrun any real curve.
    rate = np.maximum(fading, fading / (1 + ahead / 2)) + pull * (t > 0)
    shape = t * special.exprel(-rate * t)
    mean = (
        curve.logs[-1] + slope * shape + final_slope * ahead * (1 - special.exprel(-pull * ahead))
    )
    loadings = spread * shape
    covariance = loadings[:, :, None] * loadings[:, None, :] + _LEVEL_VARIANCE
    covariance += wander[:, :, None] ** 2 * _integrated_brownian(t)

    seen = len(curve.sizes)
    factor = np.linalg.cholesky(covariance[:, :seen, :seen] + np.diag(curve.variances))
    surprise = np.linalg.solve(factor, (curve.logs - mean[:, :seen])[:, :, None])
    links = np.linalg.solve(factor, covariance[:, :seen, seen:])
    log_evidence = -np.sum(surprise**2, axis=(1, 2)) / 2 - np.log(_diagonal(factor)).sum(axis=1)
    variances = _diagonal(covariance)[:, seen:] - np.sum(links**2, axis=1)
    # The seeds at hand have their shared error. New ones have another, and errors of their own.
    own = np.interp(t[seen:], t[:seen], curve.variances)
    return (
        special.softmax(log_evidence + np.log(odds[:, 0])),
        mean[:, seen:] + np.sum(links * surprise, axis=1),
        np.maximum(variances, 0) + 2 * curve.shared_variance + own,
    )


def _integrated_brownian(t: np.ndarray) -> np.ndarray:
    """The covariance of a curve whose slope walks at random, both ways from t = 0."""
    near, far = np.minimum.outer(abs(t), abs(t)), np.maximum.outer(abs(t), abs(t))
    return (np.outer(t, t) > 0) * near**2 * (3 * far - near) / 6


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=1, axis2=2)


# The priors: what curves tend to do next, given the signs in the rest of the profile. They were set
# on the tuning part of benchmarks/forecast. Changing one calls for new held-out cases there.

_RECENT_SPAN = 5.5
_FEWEST_RECENT = 3

# With these, a curve that is unlike those of real data is still followed, once it shows as much.
_UNUSUAL = [
    Family(0.06, slope=0, spread=0.8, fadings=(-0.3, 0, 0.3, 0.7), wanders=(0.1, 0.4)),
    Family(0.04, slope=0, spread=1.5, fadings=(0.1, 0.2, 0.35, 0.6, 1), wanders=(0.01,)),
    Family(0.2, slope=-0.5, spread=1, fadings=(0,), wanders=(0.005,)),
    Family(0.002, slope=0, spread=3, fadings=(0, 1), wanders=(1.5,)),
]
_LEVEL = Family(0.3, slope=0, spread=0.02, fadings=(0,), wanders=(0.02,))
_FALLING = Family(1, -0.3, 0.17, (-0.2, 0, 0.2, 0.6), (0.025, 0.075), pull=0.2, final_slope=-0.17)


def for_baseline(sizes: np.ndarray, baseline: Level, noisiest: Level) -> list[Family]:
    """A baseline risk keeps most of its slope, unless the training risk is closing in on it."""
    fitted = _ratio(baseline.train_risk, _mean(baseline.risk)[:, None])
    means = _mean(fitted)
    reached = np.min(means[~np.isnan(means)][-1:], initial=1)
    closing = min(5 * _growth(sizes, fitted) * reached, 1)
    pull, final_slope = _FALLING.pull + 2 * closing, _FALLING.final_slope * (1 - closing)
    families = [_FALLING._replace(pull=pull, final_slope=final_slope), *_UNUSUAL]
    rise, error = _slope(sizes, _log(noisiest.cost))
    if noisiest.softness is None and rise - 2 * error > 0.15:
        # What amplifies the noise amplifies the unlearned part of the target too (Eq. 4).
        families.append(_FALLING._replace(pull=1, final_slope=rise, wanders=(0.4,)))
    return families


def for_cost(sizes: np.ndarray, baseline: Level, level: Level) -> list[Family]:
    """The cost of noise levels off, unless the learner fits less and less of the noise.

    A classifier that averages labels also gains as the classes draw apart, as its baseline shows.
    """
    unfitted = _growth(sizes, level.train_cost / level.noise)
    if level.softness is None:
        final_slope = 0.01 - 4.5 * unfitted
    else:
        baseline_slope, _ = _slope(sizes, _log(baseline.risk))
        final_slope = 0.01 - 1.5 * unfitted + 0.8 * level.softness * min(baseline_slope, 0)
    pace = abs(final_slope)
    usual = Family(
        1, final_slope / 2 - 0.07, 0.1 + pace / 3, (-0.15, 0, 0.15), (0.025, 0.075), 1, final_slope
    )
    return [usual, _LEVEL._replace(odds=_LEVEL.odds * np.exp(-10 * pace)), *_UNUSUAL]


def for_whole_risk() -> list[Family]:
    """Without a baseline run, a curve is an unknown mixture of the two kinds."""
    mixed = _FALLING._replace(slope=-0.15, wanders=(0.04, 0.1), pull=0.4, final_slope=-0.08)
    return [mixed, _LEVEL, *_UNUSUAL]


def _growth(sizes: np.ndarray, share: Float[np.ndarray, "n seed"]) -> float:
    """How much a share from 0 to 1 has lately grown for each unit of log n, erring towards 0."""
    slope, error = _slope(sizes, share.clip(-1, 3))
    return float(np.clip(slope - 0.4 * error, 0, 0.35))


def _slope(sizes: np.ndarray, values: Float[np.ndarray, "n seed"]) -> tuple[float, float]:
    """The slope in log n over the last sizes, and its standard error. Both are 0 if unknown."""
    usable = np.flatnonzero(np.isfinite(values).any(axis=1))
    if len(usable) < _FEWEST_RECENT:
        return 0.0, 0.0
    first = min(sizes[usable[-1]] / _RECENT_SPAN, sizes[usable[-_FEWEST_RECENT]])
    rows, seeds = np.nonzero(np.isfinite(values) & (sizes >= first)[:, None])
    t, y = np.log(sizes[rows]), values[rows, seeds]
    t -= t.mean()
    slope = t @ y / (t @ t)
    return slope, np.std(y - slope * t, ddof=2) / np.sqrt(t @ t)


def _mean(values: Float[np.ndarray, "n seed"]) -> Float[np.ndarray, " n"]:
    return _ratio(np.nansum(values, axis=1), np.sum(~np.isnan(values), axis=1))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))
