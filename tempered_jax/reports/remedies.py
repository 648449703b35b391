"""The usual cure for each kind of learner, and what it changes on the same draws."""

import math
from typing import Any, NamedTuple

import xarray as xr

from .. import procedures
from ..procedures import Procedure
from .changes import Change, Reading, risk_change
from .readings import measured_sizes, usual_noise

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
    def noise(self) -> float:
        return float(self.after["noise"][-1])

    def risks(self, noise: float) -> tuple[float, float]:
        """Without the remedy, and with it."""
        before, after = self._readings(noise)
        return before.centre, after.centre

    def change(self, noise: float) -> Change:
        return risk_change(*self._readings(noise), self.before)

    def _readings(self, noise: float) -> tuple[Reading, Reading]:
        return Reading.of(self.before, noise, self.size), Reading.of(self.after, noise, self.size)


def trial_size(profile: xr.Dataset) -> int | None:
    """The size at which to try a remedy: the largest that is moderate, or else the smallest."""
    sizes = measured_sizes(profile) or sorted(profile["n"].values.tolist())
    size = max((n for n in sizes if n <= _MODERATE_SIZE), default=sizes[0])
    return size if size <= _LARGEST_SIZE and usual_noise(profile) else None


def family(procedure: Procedure) -> str | None:
    """The name of a built-in learner. A user's own function may be called anything."""
    return None if "function" in procedure.settings else procedure.name


def remedy_for(procedure: Procedure, n: int) -> Remedy | None:
    """None if the learner is regularised in that way already, or no remedy is known for it."""
    name, settings, k = family(procedure), procedure.settings, round(math.sqrt(n))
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
        return _for_estimator(settings["estimator"], k)
    return None


def _for_estimator(estimator: Any, k: int) -> Remedy | None:
    from sklearn.base import clone

    cures = {
        "n_neighbors": (k, f"the {k} nearest neighbours"),
        "min_samples_leaf": (k, f"leaves of at least {k} examples"),
        "early_stopping": (True, "early stopping"),
    }
    steps = getattr(estimator, "steps", None)
    prefix, last = (f"{steps[-1][0]}__", steps[-1][1]) if steps else ("", estimator)
    present = last.get_params(deep=False) if hasattr(last, "get_params") else {}
    for name, (value, action) in cures.items():
        if isinstance(present.get(name), int) and present[name] < value:
            changed = clone(estimator).set_params(**{prefix + name: value})
            return Remedy(action, f"{prefix}{name}={value}", procedures.from_sklearn(changed))
    return None
