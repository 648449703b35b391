"""The numbers that tables, figures and sentences read off a profile, and how they are written."""

import math

import numpy as np
import xarray as xr

from ..verdicts.wording import NO_RESULT

_USUAL_NOISE = {"classification": 0.2, "regression": 0.5}


def centre_name(profile: xr.Dataset, metric: str = "risk") -> str:
    """A squared error may have no finite mean. An error rate has, and its median moves in steps."""
    return "mean" if metric == "risk" and "n_classes" in profile.attrs else "median"


def typical(profile: xr.Dataset, metric: str = "risk") -> xr.DataArray:
    """The centre of the seeds, over (noise, n)."""
    # pandas, unlike NumPy, averages an all-NaN group without a warning.
    cells = profile[f"test_{metric}"].to_series().groupby(["noise", "n"])
    return xr.DataArray.from_series(cells.agg(centre_name(profile, metric)))


def usual_noise(profile: xr.Dataset) -> float:
    """The one level to talk about: the nearest to a moderate amount, and 0 only if it is alone."""
    levels = profile["noise"].values
    noisy = levels[levels > 0] if levels.any() else levels
    return float(noisy[np.argmin(np.abs(noisy - _USUAL_NOISE[profile.attrs["kind"]]))])


def measured_sizes(profile: xr.Dataset) -> list[int]:
    """The sizes at which most seeds have a risk, both at the usual noise and without noise."""
    levels = profile["noise"].isin([0, usual_noise(profile)])
    sound = profile["test_risk"].sel(noise=levels).notnull().mean("seed") > 0.5
    return sorted(profile["n"].values[sound.all("noise").values].tolist())


def show_risk(value: float, profile: xr.Dataset) -> str:
    is_rate = "n_classes" in profile.attrs and math.isfinite(value)
    return f"{value:z.1%}" if is_rate else show_number(value)


def show_noise(level: float, profile: xr.Dataset) -> str:
    is_share = "n_classes" in profile.attrs and profile.attrs["noise_model"] == "default"
    return f"{100 * level:g}%" if is_share else f"{level:g}"


def show_labels(level: float, profile: xr.Dataset) -> str:
    """What a model was trained on, to follow "with"."""
    return f"added noise of {show_noise(level, profile)}" if level else "the labels as given"


def show_number(value: float) -> str:
    """Three significant digits, without an exponent where the size is an everyday one."""
    if not math.isfinite(value):
        return NO_RESULT if math.isnan(value) else str(value).replace("inf", "infinity")
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e9 else f"{value:z#.3g}"
