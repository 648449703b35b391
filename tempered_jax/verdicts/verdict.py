"""The verdict record, and how it reads."""

import dataclasses
import math
import textwrap
from typing import Any

from .display import summary_html
from .estimates import UNKNOWN, Estimate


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

    def _repr_html_(self) -> str:
        return summary_html(self)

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
