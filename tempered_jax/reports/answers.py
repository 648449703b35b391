"""Three answers in plain words: what the noise costs, whether more data fixes it, what to do."""

import math
from collections.abc import Iterator

import numpy as np

from ..tasks import PreparedTask, Task
from ..verdicts.display import headline
from ..verdicts.wording import NO_RESULT, direction
from .changes import Change, Reading, risk_change
from .findings import Finding
from .readings import (
    centre_name,
    measured_sizes,
    show_labels,
    show_noise,
    show_number,
    show_risk,
    usual_noise,
)
from .remedies import Trial

# What each regime says of more data: if the printed extra error bears it out, and if it does not.
_MORE_DATA = {
    "benign": (
        "Yes, given enough of it.",
        "Not over these sizes, though the verdict expects little extra error in the end.",
    ),
    "tempered": (
        "Not entirely: the verdict expects some error to stay.",
        "No: it has not so far, and the verdict expects some error to stay.",
    ),
    "catastrophic": (
        "No: the harm grows with the data.",
        "The verdict does not expect it to, though the harm does not grow over these sizes.",
    ),
}


class Answers:
    """The answers for one model, at one moderate noise level and the largest sound size.

    That level is the report's choice. It says nothing of the user's labels, so no advice rests on
    it where there is a run without added noise.
    """

    def __init__(self, finding: Finding, task: Task | None) -> None:
        self._finding, self._profile = finding, finding.profile
        self._sizes, self._level = measured_sizes(self._profile), usual_noise(self._profile)
        self._paired = bool(self._sizes and self._level and 0 in self._profile["noise"])
        self._spread = task.spread if isinstance(task, PreparedTask) else None

    def by_question(self) -> dict[str, list[str]]:
        return {
            "What do wrong labels cost?": list(self._cost()),
            "Will more data fix it?": [*self._more_data(), *self._forecast()],
            "What should I do?": list(self._advice()),
        }

    def _cost(self) -> Iterator[str]:
        if not self._sizes:
            yield "That could not be measured, since most fits failed."
            yield from self._finding.verdict.notes
            return
        n, loss = self._sizes[-1], self._profile.attrs["loss"]
        noisy = self._at(self._level, n)
        opening = f"With {n:,} training examples and {self._noise_in_words()}, the {loss} is"
        if not self._paired:
            yield f"{opening} {self._show(noisy.centre)}."
            yield "To price the noise, run both the noise level 0 and one above it."
            return
        given = self._at(0, n)
        change = risk_change(given, noisy, self._profile)
        over = f" ({centre_name(self._profile)}s of {change.seeds} repeats)" * (change.seeds > 1)
        yield f"{opening} {change.after}, against {change.before} with the labels as given{over}."
        if self._spread is not None:
            yield (
                "In the target's own units, the root mean square error is "
                f"{self._in_units(noisy.centre)}, against {self._in_units(given.centre)}."
            )
        if change.firm < 0:
            yield "So here the added noise lowers the error."
        elif change.direction and not change.firm:
            yield "With these repeats, that difference could be chance."
        elif change.firm and (worth := self._examples_worth(noisy.centre)):
            yield f"These {n:,} examples teach it {worth} would with the labels as given."

    def _more_data(self) -> Iterator[str]:
        verdict = self._finding.verdict
        if not self._paired or len(self._sizes) < 2:
            advice = "To see that, run several sizes, each with and without added noise."
            yield headline(verdict) if verdict.regime in _MORE_DATA else advice
            return
        judged = [n for n in self._sizes[:-1] if n in verdict.sizes] or self._sizes
        small, large = judged[0], self._sizes[-1]
        early, late = (self._at(self._level, n).minus(self._at(0, n)) for n in (small, large))
        gap = Change.between(early, late, self._show)
        if NO_RESULT in (gap.before, gap.after):
            yield "These runs cannot say, since the error is infinite even without added noise."
            return
        if direction("0", gap.after) <= 0:
            yield f"At {large:,} examples, this much added noise leaves no extra error to fix."
        elif verdict.regime in _MORE_DATA:
            expected = 1 if verdict.regime == "catastrophic" else -1
            yield _MORE_DATA[verdict.regime][gap.direction != expected]
        else:
            yield (
                "It helps so far, but these runs cannot say if the extra error will go entirely.",
                "At this noise level the extra error shows no clear trend, so do not count on it.",
                "Not so far: the harm grows with the data, though it may yet level off or turn.",
            )[1 + gap.firm]
        yield (
            f"The added noise {self._effect(gap.before)} at {small:,} examples, "
            f"and {self._effect(gap.after)} at {large:,}."
        )

    def _forecast(self) -> Iterator[str]:
        if self._finding.forecast is None:
            return
        far = self._finding.forecast.sel(noise=self._level).isel(n=-1)
        middle, low, high = (self._show(float(far[x])) for x in ("test_risk", "lower", "upper"))
        if middle != NO_RESULT:
            yield (
                f"With {int(far['n']):,} examples and {show_labels(self._level, self._profile)}, "
                f"expect a mean error of about {middle} (90% interval: {low} to {high})."
            )

    def _advice(self) -> Iterator[str]:
        verdict, trial = self._finding.verdict, self._finding.trial
        if verdict.beats_constant is False:
            yield (
                "With the labels as given, this model does not clearly beat giving every case the "
                "same answer. The cause may be the labels, the inputs or the model."
            )
        if trial is not None:
            yield " ".join(self._remedy(trial))
        elif verdict.interpolates and verdict.regime != "benign":
            yield "Try a regularised model. This one fits every training label, right or wrong."
        yield "Check a random sample of your labels: these runs do not say how many are wrong."
        if verdict.regime == "inconclusive" and verdict.advice:
            yield f"The verdict is open. {verdict.advice}"

    def _remedy(self, trial: Trial) -> Iterator[str]:
        changes = {level: trial.change(level) for level in trial.after["noise"].values}
        given = changes[min(changes)]
        verb = {-1: "Use" if given.clear else "Try", 1: "Avoid"}.get(given.firm)
        remedy = f"{trial.remedy.action} ({trial.remedy.setting})"
        yield f"{verb} {remedy}." if verb else f"The usual remedy is {remedy}."
        for level, change in changes.items():
            effect = ("helps", "makes no difference", "hurts")[1 + change.direction]
            if change.direction and not change.firm:
                effect = f"{effect}, perhaps by chance"
            outcome = f"{effect}: the error {change} ({change.tally})"
            if NO_RESULT in (change.before, change.after):
                outcome = f"gives {change.after}, where the model alone gives {change.before}"
            labels = show_labels(level, self._profile)
            yield f"With {labels}, at {trial.size:,} examples, it {outcome}."

    def _noise_in_words(self) -> str:
        level = show_noise(self._level, self._profile)
        if not self._level:
            return "no added noise"
        if self._profile.attrs["noise_model"] != "default":
            return f"added noise at level {level}"
        if "n_classes" in self._profile.attrs:
            return f"{level} of their labels changed on purpose"
        if self._spread is None:
            return f"noise of variance {level} added to their labels"
        return (
            f"noise of standard deviation {self._in_units(self._level)} added to their labels "
            f"({100 * self._level:g}% of the target's variance)"
        )

    def _examples_worth(self, risk: float) -> str | None:
        """Where the learning curve without added noise first reaches this risk."""
        given = np.array([self._at(0, n).centre for n in self._sizes])
        if not np.isfinite(given).all() or given[-1] >= given[0]:
            return None
        if not (reached := int(np.argmax(given <= risk))):
            return f"no more than {self._sizes[0]:,}"
        pair = [reached, reached - 1]
        size = float(f"{math.exp(np.interp(risk, given[pair], np.log(self._sizes)[pair])):.2g}")
        return f"about as much as {size:,.0f}" if size < self._sizes[-1] else None

    def _effect(self, gap: str) -> str:
        amount = gap.removeprefix("-").replace("%", " percentage points")
        effects = f"lowers the error by {amount}", "adds nothing", f"raises the error by {amount}"
        return effects[1 + direction("0", gap)]

    def _at(self, level: float, n: int) -> Reading:
        return Reading.of(self._profile, level, n)

    def _show(self, risk: float) -> str:
        return show_risk(risk, self._profile)

    def _in_units(self, variance: float) -> str:
        return show_number((self._spread or 1) * math.sqrt(variance))
