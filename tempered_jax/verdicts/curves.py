"""The few curves of a profile that a verdict rests on: numbers only, with no names."""

import dataclasses
from typing import Any

import numpy as np
import xarray as xr

from ..procedures import Status

FEWEST_SEEDS = 3
TRUSTED = [status.name.lower() for status in Status if status.is_as_asked]
_BROKEN = [
    status.name.lower()
    for status in (Status.SINGULAR, Status.DIVERGED, Status.ROUND_OFF, Status.FAILED)
]
_SIGNAL_LEFT = 0.1  # closer than this share to random labels, finite samples show no signal
SHARE_OF_SEEDS = 0.6
_LARGEST_RISK = 1e150  # stands in for infinity, and can still be squared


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
    clean: np.ndarray | None  # the risk without noise
    constant: np.ndarray | None  # that of a constant predictor
    bayes_risk: float | None
    chance: float | None  # the risk of guessing, if the loss is classification error
    features: int
    broke_down: bool  # whether sizes beyond these failed, were singular or diverged


def checked_profile(profile: xr.Dataset, *needed: str) -> xr.Dataset:
    """A profile over noise, n and seed. Training curves end in one."""
    if not isinstance(profile, xr.Dataset) or not {"test_risk", *needed} <= set(profile):
        raise TypeError("profile must be the dataset that noise_profile returns.")
    profile = profile.isel(time=-1, missing_dims="ignore")
    if set(dims := profile["test_risk"].dims) != {"noise", "n", "seed"}:
        raise ValueError(
            f"profile must be over noise, n and seed, but is over {dims}. "
            "Select with lists, as in profile.sel(noise=[0, 0.2]), and do not average it first."
        )
    return profile


def extract(profile: xr.Dataset, metric: str, greater_is_better: bool) -> Curves:
    profile = profile.sortby(["noise", "n"]).transpose("noise", "n", "seed", ...)
    n_classes = profile.attrs.get("n_classes")
    chance = None if n_classes is None else 1 - 1 / int(n_classes)
    bayes_risk = profile.attrs.get("bayes_risk") if metric == "risk" else None
    sign = -1 if greater_is_better else 1

    test = sign * profile[f"test_{metric}"].clip(-_LARGEST_RISK, _LARGEST_RISK)
    status = profile.get("status", xr.full_like(test, "ok", dtype=object))
    usable = test.notnull() & status.isin(TRUSTED)
    noise = profile.get("realised_noise", profile["noise"].broadcast_like(test))
    levels, has_clean = _informative_levels(usable, noise, chance, bayes_risk is not None)

    usable = usable.sel(noise=[0.0] * has_clean + levels).all("noise")
    usable &= noise.sel(noise=levels).sum("noise") > 0
    sizes = usable["n"].values[_enough(usable).values]
    if not len(sizes):
        raise NothingToJudge("No size has enough sound cells.", "Fix what the notes name.")
    usable = usable.sel(n=sizes)

    def curve(values: xr.DataArray) -> np.ndarray:
        values = values.sel(n=sizes).where(usable).transpose("n", "seed")
        return values.values[:, usable.any("n").values]

    def pooled(values: xr.DataArray) -> np.ndarray:
        return curve(values.sel(noise=levels).mean("noise", skipna=False))

    def added(values: xr.DataArray, shrinkage: xr.DataArray | float = 1.0) -> np.ndarray:
        baseline: Any = values.sel(noise=0.0, drop=True) if has_clean else bayes_risk
        return pooled(values - shrinkage * baseline)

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
        clean=curve(test.sel(noise=0.0)) if has_clean else None,
        constant=curve(sign * constant.sel(noise=0.0))
        if has_clean and constant is not None
        else None,
        bayes_risk=None if bayes_risk is None else float(bayes_risk),
        chance=chance if metric == "risk" else None,
        features=int(profile.attrs.get("features", 0)),
        broke_down=bool(
            status.sel(noise=levels).isin(_BROKEN).where(status["n"] > sizes[-1]).sum()
        ),
    )


def _enough(usable: xr.DataArray) -> xr.DataArray:
    """Where most seeds are usable. The failures may be the worst draws, so a few will not do."""
    started = usable.any([dim for dim in usable.dims if dim != "seed"]).sum()
    return usable.sum("seed") >= max(FEWEST_SEEDS, SHARE_OF_SEEDS * int(started))


def _informative_levels(
    usable: xr.DataArray, noise: xr.DataArray, chance: float | None, knows_bayes: bool
) -> tuple[list[float], bool]:
    """The noise levels to judge by, and whether there is a clean run to compare them with."""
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
    sound_sizes = _enough(usable).sum("n")
    most = int(sound_sizes.where(informative, 0).max())
    levels = usable["noise"].values[(informative & (sound_sizes == most)).values].tolist()
    clean_sizes = int(sound_sizes.where(usable["noise"] == 0, -1).max())
    if clean_sizes < 0 and not knows_bayes:
        raise NothingToJudge(
            "The Bayes risk is unknown, and there is no run without added noise to compare with.",
            "Add the noise level 0.",
        )
    return levels, clean_sizes >= most or not knows_bayes
