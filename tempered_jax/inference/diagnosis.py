"""From a profile to its verdict: the model's probabilities, then what theory adds."""

import collections
import dataclasses
import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from . import laws
from .cells import checked_profile, statuses
from .curves import NothingToJudge, Reading
from .design import Run, information
from .estimates import CONFIDENCE, UNKNOWN, Estimate, from_draws, mean, typical
from .model import NEVER_SURE, REGIME_OF, REGIMES, Posterior, beats_constant, mixture
from .verdict import Verdict

DECIDED = 0.95  # the probability that a regime needs
_BROKEN = ["singular", "diverged", "round_off", "failed"]
_INTERPOLATION_SHARE = 0.01
_NEGLIGIBLE_COST = 0.02
_TREND_SPAN = 16
_STALLED = 0.9  # of the baseline, if that much should be left at 8 times the size
_WORTH_RUNNING = 0.2  # the share of the doubt that a run must be expected to remove
_MOST_NOTES = 3


def diagnose(
    profile: xr.Dataset,
    metric: str = "risk",
    *,
    greater_is_better: bool = False,
    use_theory: bool = True,
) -> Verdict:
    """Say whether the procedure behind a noise profile is benign, tempered or catastrophic.

    The answer is "inconclusive" unless one is 95% probable. docs/verdict.md gives the method.

    Args:
        metric: The name of one of the profile's own `metrics`, to judge in place of the risk.
        greater_is_better: For a metric such as AUC, which noise lowers.
        use_theory: Whether to heed the limit that the profile carries, if it carries one.
    """
    profile = checked_profile(profile, "train_risk")
    reading = Reading.of(profile, metric, greater_is_better)
    verdict = Verdict(
        regime="inconclusive",
        basis="measurement",
        evidence="",
        measured_regime="inconclusive",
        loss=profile.attrs.get("loss", "the profile's risk") if metric == "risk" else metric,
        judged="what the added noise costs over the labels as given, paired by seed"
        if reading.bayes_risk is None
        else "the excess over the Bayes risk",
        notes=_cell_notes(profile),
    )
    try:
        posterior = Posterior.of(reading.judged())
        verdict = _measured(verdict, profile, posterior, greater_is_better)
    except NothingToJudge as lack:
        posterior = None
        verdict = dataclasses.replace(verdict, evidence=lack.args[0], advice=lack.args[1])
    if use_theory and metric == "risk":
        verdict = _with_theory(verdict, profile)
    if posterior is None:
        return verdict
    return dataclasses.replace(verdict, limit=_limit(posterior, verdict.probabilities))


class Ruling(NamedTuple):
    probabilities: np.ndarray
    doubt: str = ""  # what the curves cannot show


def judge(profile: xr.Dataset, posterior: Posterior) -> Ruling:
    """The model's probabilities, less what is known to lie outside its curves."""
    r, beliefs = posterior.reading, posterior.beliefs
    regimes, features = beliefs.regimes, profile.attrs.get("features", 0)
    if beliefs.guesses > 0.5:
        return Ruling(regimes)
    if typical(r.plain_cost()[r.usable][-1]).high < -_NEGLIGIBLE_COST * r.unit:
        return Ruling(
            np.full(3, 1 / 3),
            "The added noise seems to improve the result. If this is a metric of your own where "
            "more is better, say so with greater_is_better.",
        )
    if broke_down(profile, posterior) and regimes[2] < DECIDED:
        doubt = "The fits broke down at the largest sizes, as a catastrophic learner's may."
        return Ruling((regimes + np.array([0, 0, 1])) / 2, doubt)
    if features / 4 <= r.sizes[r.usable][-1] <= 2 * features and regimes[2] > 0.5:
        doubt = "But n is near the number of features, where least squares peaks and then recovers."
        return Ruling(regimes + regimes[2] * np.array([1, 0, -1]) / 2, doubt)
    return Ruling(regimes)


def broke_down(profile: xr.Dataset, posterior: Posterior) -> bool:
    """Whether fits at sizes beyond the judged ones failed, were singular or diverged."""
    r = posterior.reading
    status = statuses(profile).sel(noise=r.levels[r.levels > 0])
    return bool((status.isin(_BROKEN) & (status["n"] > r.sizes[r.usable][-1])).any())


