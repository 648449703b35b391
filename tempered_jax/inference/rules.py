"""The decision rules. docs/verdict.md gives the reasons for the main thresholds.

Every regime needs positive evidence. A comparison with NaN is false, so what could not be
estimated supports nothing.
"""

import math
from typing import NamedTuple

from .estimates import Estimate
from .evidence import Evidence, Shape

_NEGLIGIBLE_COST = 0.02
_SLOW_FALL = -0.1
_WILD_SCATTER = 1.0
_WILD_COST = 10.0
_NEAR_CHANCE = 0.15
_MOSTLY_BIAS = 0.75
FAST_FALL = -0.35
_RISE = 0.2
_STEADY_BAND = 0.5  # in units of the exponent of 1/log n, the slowest benign rate
_STEADY_INTERVAL = 0.9
_STEADY_RISE = 0.15
_FAR_FROM_CHANCE = 0.7
_ALL_BUT_UNFITTED = 0.97
_WORSE_THAN_UNFITTED = 1.1
_LEAST_RISE = 0.005
_ROUND_OFF = 1e-9
_STALLED = 0.1
_FLATTER = 0.6
_CREEP = 0.03
_PARTLY_FITTED = 0.05, 0.78


class Ruling(NamedTuple):
    regime: str
    reason: str


def judge(evidence: Evidence) -> Ruling:
    """The regime that the measurements support."""
    ruling = next(filter(None, (rule(evidence) for rule in _RULES)), None)
    if ruling is None:
        return Ruling("inconclusive", _why_unclear(evidence))
    if ruling.regime == "catastrophic":
        return ruling
    if evidence.curves.broke_down:
        return Ruling("inconclusive", "The fits broke down at the largest sizes.")
    if evidence.signal_kept.low < _NEAR_CHANCE:
        return Ruling("inconclusive", "The error is too near chance for noise to show its cost.")
    return ruling


def _catastrophe(e: Evidence) -> Ruling | None:
    if e.signal_kept.high < _NEAR_CHANCE and e.signal_gained.low < _NEAR_CHANCE / 3:
        return Ruling(
            "catastrophic", "The error is near chance, and more data does not clearly lower it."
        )
    if _lets_go(e.unfitted) or _near_linear_peak(e):
        return None
    cost = e.cost
    if cost.scatter > _WILD_SCATTER and cost.last.value > _WILD_COST and cost.trend.high > _RISE:
        return Ruling(
            "catastrophic",
            f"The {_cost(e)} is {cost.last.value:.3g} times the noise, and differs so widely "
            "between seeds that its mean is unlikely to be finite.",
        )
    # 1-NN passes on all the noise, so anything milder may yet level off.
    worse_than_labels = e.level.low > 1 if e.curves.chance is None else e.signal_kept.high < 1
    # An error rate saturates at chance, while the scores behind it go on growing.
    amplifies = e.score_cost.last.low > _WILD_COST and _grows(e.score_cost) and cost.trend.low > 0
    if worse_than_labels and (_grows(cost) or amplifies):
        return Ruling("catastrophic", f"The {_cost(e)} {_movement(cost.trend)}.")
    return None


def _underfits(e: Evidence) -> Ruling | None:
    # A loss with a dead zone stalls only without noise, so the noisy risk must have stalled too.
    if e.bias_share > _MOSTLY_BIAS and has_stalled(e.baseline) and e.excess.trend.low < _STALLED:
        return Ruling("tempered", "The learner underfits: its risk has stalled above the best.")
    return None


def _noise_stays(e: Evidence) -> Ruling | None:
    regularised = _lets_go(e.unfitted) and e.unfitted.last.low < 1
    if regularised or (_grows(e.baseline) and e.baseline.last.low > _ROUND_OFF):
        return None
    if _is_steady(e.cost, e):
        return Ruling(
            "tempered", f"The {_cost(e)} is close to level, at n^{e.cost.trend.value:z.2f}."
        )
    fading = e.cost.trend.value < 0 and e.level.low > 0
    if fading and _holds_noise(e.unfitted) and _is_steady(e.score_cost, e):
        return Ruling(
            "tempered",
            f"The {_cost(e)} {_movement(e.cost.trend)}, but a steady "
            f"{e.score_cost.last.value:.1%} of the noise reaches the scores behind the model's "
            "decisions, so it should level off above zero.",
        )
    return None


