"""How the learning rate changes during a run, as a multiple of its nominal value."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..._checks import check_number, check_numbers

_FIRST_CYCLE = 512  # steps
_RISING_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class StepSchedule:
    """The schedules of Appendix C. With no arguments, the learning rate is constant.

    Attributes:
        cuts: After each of these numbers of epochs, the rate is multiplied by `factor`.
        warm_up: The epochs over which it first rises linearly. Early stopping skips them.
    """

    cuts: Sequence[float] = ()
    factor: float = 0.1
    warm_up: float = 0

    def __post_init__(self) -> None:
        check_numbers("cuts", self.cuts, above=0)
        check_number("factor", self.factor, above=0)
        check_number("warm_up", self.warm_up, at_least=0)
        object.__setattr__(self, "cuts", tuple(np.ravel(self.cuts).tolist()))

    def at(self, steps: np.ndarray, steps_per_epoch: int) -> np.ndarray:
        """The multiplier for each step, counted from 0."""
        passed = np.sum(steps[:, None] >= np.multiply(self.cuts, steps_per_epoch), axis=1)
        risen = np.minimum((steps + 1) / max(self.warm_up * steps_per_epoch, 1), 1)
        return risen * float(self.factor) ** passed


@dataclasses.dataclass(frozen=True)
class Restarts:
    """Cycles that rise quickly and fall linearly to zero, each twice as long as the one before.

    The loss gets small only as the rate does, and nobody knows beforehand how many steps that will
    need. Doubling wastes at most a constant share of them.
    """

    warm_up = 0

    def at(self, steps: np.ndarray, steps_per_epoch: int) -> np.ndarray:
        position = 1 + (steps + 0.5) / _FIRST_CYCLE
        phase = position / 2 ** np.floor(np.log2(position)) - 1
        return np.minimum(phase / _RISING_SHARE, (1 - phase) / (1 - _RISING_SHARE))

    @staticmethod
    def steps_in(cycles: int) -> int:
        return _FIRST_CYCLE * (2**cycles - 1)
