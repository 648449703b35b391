"""Values with intervals, from independent seeds or from a model's draws."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

CONFIDENCE = 0.9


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


def plain(value: Any) -> Any:
    """As strict JSON can hold it: what is unknown or infinite is None."""
    if isinstance(value, Estimate):
        return plain(value._asdict()) if value.known else None
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.to_dict() if hasattr(value, "to_dict") else value


def mean(values: np.ndarray) -> Estimate:
    """The mean of one value a seed, with Student's interval."""
    seeds = len(values := values[~np.isnan(values)])
    if seeds < 2:
        return UNKNOWN
    with np.errstate(over="ignore", invalid="ignore"):
        value, error = float(values.mean()), values.std(ddof=1) / math.sqrt(seeds)
    margin = float(special.stdtrit(seeds - 1, (1 + CONFIDENCE) / 2) * error)
    return UNKNOWN if math.isnan(margin) else Estimate(value, value - margin, value + margin)


def typical(values: np.ndarray) -> Estimate:
    """The geometric mean, which exists even if the mean does not; the mean if any value is ≤ 0."""
    if (values <= 0).any():
        return mean(values)
    with np.errstate(over="ignore"):
        return Estimate(*map(float, np.exp(mean(np.log(values)))))


def from_draws(draws: np.ndarray, weights: np.ndarray | None = None) -> Estimate:
    """The median, and the central interval. Draws may be infinite."""
    shares = 0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    return Estimate(*map(float, np.quantile(draws, shares, method="inverted_cdf", weights=weights)))
