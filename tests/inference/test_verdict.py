"""Verdicts on planted curves, whose regime is known by construction."""

import json
import re

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

import tempered_jax as tj
from tempered_jax.inference.curves import Reading

SIZES = 2 ** np.arange(6, 12)
DIMS = ("noise", "n", "seed")


def planted(cost, clean=lambda n: 0 * n, unfitted=lambda n: 0 * n, seed=0, sizes=SIZES, **attrs):
    """Risk = clean + noise · cost, with 2% of scatter between seeds."""
    noise = np.array([0, 0.2] if "n_classes" in attrs else [0, 1.0])[:, None, None]
    n, generator = sizes[:, None].astype(float), np.random.default_rng(seed)

    def blurred(curve):
        return curve(n) * np.exp(0.02 * generator.standard_normal((len(sizes), 5)))

    test = blurred(clean) + noise * blurred(cost)
    variables = {
        "test_risk": test,
        "train_risk": noise * unfitted(n) + 0 * test,
        "constant_risk": np.full_like(test, attrs.pop("constant", 1.0)),
    }
    coords = {"noise": noise.ravel(), "n": sizes, "seed": range(5)}
    return xr.Dataset({name: (DIMS, values) for name, values in variables.items()}, coords, attrs)


def level(value):
    return lambda n: value + 0 * n


def ridged(n):
    return 1 - 20 / n


def paired(profile):
    """The same test risk at every level, as if the noise never reached a prediction."""
    return profile.assign(
        test_risk=0 * profile["noise"] + profile["test_risk"].isel(noise=0, drop=True)
    )


CURVES = {
    "level": ("tempered", planted(level(0.25), bayes_risk=0)),
    "1/n": ("benign", planted(lambda n: 20 / n, unfitted=ridged, bayes_risk=0)),
    "interpolating, 1/√n": ("benign", planted(lambda n: 2 / n**0.5, bayes_risk=0)),
    "growing": ("catastrophic", planted(lambda n: n / 100, bayes_risk=0)),
    "underfitting": ("tempered", planted(lambda n: 2 / n, level(0.5), ridged, bayes_risk=0)),
    "memorising": ("tempered", planted(level(0), level(0.5), bayes_risk=0).pipe(paired)),
    "real, learning": ("benign", planted(lambda n: 20 / n, level(0.5), ridged)),
    "real, ignoring its data": ("inconclusive", planted(level(0), level(0.99), level(1))),
    "hidden by the clean risk": ("tempered", planted(level(0.1), lambda n: 20 / n**0.5)),
    "guessing": ("catastrophic", planted(level(0), level(0.9), level(4), n_classes=10)),
    "as wrong as its labels": ("tempered", planted(level(1), n_classes=2, bayes_risk=0)),
}


@pytest.mark.parametrize("name", CURVES)
def test_planted_curves(name):
    regime, profile = CURVES[name]
    verdict = tj.diagnose(profile)
    assert verdict.regime == regime
    assert (verdict.advice is not None) == (regime == "inconclusive")
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["regime"] == regime


HARD = {
    "1/log n": ("benign", planted(lambda n: 1 / np.log(n), bayes_risk=0)),
    "creeping": ("catastrophic", planted(lambda n: 0.5 * n**0.07, bayes_risk=0)),
    "nearing a floor": ("tempered", planted(lambda n: 0.1 + 30 / n, bayes_risk=0)),
    "a dead zone": ("benign", planted(lambda n: 30 / n, level(0.006), ridged, bayes_risk=0)),
}


@pytest.mark.parametrize("name", HARD)
def test_curves_that_hide_their_fate_get_no_wrong_verdict(name):
    regime, profile = HARD[name]
    assert tj.diagnose(profile).regime in (regime, "inconclusive")


