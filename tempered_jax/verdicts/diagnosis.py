"""The verdict on a profile: measurement first, then what theory adds."""

import collections
import dataclasses
import math

import xarray as xr

from .._checks import check_choice
from .curves import NothingToJudge, checked_profile, extract
from .estimates import mean
from .evidence import Evidence, gather
from .rules import Finding, judge
from .shapes import has_stalled
from .verdict import Verdict

_INTERPOLATION_SHARE = 0.01
_USEFUL_MARGIN = 0.05  # an interval on the trend this narrow can tell the regimes apart
_CLEAR_TREND = 3  # in half-widths of its interval
_MOST_NOTES = 3


def diagnose(
    profile: xr.Dataset,
    metric: str = "risk",
    *,
    greater_is_better: bool = False,
    use_theory: bool = True,
) -> Verdict:
    """Say whether the procedure behind a noise profile is benign, tempered or catastrophic.

    The answer is "inconclusive" unless the evidence favours one. docs/verdict.md gives the method.

    Args:
        metric: The name of one of the profile's own `metrics`, to judge in place of the risk.
        greater_is_better: For a metric such as AUC, which noise lowers.
        use_theory: Whether to heed the limit that the profile carries, if it carries one.
    """
    profile = checked_profile(profile, "train_risk")
    names = [str(name).removeprefix("test_") for name in profile if str(name).startswith("test_")]
    check_choice("metric", metric, names)
    if metric == "risk" and greater_is_better:
        raise ValueError("greater_is_better is for a metric of your own. A lower risk is better.")

    verdict = _measured(profile, metric, greater_is_better)
    if metric != "risk":
        # A bounded metric also stays level once it has sunk to the value of guessing.
        at_chance = "n_classes" in profile.attrs and verdict.regime == "tempered"
        if at_chance and _measured(profile, "risk", False).regime == "catastrophic":
            reason = "The metric is level, but by classification error the learner is catastrophic."
            return dataclasses.replace(
                verdict, regime="inconclusive", measured_regime="inconclusive", evidence=reason
            )
        return verdict
    return _with_theory(verdict, profile) if use_theory else verdict


def _measured(profile: xr.Dataset, metric: str, greater_is_better: bool) -> Verdict:
    knows_bayes = metric == "risk" and "bayes_risk" in profile.attrs
    verdict = Verdict(
        regime="inconclusive",
        basis="measurement",
        evidence="",
        measured_regime="inconclusive",
        loss=profile.attrs.get("loss", "the profile's risk") if metric == "risk" else metric,
        judged="the excess over the Bayes risk"
        if knows_bayes
        else "what the added noise costs over the labels as given, paired by seed",
        notes=_cell_notes(profile),
    )
    try:
        evidence = gather(curves := extract(profile, metric, greater_is_better))
    except NothingToJudge as lack:
        return dataclasses.replace(verdict, evidence=lack.args[0], advice=lack.args[1])

    finding = judge(evidence)
    verdict = dataclasses.replace(
        verdict,
        regime=finding.regime,
        measured_regime=finding.regime,
        evidence=f"Measured from n = {evidence.sizes[0]:,} to {evidence.sizes[-1]:,}: "
        f"{finding.reason[0].lower()}{finding.reason[1:]}",
        advice=_advice(finding, evidence, profile.attrs.get("max_size", math.inf)),
        sizes=tuple(evidence.sizes.tolist()),
        noise=tuple(curves.levels.tolist()),
        seeds=curves.cost.shape[1],
        trend=evidence.cost.trend,
        level=evidence.level,
        interpolates=evidence.train_share < _INTERPOLATION_SHARE,
    )
    if curves.clean is None:
        return verdict
    return dataclasses.replace(
        verdict,
        clean_risk=mean(-curves.clean[-1] if greater_is_better else curves.clean[-1]),
        clean_stalled=has_stalled(evidence.clean),
        beats_constant=evidence.beats_constant,
    )


def _advice(finding: Finding, evidence: Evidence, max_size: float) -> str | None:
    if finding.regime != "inconclusive":
        return None
    trend, seeds, largest = evidence.cost.trend, evidence.curves.cost.shape[1], evidence.sizes[-1]
    runs = []
    # More seeds cannot tell where a clear rise or fall will end.
    is_clear = abs(trend.value) > _CLEAR_TREND * (trend.high - trend.value)
    if not (is_clear or trend.high - trend.value < _USEFUL_MARGIN):
        runs.append(f"{4 * seeds} seeds")
    if evidence.curves.broke_down:
        runs.append(f"more sizes below n = {largest:,}")
    elif largest < max_size:
        runs.append(f"sizes up to n = {min(8 * largest, max_size):,}")
    if not runs:
        return "Every training example is in use, so only more data can settle it."
    return f"Run {', and '.join(runs)}."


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
    return dataclasses.replace(
        verdict,
        regime=regime,
        basis=basis,
        evidence=evidence,
        advice="Run larger sizes: the limit may set in late." if disagree else verdict.advice,
        theory_regime=known,
        theory_level=float(profile.attrs.get("theory_level", math.nan)),
    )
