"""Words of direction. They are read off numbers as printed, so the two cannot disagree."""

import math

from .estimates import Estimate

NO_RESULT = "no result"


def as_printed(text: str) -> float:
    """The number that a reader sees. A risk with no result is worse than any other."""
    return math.inf if text == NO_RESULT else float(text.replace(",", "").removesuffix("%"))


def direction(before: str, after: str) -> int:
    """−1 for a fall, 1 for a rise, and 0 if the two read the same."""
    first, second = as_printed(before), as_printed(after)
    return (second > first) - (second < first)


def exponent(trend: Estimate) -> str:
    return f"{trend.value:z.2f}"


def movement(trend: Estimate) -> str:
    """What a curve with this trend does, such as "falls like n^-0.52"."""
    if not trend.known:
        return "has no measurable trend"
    verb = ("falls", "stays level", "grows")[1 + direction("0", exponent(trend))]
    return f"{verb} like n^{exponent(trend)}"
