"""How a network is trained: schedules, rules to stop by, and the paper's choices by name."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from ..._checks import (
    BySize,
    at_size,
    check_choice,
    check_count,
    check_number,
    check_numbers,
    count_at,
)
from ...solvers.sgd_loop import INTERPOLATION_LOSS, Plan

# Each has a rate of 1, which the recipe multiplies, so a new learning rate compiles nothing.
_OPTIMISERS = {
    "adam": optax.adam(1.0, eps_root=1e-30),  # below round-off, but √0 has no derivative
    "sgd": optax.sgd(1.0, momentum=0.9),
    "gd": optax.sgd(1.0),
}
_SGD_RATE = 0.1
_FIRST_CYCLE = 512  # steps
_RISING_SHARE = 0.05
_FEWEST_EPOCHS, _FEWEST_STEPS = 1000, _FIRST_CYCLE * (2**8 - 1)  # eight whole cycles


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

    def at(self, steps: Array, steps_per_epoch: int) -> Array:
        """The multiple of the nominal rate for each step, counted from 0."""
        cuts = {cut: self.factor ** self.cuts.count(cut) for cut in self.cuts}
        falling = optax.piecewise_constant_schedule(1.0, cuts)((steps + 0.5) / steps_per_epoch)
        rising = optax.linear_schedule(0.0 if self.warm_up else 1.0, 1.0, self.warm_up or 1)
        return rising((steps + 1) / steps_per_epoch) * falling


@dataclasses.dataclass(frozen=True)
class Restarts:
    """Cycles that rise quickly and fall linearly to zero, each twice as long as the one before.

    The loss gets small only as the rate does, and nobody knows beforehand how many steps that will
    need. Doubling wastes at most a constant share of them.
    """

    warm_up = 0

    def at(self, steps: Array, steps_per_epoch: int) -> Array:
        phase = 2 * jnp.frexp(1 + (steps + 0.5) / _FIRST_CYCLE)[0] - 1
        return jnp.minimum(phase / _RISING_SHARE, (1 - phase) / (1 - _RISING_SHARE))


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


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The defaults train to interpolation, with no regularisation.

    `learning_rate`, `schedule`, `batch_size` and `stop` may be functions of n.

    Attributes:
        optimiser: "adam", "sgd" (with momentum 0.9), "gd" (without), or any Optax optimiser.
        learning_rate: Of a named optimiser. By default 0.1, or for Adam one that suits the model.
        schedule: By default the rate is constant, but under `AtLoss` it falls in doubling cycles.
        batch_size: None is the full batch.
        loss: "squared", or "cross_entropy", which is the default for classification.
        flips: Whether each training image is mirrored left to right half the time.
        standardise: Whether to centre and scale regression labels, and the inputs of `mlp`. Losses
            are then shares of the labels' variance, so 1e-4 means the same in any units.
    """

    optimiser: str | optax.GradientTransformation = "adam"
    learning_rate: BySize[float] | None = None
    schedule: BySize[StepSchedule] | None = None
    batch_size: BySize[int] | None = 128
    loss: str | None = None
    stop: BySize[Stop] = AtLoss()
    flips: bool = False
    standardise: bool = True

    def __post_init__(self) -> None:
        self._check_optimiser()
        if self.loss is not None:
            check_choice("loss", self.loss, ["squared", "cross_entropy"])
        if not (self.batch_size is None or callable(self.batch_size)):
            object.__setattr__(self, "batch_size", check_count("batch_size", self.batch_size))
        for name in ("flips", "standardise"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not (isinstance(self.schedule, StepSchedule | None) or _is_function(self.schedule)):
            raise TypeError(f"schedule must be a procedures.StepSchedule, not {self.schedule!r}.")
        if not (isinstance(self.stop, Stop.__value__) or _is_function(self.stop)):
            raise TypeError(
                "stop must be procedures.AtLoss(), AfterEpochs(epochs) or CrossValidated(), "
                f"not {self.stop!r}."
            )
        if (
            isinstance(self.stop, CrossValidated)
            and isinstance(self.schedule, StepSchedule)
            and self.stop.max_epochs <= self.schedule.warm_up
        ):
            raise ValueError(
                f"Early stopping skips the warm-up of {self.schedule.warm_up} epochs, so "
                f"max_epochs must be greater than that, but is {self.stop.max_epochs}."
            )

    def _check_optimiser(self) -> None:
        if isinstance(self.optimiser, str):
            check_choice("optimiser", self.optimiser, _OPTIMISERS)
        elif not isinstance(self.optimiser, optax.GradientTransformation):
            raise TypeError(
                'optimiser must be "adam", "sgd", "gd" or an Optax optimiser such as '
                f"optax.adamw(1e-3), not {self.optimiser!r}."
            )
        elif self.learning_rate is not None:
            raise ValueError("An Optax optimiser has its own rate. Leave learning_rate as None.")
        if not (self.learning_rate is None or callable(self.learning_rate)):
            check_number("learning_rate", self.learning_rate, above=0)

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def transformation(self) -> optax.GradientTransformation:
        return _OPTIMISERS[self.optimiser] if isinstance(self.optimiser, str) else self.optimiser

    def at(self, n: int) -> Any:
        """The recipe for n examples, in which no setting is a function."""
        settings = {name: at_size(value, n) for name, value in self.settings.items()}
        if settings["batch_size"] is not None:
            settings["batch_size"] = count_at("batch_size", self.batch_size, n)
        return Recipe(**settings)

    def plan(self, n: int, adam_rate: float) -> Plan:
        """With the defaults filled in. `adam_rate` is the one that suits the model."""
        fixed = self.at(n)
        size, rate = min(fixed.batch_size or n, n), fixed.learning_rate
        if rate is None:
            rate = {"adam": adam_rate, "sgd": _SGD_RATE, "gd": _SGD_RATE}.get(self.optimiser, 1.0)
        goal = float(fixed.stop.loss) if isinstance(fixed.stop, AtLoss) else None
        schedule = fixed.schedule or (StepSchedule() if goal is None else Restarts())
        return Plan(n, size, rate, schedule, fixed.stop.last_epoch(math.ceil(n / size)), goal)


def _is_function(setting: Any) -> bool:
    return callable(setting) and not isinstance(setting, type)


def _sphere_schedule(n: int) -> StepSchedule:
    return StepSchedule((150, 350) if n < 120_000 else (500, 750))


def _paper_sgd(schedule: BySize[StepSchedule], stop: Stop, **rest: Any) -> Recipe:
    return Recipe("sgd", 0.1, schedule, 128, stop=stop, standardise=False, **rest)


RECIPES = {
    "mnist": Recipe("adam", 1e-3, StepSchedule((60, 90)), 256, standardise=False),
    "sphere": _paper_sgd(_sphere_schedule, AtLoss(), loss="squared"),
    "cifar10": _paper_sgd(StepSchedule((30, 40), 0.2), AfterEpochs(60)),
    "cifar10-binary": _paper_sgd(StepSchedule((30, 40), 0.2), AfterEpochs(60), flips=True),
    "svhn": _paper_sgd(StepSchedule((30, 40), warm_up=10), AfterEpochs(60)),
    "cinic10": _paper_sgd(StepSchedule((60, 120)), AfterEpochs(200)),
}
"""The recipes of Appendix C.3, by the name of their data set."""


def as_recipe(recipe: Recipe | str | None, changes: dict[str, Any]) -> Recipe:
    """The default recipe, one of the paper's or the user's own, with some fields changed."""
    if isinstance(recipe, str):
        check_choice("recipe", recipe, RECIPES)
        recipe = RECIPES[recipe]
    elif recipe is None:
        recipe = Recipe()
    elif not isinstance(recipe, Recipe):
        raise TypeError(f"recipe must be a name or a procedures.Recipe, not {recipe!r}.")
    if "epochs" in changes:
        raise ValueError("Give the epochs in a stopping rule, such as stop=AfterEpochs(10).")
    for name in changes:
        check_choice("training setting", name, recipe.settings)
    # A learning rate belongs to its optimiser.
    forgotten: dict[str, Any] = {"learning_rate": None} if "optimiser" in changes else {}
    return dataclasses.replace(recipe, **(forgotten | changes))