@pytest.mark.parametrize(
    ("name", "limit"),
    [("level", 0.25), ("1/n", 0), ("growing", np.inf), ("as wrong as its labels", 1)],
)
def test_the_limit_is_that_of_the_planted_curve(name, limit):
    regime, profile = CURVES[name]
    verdict = tj.diagnose(profile)
    assert verdict.limit.low <= limit <= verdict.limit.high
    assert verdict.limit.value == pytest.approx(limit, rel=0.05)
    assert sum(verdict.probabilities.values()) == pytest.approx(1)
    assert (verdict.leaning, verdict.probabilities[regime] >= 0.95) == (regime, True)


def test_the_limit_of_three_neighbours_is_a_third():
    task, sizes = tj.tasks.sphere(4), [64, 128, 256, 512, 1024]
    profile = tj.noise_profile(tj.procedures.knn(3), task, sizes, [0, 1])
    limit = tj.diagnose(profile, use_theory=False).limit
    assert 0.2 < limit.low < 1 / 3 < limit.high < 0.5


def wobbly(seed, power, scatter, seeds=10, noise=(0, 0.5, 1), unfitted=0.0):
    generator, shape = np.random.default_rng(seed), (len(noise), len(SIZES), seeds)
    p, n = np.array(noise)[:, None, None], SIZES[:, None] / 256
    cost = 0.3 * n**power * np.exp(scatter * generator.standard_normal(shape))
    test = 0.1 / n**0.5 * np.exp(scatter * generator.standard_normal(shape[1:])) + p * cost
    variables = {"test_risk": (DIMS, test), "train_risk": (DIMS, unfitted * p + 0 * test)}
    coords = {"noise": list(noise), "n": SIZES, "seed": range(seeds)}
    return xr.Dataset(variables, coords, {"bayes_risk": 0})


RUNS = st.builds(wobbly, st.integers(0, 999), st.floats(-0.6, 0.6), st.floats(0.02, 0.3))


@given(RUNS, st.permutations(range(10)))
def test_the_order_of_the_seeds_does_not_matter(profile, order):
    first, second = tj.diagnose(profile), tj.diagnose(profile.isel(seed=order))
    assert second.probabilities == pytest.approx(first.probabilities, abs=1e-6)


@given(RUNS)
def test_more_seeds_or_fewer_levels_never_swap_decided_regimes(profile):
    parts = {}, {"seed": slice(5)}, {"noise": [0, 1]}, {"noise": [0, 2]}, {"noise": [1, 2]}
    assert len({tj.diagnose(profile.isel(part)).regime for part in parts} - {"inconclusive"}) <= 1


@pytest.mark.parametrize("top", [30, 100, 200])
@pytest.mark.parametrize("scatter", [0.3, 1.0])
def test_a_cost_that_outgrows_every_law_is_catastrophic(top, scatter):
    """As a polynomial's does. It must not pass for noise around a cost of 0."""
    luck = scatter * np.random.default_rng(0).standard_normal((5, 5))
    sizes = 2 ** np.arange(2, 7)
    profile = planted(lambda n: np.exp(top * n / 64 + luck), sizes=sizes, bayes_risk=0)
    verdict = tj.diagnose(profile)
    assert verdict.regime == "catastrophic"
    assert verdict.trend.value == pytest.approx(top * (60 / 64) / np.log(16), rel=0.2)


def two_neighbours(scale=1.0, shift=0.0):
    def fit(key, x, y, x_test):
        return shift + scale * (y[KDTree(x).query(x_test, 2)[1]].swapaxes(1, 2) @ [0.6, 0.4])

    return fit


@pytest.mark.parametrize("scale", [1e-3, 40])
def test_the_scale_of_a_classifiers_scores_does_not_matter(scale):
    task = tj.tasks.sphere(2, kind="classification", test_size=300)
    first, second = (
        tj.diagnose(tj.noise_profile(fit, task, [32, 64, 128, 256], [0, 0.2]))
        for fit in (two_neighbours(), two_neighbours(scale, shift=-3 * scale))
    )
    assert "in the scores" in first.evidence
    assert second.probabilities == pytest.approx(first.probabilities, abs=1e-6)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(("k", "regime"), [(1, "tempered"), (np.sqrt, "benign")])
