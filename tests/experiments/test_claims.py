"""Every claim holds on results planted as the paper describes them, and fails on others."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import experiments
import tempered_jax as tj
from experiments import bartlett, figure3, figure4, haas, table2, zhou
from experiments.harness import claims

SIZES = 2 ** np.arange(6, 12)
SETTINGS = SimpleNamespace(
    dims=[4, 9], alphas=[2.0, 4.0], signal=1.0, exponent=2.0, large_noise=10.0, noise=0.2
)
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
    return {"finite": curves, "infinite": curves, "widening": frames[1]}


def dimensions(right):
    results = {f"S{dim}": planted(lambda n, dim=dim: 1 / dim) for dim in SETTINGS.dims}
    flat = planted(lambda n: 0.5)["test_risk"]
    return {name: each if right else each.assign(test_risk=flat) for name, each in results.items()}


def along(axis, profiles):
    labels = xr.DataArray(list(profiles), dims=axis, name=axis)
    return xr.concat(profiles.values(), labels, data_vars="all")


def flat(value):
    return planted(lambda n: value)


def spectra_of_bartlett(right):
    falls, rises = planted(lambda n: n**-0.2), planted(lambda n: n**0.2)
    profiles = {f"i^−{alpha:g}": flat(alpha - 1) for alpha in SETTINGS.alphas}
    profiles |= {
        bartlett.BENIGN: falls if right else rises,
        bartlett.FAST: rises if right else falls,
    }
    return {"spectra": off_theory(along("spectrum", profiles), right)}


def ratios_of_hastie(right):
    linear = {0.5: flat(1), 2.0: flat(1.5)}
    relu = {0.5: flat(1), 1.1: flat(9 if right else 1), 2.0: flat(1)}
    return {
        name: off_theory(along("gamma", profiles), right)
        for name, profiles in {"linear": linear, "relu": relu}.items()
    }


def costs_of_zhou(right):
    def learners(spectrum):
        target = tj.spectra.powerlaw_target(SETTINGS.exponent)
        cost = tj.theory.cost_of_overfitting(spectrum, SIZES, 1.0, target) * (1 if right else 3)
        ridgeless = planted(lambda n: 1.5 * xr.DataArray(cost, {"n": SIZES}) - 1)
        return along("learner", {"ridgeless": ridgeless, "tuned": flat(0.5)})

    return {"risks": along("spectrum", {name: learners(x) for name, x in zhou.SPECTRA.items()})}


def kernels_of_haas(right):
    benign, tempered = of_regime("benign"), of_regime("tempered")
    spiky, plain = (benign, tempered) if right else (tempered, benign)
    return {
        "kernels": along("learner", {haas.SPIKY: spiky, haas.PLAIN: plain, haas.RIDGED: benign}),
        "misfits": xr.Dataset({"misfit": flat(1e-20 if right else 1)["test_risk"]}),
    }


def bandwidths_of_medvedev(right):
    fixed = planted(lambda n: 2 if right else 20 / n)
    growing = off_theory(of_regime("benign", right), right)
    return {
        "bandwidth": along("scale", {1.0: fixed.reindex(noise=[1.0, 10.0], method="nearest")}),
        "dimension": along("dim", {"n^(3/4)": growing}),
    }


def powers_of_barzilai(right):
    blind = planted(lambda n: 0.1, 2)
    blind["test_risk"] += 0.1 * right
    powers = {
        1: blind,
        2: of_regime("benign", right, 2),
        4: planted(lambda n: 0.5 if right else 2, 2),
    }
    return {"phases": along("dim", {2: along("power", powers)})}


def dimensions_of_kornowski(right):
    few, many = (1, 0.01) if right else (0.01, 1)
    profiles = {4: planted(lambda n: few, 2), 9: planted(lambda n: many, 2)}
    return {"networks": along("dim", profiles).sel(noise=[0.2])}


RESULTS = {
    "bartlett": spectra_of_bartlett,
    "hastie": ratios_of_hastie,
    "zhou": costs_of_zhou,
    "haas": kernels_of_haas,
    "medvedev": bandwidths_of_medvedev,
    "barzilai": powers_of_barzilai,
    "kornowski": dimensions_of_kornowski,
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
