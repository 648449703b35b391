"""A verdict in plain words, as a notebook shows it and as a report begins."""

from html import escape
from typing import TYPE_CHECKING

from .shapes import FAST_FALL

if TYPE_CHECKING:
    from .verdict import Verdict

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


def headline(verdict: "Verdict") -> str:
    """What the regime means. It claims a harm or a fall only if the verdict's figures show one."""
    level, trend = verdict.level, verdict.trend
    shown = {
        "benign": trend.value < 0,
        "tempered": level.low > 0 and trend.value > FAST_FALL,
        "catastrophic": level.low > 0 or level.value > 1,
    }
    if shown.get(verdict.regime, True):
        return _REGIMES[verdict.regime][1]
    blameless = verdict.measured_regime in ("tempered", "catastrophic") and level.low <= 0
    return _IN_THE_LIMIT[verdict.regime] + " The added noise may not be the cause." * blameless


def summary_html(verdict: "Verdict") -> str:
    """A fragment that needs no style sheet, and takes its text colour from the page around it."""
    colour, meaning = _REGIMES[verdict.regime][0], headline(verdict)
    facts = [("Basis", verdict.basis), *verdict.facts().items()]
    rows = "".join(
        f'<dt style="float:none;width:auto;font-weight:600">{escape(heading)}</dt>'
        f'<dd style="float:none;width:auto;margin:0 0 .4em">{escape(text)}</dd>'
        for heading, text in [*facts, *(("Note", note) for note in verdict.notes)]
    )
    return (
        f'<div class="verdict" style="border-left:6px solid {colour};background:{colour}18;'
        'padding:.8em 1.1em;max-width:56em;line-height:1.45">'
        '<p style="margin:0 0 .5em;font-size:1.25em">'
        f"<strong>{verdict.regime.capitalize()}.</strong> {meaning}</p>"
        f'<p style="margin:0 0 .5em">{escape(verdict.evidence)}</p>'
        f'<p style="margin:0 0 .5em">{CAVEAT}</p>'
        '<details><summary style="cursor:pointer;display:list-item">The figures behind it</summary>'
        f'<dl style="margin:.5em 0 0">{rows}</dl></details></div>'
    )
