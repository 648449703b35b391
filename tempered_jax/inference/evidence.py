"""The curves of a profile that a verdict rests on, and their statistics: numbers, with no names.

The baseline is the run without added noise.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .cells import FEWEST_SEEDS, seeds_needed, statuses, usable_cells
from .estimates import UNKNOWN, Estimate, mean, scatter, trend, typical

_BROKEN = ["singular", "diverged", "round_off", "failed"]
_SIGNAL_LEFT = 0.1  # closer than this share to random labels, finite samples show no signal
_LARGEST_RISK = 1e150  # stands in for infinity, and can still be squared
_FEWEST_SIZES = 4
_NARROWEST_SPAN = 7.5  # 8, less the rounding of sizes
_WINDOW_SPAN = 17
_RECENT_SPAN = 4.2
_LEAST_HEADROOM = 0.01
_LEAST_LEAD = 0.03


class NothingToJudge(Exception):
    """The profile lacks what any verdict needs. The arguments say what, and which run helps."""


@dataclasses.dataclass(frozen=True)
class Curves:
    """Each curve is over (n, seed), pooled over the noise levels, and NaN in unusable cells."""

    sizes: np.ndarray
    levels: np.ndarray
    noise: np.ndarray  # the noise that the training labels really got
    risk: np.ndarray
    train_risk: np.ndarray
    cost: np.ndarray  # the risk that noise adds, per unit of noise
    unfitted: np.ndarray  # the share of the noise that the fit leaves in its training residuals
    score_cost: np.ndarray | None  # the noise that reaches a classifier's scores, per unit
    baseline: np.ndarray | None  # the risk without added noise
    constant: np.ndarray | None  # that of a constant predictor
    bayes_risk: float | None
    chance: float | None  # the risk of guessing, if the loss is classification error
    features: int
    broke_down: bool  # whether sizes beyond these failed, were singular or diverged


class Shape(NamedTuple):
    """A curve over the judged sizes."""

    last: Estimate  # its level at the largest size
    trend: Estimate  # its exponent in n
    early: Estimate  # that exponent over the first fourfold growth in n
    recent: Estimate  # and over the last
    scatter: float


NO_SHAPE = Shape(UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, np.nan)


@dataclasses.dataclass(frozen=True)
class Evidence:
    """Whatever the profile cannot give is NaN, which satisfies no rule."""

    curves: Curves
    sizes: np.ndarray  # those judged: the largest, down to about a sixteenth of it
    cost: Shape
    unfitted: Shape
    score_cost: Shape
    excess: Shape  # the whole risk above the Bayes risk, where that is known
    baseline: Shape  # above the Bayes risk, where that is known
    level: Estimate  # the cost per unit of noise at the largest size
    has_peaked: bool  # whether the cost clearly rose anywhere on the way
    bias_share: float  # the baseline run's share of the excess risk at the largest size
    train_share: float  # the training risk at the largest size, per unit of noise
    beats_constant: bool | None  # None if unknown, or if a constant is the truth
    signal_kept: Estimate  # 1 if a classifier errs as often as its labels do, and 0 at chance
    signal_gained: Estimate  # how much that grew over the judged sizes


def read_curves(profile: xr.Dataset, metric: str, greater_is_better: bool) -> Curves:
    profile = profile.sortby(["noise", "n"]).transpose("noise", "n", "seed", ...)
    n_classes = profile.attrs.get("n_classes")
    chance = None if n_classes is None else 1 - 1 / int(n_classes)
    bayes_risk = profile.attrs.get("bayes_risk") if metric == "risk" else None
    sign = -1 if greater_is_better else 1

    test = sign * profile[f"test_{metric}"].clip(-_LARGEST_RISK, _LARGEST_RISK)
    status, usable = statuses(profile), usable_cells(profile, metric)
    noise = profile.get("realised_noise", profile["noise"].broadcast_like(test))
    levels, has_baseline = _informative_levels(usable, noise, chance, bayes_risk is not None)

    usable = usable.sel(noise=[0.0] * has_baseline + levels).all("noise")
    usable &= noise.sel(noise=levels).sum("noise") > 0
    sizes = usable["n"].values[
        (usable.sum("seed") >= max(FEWEST_SEEDS, seeds_needed(profile))).values
    ]
    if not len(sizes):
        raise NothingToJudge("No size has enough usable cells.", "Fix what the notes name.")
    usable = usable.sel(n=sizes)

    def curve(values: xr.DataArray) -> np.ndarray:
        values = values.sel(n=sizes).where(usable).transpose("n", "seed")
        return values.values[:, usable.any("n").values]

    def pooled(values: xr.DataArray) -> np.ndarray:
        return curve(values.sel(noise=levels).mean("noise", skipna=False))

    def added(values: xr.DataArray, shrinkage: xr.DataArray | float = 1.0) -> np.ndarray:
        start: Any = values.sel(noise=0.0, drop=True) if has_baseline else bayes_risk
        return pooled(values - shrinkage * start)

    train = profile["train_risk"].clip(max=_LARGEST_RISK)
    unfitted, score_cost = added(train) / pooled(noise), None
    if chance is not None and "score_variance" in profile:
        # Changing a share p of one-hot labels scales their mean by 1 − p/chance, and adds variance.
        shrinkage, variance = (1 - noise / chance) ** 2, pooled(noise * (2 - noise / chance))
        unfitted = added(profile["score_misfit"], shrinkage) / variance
        score_cost = added(profile["score_variance"], shrinkage) / variance

    constant = profile.get(f"constant_{metric}")
    return Curves(
        sizes=sizes,
        levels=np.array(levels),
        noise=pooled(noise),
        risk=pooled(test),
        train_risk=pooled(train),
        cost=added(test) / pooled(noise),
        unfitted=unfitted,
        score_cost=score_cost if metric == "risk" else None,
        baseline=curve(test.sel(noise=0.0)) if has_baseline else None,
        constant=curve(sign * constant.sel(noise=0.0))
        if has_baseline and constant is not None
        else None,
        bayes_risk=None if bayes_risk is None else float(bayes_risk),
        chance=chance if metric == "risk" else None,
        features=int(profile.attrs.get("features", 0)),
        broke_down=bool(
            status.sel(noise=levels).isin(_BROKEN).where(status["n"] > sizes[-1]).sum()
        ),
    )


def _informative_levels(
    usable: xr.DataArray, noise: xr.DataArray, chance: float | None, knows_bayes: bool
) -> tuple[list[float], bool]:
    """The noise levels to judge by, and whether there is a baseline run to compare them with."""
    if usable.sizes["seed"] < FEWEST_SEEDS:
        raise NothingToJudge(
            f"With fewer than {FEWEST_SEEDS} seeds, chance cannot be told from a trend.",
            "Run 5 seeds or more.",
        )
    amount = noise.fillna(noise["noise"]).median(["n", "seed"])
    informative = (amount > 0) & (
        amount <= (np.inf if chance is None else chance * (1 - _SIGNAL_LEFT))
    )
    if not informative.any():
        limit = "" if chance is None else f" and well below {chance:.2g}, where labels are random"
        raise NothingToJudge(
            "No noise level both changes the labels and leaves them some signal.",
            f"Add a noise level above 0{limit}.",
        )
    sound_sizes = (usable.sum("seed") >= FEWEST_SEEDS).sum("n")
    most = int(sound_sizes.where(informative, 0).max())
    levels = usable["noise"].values[(informative & (sound_sizes == most)).values].tolist()
    baseline_sizes = int(sound_sizes.where(usable["noise"] == 0, -1).max())
    if baseline_sizes < 0 and not knows_bayes:
        raise NothingToJudge(
            "The Bayes risk is unknown, and there is no run without added noise to compare with.",
            "Add the noise level 0.",
        )
    return levels, baseline_sizes >= most or not knows_bayes


def gather(curves: Curves) -> Evidence:
    sizes = curves.sizes
    if len(sizes) < _FEWEST_SIZES or sizes[-1] < _NARROWEST_SPAN * sizes[0]:
        raise NothingToJudge(
            f"The usable sizes ({', '.join(map(str, sizes))}) are too few or too close together "
            "to show a trend.",
            f"Run at least {_FEWEST_SIZES} sizes, the largest 16 times the smallest or more.",
        )
    window = _largest(sizes, _WINDOW_SPAN, _FEWEST_SIZES)
    if sizes[-1] < _NARROWEST_SPAN * sizes[window][0]:
        window = slice(window.start - 1, None)

    def shape(values: np.ndarray | None) -> Shape:
        return NO_SHAPE if values is None else _shape(sizes[window], values[window])

    cost, signal = curves.cost, np.full_like(curves.cost, np.nan)
    if curves.chance is not None:
        # As odds against chance, an error rate spans (0, ∞) just as a squared error does.
        headroom = curves.chance - curves.risk
        cost = cost * curves.chance / np.maximum(headroom, _LEAST_HEADROOM)
        signal = headroom / np.maximum(curves.chance - curves.noise, _LEAST_HEADROOM)
    baseline, beats_constant = None, None
    if curves.baseline is not None:
        baseline = curves.baseline - (curves.bayes_risk or 0)
        if curves.constant is not None and np.nanmax(np.abs(curves.constant)):
            # One guesser in twenty has a lead that is significant, but not one that is large.
            bar = curves.constant[-1] - _LEAST_LEAD * np.abs(curves.constant[-1])
            beats_constant = mean(bar - curves.baseline[-1]).low > 0
    return Evidence(
        curves=curves,
        sizes=sizes[window],
        cost=shape(cost),
        unfitted=shape(curves.unfitted),
        score_cost=shape(curves.score_cost),
        excess=shape(None if curves.bayes_risk is None else curves.risk - curves.bayes_risk),
        baseline=shape(baseline),
        level=typical(curves.cost[-1]),
        has_peaked=any(mean(step).low > 0 for step in np.diff(cost[window], axis=0)),
        bias_share=_bias_share(curves),
        train_share=float(np.nanmean(curves.train_risk[-1] / curves.noise[-1])),
        beats_constant=beats_constant,
        signal_kept=mean(signal[-2:].mean(axis=0)),
        signal_gained=mean(signal[-2:].mean(axis=0) - signal[window][:2].mean(axis=0)),
    )


def _bias_share(curves: Curves) -> float:
    if curves.baseline is None or curves.bayes_risk is None:
        return np.nan
    baseline, noisy = (
        np.nanmean(risk[-1]) - curves.bayes_risk for risk in (curves.baseline, curves.risk)
    )
    return float(baseline / noisy) if noisy > 0 else np.nan


def _largest(sizes: np.ndarray, span: float, fewest: int) -> slice:
    return slice(len(sizes) - max(fewest, int(np.sum(sizes * span >= sizes[-1]))), None)


def _shape(sizes: np.ndarray, values: np.ndarray) -> Shape:
    recent = _largest(sizes, _RECENT_SPAN, 3)
    early = slice(len(sizes[recent]))
    return Shape(
        typical(values[-1]),
        trend(sizes, values),
        trend(sizes[early], values[early]),
        trend(sizes[recent], values[recent]),
        scatter(values),
    )