def test_repeated_rows_do_not_change_the_regime(copies, k, regime):
    x = np.random.default_rng(0).uniform(size=(1500, 2)).repeat(copies, axis=0)
    task = tj.tasks.from_arrays(x, x[:, 0] - 0.5)
    profile = tj.noise_profile(tj.procedures.knn(k), task, [64, 128, 256, 512, 1024], [0, 0.1])
    assert tj.diagnose(profile, use_theory=False).regime == regime


@pytest.mark.parametrize("target", [1, None], ids=["one class", "two classes"])
def test_the_noise_in_the_scores_of_one_neighbour_is_that_in_its_labels(target):
    task = tj.tasks.sphere(1, target, "classification")
    profile = tj.noise_profile(tj.procedures.knn(1), task, [512, 1024], [0, 0.2], 10)
    curve = Reading.of(profile).score_curve()
    assert (abs(curve.means - 1) < 3 * curve.errors).all()


def test_a_network_that_stops_at_a_fixed_loss_has_not_let_go_of_its_labels():
    stops = planted(level(0.3), unfitted=lambda n: 0.01 - 0.3 / n, bayes_risk=0)
    assert tj.diagnose(stops).regime == "tempered"


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (-300, 7)])
def test_a_metric_is_judged_in_any_units(scale, shift):
    for name in ("hidden by the clean risk", "real, learning"):
        regime, profile = CURVES[name]
        own = {f"{x}_own": scale * profile[f"{x}_risk"] + shift for x in ("test", "constant")}
        verdict = tj.diagnose(profile.assign(own), "own", greater_is_better=scale < 0)
        assert verdict.regime == regime


@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_the_units_of_the_labels_do_not_matter(seed, scale):
    profile = planted(level(0.3), lambda n: 5 / n, seed=seed)
    scaled = (scale * profile).assign_coords(noise=scale * profile["noise"])
    first, second = tj.diagnose(profile), tj.diagnose(scaled)
    assert second.probabilities == pytest.approx(first.probabilities, abs=1e-4)
    assert second.level == pytest.approx(first.level)


def test_intervals_cover_the_planted_trend_and_level_nine_times_in_ten():
    runs = 100
    verdicts = [tj.diagnose(planted(lambda n: 3 / n**0.5, seed=i)) for i in range(runs)]
    for name, truth in {"trend": -0.5, "level": 3 / SIZES[-1] ** 0.5}.items():
        covered = np.mean([getattr(v, name).low < truth < getattr(v, name).high for v in verdicts])
        assert abs(covered - 0.9) < 3 * np.sqrt(0.9 * 0.1 / runs)


def test_theory_fills_a_gap_and_never_hides_a_disagreement():
    theory = {"bayes_risk": 0, "theory_regime": "benign", "theory_reason": "A ridge."}
    slow = tj.diagnose(planted(lambda n: 0.3 / n**0.09, **theory))
    assert (slow.regime, slow.basis, slow.measured_regime) == ("benign", "theory", "inconclusive")
    flat = planted(level(0.2), **theory)
    assert tj.diagnose(flat).regime == "inconclusive"
    assert "Theory says benign" in tj.diagnose(flat).evidence
    assert tj.diagnose(flat, use_theory=False).regime == "tempered"


@pytest.mark.parametrize(
    ("part", "advice"),
    [({"seed": [0, 1]}, "5 seeds"), ({"n": [0, 1, 2]}, "4 sizes"), ({"noise": [1]}, "level 0")],
)
def test_too_small_a_run_says_which_would_help(part, advice):
    verdict = tj.diagnose(planted(level(0.3)).isel(part))
    assert verdict.regime == "inconclusive"
    assert advice in verdict.advice


def test_random_labels_are_not_judged():
    task = tj.tasks.sphere(2, kind="classification")
    profile = tj.noise_profile(tj.procedures.knn(1), task, [64, 128, 256, 512, 1024], [0, 0.2, 0.5])
    verdict = tj.diagnose(profile, use_theory=False)
    assert (verdict.regime, verdict.noise, verdict.interpolates) == ("tempered", (0.2,), True)


