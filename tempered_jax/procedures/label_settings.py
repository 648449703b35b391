"""An estimator's settings that name labels, restated for the classes that a sample has."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_ONE_LABEL = ("pos_label", "constant", "outlier_label")
_SEVERAL_LABELS = ("labels", "class_names")
_IN_CLASS_ORDER = ("priors", "class_prior", "class_weights")
_GRIDS = ("param_grid", "param_distributions")
# XGBoost and LightGBM refuse an objective for many classes when a sample has two.
_FOR_TWO_CLASSES = {
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "binary:logistic"),
    **dict.fromkeys(["multiclass", "multiclassova", "softmax"], "binary"),
}


def restated(
    settings: Mapping[str, Any], labels: Sequence[Any], spelling: Mapping[Any, Any]
) -> dict[str, Any]:
    """The `settings` that must change if a sample has only the `labels` that `spelling` maps."""
    is_renumbered = list(spelling) != list(spelling.values())

    def respelt(label: Any, name: str) -> Any:
        """None for a label that the sample lacks."""
        if label not in labels and is_renumbered:
            raise ValueError(f"{name} names {label!r}, which is not among the labels {labels}.")
        return spelling.get(label) if label in labels else label

    def restate(path: str, value: Any) -> Any:
        name = path.rpartition("__")[2]
        if name in _BY_LABEL and isinstance(value, Mapping):
            keyed = {respelt(label, name): item for label, item in value.items()}
            return {label: item for label, item in keyed.items() if label is not None}
        if name in _ONE_LABEL and is_renumbered and value not in (None, "most_frequent"):
            return respelt(value, name)
        if name in _SEVERAL_LABELS and np.ndim(value) == 1:
            return [found for label in value if (found := respelt(label, name)) is not None]
        if name in _IN_CLASS_ORDER and np.shape(value) == (len(labels),):
            order = settings.get(path.removesuffix(name) + "class_names", sorted(labels))
            kept = np.compress([label in spelling for label in order], value)
            return (kept if name == "class_weights" else kept / kept.sum()).tolist()
        if name in ("num_class", "classes_count") and value == len(labels):
            return len(spelling) if len(spelling) > 2 else None
        if name == "objective" and isinstance(value, str) and len(spelling) == 2 < len(labels):
            return _FOR_TWO_CLASSES.get(value, value)
        if name in _GRIDS and isinstance(value, list):
            return [restate(name, grid) for grid in value]
        if name in _GRIDS:
            return {
                key: [restate(key, each) for each in tried] if isinstance(tried, list) else tried
                for key, tried in value.items()
            }
        if name == "scoring" and isinstance(value, Mapping):
            return {key: restate(name, scorer) for key, scorer in value.items()}
        if name == "scoring" and hasattr(value, "_kwargs"):  # those of `make_scorer`
            value = copy.copy(value)
            value._kwargs = {key: restate(key, item) for key, item in value._kwargs.items()}
        return value

    new = {name: restate(name, value) for name, value in settings.items()}
    return {name: value for name, value in new.items() if value is not settings[name]}
