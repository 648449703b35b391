"""The usual cure for each kind of learner, and what it changes on the same draws."""

import copy
import logging
import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import xarray as xr

from .. import procedures
from ..procedures import Procedure
from ..procedures.contract import origin
from .comparisons import Change, Risk

_log = logging.getLogger("tempered_jax")

# Tuning a ridge costs about ten times a plain fit, so it is tried at one size.
_MODERATE_SIZE = 1024
_LARGEST_SIZE = 4096
# For each family of boosted trees: the names of the setting that sizes a tree, and its default.
_TREE_SIZES = {
    "XGBModel": (("max_depth",), 6, "trees of depth {}"),
    "CatBoost": (("depth", "max_depth"), 6, "trees of depth {}"),
    "LGBMModel": (("num_leaves",), 31, "trees of {} leaves"),
    "BaseHistGradientBoosting": (("max_leaf_nodes",), 31, "trees of {} leaves"),
}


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

    @property
    def settled_remedy(self) -> Remedy:
        """With the ridge that the trial chose. Tuning it in many fits would take minutes."""
        name, settings = origin(self.remedy.procedure)
        if name != "tuned_kernel_regression":
            return self.remedy
        ridge = float(self.after["ridge"].isel(noise=0).median())
        return self.remedy._replace(
            procedure=procedures.kernel_regression(settings["kernel"], ridge)
        )

    def risks(self, noise: float) -> tuple[Risk, Risk]:
        """Without the remedy, and with it."""
        return Risk.of(self.before, noise, self.size), Risk.of(self.after, noise, self.size)

    def change(self, noise: float) -> Change:
        return Change.between(*self.risks(noise))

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

    # A clone would lose whatever get_params does not list.
    changed = last = copy.deepcopy(estimator)
    prefix = ""
    while isinstance(last, Pipeline):
        step, last = last.steps[-1]
        prefix += f"{step}__"
    if not (hasattr(last, "get_params") and hasattr(last, "set_params")):
        return None
    for name, value, action in _cures(last, k):
        last.set_params(**{name: value})
        return Remedy(action, f"{prefix}{name}={value}", procedures.from_sklearn(changed))
    return None


def _cures(model: Any, k: int) -> Iterator[tuple[str, Any, str]]:
    """Each setting that would regularise the model further, with its value, from the best."""
    present = model.get_params()
    families = {each.__name__ for each in type(model).__mro__}
    for family in families & set(_TREE_SIZES):
        names, default, words = _TREE_SIZES[family]
        name = next((name for name in names if present.get(name) is not None), names[0])
        old = min(present.get(name) or default, default)
        if (new := old // 2 if "depth" in name else round(old / 4)) >= 2:
            yield name, new, words.format(new)
    if isinstance(old := present.get("C"), numbers.Real) and present.get("penalty", "l2"):
        yield "C", float(f"{min(float(old) / 10, 1):.3g}"), "a stronger penalty"
    if "LogisticRegression" in families and "alpha" in present:  # 1/C, from scikit-learn 1.10
        yield "alpha", max(10.0 * present["alpha"], 1.0), "a stronger penalty"
    if "AdaBoostClassifier" in families or "AdaBoostRegressor" in families:
        yield "learning_rate", present["learning_rate"] / 4, "a lower learning rate"
    for name, value, action in [
        ("n_neighbors", k, f"the {k} nearest neighbours"),
        ("min_samples_leaf", k, f"leaves of at least {k} examples"),
        ("early_stopping", True, "early stopping"),
    ]:
        old = present.get(name)
        is_alike = isinstance(old, numbers.Integral) and isinstance(old, bool) == (value is True)
        if is_alike and old < value:
            yield name, value, action
