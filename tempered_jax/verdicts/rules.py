"""The decision rules. docs/verdict.md gives the reasons for the main thresholds.

Every regime needs positive evidence. A comparison with NaN is false, so what could not be
estimated supports nothing.
"""

from typing import NamedTuple

from .evidence import Evidence
from .shapes import (
    FAST_FALL,
    RISE,
    ROUND_OFF,
    STALLED,
    WORSE_THAN_UNFITTED,
    falls,
    grows,
    has_stalled,
    holds_noise,
    is_steady,
    lets_go,
)
from .wording import exponent, movement

_NEGLIGIBLE_COST = 0.02
_SLOW_FALL = -0.1
_WILD_SCATTER = 1.0
_WILD_COST = 10.0
_NEAR_CHANCE = 0.15
_MOSTLY_BIAS = 0.75


class Finding(NamedTuple):
    regime: str
    reason: str


def judge(evidence: Evidence) -> Finding:
    """The regime that the measurements support."""
    finding = next(filter(None, (rule(evidence) for rule in _RULES)), None)
    if finding is None:
        return Finding("inconclusive", _why_unclear(evidence))
    if finding.regime == "catastrophic":
        return finding
    if evidence.curves.broke_down:
        return Finding("inconclusive", "The fits broke down at the largest sizes.")
    if evidence.signal_kept.low < _NEAR_CHANCE:
        return Finding("inconclusive", "The error is too near chance for noise to show its cost.")
    return finding


def _catastrophe(e: Evidence) -> Finding | None:
    if e.signal_kept.high < _NEAR_CHANCE and e.signal_gained.low < _NEAR_CHANCE / 3:
        return Finding(
            "catastrophic", "The error is near chance, and more data does not clearly lower it."
        )
    if lets_go(e.unfitted) or _near_linear_peak(e):
        return None
    cost = e.cost
    if cost.scatter > _WILD_SCATTER and cost.last.value > _WILD_COST and cost.trend.high > RISE:
        return Finding(
            "catastrophic",
            f"The {_cost(e)} is {cost.last.value:.3g} times the noise, and differs so widely "
            "between seeds that its mean is unlikely to be finite.",
        )
    # 1-NN passes on all the noise, so anything milder may yet level off.
    worse_than_labels = e.level.low > 1 if e.curves.chance is None else e.signal_kept.high < 1
    # An error rate saturates at chance, while the scores behind it go on growing.
    amplifies = e.score_cost.last.low > _WILD_COST and grows(e.score_cost) and cost.trend.low > 0
    if worse_than_labels and (grows(cost) or amplifies):
        return Finding("catastrophic", f"The {_cost(e)} {movement(cost.trend)}.")
    return None


def _underfits(e: Evidence) -> Finding | None:
    # A loss with a dead zone stalls only without noise, so the noisy risk must have stalled too.
    if e.bias_share > _MOSTLY_BIAS and has_stalled(e.clean) and e.excess.trend.low < STALLED:
        return Finding("tempered", "The learner underfits: its risk has stalled above the best.")
    return None


def _noise_stays(e: Evidence) -> Finding | None:
    regularised = lets_go(e.unfitted) and e.unfitted.last.low < 1
    if regularised or (grows(e.clean) and e.clean.last.low > ROUND_OFF):
        return None
    if is_steady(e.cost, e):
        return Finding(
            "tempered", f"The {_cost(e)} is close to level, at n^{exponent(e.cost.trend)}."
        )
    fading = e.cost.trend.value < 0 and e.level.low > 0
    if fading and holds_noise(e.unfitted) and is_steady(e.score_cost, e):
        return Finding(
            "tempered",
            f"The {_cost(e)} {movement(e.cost.trend)}, but a steady "
            f"{e.score_cost.last.value:.1%} of the noise reaches the scores behind the model's "
            "decisions, so it should level off above zero.",
        )
    return None


