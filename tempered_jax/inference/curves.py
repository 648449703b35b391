"""The curves in n that a profile holds: the cost of noise, and those that hint at its fate.

The baseline is the run without added noise.
"""

import dataclasses
import math
from typing import Self

import numpy as np
import xarray as xr
from jaxtyping import Float

from .._checks import check_choice
from .cells import FEWEST_SEEDS, checked_profile, usable_cells
from .laws import Curve, summarise

type Cells = Float[np.ndarray, "noise n seed"]
type Seeds = Float[np.ndarray, "n seed"]

_LARGEST = 1e100  # stands in for infinity, and its inverse for 0
_SIGNAL_LEFT = 0.1  # closer than this share to random labels, finite samples show no signal
_LEAST_HEADROOM = 0.01
_LEAST_UNFITTED = 0.003
_ROUND_OFF = 1e-9
_USUAL_TEST_SIZE = 2000
_FEWEST_SIZES = 4
_NARROWEST_SPAN = 7.5  # 8, less the rounding of sizes


class NothingToJudge(Exception):
    """The profile lacks what any verdict needs. The arguments say what, and which run helps."""


@dataclasses.dataclass(frozen=True)
class Reading:
    """A profile's numbers, in ascending order of noise and size, and NaN in unusable cells."""

    levels: np.ndarray
    sizes: np.ndarray
    noise: Cells  # what the training labels really got
    loss: Cells  # the metric that is judged, turned so that less is better
    train_loss: Cells
    constant_loss: Cells
    risk: Cells
    train_risk: Cells
    score_noise: Cells  # the scores' variance within classes, over the true class's squared lead
    chance: float  # the error of guessing, or infinity in regression
    ceiling: float  # the same for the judged metric
    bayes_risk: float | None
    unit: float  # how far the metric moves when the risk moves by 1
    resolution: float  # the least mean error rate that differs from 0, or 0 in regression

    @classmethod
    def of(cls, profile: xr.Dataset, metric: str = "risk", greater_is_better: bool = False) -> Self:
        profile = checked_profile(profile).sortby(["noise", "n"])
        names = [str(x).removeprefix("test_") for x in profile if str(x).startswith("test_")]
        check_choice("metric", metric, names)
        if metric == "risk" and greater_is_better:
            raise ValueError(
                "greater_is_better is for a metric of your own. A lower risk is better."
            )
        usable, levels = usable_cells(profile, metric), profile["noise"].values.astype(float)

        def cells(name: str, turned: bool = False) -> Cells:
            known = profile.get(name, xr.DataArray(np.nan)).where(usable)
            values = known.transpose("noise", "n", "seed").values.clip(-_LARGEST, _LARGEST)
            return 1 - values if turned else values * (np.abs(values) > 1 / _LARGEST)

        loss, risk = cells(f"test_{metric}", greater_is_better), cells("test_risk")
        noise = cells("realised_noise" if "realised_noise" in profile else "noise")
        n_classes = profile.attrs.get("n_classes")
        chance = 1 - 1 / int(n_classes) if n_classes else math.inf
        answers = profile.attrs.get("test_size", _USUAL_TEST_SIZE) * profile.sizes["seed"]
        spreads = [_spread(values) for values in (loss, risk)]
        return cls(
            levels=levels,
            sizes=profile["n"].values,
            noise=noise,
            loss=loss,
            train_loss=cells(f"train_{metric}", greater_is_better),
            constant_loss=cells(f"constant_{metric}", greater_is_better),
            risk=risk,
            train_risk=cells("train_risk"),
            score_noise=_ratio(cells("score_variance"), cells("score_signal")),
            chance=chance,
            ceiling=chance if metric == "risk" else math.inf,
            bayes_risk=profile.attrs.get("bayes_risk") if metric == "risk" else None,
            unit=spreads[0] / spreads[1] if all(spreads) else 1.0,
            resolution=1 / answers if n_classes else 0.0,
        )

    def select(self, levels: np.ndarray, cells: np.ndarray | bool = True) -> Self:
        """These noise levels, with only the marked cells of (n, seed)."""
        whole = {name: x for name, x in vars(self).items() if np.ndim(x) == 3}
        kept = {name: np.where(cells, x[levels], np.nan) for name, x in whole.items()}
        return dataclasses.replace(self, levels=self.levels[levels], **kept)  # type: ignore[arg-type]

    def judged(self) -> Self:
        """The informative levels that reach furthest, on the cells that all of them have."""
        if self.loss.shape[2] < FEWEST_SEEDS:
            raise NothingToJudge(
                f"With fewer than {FEWEST_SEEDS} seeds, chance cannot be told from a trend.",
                "Run 5 seeds or more.",
            )
        if not (informative := self.is_informative).any():
            limit = f" and well below {self.chance:.2g}, where labels are random"
            raise NothingToJudge(
                "No noise level both changes the labels and leaves them some signal.",
                f"Add a noise level above 0{limit * math.isfinite(self.chance)}.",
            )
        if not self.has_baseline and self.bayes_risk is None:
            raise NothingToJudge(
                "The Bayes risk is unknown, and no run is without added noise to compare with.",
                "Add the noise level 0.",
            )
        usable = ~np.isnan(self.loss)
        reach = np.sum(usable.sum(axis=2) >= FEWEST_SEEDS, axis=1)
        levels = informative & (reach == reach[informative].max())
        if self.has_baseline:
            levels[0] = reach[0] >= reach[informative].max() or self.bayes_risk is None
        cells = usable[levels].all(axis=0) & (self.noise[levels].sum(axis=0) > 0)
        cells &= cells.sum(axis=1, keepdims=True) >= FEWEST_SEEDS
        if not len(sizes := self.sizes[cells.any(axis=1)]):
            raise NothingToJudge("No size has enough usable cells.", "Fix what the notes name.")
        if len(sizes) < _FEWEST_SIZES or sizes[-1] < _NARROWEST_SPAN * sizes[0]:
            raise NothingToJudge(
                f"The usable sizes ({', '.join(map(str, sizes))}) are too few or too close "
                "together to show a trend.",
                f"Run at least {_FEWEST_SIZES} sizes, the largest 16 times the smallest or more.",
            )
        return self.select(levels, cells)

    @property
    def usable(self) -> np.ndarray:
        """Whether each size has a seed with every level."""
        return ~np.isnan(self.loss.sum(axis=0)).all(axis=1)

    @property
    def has_baseline(self) -> bool:
        return bool(self.levels[0] == 0)

    @property
    def is_informative(self) -> np.ndarray:
        """Whether each level both changes the labels and leaves them some signal."""
        amounts = np.where(np.isnan(self.noise).all(axis=(1, 2)), self.levels, mean_of(self.noise))
        return (amounts > 0) & (amounts <= self.chance * (1 - _SIGNAL_LEFT))

    def noisy(self, cells: Cells) -> Seeds:
        """Pooled over the levels of added noise."""
        return cells[self.has_baseline :].mean(axis=0)

    def clean(self, cells: Cells) -> Seeds:
        """Without a baseline run, the least possible risk stands in for it."""
        return cells[0] if self.has_baseline else np.full_like(cells[0], self.bayes_risk or 0)

    @property
    def odds_against(self) -> float:
        """The ceiling that the cost is measured against. Random labels may pass it."""
        return self.ceiling if self.is_informative[self.has_baseline :].all() else math.inf

    def plain_cost(self) -> Seeds:
        """The loss that noise adds, per unit of noise."""
        return _ratio(self.noisy(self.loss) - self.clean(self.loss), self.noisy(self.noise))

    def cost(self) -> Seeds:
        """The same as odds against the ceiling: 1 for 1-NN on any data, and infinite at chance."""
        signal, headroom = (
            np.maximum(1 - self.noisy(x) / self.odds_against, _LEAST_HEADROOM)
            for x in (self.noise, self.loss)
        )
        return self.plain_cost() * signal / headroom / self.unit

    def noisy_loss(
        self, baseline: np.ndarray | float, cost: np.ndarray, noise: float
    ) -> np.ndarray:
        """The inverse of `cost`."""
        odds = self.unit * cost * noise / (1 - noise / self.odds_against)
        return (baseline + odds) / (1 + odds / self.odds_against)

    def cost_curve(self) -> Curve | None:
        noise = np.maximum(mean_of(self.noisy(self.noise)), 1 / _LARGEST)
        return self._curve(self.cost(), np.nan_to_num(self.resolution / noise) + _ROUND_OFF)

    def fitted_curve(self) -> Curve | None:
        """The noise that the fit absorbs, over that which stays in its training residuals."""
        noise = self.noisy(self.noise)
        # A share p of flips leaves the share 1 − p/chance of a clean fit's mistakes.
        rise = self.noisy(self.train_risk) - (1 - noise / self.chance) * self.clean(self.train_risk)
        unfitted = _ratio(rise, noise).clip(0)
        odds = (1 - unfitted) / (unfitted + _LEAST_UNFITTED)
        # A fit that adds error of its own to the residuals has not let go of the noise either.
        odds *= np.where(mean_of(odds) < 0, -1, 1)[:, None]
        return self._curve(odds, 0.1 / self.sizes if self.resolution else _ROUND_OFF)

    def score_curve(self) -> Curve | None:
        """The noise that reaches a classifier's scores, where 1 is that in its labels."""
        share = self.noisy(self.noise) / self.chance
        in_labels = _ratio(share * (2 - share), (1 - share) ** 2)
        clean = self.score_noise[0] if self.has_baseline else 0
        added = (self.noisy(self.score_noise) - clean) / (1 + clean)
        return self._curve(_ratio(added, in_labels), _ROUND_OFF)

    def baseline_curve(self, floor: float) -> Curve | None:
        """The baseline's loss above `floor`."""
        if not self.has_baseline:
            return None
        scale = np.nanmax(np.abs(self.loss[0]).clip(max=_LARGEST), axis=1, initial=0)
        least = _ROUND_OFF * scale + 1 / _LARGEST
        return self._curve(self.loss[0] - floor, self.unit * self.resolution + least)

    def _curve(self, values: Seeds, resolution: float | np.ndarray) -> Curve | None:
        if np.sum(~np.isnan(values).all(axis=1)) < 2:
            return None
        return summarise(self.sizes, values.clip(-_LARGEST, _LARGEST), resolution)


def mean_of(values: np.ndarray) -> np.ndarray:
    """The mean of each row's known values, and NaN without a warning if it has none."""
    rows = values.reshape(len(values), -1)
    return _ratio(np.nansum(rows, axis=1), np.sum(~np.isnan(rows), axis=1))


def _spread(cells: Cells) -> float:
    means = mean_of(cells.reshape(-1, cells.shape[-1]))
    return float(np.std(means[~np.isnan(means)])) if not np.isnan(means).all() else 0.0


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
