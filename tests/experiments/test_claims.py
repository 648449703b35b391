"""Every claim holds on results planted as the paper describes them, and fails on others."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import experiments
from experiments import figure3, figure4, table2
from experiments.harness import claims

SIZES = 2 ** np.arange(6, 12)
SETTINGS = SimpleNamespace(dims=[4, 9], alphas=[2.0, 4.0])
OTHER = {"benign": "tempered", "tempered": "catastrophic", "catastrophic": "benign"}


def planted(cost, classes=None, unfitted=0.0):
    """The risk is `cost(n)` per unit of noise, times 1 ± 1% by seed."""
    coords = {"noise": [0, 0.2] if classes else [1.0], "n": SIZES, "seed": range(5)}
    noise, n, seed = xr.broadcast(*(xr.Dataset(coords=coords)[name] for name in coords))
    variables = {
        "test_risk": noise * cost(n) * (0.99 + seed / 200),
        "theory_risk": (noise * cost(n)).isel(seed=0, drop=True),
        "train_risk": unfitted * noise,
        "realised_noise": noise,
        "status": xr.full_like(noise, "ok", object),
    }
    attrs = {"bayes_risk": 0.0} | ({"n_classes": classes} if classes else {})
    return xr.Dataset(variables, attrs=attrs)


def of_regime(regime, right=True, classes=None, scale=1):
    costs = {
        "benign": lambda n: scale * 2 / n**0.5,
        "tempered": lambda n: scale * 0.8,
        "catastrophic": lambda n: (1 - 1 / classes) / 0.2 if classes else scale * n / 16,
    }
    return planted(costs[regime if right else OTHER[regime]], classes)


def kernels_on_spheres(right):
    return {
        f"{name}, S{dim}": of_regime(regime, right, scale=9 / dim if right else dim / 9)
        for name, regime in figure4.PANELS.items()
        for dim in SETTINGS.dims
    }


def off_theory(profile, right):
    return profile if right else profile.assign(test_risk=0.7 * profile["test_risk"])


def power_laws(right):
    results = {
        f"alpha {alpha:g}": off_theory(planted(lambda n, alpha=alpha: alpha - 1), right)
        for alpha in SETTINGS.alphas
    }
    return results | {"endless": xr.Dataset({"risk": 1.0})}


def training(right):
    frames = [planted(lambda n: 0.01 if right else 1000), of_regime("tempered", right)]
    curves = xr.concat(frames, "time", data_vars="all").assign_coords(time=[1.0, 100.0])
    return {"finite": curves, "infinite": curves}


def dimensions(right):
    results = {f"S{dim}": planted(lambda n, dim=dim: 1 / dim) for dim in SETTINGS.dims}
    flat = planted(lambda n: 0.5)["test_risk"]
    return {name: each if right else each.assign(test_risk=flat) for name, each in results.items()}


RESULTS = {
    "figure1": lambda right: {regime: of_regime(regime, right) for regime in OTHER},
    "figure2": lambda right: {"WRN": of_regime("tempered", right, 2)},
    "figure3": lambda right: {
        name: of_regime(regime, right, 2) for name, regime in figure3.REGIMES.items()
    },
    "figure4": kernels_on_spheres,
    "figure5": power_laws,
    "figure6": lambda right: {
        "WRN": of_regime("tempered", right, 10),
        "MLP": of_regime("tempered" if right else "benign", classes=2),
    },
    "figure7": lambda right: {
        "early": of_regime("benign" if right else "tempered", classes=2),
        "late": of_regime("tempered" if right else "benign", classes=2),
    },
    "figure8": training,
    "figure9": dimensions,
    "figure10": lambda right: {
        "Gaussian": planted(lambda n: 2 if right else 4.5, 10),
        "Laplace": planted(lambda n: 1 if right else 4.8, 10, unfitted=0 if right else 0.1),
    },
    "figure11": lambda right: {"VGG": of_regime("tempered", right, 10)},
    "table2": lambda right: {
        name: of_regime(regime, right) for name, regime in table2.REGIMES.items()
    },
}


@pytest.mark.parametrize("right", [True, False], ids=["right", "wrong"])
@pytest.mark.parametrize("name", experiments.NAMES)
def test_every_claim_can_hold_and_can_fail(name, right):
    experiment = importlib.import_module(f"experiments.{name}").EXPERIMENT
    found = experiment.claims(RESULTS[name](right), SETTINGS)
    assert {check.outcome for _, check in found} == {claims.HOLDS if right else claims.FAILS}, found


def test_a_network_that_did_not_interpolate_tests_no_claim():
    found = claims.interpolators_are_tempered("It", planted(lambda n: 0.8, 2, unfitted=0.5))
    assert [claim.check.outcome for claim in found] == [claims.UNCLEAR] * 2


@pytest.mark.parametrize(
    ("low", "high", "outcome"),
    [(0, 4, claims.HOLDS), (0.5, 4, claims.UNCLEAR), (3.7, 9, claims.FAILS)],
)
def test_a_check_goes_by_the_whole_interval(low, high, outcome):
    # Student's 90% interval for 1, 2, 3 is 2 ± 1.686.
    assert claims.within(xr.DataArray([1.0, 2, 3]), low, high).outcome == outcome


def test_one_failure_outweighs_any_doubt():
    checks = {outcome: claims.Check(outcome, "") for outcome in (claims.HOLDS, claims.UNCLEAR)}
    assert claims.every(checks).outcome == claims.UNCLEAR
    assert claims.every(checks | {"": claims.Check(claims.FAILS, "")}).outcome == claims.FAILS
