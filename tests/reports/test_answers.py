"""The plain-word answers, on profiles whose numbers are known."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tempered_jax.inference.comparisons import Change, Risk
from tempered_jax.reports import Report, page
from tempered_jax.tasks import PreparedTask

CLASSES = {"kind": "classification", "loss": "classification error", "n_classes": 2}


def words(profile, task=None):
    return " ".join(str(Report.from_profiles(profile, task)).split())


def test_a_lasting_cost_is_priced_in_the_targets_units(planted):
    profile = planted(lambda noise, n: 16 / n + 0.24 * noise)
    text = words(profile, PreparedTask("toy", None, spread=10.0))
    assert "standard deviation 7.07 added to their labels (50% of the target's variance)" in text
    assert "error is 0.160, against 0.0400" in text
    assert "root mean square error is 4.00, against 2.00" in text
    assert "400 examples teach it about as much as 100 would with the labels as given" in text
    assert "expects some error to stay" in text
    assert "Try a regularised model" in text


def test_a_fading_cost_is_fixed_by_more_data(planted):
    text = words(planted(lambda noise, n: (40 + 40 * noise) / n))
    assert "Yes, given enough of it" in text
    assert "by 0.800 at 25 examples, and raises the error by 0.0500 at 400" in text


def test_error_rates_read_as_percentages(planted):
    text = words(planted(lambda noise, n: 0.05 + noise + 0 * n, noise=(0, 0.2), **CLASSES))
    assert (
        "20% of their labels changed on purpose, the classification error is 25.0%, against 5.0%"
        in text
    )
    assert "20.0 percentage points" in text


@pytest.mark.parametrize(("power", "trend"), [(-1, "It helps so far"), (1, "the harm grows")])
def test_an_inconclusive_verdict_still_answers(planted, power, trend):
    text = words(planted(lambda noise, n: 0.1 + noise * (n / 100) ** power, sizes=(50, 100)))
    assert "Verdict: inconclusive" in text
    assert "error is 0.600, against 0.100" in text
    assert trend in text
    assert "The verdict is open. Run at least 4 sizes" in text


def test_failed_sizes_are_neither_quoted_nor_forecast_from(planted):
    profile = planted(lambda noise, n: (0.1 + noise + 0 * n).where(n < 400))
    assert "With 200 training examples" in words(profile)
    assert Report.from_profiles(profile).to_dict()["forecast"] is None


def test_models_are_ranked_at_each_level_and_only_on_the_same_draws(planted):
    profiles = {
        "fragile": planted(lambda noise, n: 0.1 + noise + 0 * n),
        "sturdy": planted(lambda noise, n: 0.2 + 0.1 * noise + 0 * n),
    }
    assert "as given, at 400 examples, fragile has the lowest error: 0.100" in words(profiles)
    assert "noise of 0.5, at 400 examples, sturdy has the lowest error: 0.250" in words(profiles)
    profiles["sturdy"].attrs["base_seed"] = 1
    with pytest.raises(ValueError, match="must share"):
        Report.from_profiles(profiles)


@given(st.integers(0, 30), st.integers(1, 30))
def test_a_clear_win_is_scipys_sign_test(wins, losses):
    expected = int(stats.binomtest(wins, wins + losses, alternative="greater").pvalue < 0.05)
    assert Change(2, 1, wins, losses, 99).clear == -expected
    assert Change(1, 2, losses, wins, 99).clear == expected


def test_failures_lose_and_round_off_ties():
    ours, theirs = np.array([[1, 2], [1, np.nan], [np.nan, 1], [np.nan] * 2, [1, 1 + 1e-12]]).T
    assert Change.between(Risk(1, theirs), Risk(1, ours))[2:] == (2, 1, 5)


def test_seeds_that_point_against_the_printed_centre_settle_nothing():
    assert Change(7.1, 7.5, lower=19, higher=1, seeds=20).firm == 0


def test_labels_no_better_than_a_constant_are_not_blamed_on_the_model(planted):
    advice = words(planted(lambda noise, n: 4.99 + noise + 0 * n)).partition("should I do?")[2]
    assert "The cause may be the labels, the inputs or the model" in advice
    assert not re.search(r"\d", advice)  # the added noise prices nothing of the user's own


def test_the_labels_as_given_are_never_called_right(planted, monkeypatch):
    monkeypatch.setattr(page, "draw_figures", lambda findings: [{}] * len(findings))
    monkeypatch.setattr(page, "_as_data_url", lambda figure: "")
    for risk in (lambda noise, n: 16 / n + 0.3 * noise, lambda noise, n: 4.99 + noise / n):
        report = Report.from_profiles({"a": planted(risk), "b": planted(risk)})
        assert not re.search(
            "clean|spoil|correcting", f"{report.to_html()} {report}", re.IGNORECASE
        )
