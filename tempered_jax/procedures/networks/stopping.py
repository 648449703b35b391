"""The three rules for when training ends. None of them looks at the test set."""

import dataclasses
import math

from ..._checks import check_count, check_number
from .schedules import Restarts

INTERPOLATION_LOSS = 1e-4
_FEWEST_EPOCHS = 1000
_FEWEST_STEPS = Restarts.steps_in(cycles=8)


@dataclasses.dataclass(frozen=True)
class AtLoss:
    """Train until the loss on the whole training set is at most `loss`: to interpolation.

    At the paper's 1e-4 or below, a classifier must also get every training label right. A run that
    is not there after `max_epochs` is marked unconverged. By default it may take 1,000 epochs or
    130,560 steps, whichever is longer.
    """

    loss: float = INTERPOLATION_LOSS
    max_epochs: int | None = None

    def __post_init__(self) -> None:
        check_number("loss", self.loss, above=0)
        if self.max_epochs is not None:
            object.__setattr__(self, "max_epochs", check_count("max_epochs", self.max_epochs))

    def last_epoch(self, steps_per_epoch: int) -> int:
        return self.max_epochs or max(_FEWEST_EPOCHS, math.ceil(_FEWEST_STEPS / steps_per_epoch))


@dataclasses.dataclass(frozen=True)
class AfterEpochs:
    """Train for exactly this many passes over the data, whatever the loss."""

    epochs: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "epochs", check_count("epochs", self.epochs))

    def last_epoch(self, steps_per_epoch: int) -> int:
        return self.epochs


@dataclasses.dataclass(frozen=True)
class CrossValidated:
    """Stop early, at the epoch that 2-fold cross-validation on the noisy labels finds best.

    A network is trained on each half of the data for `max_epochs`. The epoch after the warm-up with
    the least mean risk on the other half wins, and a third network trains that long on all of it.
    """

    max_epochs: int = 60

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_epochs", check_count("max_epochs", self.max_epochs))

    def last_epoch(self, steps_per_epoch: int) -> int:
        return self.max_epochs


type Stop = AtLoss | AfterEpochs | CrossValidated