def _measured(verdict: Verdict, profile: xr.Dataset, posterior: Posterior, turned: bool) -> Verdict:
    r, ruling = posterior.reading, judge(profile, posterior)
    sizes, last = r.sizes[r.usable], np.flatnonzero(r.usable)[-1]
    is_decided = ruling.probabilities.max() >= DECIDED
    regime = REGIMES[ruling.probabilities.argmax()] if is_decided else "inconclusive"
    train_share = np.nanmean(r.noisy(r.train_risk)[last] / r.noisy(r.noise)[last])
    verdict = dataclasses.replace(
        verdict,
        regime=regime,
        measured_regime=regime,
        probabilities=dict(zip(REGIMES, ruling.probabilities.tolist(), strict=True)),
        evidence=f"Measured from n = {sizes[0]:,} to {sizes[-1]:,}: {_reason(posterior)}. "
        f"{ruling.doubt}".strip(),
        advice=None if is_decided else _advice(profile, posterior),
        sizes=tuple(sizes.tolist()),
        noise=tuple(r.levels[r.levels > 0].tolist()),
        seeds=int(np.sum(~np.isnan(r.loss[0]).all(axis=0))),
        trend=_trend(posterior, "cost"),
        level=typical(r.plain_cost()[last]),
        interpolates=bool(train_share < _INTERPOLATION_SHARE),
    )
    if not r.has_baseline:
        return verdict
    clean, beats = r.loss[0, last], beats_constant(r, last)
    later = np.median(posterior.draw_baseline(8 * sizes[-1]))
    return dataclasses.replace(
        verdict,
        clean_risk=mean(1 - clean if turned else clean),
        clean_stalled=bool(later > _STALLED * np.nanmean(clean) > (r.bayes_risk or 0)),
        beats_constant=None if beats is None else beats > (1 + CONFIDENCE) / 2,
    )


def _trend(posterior: Posterior, name: str) -> Estimate:
    """Over the last sixteenfold growth in n. A curve that was never told from 0 has none."""
    if name not in posterior.fits:
        return UNKNOWN
    sizes, means, errors, _ = posterior.fits[name].curve
    recent = sizes >= min(sizes[-1] / _TREND_SPAN, sizes[-2])
    if not (means > 2 * errors)[recent].any():
        return UNKNOWN
    return from_draws(posterior.trend(name, sizes[recent][[0, -1]]))


def _reason(posterior: Posterior) -> str:
    """It says only what the curves show. The probabilities say what follows from that."""
    r, beliefs = posterior.reading, posterior.beliefs
    if beliefs.guesses > 0.5:
        return "the error is that of guessing"
    cost = "the cost of noise" + " relative to the distance from chance" * (r.ceiling < math.inf)
    trend, curve = _trend(posterior, "cost"), posterior.fits["cost"].curve
    if curve.sizes[0] > max(r.sizes[r.usable][0], curve.sizes[-1] / _TREND_SPAN):
        cost = f"from n = {curve.sizes[0]:,} on, {cost}"
    parts = [f"{cost} {_movement(trend)}" if trend.known else f"{cost} is too small to measure"]
    if (scores := _trend(posterior, "scores")).known:
        parts.append(f"the noise in the scores {_movement(scores)}")
    if _trend(posterior, "fitted").high < 0 and beliefs.kinds[:2].sum() > 0.5:
        parts.append("the learner fits ever less of the noise")
    if beliefs.kinds[-1] > 0.5:
        parts.append("seeds differ so widely that the mean is unlikely to be finite")
    if beliefs.underfits * beliefs.kinds @ REGIME_OF[:, 0] > 1 - DECIDED:
        parts.append(
            "without added noise the learner does not clearly beat a constant predictor, and one "
            "that ignores its data pays nothing for noise"
            if r.bayes_risk is None
            else "the risk without added noise "
            f"{'has' if beliefs.underfits > DECIDED else 'may have'} stalled above the best"
        )
    return "; ".join(parts)


