"""The usual cure for each kind of learner, and what it changes on the same draws."""

import copy
import logging
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import xarray as xr

from .. import procedures
from ..procedures import Procedure
from ..procedures.contract import origin
from .comparisons import Change, Reading

_log = logging.getLogger("tempered_jax")

# Tuning a ridge costs about ten times a plain fit, so it is tried at one size.
_MODERATE_SIZE = 1024
_LARGEST_SIZE = 4096


class Remedy(NamedTuple):
    action: str  # completes "Use ..."
    setting: str  # as `--model` takes it
    procedure: Procedure


class Trial(NamedTuple):
    """A remedy's risk against the model's own, at one size and with the same seeds."""

    remedy: Remedy
    before: xr.Dataset
    after: xr.Dataset

    @property
    def size(self) -> int:
        return int(self.after["n"][0])

    @property
    def levels(self) -> list[float]:
        return self.after["noise"].values.tolist()

    def readings(self, noise: float) -> tuple[Reading, Reading]:
        """Without the remedy, and with it."""
        return Reading.of(self.before, noise, self.size), Reading.of(self.after, noise, self.size)

    def change(self, noise: float) -> Change:
        return Change.between(*self.readings(noise))

    @property
    def recommendation(self) -> str | None:
        """Whether to "use", "try" or "avoid" it, going by the labels as given where possible."""
        given = self.change(min(self.levels))
        return {-1: "use" if given.clear else "try", 1: "avoid"}.get(given.firm)


def trial_size(sizes: Sequence[int]) -> int | None:
    """The size at which to try a remedy: the largest that is moderate, or else the smallest."""
    size = max((n for n in sizes if n <= _MODERATE_SIZE), default=min(sizes))
    return size if size <= _LARGEST_SIZE else None


def remedy_for(procedure: Procedure, n: int) -> Remedy | None:
    """None if the learner is regularised in that way already, or no remedy is known for it."""
    (name, settings), k = origin(procedure), round(math.sqrt(n))
    if name == "kernel_regression":
        tuned = procedures.tuned_kernel_regression(settings["kernel"])
        return Remedy("a ridge tuned by leave-one-out error", "ridge=tuned", tuned)
    if name == "knn" and not callable(settings["k"]) and settings["k"] < k:
        return Remedy(f"the {k} nearest neighbours", f"k={k}", procedures.knn(k))
    if name in ("mlp", "wide_resnet", "vgg"):
        if isinstance(settings["stop"], procedures.CrossValidated):
            return None
        stopped = {**settings, "stop": procedures.CrossValidated()}
        network = getattr(procedures, name)(**stopped)
        return Remedy("early stopping, timed by cross-validation", "stop=early", network)
    if name == "sklearn":
        try:
            return _for_estimator(settings["estimator"], k)
        except Exception:  # anyone's get_params and set_params may run here
            _log.warning("No remedy is tried: the settings could not be changed.", exc_info=True)
    return None


def _for_estimator(estimator: Any, k: int) -> Remedy | None:
    from sklearn.pipeline import Pipeline

    cures = {
        "n_neighbors": (k, f"the {k} nearest neighbours"),
        "min_samples_leaf": (k, f"leaves of at least {k} examples"),
        "early_stopping": (True, "early stopping"),
    }
    # A clone would lose whatever get_params does not list.
    changed = last = copy.deepcopy(estimator)
    prefix = ""
    while isinstance(last, Pipeline):
        step, last = last.steps[-1]
        prefix += f"{step}__"
    if not (hasattr(last, "get_params") and hasattr(last, "set_params")):
        return None
    present = last.get_params()
    for name, (value, action) in cures.items():
        old = present.get(name)
        is_alike = isinstance(old, numbers.Integral) and isinstance(old, bool) == (value is True)
        if is_alike and old < value:
            last.set_params(**{name: value})
            return Remedy(action, f"{prefix}{name}={value}", procedures.from_sklearn(changed))
    return None
