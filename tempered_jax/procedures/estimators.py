"""Any scikit-learn-style estimator as a procedure."""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ..solvers.batch import Job
from ..solvers.status import Reason
from ..tasks.inputs import as_frame
from ..tasks.streams import numpy_generator
from .contract import Fit, FitFunction, PerJob, Procedure, built_in
from .label_settings import restated

_SEEDS = ("random_state", "random_seed", "seed")
# Each is set unless the user has set it, or one of the other names beside it.
_LIBRARY_DEFAULTS: dict[str, dict[tuple[str, ...], Any]] = {
    "catboost": {
        _SEEDS[:2]: 0,  # it lists only the settings that were given
        ("allow_writing_files", "train_dir", "save_snapshot"): False,
        ("verbose", "silent", "logging_level", "verbose_eval"): False,
    },
    "lightgbm": {("verbose", "verbosity"): -1},
}


def from_sklearn(estimator: Any) -> Procedure:
    """A procedure from a regressor, classifier or pipeline: anything with `fit` and `predict`.

    Each fit gets a fresh copy, with every seed in it set from the key, and the inputs and labels
    as the task's owner gave them. A classifier scores by `predict_proba`, else `decision_function`,
    else `predict`; the top score is always the class that `predict` gives. A regressor on a
    classification task regresses on one-hot labels. A warning's type becomes the fit's `reason`.
    """
    if isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance: write {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise TypeError(f"estimator must have fit and predict methods, unlike {estimator!r}.")
    role = _role(estimator)
    if role not in ("regressor", "classifier", None):
        raise TypeError(f"estimator must be a regressor or a classifier, not of type {role!r}.")
    template = unfitted(estimator)

    def fit(key: PRNGKeyArray, x: Any, y: Any, x_test: Any, job: Job) -> Fit:
        y, labels = np.asarray(y), list(job.labels or range(job.outputs))
        x, x_test = (_as_given(part, job.columns) for part in (x, x_test))

        def trained(targets: np.ndarray, **changes: Any) -> Any:
            model = _seeded(_set(copy.deepcopy(template), changes), numpy_generator(key))
            model.fit(x.copy(), targets.copy())  # steps with copy=False change their inputs
            return model

        with warnings.catch_warnings(record=True) as caught, _global_seed(key):
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", DeprecationWarning)  # which says nothing of this fit
            scores = None
            if y.ndim == 2 and role != "regressor":
                scores = _classify(trained, template, y.argmax(axis=1), labels, x_test)
                if scores is None and role == "classifier":
                    raise ValueError(f"predict must return labels, one of {labels} a row.")
            predictions = _regress(trained, y, x_test) if scores is None else scores
        first: Any = caught and caught[0].message
        return Fit(predictions, {"reason": Reason.of(first)} if caught else {})

    def choose(job: Job) -> FitFunction:
        if job.outputs == 1 and role == "classifier":
            raise ValueError(
                f"estimator is a classifier ({type(template).__name__}), but the task is "
                "regression. Use a regressor, or set the task's kind to classification."
            )
        return functools.partial(fit, job=job)

    return built_in("sklearn", PerJob(choose), estimator=template)


def unfitted(estimator: Any) -> Any:
    """A new estimator with the same settings."""
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # CatBoost hands out copies of its lists, which `clone` takes for changes
        return type(estimator)(**copy.deepcopy(estimator.get_params(deep=False)))


def _role(estimator: Any) -> str | None:
    """What the estimator says it is, if it says."""
    from sklearn.base import ClassifierMixin, RegressorMixin

    if isinstance(estimator, ClassifierMixin | RegressorMixin):  # whose tags need BaseEstimator
        return "classifier" if isinstance(estimator, ClassifierMixin) else "regressor"
    with contextlib.suppress(AttributeError):
        return estimator.__sklearn_tags__().estimator_type or estimator._estimator_type
    return getattr(estimator, "_estimator_type", None)


def _as_given(x: Any, columns: Any) -> Any:
    if columns is not None:
        return as_frame(x, columns)
    return x.reshape(len(x), -1) if x.ndim > 2 else x


def _settings(model: Any) -> dict[str, Any]:
    """Those of its parts too, under names such as "step__alpha"."""
    has_params = hasattr(model, "get_params") and hasattr(model, "set_params")
    return model.get_params() if has_params else getattr(model, "__dict__", {})


def _set(model: Any, changes: dict[str, Any]) -> Any:
    if hasattr(model, "get_params") and hasattr(model, "set_params"):
        model.set_params(**changes)
    elif changes:
        vars(model).update(changes)
    return model


def _seeded(model: Any, generator: np.random.Generator) -> Any:
    """`model` with a different seed in each of its parts, and with no logs or files of its own."""
    settings, changes = _settings(model), {}
    for prefix, part in {"": model, **{f"{k}__": v for k, v in settings.items()}}.items():
        library = type(part).__module__.partition(".")[0] if hasattr(part, "fit") else ""
        for names, value in _LIBRARY_DEFAULTS.get(library, {}).items():
            if not any(prefix + name in settings for name in names):
                changes[prefix + names[0]] = value
    seeds = sorted(name for name in settings | changes if name.rpartition("__")[2] in _SEEDS)
    return _set(model, changes | {name: int(generator.integers(2**31)) for name in seeds})


@contextlib.contextmanager
def _global_seed(key: PRNGKeyArray) -> Iterator[None]:
    """Seed NumPy's global generator for a while. Parts out of `set_params`' reach draw from it."""
    state = np.random.get_state()
    np.random.seed(numpy_generator(key).spawn(1)[0].integers(2**31))
    try:
        yield
    finally:
        np.random.set_state(state)


def _regress(trained: Callable[..., Any], y: np.ndarray, x_test: Any) -> np.ndarray:
    shape = x_test.shape[0], *y.shape[1:]
    try:
        return _ask(trained(y).predict, x_test).reshape(shape)
    except Exception:
        if y.ndim == 2:  # no tag says reliably whether a pipeline takes several outputs at once
            return np.column_stack([_regress(trained, column, x_test) for column in y.T])
        if np.ptp(y):
            raise
        return np.full(shape, y[0])  # CatBoost refuses labels that are all equal


def _classify(
    trained: Callable[..., Any], template: Any, classes: np.ndarray, labels: list[Any], x_test: Any
) -> np.ndarray | None:
    """A score a class, or None if the estimator does not answer in labels."""
    present = sorted(np.unique(classes), key=labels.__getitem__)
    if len(present) == 1:  # which most classifiers refuse, though it leaves them no choice
        return 1.0 * (np.full((x_test.shape[0], 1), present[0]) == np.arange(len(labels)))

    def scores(spelt: Sequence[Any]) -> np.ndarray | None:
        """For an estimator that knows the classes `present` by the labels `spelt`."""
        class_of, changes = dict(zip(spelt, present, strict=True)), {}
        if list(spelt) != sorted(labels):
            spelling = {labels[k]: label for label, k in class_of.items()}
            changes = restated(_settings(template), labels, spelling)
        if list(spelt) == own:  # it may know of more labels than the sample has
            class_of = {label: k for k, label in enumerate(labels)}
        place = np.zeros(len(labels), int)
        place[present] = np.arange(len(present))
        model = trained(np.array(spelt)[place[classes]], **changes)
        chosen = [class_of.get(label) for label in np.ravel(model.predict(x_test.copy())).tolist()]
        if None in chosen or len(chosen) != x_test.shape[0]:
            return None
        # One that numbers the labels itself may list its numbers, which are in sorted order.
        seen = [class_of.get(label) for label in np.ravel(getattr(model, "classes_", [])).tolist()]
        seen = seen if seen and None not in seen and set(present) <= set(seen) else present
        return _agreeing(_class_scores(model, x_test, seen, len(labels)), np.array(chosen))

    own = [labels[k] for k in present]
    try:
        return scores(own)
    except Exception:
        if own == list(range(len(own))):
            raise
        return scores(range(len(own)))  # on which XGBoost insists


def _ask(method: Any, x_test: Any) -> np.ndarray:
    return np.asarray(method(x_test.copy()), float)


def _class_scores(model: Any, x_test: Any, seen: list[Any], n_classes: int) -> np.ndarray:
    """A score for every class, lowest for those that the training set lacks."""
    scores = np.zeros((x_test.shape[0], n_classes))
    if hasattr(model, "predict_proba"):
        scores[:, seen] = _ask(model.predict_proba, x_test)
    elif hasattr(model, "decision_function"):
        margins = _ask(model.decision_function, x_test).reshape(len(scores), -1)
        if margins.shape[1] == 1:
            margins = np.hstack([-margins, margins])
        if margins.shape[1] == len(seen):  # not so when there is a margin for each pair of classes
            scores += margins.min(axis=1, keepdims=True) - 1
            scores[:, seen] = margins
    return scores


def _agreeing(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`scores` with the chosen class on top: ties, thresholds and Platt scaling can differ."""
    if not scores.any():
        return np.eye(scores.shape[1])[chosen]
    rows, top = np.arange(len(scores)), scores.argmax(axis=1)
    best = scores[rows, top]
    scores[rows, top], scores[rows, chosen] = scores[rows, chosen], best
    tied = (scores == best[:, None]) & (np.arange(scores.shape[1]) < chosen[:, None])
    return np.where(tied, np.nextafter(scores, -np.inf), scores)
