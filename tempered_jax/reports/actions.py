"""The advice in words: how many labels are wrong, and which action gains most."""

import math
from collections.abc import Iterator

from ..inference.advice import ACTIONS
from ..inference.estimates import Estimate
from ..inference.findings import Finding
from .wording import metric_name, show_number

QUESTION = "Relabel, collect more, or regularise?"
_SHARES = ("accuracy", "balanced_error", "balanced_accuracy")
_DOING = {
    "relabel": "relabelling",
    "double_data": "doubling the data",
    "regularise": "regularising",
}


class Actions:
    """One model's advice, by its leading metric unless another is named."""

    def __init__(self, finding: Finding, metric: str | None = None) -> None:
        assert finding.advice is not None
        self._finding, self._whole = finding, finding.advice
        self._metric = metric or next(iter(self._whole.metrics), "risk")
        self._has_classes = "n_classes" in finding.profile.attrs
        self.advice = self._whole.metrics.get(self._metric, self._whole)
        self.name = metric_name(finding.profile, self._metric)
        self.is_share = self._has_classes and self._metric in ("risk", *_SHARES)
        self.is_bound = self.advice.basis == "bound"

    def others(self) -> list["Actions"]:
        names = [*self._whole.metrics, "risk"]
        return [Actions(self._finding, name) for name in names if name != self._metric]

    def gains(self) -> list[tuple[str, Estimate, bool]]:
        """Each action's name, its gain, and whether that is only an upper limit."""
        advice = self.advice
        names = "Relabel every row", "Double the data", "Regularise"
        rows = [(x, advice.gains[action], False) for x, action in zip(names, ACTIONS, strict=True)]
        rows[0] = (*rows[0][:2], self.is_bound)
        return [*rows, (f"Check {advice.checked:,} suspects", advice.checked_gain, self.is_bound)]

    def headline(self) -> str:
        advice = self.advice
        if best := advice.best:
            verb = {
                "relabel": "Relabel",
                "double_data": "Collect more data",
                "regularise": f"Regularise, with {advice.remedy}",
            }[best]
            rest = " and ".join(f"{self._gain(x)} from {_DOING[x]}" for x in advice.ranking[1:])
            does = "doubling it" if best == "double_data" else "that"
            gain = self._gain(best)
            return f"{verb}: {does} would improve the {self.name} by {gain}, against {rest}."
        if not advice.ranking:
            return f"The actions cannot be ranked: the {self.name} could not be estimated."
        why = ", since their intervals overlap" * (len(advice.ranking) > 1)
        if self.is_bound:
            why = " without an audit"
        elif not any(gain.low > 0 for gain in advice.gains.values()):
            why = ", and none is sure to help"
        # A bound goes last, or its "at most" would seem to cover the others.
        order = sorted(advice.ranking, key=lambda x: self.is_bound and x == "relabel")
        gains = [f"{self._gain(x)} from {_DOING[x]}" for x in order]
        listed = " and ".join(filter(None, [", ".join(gains[:-1]), gains[-1]]))
        return f"The actions cannot be ranked{why}: the gain in {self.name} is {listed}."

    def details(self) -> Iterator[str]:
        advice, whole = self.advice, self._whole
        yield self._errors()
        if advice.basis == "rate":
            yield "A rate does not say which labels are wrong, so these figures are rough."
        if advice.risk.known:
            yield (
                f"Trained on {advice.rows:,} rows as they are labelled, the model's {self.name} "
                f"against true labels is {self._level()}."
            )
        if advice.checked_gain.known and advice.error_rate.value:
            gain = advice.checked_gain
            amount = f"at most {self.amount(gain.high)}" if self.is_bound else self._ranged(gain)
            yield (
                f"Correcting only the {advice.checked:,} most suspect rows would gain {amount}. "
                "rows-to-check.csv lists them."
            )
        if advice.remedy:
            yield f"Regularising means setting {advice.remedy}."
        else:
            yield "No remedy was tried, so regularising has no estimate."
        if count := len(whole.rows_to_audit.get("row", ())):
            yield (
                f"To {'settle' if self.is_bound else 'narrow'} this, audit the {count:,} random "
                "rows in rows-to-audit.csv. Put their true labels in a new column, and give it "
                "as --audited."
            )
        if '"spread"' in self._finding.profile.attrs.get("task_settings", ""):
            yield "Errors are shares of the target's standard deviation; squared, of its variance."
        yield from whole.remarks

    def table(self) -> list[list[str]]:
        rows = [["Action", "Gain", "90% interval"]]
        for name, gain, is_limit in self.gains():
            value, low, high = map(self.number, gain)
            cells = [f"at most {value}", "a bound"] if is_limit else [value, f"{low} to {high}"]
            rows.append([name, *(cells if gain.known else ["no estimate", ""])])
        return rows

    def number(self, gain: float) -> str:
        """To the third digit of the risk or the largest gain, and no further."""
        sizes = [abs(x.value) for x in (self.advice.risk, *self.advice.gains.values()) if x.known]
        order = math.floor(math.log10(max(sizes, default=0) or 1))
        form = f"z,.{max(0, 2 - order)}f" if -5 < order < 9 else "z.2e"
        return (f"{100 * gain:z.1f}" if self.is_share else format(gain, form)).replace("-", "−")

    def amount(self, gain: float) -> str:
        return self.number(gain) + " points" * self.is_share

    def _gain(self, action: str) -> str:
        limit = "at most " * (self.is_bound and action == "relabel")
        return limit + self.amount(self.advice.gains[action].value)

    def _ranged(self, gain: Estimate) -> str:
        return f"{self.amount(gain.value)} ({self.number(gain.low)} to {self.number(gain.high)})"

    def _level(self) -> str:
        value, low, high = (self.number(x) + "%" * self.is_share for x in self.advice.risk)
        if self.is_bound:
            return f"{value} if they are right, and in any case {low} to {high}"
        return f"{value} ({low} to {high})"

    def _errors(self) -> str:
        advice = self.advice
        show = "{:.1%}".format if self._has_classes else show_number
        value, low, high = map(show, advice.error_rate)
        if self.is_bound:
            claim, cause = f"The labels' errors have a variance of at most {high}", "other scatter"
            if self._has_classes:
                claim, cause = f"At most {high} of the labels are wrong", "classes that overlap"
            return (
                f"{claim}. That is a bound: without an audit, errors look like {cause}, and there "
                "may be none. It misses errors that follow a pattern, such as one-way ones."
            )
        amount, source = value, "As you stated"
        if advice.basis == "audit":
            amount, source = f"{value} ({low} to {high})", f"By {advice.audited:,} audited rows"
        if self._has_classes:
            return f"{source}, {amount} of the labels are wrong."
        return f"{source}, the labels' errors have a variance of {amount}."