@pytest.mark.parametrize("status", ["singular", "diverged", "round_off"])
def test_a_breakdown_at_the_largest_size_forbids_a_mild_verdict(status):
    profile = planted(level(0.3), bayes_risk=0)
    profile["status"] = xr.where(profile["n"] < SIZES[-1], "ok", status).broadcast_like(profile)
    assert "broke down" in tj.diagnose(profile).evidence


def test_runs_that_did_not_converge_are_left_out():
    profile = planted(lambda n: np.where(n < SIZES[-1], 0.3, 0.01), bayes_risk=0)
    ended = xr.where(profile["n"] < SIZES[-1], "ok", "unconverged")
    verdict = tj.diagnose(profile.assign(status=ended.broadcast_like(profile)))
    assert (verdict.regime, verdict.sizes[-1]) == ("tempered", SIZES[-2])


def test_a_risk_with_no_finite_mean_is_catastrophic():
    ratios = np.random.default_rng(0).standard_cauchy((len(SIZES), 5)) ** 2
    profile = planted(lambda n: 100 * ratios, bayes_risk=0)
    assert tj.diagnose(profile).regime == "catastrophic"


def test_more_seeds_are_not_advised_for_a_clear_trend():
    wobble = np.exp(0.15 * np.random.default_rng(0).standard_normal((len(SIZES), 5)))
    verdict = tj.diagnose(planted(lambda n: wobble * 3 / n**0.28, max_size=SIZES[-1]))
    assert verdict.advice.startswith("Every training example is in use")


@pytest.mark.parametrize("status", ["failed", "diverged", "singular"])
def test_a_learner_that_gives_out_at_the_largest_size_is_not_called_tempered(status):
    profile = planted(level(0.25), bayes_risk=0)
    sound = (profile["n"] < SIZES[-1]).broadcast_like(profile["test_risk"])
    profile = profile.where(sound).assign(status=xr.where(sound, "ok", status))
    assert tj.diagnose(profile).regime == "inconclusive"
    assert tj.diagnose(profile.sel(n=SIZES[:-1])).regime == "tempered"


@settings(max_examples=40)
@given(
    st.floats(-1, 1),
    st.floats(-0.5, 0.5),
    st.sampled_from([-0.1, 0.001, 0.1, 2, 50]),
    st.sampled_from([level(0), level(0.5), ridged]),
    st.sampled_from([level(0.45), lambda n: 1 / n**0.5]),
    st.sampled_from([{}, {"bayes_risk": 0}, {"n_classes": 2}]),
)
def test_the_words_follow_the_printed_figures(power, bend, size, unfitted, baseline, attrs):
    def cost(n):
        return size * (n / 362) ** (power + bend * np.log(n / 362) / 2)

    verdict = tj.diagnose(planted(cost, baseline, unfitted, **attrs))
    if moves := re.search(
        r"cost of noise[a-z ]* (falls|grows) like n\^(-?[\d.]+\d)", verdict.evidence
    ):
        assert moves[1] == ("falls" if verdict.trend.high < 0 else "grows")
        assert float(moves[2]) == pytest.approx(verdict.trend.value, abs=0.0051)
    summary = verdict._repr_html_()
    if "harm from wrong labels fades" in summary:
        assert verdict.trend.value < 0
    if "lasting harm" in summary or "can ruin" in summary:
        assert verdict.level.value > 0


def test_a_cost_that_falls_only_after_its_peak_is_not_said_to_have_faded():
    peaked = planted(lambda n: 0.3 * np.minimum(n / 512, (512 / n) ** 0.4), level(0.5), ridged)
    verdict = tj.diagnose(peaked)
    assert (verdict.leaning, verdict.trend.value > 0) == ("benign", True)
    assert "fits ever less of the noise" in verdict.evidence
    assert "fades" not in verdict._repr_html_()


def test_noise_that_costs_nothing_is_not_blamed_for_a_catastrophe():
    verdict = tj.diagnose(planted(level(-0.02), level(0.9), level(4), n_classes=10))
    assert verdict.regime == "catastrophic"
    assert "The added noise may not be the cause" in verdict._repr_html_()
