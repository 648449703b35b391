"""The verdict, the forecast and the report agree on which cells can be used."""

import numpy as np
import pytest
import xarray as xr

import tempered_jax as tj
from tempered_jax.inference.cells import usable_sizes

SIZES = [25, 50, 100, 200, 400, 800]


def profile_with(seeds, *losses):
    """Each loss is a status, and the sizes and seeds that have it. Only the noisy level loses."""
    grid = xr.DataArray(
        np.zeros((2, 6, seeds)), {"noise": [0, 0.5], "n": SIZES, "seed": range(seeds)}
    )
    risk = grid + (16 / grid["n"] + 0.3 * grid["noise"]) * (1 + grid["seed"] / 100)
    status = xr.full_like(grid, "ok", object)
    for name, sizes, lost in losses:
        cells = {"n": sizes, "seed": list(lost)} | ({} if name == "pending" else {"noise": 0.5})
        status.loc[cells] = name
    risk = risk.where(status.isin(["ok", "near_identity", "unconverged"]))
    variables = {"test_risk": risk, "train_risk": grid, "status": status}
    return xr.Dataset(variables, attrs={"kind": "regression"})


@pytest.mark.parametrize(
    ("seeds", "losses", "largest"),
    [
        (5, [("unconverged", [800], range(5))], 400),
        (5, [("near_identity", [800], range(5))], 800),
        (5, [("failed", [800], range(2))], 800),
        (9, [("failed", [800], range(4))], 400),
        (10, [("pending", SIZES, range(4, 10))], 800),
        (10, [("pending", [800], range(4, 10))], 400),
        (10, [("failed", SIZES, range(3)), ("failed", [800], range(3, 5))], 400),
        (10, [("singular", SIZES, range(6))], None),
    ],
    ids=[
        "a value from a fit that did not converge",
        "a fit that is as asked, with a warning",
        "three seeds of five",
        "over half of the seeds, but under three fifths",
        "seeds that have not begun",
        "seeds that have begun and not got that far",
        "seeds that fail at every size count as lost",
        "a few survivors at every size",
    ],
)
def test_all_three_rest_on_the_same_largest_size(seeds, losses, largest):
    profile = profile_with(seeds, *losses)
    assert max(usable_sizes(profile), default=None) == largest
    assert max(tj.diagnose(profile).sizes, default=None) == largest

    ahead = tj.forecast(profile, [1600]).sel(noise=0.5)
    assert np.isnan(ahead["test_risk"].item()) == (largest is None)
    assert ("past n = 400" in ahead["reason"].item()) == (largest == 400)
