"""How a fit ended, with advice."""

import enum
from pathlib import Path
from traceback import extract_tb, format_exception
from typing import Self


class Status(enum.IntEnum):
    """A fit reports one of these codes as `diagnostics["status"]`. Without one it counts as OK."""

    OK = 0
    NEAR_IDENTITY = 1
    UNCONVERGED = 2
    SINGULAR = 3
    DIVERGED = 4
    FAILED = 5
    ROUND_OFF = 6

    @property
    def has_value(self) -> bool:
        """Whether the predictions were computed rightly. If not, they and their risk are NaN."""
        return self <= Status.UNCONVERGED

    @property
    def is_as_asked(self) -> bool:
        """Whether the fit is the estimator that was asked for, and so may count in a verdict."""
        return self <= Status.NEAR_IDENTITY

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Status.OK: "",
    Status.NEAR_IDENTITY: (
        "The bandwidth is so narrow that the Gram matrix is all but the identity. "
        "Widen it, for instance to kernels.median_distance(x)."
    ),
    Status.UNCONVERGED: (
        "Training ended before it reached the loss asked for, so it did not interpolate. "
        "Allow more epochs."
    ),
    Status.SINGULAR: (
        "The Gram matrix is numerically singular or not positive definite, so the result would "
        "be round-off. Use smaller sizes, a narrower bandwidth or a ridge."
    ),
    Status.DIVERGED: "Training diverged. Lower the learning rate, or scale the inputs and labels.",
    Status.FAILED: "The learner's predictions are NaN or infinite.",
    Status.ROUND_OFF: (
        "The fit magnifies the rounding of the labels so much that the result would be round-off. "
        "Use smaller sizes."
    ),
}


class Reason(str):
    """What may be stored of an error or a warning: its type and place.

    Its text may quote the data or name a private folder, so that is for the terminal alone.
    """

    message: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException, source: str = "the learner") -> Self:
        frames = extract_tb(error.__traceback__)
        place = "".join(f", in {Path(at.filename).name}, line {at.lineno}" for at in frames[-1:])
        reason = cls(f"{type(error).__name__} from {source}{place}.")
        reason.message = f"{type(error).__name__}: {error}"
        reason.traceback = "".join(format_exception(error)).strip()
        return reason


def in_full(reason: str) -> str:
    """A cell's reason, for the terminal."""
    return reason.message if isinstance(reason, Reason) else reason
