"""One risk against another on the same draws: which way it goes, and how firmly."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from .cells import FEWEST_SEEDS, centre_name, typical, usable_sizes, usual_noise

_SIGNIFICANCE = 0.05


class Risk(NamedTuple):
    """A risk's centre over the seeds, and its value in each."""

    centre: float
    by_seed: np.ndarray
    is_rate: bool = False

    @classmethod
    def of(cls, profile: xr.Dataset, noise: float, n: int) -> Self:
        by_seed = profile["test_risk"].sel(noise=noise, n=n).values
        with np.errstate(invalid="ignore"):
            centre = pd.Series(by_seed).dropna().agg(centre_name(profile))
        return cls(float(centre), by_seed, "n_classes" in profile.attrs)

    @property
    def rounded(self) -> float:
        """The centre as a report prints it: to a tenth of a percentage point, or three digits."""
        return round(100 * self.centre, 1) / 100 if self.is_rate else float(f"{self.centre:.3g}")

    def minus(self, other: Self) -> Self:
        with np.errstate(invalid="ignore"):  # both may be infinite
            gaps = self.by_seed - other.by_seed
        return self._replace(centre=self.centre - other.centre, by_seed=gaps)


class Change(NamedTuple):
    """The rounded centres give the direction. The seeds can only back it or leave it in doubt."""

    before: float
    after: float
    lower: int  # in how many seeds the second risk is the lower
    higher: int
    seeds: int

    @classmethod
    def between(cls, before: Risk, after: Risk) -> Self:
        """A fit that failed loses to any that did not, and a difference of round-off is a tie."""
        old, new = _nan_as_worst(before.by_seed), _nan_as_worst(after.by_seed)
        apart = ~np.isclose(new, old, atol=0)
        lower, higher = int(np.sum(apart & (new < old))), int(np.sum(apart & (new > old)))
        return cls(before.rounded, after.rounded, lower, higher, len(old))

    @property
    def is_known(self) -> bool:
        return not (math.isnan(self.before) or math.isnan(self.after))

    @property
    def direction(self) -> int:
        """−1 for a fall, 1 for a rise, and 0 if the two read the same."""
        before, after = _nan_as_worst(np.array([self.before, self.after])).tolist()
        return (after > before) - (after < before)

    @property
    def clear(self) -> int:
        """The direction if a one-sided sign test backs it, which heavy tails cannot sway, or 0."""
        against = self.higher if self.direction < 0 else self.lower
        chance = special.bdtr(against, self.lower + self.higher, 0.5)
        return self.direction if chance < _SIGNIFICANCE else 0

    @property
    def firm(self) -> int:
        """The same, but seeds that all agree will do, where they are too few for a sign test."""
        backing = self.lower if self.direction < 0 else self.higher
        return self.direction if backing == self.seeds >= FEWEST_SEEDS else self.clear


def _nan_as_worst(risks: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(risks), np.inf, risks)


def cost_of_noise(profile: xr.Dataset, noise: float, n: int) -> Change:
    """From the risk with the labels as given to that with added noise."""
    return Change.between(Risk.of(profile, 0, n), Risk.of(profile, noise, n))


def growth_of_cost(profile: xr.Dataset, noise: float, small: int, large: int) -> Change:
    """From the extra risk that the noise brings at one size to that at another."""
    extra = (Risk.of(profile, noise, n).minus(Risk.of(profile, 0, n)) for n in (small, large))
    return Change.between(*extra)


def equivalent_size(profile: xr.Dataset, risk: float) -> float | None:
    """Where the learning curve without added noise first reaches this risk, to two digits.

    It is 0 if the smallest size does already, and None if the curve does not fall that far.
    """
    sizes = usable_sizes(profile)
    given = typical(profile).sel(noise=0, n=sizes).values
    if not np.isfinite(given).all() or given[-1] >= min(given[0], risk):
        return None
    if not (reached := int(np.argmax(given <= risk))):
        return 0
    pair = [reached, reached - 1]
    size = float(f"{math.exp(np.interp(risk, given[pair], np.log(sizes)[pair])):.2g}")
    return size if size < sizes[-1] else None


class Ranking(NamedTuple):
    """Several models at one noise level and size."""

    noise: float
    size: int
    risks: dict[str, float]  # from the lowest up
    leaders: list[str]  # several if they tie
    lead: Change  # from the second to the first


def rank(profiles: Mapping[str, xr.Dataset]) -> list[Ranking]:
    """At the largest shared size, without added noise and with, since it may change the order.

    It is empty for one model, or if no size is usable for all.
    """
    shared = set.intersection(*(set(usable_sizes(each)) for each in profiles.values()))
    if len(profiles) < 2 or not shared:
        return []
    first, n = next(iter(profiles.values())), max(shared)
    levels = [level for level in sorted({0, usual_noise(first)}) if level in first["noise"]]
    return [_ranking(profiles, level, n) for level in levels]


def _ranking(profiles: Mapping[str, xr.Dataset], noise: float, n: int) -> Ranking:
    cells = {name: Risk.of(profile, noise, n) for name, profile in profiles.items()}
    risks = {x: cells[x].rounded for x in sorted(cells, key=lambda x: cells[x].centre)}
    best, second, *_ = risks
    leaders = [name for name, risk in risks.items() if risk == risks[best]]
    return Ranking(noise, n, risks, leaders, Change.between(cells[second], cells[best]))