def _noise_fades(e: Evidence) -> Ruling | None:
    adds_error = e.curves.chance is None and e.unfitted.last.value > _WORSE_THAN_UNFITTED
    if adds_error or e.level.high < -_NEGLIGIBLE_COST:
        return None
    negligible = e.level.high < _NEGLIGIBLE_COST and not (
        e.level.low > 0 and e.cost.trend.value > _SLOW_FALL
    )
    # The reason names the curve that was seen to fall, since the others may not.
    subject, trend = f"The {_cost(e)}", e.cost.trend
    if _holds_noise(e.unfitted):
        # Tempered interpolators fall for a while too, after a peak, so ask for more.
        visible = e.cost
        if e.score_cost.last.known:
            visible, subject, trend = e.score_cost, "The noise in the scores", e.score_cost.trend
        fades = _falls(visible, FAST_FALL) and not e.has_peaked and e.level.high < 1
        fades = fades or (negligible and visible.last.high < _NEGLIGIBLE_COST / 4)
    else:
        fades = negligible or any(_falls(curve, 2 * _SLOW_FALL) for curve in (e.cost, e.excess))
        if fades and not _falls(e.cost, 2 * _SLOW_FALL):
            subject, trend = "The excess risk", e.excess.trend
        if not fades and _lets_go(e.unfitted):
            # Under a ridge the cost may rise first, and an error rate is too coarse to show it.
            after_peak = (
                e.cost.recent.high < 2 * _SLOW_FALL and e.cost.recent.value < e.cost.early.value
            )
            in_scores = e.cost.trend.high < 0 and _falls(e.score_cost, 2 * _SLOW_FALL)
            fades = after_peak or in_scores
            if after_peak:
                subject, trend = f"Over the largest sizes, the {_cost(e)}", e.cost.recent
    if not fades:
        return None

    reason = f"{subject} {_movement(trend)}"
    if negligible:
        reason = f"The added noise costs under {_NEGLIGIBLE_COST} per unit, too little to matter"
    if e.curves.bayes_risk is None:
        if e.beats_constant:
            return Ruling("benign", f"{reason}.")
        return Ruling(
            "inconclusive",
            f"{reason}, but without added noise the learner does not clearly beat a constant "
            "predictor, and one that ignores its data pays nothing for noise.",
        )
    if (
        e.curves.baseline is None
        or e.baseline.last.low <= _ROUND_OFF
        or _falls(e.baseline, 2 * _SLOW_FALL)
    ):
        return Ruling("benign", f"{reason}, and the risk is heading for the Bayes risk.")
    return Ruling(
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
    cost = f"{_cost(e)} {_movement(e.cost.trend)}"
    if _lets_go(e.unfitted):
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


# What a curve is doing.


def has_stalled(baseline: Shape) -> bool:
    """Whether a baseline risk is above zero and has stopped moving."""
    recent = baseline.recent
    level = abs(recent.value) < _STALLED / 2 and recent.low > -_STALLED and recent.high < _STALLED
    return level and baseline.last.low > _ROUND_OFF


def _grows(curve: Shape) -> bool:
    return (
        curve.trend.value > _RISE and curve.trend.low > _RISE / 2 and curve.recent.value > _RISE / 2
    )


def _falls(curve: Shape, rate: float) -> bool:
    """Faster than n^rate, and without the flattening that precedes a floor."""
    early, recent = curve.early.value, curve.recent
    # A fast fall may wobble by chance. A slow one gets no such benefit of the doubt.
    flattens = recent.value > _FLATTER * early and (
        recent.low > curve.trend.value or recent.value > FAST_FALL
    )
    return curve.trend.high < rate and recent.value < rate and not flattens


def _is_steady(curve: Shape, e: Evidence) -> bool:
    slowest_benign = 2 / math.log(float(e.sizes[0]) * float(e.sizes[-1]))
    band, reach = _STEADY_BAND * slowest_benign, _STEADY_INTERVAL * slowest_benign
    rise = _STEADY_RISE
    if leans := _leans_on_each_label(e.unfitted):
        band, reach, rise = reach, 1.5 * reach, 2 * rise
    elif e.signal_kept.low > _FAR_FROM_CHANCE:
        rise = 2 * rise
    trend, recent = curve.trend, curve.recent
    # Smooth kernels in many dimensions creep up for long before they explode. Error rates, which
    # are bounded, rise to their level as the baseline error falls.
    creeps = e.curves.chance is None and (
        (trend.low > 0 and recent.value > 0) or min(trend.value, recent.value) > _CREEP
    )
    return (
        -band < trend.value < rise / 1.5
        and -reach < trend.low
        and trend.high < rise
        and not (recent.high < -band or recent.low > rise / 2 or (creeps and not leans))
        and curve.last.low > 0
    )


def _leans_on_each_label(unfitted: Shape) -> bool:
    """Whether the fit takes a large and steady share of each label, yet does not interpolate."""
    return _PARTLY_FITTED[0] < unfitted.last.value < _PARTLY_FITTED[1] and (
        unfitted.trend.value < _STALLED / 2
    )


def _lets_go(unfitted: Shape) -> bool:
    """Whether the fit follows its noisy labels ever less closely, as it does under a ridge."""
    rises = unfitted.trend.low > _LEAST_RISE and unfitted.recent.value > _LEAST_RISE
    return rises and _ROUND_OFF < unfitted.last.value < _WORSE_THAN_UNFITTED


def _holds_noise(unfitted: Shape) -> bool:
    """Whether the fit keeps absorbing a share of the noise, as an interpolator does."""
    return unfitted.last.high < _ALL_BUT_UNFITTED and not _lets_go(unfitted)


def _movement(trend: Estimate) -> str:
    """Such as "falls like n^-0.52". The verb follows the exponent as it is printed."""
    if not trend.known:
        return "has no measurable trend"
    exponent = round(trend.value, 2)
    verb = "falls" if exponent < 0 else "grows" if exponent > 0 else "stays level"
    return f"{verb} like n^{exponent:z.2f}"
