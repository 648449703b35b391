"""The verdict on a profile: measurement first, then what theory adds."""

import collections
import dataclasses
import math
import textwrap
from html import escape
from typing import Any

import xarray as xr

from .._checks import check_choice
from .cells import checked_profile
from .estimates import UNKNOWN, Estimate, mean
from .evidence import Evidence, NothingToJudge, gather, read_curves
from .rules import FAST_FALL, Ruling, has_stalled, judge

_INTERPOLATION_SHARE = 0.01
_USEFUL_MARGIN = 0.05  # an interval on the trend this narrow can tell the regimes apart
_CLEAR_TREND = 3  # in half-widths of its interval
_MOST_NOTES = 3


CAVEAT = (
    "This prices noise that was added on top of whatever errors the labels already have. "
    "It does not say how many of them are wrong now."
)

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
_REGIMES = {
    "benign": ("#009e73", "The harm from wrong labels fades as the data grows."),
    "tempered": ("#e69f00", "Wrong labels do lasting harm, which more data will not remove."),
    "catastrophic": ("#d55e00", "Wrong labels can ruin this model, however much data it gets."),
    "inconclusive": ("#7a8490", "These runs cannot tell if more data cures wrong labels."),
}
# For a regime that rests on theory, or on something other than what the added noise costs.
_IN_THE_LIMIT = {
    "benign": "Given enough data, wrong labels should do this model little harm.",
    "tempered": "More data is not expected to bring this model to the best possible error.",
    "catastrophic": "More data is not expected to make this model usable on noisy labels.",
}


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A regime with its evidence. Intervals are 90%, and whatever is unknown is None or NaN.

    Attributes:
        regime: "benign", "tempered", "catastrophic" or "inconclusive".
        basis: "measurement", "theory" or "measurement and theory".
        evidence: Why, in a sentence or two.
        judged: The excess risk, or the cost of noise over the labels as given.
        advice: For an inconclusive measurement, the run that would help.
        sizes: The sizes that the measured regime rests on. `noise` gives the levels.
        trend: The exponent b in cost ∝ n^b. An error rate is first turned into odds against chance.
        level: The risk that noise adds at the largest size, per unit of noise.
        clean_risk: The mean risk without added noise at the largest size.
    """

    regime: str
    basis: str
    evidence: str
    measured_regime: str
    loss: str
    judged: str
    advice: str | None = None
    theory_regime: str | None = None
    theory_level: float = math.nan
    sizes: tuple[int, ...] = ()
    noise: tuple[float, ...] = ()
    seeds: int = 0
    trend: Estimate = UNKNOWN
    level: Estimate = UNKNOWN
    interpolates: bool | None = None
    clean_risk: Estimate = UNKNOWN
    clean_stalled: bool | None = None
    beats_constant: bool | None = None
    notes: tuple[str, ...] = ()

    def facts(self) -> dict[str, str]:
        """The supporting figures, as headings and text."""
        facts = {"Judged": f"{self.judged}, in {self.loss}"}
        if self.sizes:
            facts["Over"] = (
                f"n = {self.sizes[0]:,} to {self.sizes[-1]:,}; noise "
                f"{', '.join(f'{level:g}' for level in self.noise)}; {self.seeds} seeds; "
                "90% intervals in brackets"
            )
        if self.level.known:
            facts["Level"] = f"{self.level} per unit of noise at n = {self.sizes[-1]:,}"
        if self.trend.known:
            odds = ", relative to the distance from chance" * (self.loss == "classification error")
            facts["Trend"] = f"n to the power {self.trend}{odds}"
        if self.interpolates is not None:
            facts["Fit"] = ("interpolates" if self.interpolates else "does not interpolate") + (
                " the noisy training labels"
            )
        if self.clean_risk.known:
            remarks = [
                f"mean {self.clean_risk} without added noise",
                "stalled" if self.clean_stalled else "not seen to stall",
            ]
            if self.beats_constant is not None:
                lead = "beats" if self.beats_constant else "does not clearly beat"
                remarks.append(f"{lead} a constant predictor")
            facts["Baseline"] = "; ".join(remarks)
        if self.theory_regime is not None:
            limit = f", tending to {self.theory_level:.3g} per unit of noise"
            facts["Theory"] = self.theory_regime + limit * math.isfinite(self.theory_level)
        if self.advice:
            facts["Next run"] = self.advice
        return facts

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold: what is unknown or infinite is None."""
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    def headline(self) -> str:
        """What the regime means. It claims a harm or a fall only if the figures show one."""
        level, trend = self.level, self.trend
        shown = {
            "benign": trend.value < 0,
            "tempered": level.low > 0 and trend.value > FAST_FALL,
            "catastrophic": level.low > 0 or level.value > 1,
        }
        if shown.get(self.regime, True):
            return _REGIMES[self.regime][1]
        blameless = self.measured_regime in ("tempered", "catastrophic") and level.low <= 0
        return _IN_THE_LIMIT[self.regime] + " The added noise may not be the cause." * blameless

    def _repr_html_(self) -> str:
        """A fragment that needs no style sheet, and takes its text colour from the page."""
        colour, meaning = _REGIMES[self.regime][0], self.headline()
        facts = [("Basis", self.basis), *self.facts().items()]
        rows = "".join(
            f'<dt style="float:none;width:auto;font-weight:600">{escape(heading)}</dt>'
            f'<dd style="float:none;width:auto;margin:0 0 .4em">{escape(text)}</dd>'
            for heading, text in [*facts, *(("Note", note) for note in self.notes)]
        )
        return (
            f'<div class="verdict" style="border-left:6px solid {colour};background:{colour}18;'
            'padding:.8em 1.1em;max-width:56em;line-height:1.45">'
            '<p style="margin:0 0 .5em;font-size:1.25em">'
            f"<strong>{self.regime.capitalize()}.</strong> {meaning}</p>"
            f'<p style="margin:0 0 .5em">{escape(self.evidence)}</p>'
            f'<p style="margin:0 0 .5em">{CAVEAT}</p>'
            '<details><summary style="cursor:pointer;display:list-item">'
            "The figures behind it</summary>"
            f'<dl style="margin:.5em 0 0">{rows}</dl></details></div>'
        )

    def __str__(self) -> str:
        rows = [*self.facts().items(), *(("Note", note) for note in self.notes)]
        lines = [f"Verdict: {self.regime} (from {self.basis})", textwrap.fill(self.evidence, 96)]
        for heading, text in rows:
            lines.append(
                textwrap.fill(
                    text, 96, initial_indent=f"  {heading:<12}", subsequent_indent=" " * 14
                )
            )
        return "\n".join(lines)


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return dict(zip(value._fields, map(_plain, value), strict=True)) if value.known else None
    if isinstance(value, tuple):
        return list(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
        evidence = gather(curves := read_curves(profile, metric, greater_is_better))
    except NothingToJudge as lack:
        return dataclasses.replace(verdict, evidence=lack.args[0], advice=lack.args[1])

    ruling = judge(evidence)
    verdict = dataclasses.replace(
        verdict,
        regime=ruling.regime,
        measured_regime=ruling.regime,
        evidence=f"Measured from n = {evidence.sizes[0]:,} to {evidence.sizes[-1]:,}: "
        f"{ruling.reason[0].lower()}{ruling.reason[1:]}",
        advice=_advice(ruling, evidence, profile.attrs.get("max_size", math.inf)),
        sizes=tuple(evidence.sizes.tolist()),
        noise=tuple(curves.levels.tolist()),
        seeds=curves.cost.shape[1],
        trend=evidence.cost.trend,
        level=evidence.level,
        interpolates=evidence.train_share < _INTERPOLATION_SHARE,
    )
    if curves.baseline is None:
        return verdict
    return dataclasses.replace(
        verdict,
        clean_risk=mean(-curves.baseline[-1] if greater_is_better else curves.baseline[-1]),
        clean_stalled=has_stalled(evidence.baseline),
        beats_constant=evidence.beats_constant,
    )


def _advice(ruling: Ruling, evidence: Evidence, max_size: float) -> str | None:
    if ruling.regime != "inconclusive":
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
