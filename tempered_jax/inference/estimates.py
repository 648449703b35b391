"""Levels and trends of curves over (n, seed), with intervals from the independence of seeds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

CONFIDENCE = 0.9
_HEAVY_TAIL = 5  # the largest seed over the median


class Estimate(NamedTuple):
    """A value with its 90% interval. All three are NaN if the data cannot give one."""

    value: float
    low: float
    high: float

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    def __str__(self) -> str:
        return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def mean(values: np.ndarray) -> Estimate:
    """The mean of one value a seed, with Student's interval."""
    return _jackknife(np.mean, values[~np.isnan(values)])


def typical(values: np.ndarray) -> Estimate:
    """The geometric mean, which exists even if the mean does not; the mean if any value is ≤ 0."""
    if (values <= 0).any():
        return mean(values)
    with np.errstate(over="ignore"):
        return Estimate(*map(float, np.exp(mean(np.log(values)))))


def trend(sizes: np.ndarray, curves: np.ndarray) -> Estimate:
    """The exponent b of the best fit c · n^b to the centre of `curves`, which are over (n, seed).

    The centre is the mean, or the geometric mean if the tails look heavy. Where seeds agree better
    at the larger sizes, those count for more.
    """
    geometric = not (curves <= 0).any() and np.any(
        np.nanmax(curves, axis=1) > _HEAVY_TAIL * np.nanmedian(curves, axis=1)
    )
    weights = (sizes / sizes[-1]) ** _sharpening(sizes, curves)

    def slope(sample: np.ndarray) -> float:
        centre = np.nanmean(np.log(sample) if geometric else sample, axis=1)
        if not geometric and (centre <= 0).any():
            return math.nan
        return np.polyfit(np.log(sizes), centre if geometric else np.log(centre), 1, w=weights)[0]

    return _jackknife(slope, curves)


def _sharpening(sizes: np.ndarray, curves: np.ndarray) -> float:
    """The power of n at which relative scatter falls: from none to that of an average of n."""
    spread, size = np.nanstd(curves, axis=1), np.nanmean(np.abs(curves), axis=1)
    if not (spread > 0).all():
        return 0.0
    return float(np.clip(-np.polyfit(np.log(sizes), np.log(spread / size), 1)[0], 0, 0.5))


def scatter(curves: np.ndarray) -> float:
    """The standard deviation of the logarithm between seeds, pooled over the sizes."""
    if (curves <= 0).any():
        return math.nan
    return math.sqrt(np.mean(np.nanvar(np.log(curves), axis=1, ddof=1)))


def _jackknife(statistic: Callable[[np.ndarray], float], data: np.ndarray) -> Estimate:
    """Leaves out one seed, the last axis, at a time: sizes within a seed are not independent."""
    seeds = data.shape[-1]
    if seeds < 2:
        return UNKNOWN
    others = [statistic(np.delete(data, seed, axis=-1)) for seed in range(seeds)]
    with np.errstate(over="ignore"):
        error = math.sqrt((seeds - 1) * np.var(others))
    if math.isnan(error):
        return UNKNOWN
    value, margin = float(statistic(data)), special.stdtrit(seeds - 1, (1 + CONFIDENCE) / 2) * error
    return Estimate(value, float(value - margin), float(value + margin))