def _movement(trend: Estimate) -> str:
    """Such as "falls like n^-0.52". The verb follows the exponent as it is printed."""
    exponent = round(trend.value, 2)
    if abs(exponent) < 0.05:
        return f"is close to level, at n^{exponent:z.2f}"
    if trend.low <= 0 <= trend.high:
        return f"shows no clear trend, at about n^{exponent:.2f}"
    return f"{'falls' if exponent < 0 else 'grows'} like n^{exponent:.2f}"


def _limit(posterior: Posterior, probabilities: dict[str, float]) -> Estimate:
    r, beliefs = posterior.reading, posterior.beliefs
    # A learner that underfits is tempered, though its cost of noise vanishes.
    kinds = beliefs.kinds * (REGIME_OF @ [beliefs.underfits, 1, 0]) + 1e-12 * REGIME_OF[:, 1]
    far, error = posterior.fits["cost"].marginal(1e40)
    logs = mixture(posterior.weights("cost", kinds), np.where(laws.FATE, far, -np.inf), error)
    clean = np.nanmean(r.loss[0, r.usable][-1]) if r.bayes_risk is None else r.bayes_risk
    noise = np.nanmean(r.noisy(r.noise)[r.usable][-1])
    stays, worst = r.noisy_loss(clean, np.exp(logs), noise), r.ceiling
    benign, tempered, catastrophic = probabilities.values()
    weights = np.append(np.full(len(stays), tempered / len(stays)), [benign, catastrophic])
    return from_draws((np.append(stays, [clean, worst]) - clean).clip(0) / noise, weights)


def _advice(profile: xr.Dataset, posterior: Posterior) -> str:
    r = posterior.reading
    largest, seeds = int(r.sizes[r.usable][-1]), r.loss.shape[2]
    if broke_down(profile, posterior):
        return f"Fix what the notes name, or judge the sizes up to n = {largest:,} alone."
    size = min(8 * largest, profile.attrs.get("max_size", math.inf))
    runs = {f"{4 * seeds} seeds": Run(precision=3)}
    if size > largest:
        runs[f"sizes up to n = {size:,}"] = Run(tuple(np.geomspace(largest, size, 4)[1:]))
    gains = {name: information(posterior, run) for name, run in runs.items()}
    if size > largest or max(gains.values()) > _WORTH_RUNNING:
        best = [name for name, gain in gains.items() if gain > _WORTH_RUNNING] or [*runs][-1:]
        return f"Run {', or else '.join(sorted(best, key=lambda name: -gains[name]))}."
    return "Every training example is in use, so only more data can settle it."


def _cell_notes(profile: xr.Dataset) -> tuple[str, ...]:
    if "reason" not in profile:
        return ()
    reasons = collections.Counter(filter(None, profile["reason"].values.flat))
    return tuple(
        f"{count} of {profile['reason'].size} cells: {reason}"
        for reason, count in reasons.most_common(_MOST_NOTES)
    )


def _with_theory(verdict: Verdict, profile: xr.Dataset) -> Verdict:
    known, reason = (profile.attrs.get(f"theory_{name}") for name in ("regime", "reason"))
    if known is None:
        return verdict
    if known == "inconclusive":
        return dataclasses.replace(
            verdict, notes=(*verdict.notes, f"No limit from theory. {reason}")
        )
    if verdict.regime == "inconclusive":
        regime, basis, evidence = known, "theory", f"{reason} {verdict.evidence}"
    elif verdict.regime == known:
        regime, basis, evidence = known, "measurement and theory", verdict.evidence
    else:
        regime, basis = "inconclusive", "measurement and theory"
        evidence = (
            f"Theory says {known} in the limit, but these sizes look {verdict.regime}. "
            f"{reason} {verdict.evidence}"
        )
    disagree = regime == "inconclusive"
    sure = {name: 1 - 2 * NEVER_SURE if name == known else NEVER_SURE for name in REGIMES}
    between = {name: (sure[name] + verdict.probabilities[name]) / 2 for name in REGIMES}
    return dataclasses.replace(
        verdict,
        probabilities=between if disagree else sure,
        regime=regime,
        basis=basis,
        evidence=evidence,
        advice="Run larger sizes: the limit may set in late." if disagree else verdict.advice,
        theory_regime=known,
        theory_level=float(profile.attrs.get("theory_level", math.nan)),
    )
