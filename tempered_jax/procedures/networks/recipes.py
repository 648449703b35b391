"""How a network is trained, and the paper's choices by name."""

import dataclasses
from typing import Any

import numpy as np
import optax

from ..._checks import BySize, at_size, check_choice, check_count, check_number
from .schedules import Restarts, StepSchedule
from .stopping import AfterEpochs, AtLoss, CrossValidated, Stop

# Each has a rate of 1, which the recipe multiplies, so a new learning rate compiles nothing.
_OPTIMISERS = {"adam": optax.adam(1.0), "sgd": optax.sgd(1.0, momentum=0.9), "gd": optax.sgd(1.0)}
_SGD_RATE = 0.1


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
    stop: BySize[Stop] = AtLoss()  # noqa: RUF009 (it is frozen)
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


def _is_function(setting: Any) -> bool:
    return callable(setting) and not isinstance(setting, type)


@dataclasses.dataclass(frozen=True)
class Regimen:
    """A recipe for one number of examples, with nothing left open."""

    optimiser: optax.GradientTransformation
    rate: float
    schedule: StepSchedule | Restarts
    batch_size: int
    stop: Stop


def settle(recipe: Recipe, n: int, adam_rate: float) -> Regimen:
    settings = {name: at_size(value, n) for name, value in recipe.settings.items()}
    if (batch_size := settings["batch_size"]) is not None:
        settings["batch_size"] = check_count(f"batch_size at n = {n}", round(batch_size))
    fixed: Any = Recipe(**settings)
    optimiser, rate = fixed.optimiser, 1.0
    if isinstance(optimiser, str):
        rate = fixed.learning_rate or (adam_rate if optimiser == "adam" else _SGD_RATE)
        optimiser = _OPTIMISERS[optimiser]
    schedule = fixed.schedule or (Restarts() if isinstance(fixed.stop, AtLoss) else StepSchedule())
    return Regimen(optimiser, rate, schedule, min(fixed.batch_size or n, n), fixed.stop)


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
