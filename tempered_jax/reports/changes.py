"""One risk against another on the same draws: which way it goes, and how firmly."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from scipy import special

from ..verdicts.curves import FEWEST_SEEDS
from ..verdicts.wording import direction
from .readings import show_risk, typical

_SIGNIFICANCE = 0.05


class Reading(NamedTuple):
    """A risk's centre over the seeds, and its value in each."""

    centre: float
    by_seed: np.ndarray

    @classmethod
    def of(cls, profile: xr.Dataset, noise: float, n: int) -> Self:
        cell = {"noise": noise, "n": n}
        return cls(float(typical(profile).sel(cell)), profile["test_risk"].sel(cell).values)

    def minus(self, other: "Reading") -> "Reading":
        with np.errstate(invalid="ignore"):  # both may be infinite
            return Reading(self.centre - other.centre, self.by_seed - other.by_seed)


class Change(NamedTuple):
    """The printed centres give the direction. The seeds can only back it or leave it in doubt."""

    before: str
    after: str
    lower: int  # in how many seeds the second risk is the lower
    higher: int
    seeds: int

    @classmethod
    def between(cls, before: Reading, after: Reading, show: Callable[[float], str]) -> Self:
        """A fit that failed loses to any that did not, and a difference of round-off is a tie."""
        old, new = (np.where(np.isnan(r.by_seed), np.inf, r.by_seed) for r in (before, after))
        apart = ~np.isclose(new, old, atol=0)
        lower, higher = int(np.sum(apart & (new < old))), int(np.sum(apart & (new > old)))
        return cls(show(before.centre), show(after.centre), lower, higher, len(old))

    @property
    def direction(self) -> int:
        return direction(self.before, self.after)

    @property
    def clear(self) -> int:
        """The direction if a one-sided sign test backs it, which heavy tails cannot sway, or 0."""
        against, decided = (
            self.higher if self.direction < 0 else self.lower,
            self.lower + self.higher,
        )
        return self.direction if special.bdtr(against, decided, 0.5) < _SIGNIFICANCE else 0

    @property
    def firm(self) -> int:
        """The same, but seeds that all agree will do, where they are too few for a sign test."""
        backing = self.lower if self.direction < 0 else self.higher
        return self.direction if backing == self.seeds >= FEWEST_SEEDS else self.clear

    @property
    def tally(self) -> str:
        return f"lower in {self.lower} of {self.seeds} repeats, higher in {self.higher}"

    def __str__(self) -> str:
        if not self.direction:
            return f"stays at {self.after}"
        verb = "falls" if self.direction < 0 else "rises"
        return f"{verb} from {self.before} to {self.after}"


def risk_change(before: Reading, after: Reading, profile: xr.Dataset) -> Change:
    return Change.between(before, after, lambda risk: show_risk(risk, profile))
