import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression

from tempered_jax.inference import estimates

SIZES = np.array([64, 128, 256, 512, 1024])


def student(values):
    return (np.mean(values), *stats.ttest_1samp(values, 0).confidence_interval(0.9))


@given(seed=st.integers(0, 1000), seeds=st.integers(3, 12))
def test_the_intervals_are_students_over_seeds(seed, seeds):
    logs = np.random.default_rng(seed).standard_normal((len(SIZES), seeds))
    assert estimates.mean(logs[0]) == pytest.approx(student(logs[0]))
    assert estimates.typical(np.exp(logs[0])) == pytest.approx(np.exp(student(logs[0])))


@pytest.mark.parametrize("scatter", [0.1 + 0 * SIZES, 1 / np.sqrt(SIZES)], ids=["even", "falling"])
def test_the_trend_is_weighted_least_squares(scatter):
    centre = np.random.default_rng(0).uniform(1, 2, len(SIZES))
    curves = centre[:, None] * (1 + np.outer(scatter, [-1, 0, 1]))
    line = LinearRegression().fit(np.log(SIZES)[:, None], np.log(centre), scatter**-2)
    assert estimates.trend(SIZES, curves).value == pytest.approx(line.coef_[0])


def test_the_trend_covers_the_truth_when_the_mean_is_infinite():
    rng, trials = np.random.default_rng(0), 200
    curves = SIZES[:, None] / rng.standard_normal((trials, len(SIZES), 5)) ** 2
    covered = sum(t.low < 1 < t.high for t in (estimates.trend(SIZES, c) for c in curves))
    assert stats.binomtest(covered, trials, 0.9).pvalue > 1e-3


def test_a_curve_that_is_not_positive_has_no_trend():
    assert not estimates.trend(SIZES, np.zeros((5, 4))).known