def _noise_fades(e: Evidence) -> Finding | None:
    adds_error = e.curves.chance is None and e.unfitted.last.value > WORSE_THAN_UNFITTED
    if adds_error or e.level.high < -_NEGLIGIBLE_COST:
        return None
    negligible = e.level.high < _NEGLIGIBLE_COST and not (
        e.level.low > 0 and e.cost.trend.value > _SLOW_FALL
    )
    # The reason names the curve that was seen to fall, since the others may not.
    subject, trend = f"The {_cost(e)}", e.cost.trend
    if holds_noise(e.unfitted):
        # Tempered interpolators fall for a while too, after a peak, so ask for more.
        visible = e.cost
        if e.score_cost.last.known:
            visible, subject, trend = e.score_cost, "The noise in the scores", e.score_cost.trend
        fades = falls(visible, FAST_FALL) and not e.has_peaked and e.level.high < 1
        fades = fades or (negligible and visible.last.high < _NEGLIGIBLE_COST / 4)
    else:
        fades = negligible or any(falls(curve, 2 * _SLOW_FALL) for curve in (e.cost, e.excess))
        if fades and not falls(e.cost, 2 * _SLOW_FALL):
            subject, trend = "The excess risk", e.excess.trend
        if not fades and lets_go(e.unfitted):
            # Under a ridge the cost may rise first, and an error rate is too coarse to show it.
            after_peak = (
                e.cost.recent.high < 2 * _SLOW_FALL and e.cost.recent.value < e.cost.early.value
            )
            in_scores = e.cost.trend.high < 0 and falls(e.score_cost, 2 * _SLOW_FALL)
            fades = after_peak or in_scores
            if after_peak:
                subject, trend = f"Over the largest sizes, the {_cost(e)}", e.cost.recent
    if not fades:
        return None

    reason = f"{subject} {movement(trend)}"
    if negligible:
        reason = f"The added noise costs under {_NEGLIGIBLE_COST} per unit, too little to matter"
    if e.curves.bayes_risk is None:
        if e.beats_constant:
            return Finding("benign", f"{reason}.")
        return Finding(
            "inconclusive",
            f"{reason}, but without added noise the learner does not clearly beat a constant "
            "predictor, and one that ignores its data pays nothing for noise.",
        )
    if e.curves.clean is None or e.clean.last.low <= ROUND_OFF or falls(e.clean, 2 * _SLOW_FALL):
        return Finding("benign", f"{reason}, and the risk is heading for the Bayes risk.")
    return Finding(
        "inconclusive",
        f"{reason}, but the risk without added noise may or may not be heading for the Bayes risk.",
    )


_RULES = _catastrophe, _underfits, _noise_stays, _noise_fades


def _why_unclear(e: Evidence) -> str:
    if e.level.high < 0:
        return (
            "The added noise seems to improve the result. If this is a metric of your own where "
            "more is better, say so with greater_is_better."
        )
    cost = f"{_cost(e)} {movement(e.cost.trend)}"
    if lets_go(e.unfitted):
        return (
            "The learner fits less of the noise as n grows, as a regularised one does. So far the "
            f"{cost}, which does not show that it will vanish."
        )
    if e.cost.trend.low > 0:
        peak = " and n is near the number of features, where risk peaks" * _near_linear_peak(e)
        return f"The {cost}{peak}, but it may yet level off or turn."
    if e.cost.trend.high < 0:
        return f"The {cost}, but it may be heading for zero or for a floor above it."
    return (
        "The cost of noise is not measured closely enough to tell a level curve from a slow drift."
    )


def _cost(e: Evidence) -> str:
    """An error rate's cost is rescaled, and may then move against the plain difference."""
    return "cost of noise" + " relative to the distance from chance" * (e.curves.chance is not None)


def _near_linear_peak(e: Evidence) -> bool:
    """Least squares blows up as n nears the number of features, and then recovers."""
    return bool(e.curves.features / 4 <= e.sizes[-1] <= 2 * e.curves.features)
