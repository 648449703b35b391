"""How risks, noise levels and tables of them are written."""

import math

import xarray as xr

from ..inference.cells import centre_name, typical

NO_RESULT = "no result"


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


def risk_table(profile: xr.Dataset) -> str:
    """The typical test risk over seeds, with a row a size and a column a noise level."""
    table = typical(profile).to_series().unstack("noise")
    table.columns = [f"noise {level:g}" for level in table.columns]
    body = table.reset_index().to_string(index=False, float_format="{:#.3g}".format, na_rep="-")
    loss, seeds = profile.attrs["loss"], profile.sizes["seed"]
    title = f"{loss.capitalize()} on the test labels as given, by added noise"
    return f"{title} ({centre_name(profile)} of {seeds} seeds)\n{body}"
