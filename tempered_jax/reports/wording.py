"""A report in words: what the noise costs, whether more data fixes it, and what to do."""

import math
from collections.abc import Iterator, Sequence

import xarray as xr

from ..inference.cells import centre_name, typical, usable_sizes, usual_noise
from ..inference.comparisons import (
    Change,
    Ranking,
    Risk,
    cost_of_noise,
    equivalent_size,
    growth_of_cost,
)
from ..inference.findings import Finding
from ..inference.remedies import Trial
from ..tasks import PreparedTask, Task

NO_RESULT = "no result"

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
    """The answers for one model, at one moderate noise level and the largest usable size.

    That level is the report's choice. It says nothing of the user's labels, so no advice rests on
    it where there is a run without added noise.
    """

    def __init__(self, finding: Finding, task: Task | None) -> None:
        self._finding, self._profile = finding, finding.profile
        self._sizes, self._level = usable_sizes(self._profile), usual_noise(self._profile)
        self._paired = bool(self._sizes and self._level and 0 in self._profile["noise"])
        self._spread = task.spread if isinstance(task, PreparedTask) else None

    def by_question(self) -> dict[str, list[str]]:
        answers = {
            "What do wrong labels cost?": list(self._cost()),
            "Will more data fix it?": [*self._more_data(), *self._forecast()],
            "What should I do?": list(self._advice()),
        }
        return {question: sentences for question, sentences in answers.items() if sentences}

    def _cost(self) -> Iterator[str]:
        if not self._sizes:
            yield "That could not be measured, since too many fits failed or did not converge."
            yield from self._finding.verdict.notes
            return
        n, loss = self._sizes[-1], self._profile.attrs["loss"]
        noisy = Risk.of(self._profile, self._level, n).centre
        opening = f"With {n:,} training examples and {self._noise_in_words()}, the {loss} is"
        if not self._paired:
            yield f"{opening} {self._show(noisy)}."
            yield "To price the noise, run both the noise level 0 and one above it."
            return
        change = cost_of_noise(self._profile, self._level, n)
        before, after = self._show(change.before), self._show(change.after)
        over = f" ({centre_name(self._profile)}s of {change.seeds} repeats)" * (change.seeds > 1)
        yield f"{opening} {after}, against {before} with the labels as given{over}."
        if self._spread is not None:
            given = Risk.of(self._profile, 0, n).centre
            yield (
                "In the target's own units, the root mean square error is "
                f"{self._in_units(noisy)}, against {self._in_units(given)}."
            )
        if change.firm < 0:
            yield "So here the added noise lowers the error."
        elif change.direction and not change.firm:
            yield "With these repeats, that difference could be chance."
        elif change.firm and (size := equivalent_size(self._profile, noisy)) is not None:
            worth = f"about as much as {size:,.0f}" if size else f"no more than {self._sizes[0]:,}"
            yield f"These {n:,} examples teach it {worth} would with the labels as given."

    def _more_data(self) -> Iterator[str]:
        verdict = self._finding.verdict
        if not self._paired or len(self._sizes) < 2:
            advice = "To see that, run several sizes, each with and without added noise."
            yield verdict.headline() if verdict.regime in _MORE_DATA else advice
            return
        judged = [n for n in self._sizes[:-1] if n in verdict.sizes] or self._sizes
        small, large = judged[0], self._sizes[-1]
        gap = growth_of_cost(self._profile, self._level, small, large)
        if not gap.is_known:
            yield "These runs cannot say, since the error is infinite even without added noise."
            return
        if gap.after <= 0:
            yield f"At {large:,} examples, this much added noise leaves no extra error to fix."
        elif verdict.regime in _MORE_DATA:
            expected = 1 if verdict.regime == "catastrophic" else -1
            yield _MORE_DATA[verdict.regime][gap.direction != expected]
        else:
            yield (
                "It helps so far, but these runs cannot say if the extra error will go entirely.",
                "At this noise level the extra error shows no clear trend, so do not count on it.",
                "Not so far: the harm grows with the data, though it may yet level off or turn.",
            )[1 + gap.firm * (not verdict.trend.low < 0 < verdict.trend.high)]
        yield (
            f"The added noise {self._effect(gap.before)} at {small:,} examples, "
            f"and {self._effect(gap.after)} at {large:,}."
        )

    def _forecast(self) -> Iterator[str]:
        if self._finding.forecast is None:
            return
        size, *risks = farthest(self._finding.forecast, self._level)
        middle, low, high = map(self._show, risks)
        if middle != NO_RESULT:
            yield (
                f"With {size:,} examples and {show_labels(self._level, self._profile)}, "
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
        elif self._finding.needs_regularising:
            yield "Try a regularised model. This one fits every training label, right or wrong."
        if self._finding.advice is None:
            yield "Check a random sample of your labels: these runs do not say how many are wrong."
        if verdict.regime == "inconclusive" and verdict.advice:
            yield f"The verdict is open. {verdict.advice}"

    def _remedy(self, trial: Trial) -> Iterator[str]:
        verb, remedy = trial.recommendation, f"{trial.remedy.action} ({trial.remedy.setting})"
        yield f"{verb.capitalize()} {remedy}." if verb else f"The usual remedy is {remedy}."
        for level in trial.levels:
            labels, outcome = show_labels(level, self._profile), self._outcome(trial.change(level))
            yield f"With {labels}, at {trial.size:,} examples, it {outcome}."

    def _outcome(self, change: Change) -> str:
        before, after = self._show(change.before), self._show(change.after)
        if not change.is_known:
            return f"gives {after}, where the model alone gives {before}"
        if not change.direction:
            return f"makes no difference: the error stays at {after} ({_tally(change)})"
        effect, verb = ("helps", "falls") if change.direction < 0 else ("hurts", "rises")
        doubt = "" if change.firm else ", perhaps by chance"
        return f"{effect}{doubt}: the error {verb} from {before} to {after} ({_tally(change)})"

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

    def _effect(self, gap: float) -> str:
        amount = self._show(abs(gap)).replace("%", " percentage points")
        verb = "raises" if gap > 0 else "lowers"
        return f"{verb} the error by {amount}" if gap else "adds nothing"

    def _show(self, risk: float) -> str:
        return show_risk(risk, self._profile)

    def _in_units(self, variance: float) -> str:
        return show_number((self._spread or 1) * math.sqrt(variance))


def metric_name(profile: xr.Dataset, metric: str) -> str:
    words = metric.replace("_", " ")
    is_short = metric in ("auc", "roc_auc", "f1", "mae", "rmse", "r2")
    return profile.attrs["loss"] if metric == "risk" else words.upper() if is_short else words


def metric_sentences(finding: Finding, metric: str) -> Iterator[str]:
    """What added noise does to a further metric."""
    profile, (_, verdict, ahead) = finding.profile, finding.metrics[metric]
    level, last = usual_noise(profile), typical(profile, metric).isel(n=-1)
    values = (
        f"{show_number(float(last.sel(noise=noise)))} with {show_labels(noise, profile)}"
        for noise in sorted({0, level} & set(profile["noise"].values))
    )
    name = metric_name(profile, metric)
    yield f"At {int(last['n']):,} examples, the {name} is {', and '.join(values)}."
    yield f"{verdict.regime.capitalize()}. {verdict.headline()}"
    if ahead is not None:
        size, *scores = farthest(ahead, level, metric)
        middle, low, high = map(show_number, scores)
        yield (
            f"With {size:,} examples and {show_labels(level, profile)}, expect about "
            f"{middle} (90% interval: {low} to {high})."
        )


def farthest(ahead: xr.Dataset, noise: float, metric: str = "risk") -> tuple[float, ...]:
    """A forecast's largest size, its value there, and the ends of its interval."""
    far = ahead.sel(noise=noise).isel(n=-1)
    return tuple(far[name].item() for name in ("n", f"test_{metric}", "lower", "upper"))


def conclusion(rankings: Sequence[Ranking], profile: xr.Dataset) -> str:
    """Which of several models errs least, at each noise level."""
    sentences = []
    for noise, size, risks, leaders, lead in rankings:
        (best, second, *_), least = risks, show_risk(lead.after, profile)
        claim = f"{' and '.join(leaders)} tie at an error of {least}"
        if len(leaders) == 1:
            claim = (
                f"{best} has the lowest error: {least}, against {show_risk(lead.before, profile)} "
                f"for {second} ({_tally(lead)}){'' if lead.firm else ', which could be chance'}"
            )
        sentences.append(f"With {show_labels(noise, profile)}, at {size:,} examples, {claim}.")
    return " ".join(sentences)


def _tally(change: Change) -> str:
    return f"lower in {change.lower} of {change.seeds} repeats, higher in {change.higher}"


def show_risk(value: float, profile: xr.Dataset) -> str:
    is_rate = "n_classes" in profile.attrs and math.isfinite(value)
    return f"{value:z.1%}" if is_rate else show_number(value)


def show_noise(level: float, profile: xr.Dataset) -> str:
    is_share = "n_classes" in profile.attrs and profile.attrs["noise_model"] == "default"
    return f"{100 * level:g}%" if is_share else f"{level:g}"


def show_labels(level: float, profile: xr.Dataset) -> str:
    """What a model was trained on, to follow "with"."""
    return f"added noise of {show_noise(level, profile)}" if level else "the labels as given"


def show_number(value: float) -> str:
    """Three significant digits, without an exponent where the size is an everyday one."""
    if not math.isfinite(value):
        return NO_RESULT if math.isnan(value) else str(value).replace("inf", "infinity")
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e9 else f"{value:z#.3g}"


def risk_table(profile: xr.Dataset) -> str:
    """The typical test risk over seeds, with a row a size and a column a noise level."""
    table = typical(profile).to_series().unstack("noise")
    table.columns = [f"noise {level:g}" for level in table.columns]
    body = table.reset_index().to_string(index=False, float_format="{:#.3g}".format, na_rep="-")
    loss, seeds = profile.attrs["loss"], profile.sizes["seed"]
    title = f"{loss.capitalize()} on the test labels as given, by added noise"
    return f"{title} ({centre_name(profile)} of {seeds} seeds)\n{body}"
