"""A verdict, and how it reads as text, HTML and JSON."""

import dataclasses
import math
import textwrap
from html import escape
from typing import Any

from .estimates import UNKNOWN, Estimate, plain
from .model import REGIMES

_FAST_FALL = -0.35

CAVEAT = (
    "The verdict prices noise that was added on top of whatever errors the labels already have. "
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
        probabilities: Of the three regimes. The verdict is one that reaches 95%.
        limit: What `level` tends to as n → ∞: 0 if benign, and infinite for a catastrophic
            squared error.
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
    probabilities: dict[str, float] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(REGIMES, 1 / 3), hash=False
    )
    limit: Estimate = UNKNOWN

    @property
    def leaning(self) -> str | None:
        """The most probable regime, decided or not. None if nothing favours one."""
        first, second, _ = sorted(REGIMES, key=lambda regime: -self.probabilities[regime])
        return first if self.probabilities[first] > self.probabilities[second] else None

    def facts(self) -> dict[str, str]:
        """The supporting figures, as headings and text."""
        facts = {"Judged": f"{self.judged}, in {self.loss}"}
        if self.sizes:
            facts["Over"] = (
                f"n = {self.sizes[0]:,} to {self.sizes[-1]:,}; noise "
                f"{', '.join(f'{level:g}' for level in self.noise)}; {self.seeds} seeds; "
                "90% intervals in brackets"
            )
        if self.leaning:
            facts["Probability"] = ", ".join(
                f"{regime} {math.floor(100 * share)}%" if share > 0.01 else f"{regime} under 1%"
                for regime, share in self.probabilities.items()
            )
        if self.level.known:
            facts["Level"] = f"{self.level} per unit of noise at n = {self.sizes[-1]:,}"
        if self.limit.known and self.limit.low == self.limit.high:
            facts["Limit"] = f"{self.limit.value:.3g} per unit of noise".replace("inf", "∞")
        elif self.limit.known:
            facts["Limit"] = f"{self.limit} per unit of noise".replace("inf", "∞")
        if self.trend.known:
            odds = ", relative to the distance from chance" * (self.loss == "classification error")
            power = "{:z.2f} ({:z.2f} to {:z.2f})".format(*self.trend)
            facts["Trend"] = f"n to the power {power}{odds}"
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
        return plain(vars(self) | {"leaning": self.leaning})

    def headline(self) -> str:
        """What the regime means. It claims a harm or a fall only if the figures show one."""
        level, trend = self.level, self.trend
        shown = {
            "benign": trend.value < 0,
            "tempered": level.low > 0 and trend.value > _FAST_FALL,
            "catastrophic": level.low > 0 or level.value > 1,
        }
        if self.regime == "inconclusive" and self.leaning and self.basis == "measurement":
            share = math.floor(100 * self.probabilities[self.leaning])  # 94.9 is not decided
            return f"{_REGIMES[self.regime][1]} They lean to {self.leaning}, at {share}%."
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
            lines += textwrap.wrap(f"  {heading:<12}{text}", 96, subsequent_indent=" " * 14)
        return "\n".join(lines)
