"""A profile as plain text."""

import xarray as xr

from .readings import centre_name, typical


def risk_table(profile: xr.Dataset) -> str:
    """The typical test risk over seeds, with a row a size and a column a noise level."""
    table = typical(profile).to_series().unstack("noise")
    table.columns = [f"noise {level:g}" for level in table.columns]
    body = table.reset_index().to_string(index=False, float_format="{:#.3g}".format, na_rep="-")
    loss, seeds = profile.attrs["loss"], profile.sizes["seed"]
    title = f"{loss.capitalize()} on the test labels as given, by added noise"
    return f"{title} ({centre_name(profile)} of {seeds} seeds)\n{body}"
