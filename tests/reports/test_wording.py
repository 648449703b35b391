"""Each sentence against the numbers that it prints, on profiles with arbitrary risks."""

import dataclasses
import re

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tempered_jax as tj
from tempered_jax.inference.cells import typical
from tempered_jax.inference.comparisons import rank
from tempered_jax.inference.findings import Finding
from tempered_jax.inference.remedies import Remedy, Trial
from tempered_jax.reports.wording import Answers, conclusion, show_risk

NUMBER = r"(\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?%?|infinity)"
TALLY = r"\(lower in (\d) of (\d) repeats, higher in (\d)\)"
KINDS = {
    "regression": {"loss": "mean squared error"},
    "classification": {"loss": "classification error", "n_classes": 3},
}


def profile_of(risks, kind="classification"):
    """Over the noise levels 0 and 0.2, and the sizes 50 and 400."""
    coords = {"noise": [0, 0.2], "n": [50, 400], "seed": range(risks.shape[-1])}
    test = xr.DataArray(risks, coords)
    attrs = {"kind": kind, "noise_model": "default", **KINDS[kind]}
    return xr.Dataset({"test_risk": test, "train_risk": test}, attrs=attrs)


@st.composite
def profiles(draw, count):
    """Seeds that agree or do not, with ties, near ties, failures and overflows."""
    kind, seeds = draw(st.sampled_from(list(KINDS))), draw(st.sampled_from([1, 3, 7]))
    odd = [np.nan, np.inf, 710.0, 7e9] if kind == "regression" else [np.nan]
    usual = st.sampled_from([0, 0.3, 0.3002, 0.31]) | st.floats(0, 1, width=16)
    made = []
    for _ in range(count):
        risks = draw(arrays(float, (2, 2, 1), elements=usual, fill=st.nothing())).repeat(seeds, 2)
        for place in draw(st.lists(st.integers(0, risks.size - 1), max_size=2 * seeds)):
            risks.flat[place] = draw(usual | st.sampled_from(odd))
        made.append(profile_of(risks, kind))
    return made


def finding(profile, name="model", cured=None, regime="inconclusive"):
    verdict = dataclasses.replace(tj.diagnose(profile), regime=regime)
    trial = cured and Trial(Remedy("a cure", "cure=1", None), profile, cured.sel(n=[400]))
    return Finding(name, profile, verdict, None, trial, ())


def answers(*arguments, **options):
    said = Answers(finding(*arguments, **options), None).by_question()
    texts = [" ".join(sentences) for sentences in said.values()]
    assert not re.search(r"\b(nan|inf)\b|by -|is no result", " ".join(texts))
    return texts


def value(text):
    return float(text.replace(",", "").removesuffix("%"))


@settings(max_examples=100)
@given(profiles(2))
def test_a_remedy_is_said_to_do_what_its_numbers_do(pair):
    advice = answers(pair[0], cured=pair[1])[2]
    pattern = rf"it (helps|hurts)(, perhaps by chance)?: the error (\w+) from {NUMBER} to {NUMBER}"
    told = re.findall(rf"{pattern} {TALLY}", advice)
    assert len(told) + advice.count("stays at") + advice.count("model alone gives") == 2
    for effect, doubt, verb, before, after, lower, seeds, higher in told:
        falls = value(after) < value(before)
        assert value(after) != value(before)
        assert (effect, verb) == (("helps", "falls") if falls else ("hurts", "rises"))
        backing, against = map(int, (lower, higher) if falls else (higher, lower))
        assert doubt or backing > against
        assert not (doubt and backing == int(seeds) >= 3)
    lead = re.search(r"(Use|Try|Avoid) a cure", advice)
    as_given = re.search(r"as given, at 400 examples, it (helps|hurts):", advice)
    if lead and "model alone gives" not in advice:
        assert as_given[1] == ("hurts" if lead[1] == "Avoid" else "helps")
    assert lead or not as_given


@settings(max_examples=100)
@given(profiles(1), st.sampled_from(["benign", "tempered", "catastrophic", "inconclusive"]))
def test_the_cost_and_its_trend_are_said_to_go_as_their_numbers_do(one, regime):
    cost, trend, _ = answers(one[0], regime=regime)
    if pair := re.search(rf"is {NUMBER}, against {NUMBER}", cost):
        noisy, given = map(value, pair.groups())
        assert "teach it" not in cost or noisy > given
        assert "lowers the error" not in cost or noisy < given
    effects = re.findall(rf"(raises|lowers) the error by {NUMBER}|adds nothing", trend)
    if not effects:
        return
    early, late = ((-1 if verb == "lowers" else 1) * value(size or "0") for verb, size in effects)
    assert all(value(size) > 0 for verb, size in effects if verb)
    assert late * (noisy - given) >= 0
    assert ("no extra error" in trend) == (late <= 0)
    if re.search("Yes, |It helps|Not entirely", trend):
        assert late < early
    if re.search("Not over these sizes|has not so far", trend):
        assert late >= early
    if "harm grows" in trend:
        assert late > early
    if "harm does not grow" in trend:
        assert late <= early


@settings(max_examples=100)
@given(profiles(3))
def test_the_lowest_error_is_the_lowest_in_the_table(three):
    named = dict(zip("ABC", three, strict=True))
    if not (rankings := rank(named)):
        return
    sentences = conclusion(rankings, three[0]).split(" With ")
    for noise, sentence in zip((0, 0.2), sentences, strict=True):
        cells = {name: typical(named[name]).sel(noise=noise, n=rankings[0].size) for name in named}
        risks = {name: value(show_risk(cell.item(), three[0])) for name, cell in cells.items()}
        lowest = {name for name in risks if risks[name] == min(risks.values())}
        names, claim = re.search("examples, (.*) (tie|has the lowest)", sentence).groups()
        assert (set(names.split(" and ")), claim == "tie") == (lowest, len(lowest) > 1)


def test_no_trend_is_claimed_that_the_verdicts_own_interval_leaves_open():
    risks = np.array([[0.1, 0.1], [0.2, 0.3]])[..., None].repeat(4, axis=2)
    plain = finding(profile_of(risks))
    for low, is_claimed in [(0.05, True), (-0.2, False)]:
        verdict = dataclasses.replace(plain.verdict, trend=tj.verdicts.Estimate(0.25, low, 0.7))
        said = Answers(dataclasses.replace(plain, verdict=verdict), None).by_question()
        assert ("harm grows" in said["Will more data fix it?"][0]) == is_claimed


def test_a_large_harm_in_all_of_three_seeds_is_called_so():
    before, after = (profile_of(np.full((2, 2, 3), risk)) for risk in (0.33, 0.78))
    advice = answers(before, cured=after)[2]
    assert advice.startswith("Avoid a cure")
    assert advice.count("it hurts: the error rises from 33.0% to 78.0%") == 2


@pytest.mark.parametrize(("given", "noisy"), [(0.1, 0.4), (0.4, 0.1)])
def test_advice_follows_the_labels_as_given_and_not_the_added_noise(given, noisy):
    before = profile_of(np.full((2, 2, 6), 0.25))
    after = profile_of(np.broadcast_to([[[given]], [[noisy]]], (2, 2, 6)))
    assert answers(before, cured=after)[2].startswith("Use" if given < 0.25 else "Avoid")
