"""The procedure contract.

A learner is a pure function `fit(key, x, y, x_test)`. For regression `y` has shape (n,), and so
have the predictions. For classification `y` is one-hot, (n, K), and the predictions are a score a
class. Everything else on this page is optional, and only makes a sweep faster or more informative.
"""

import dataclasses
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray, PyTree

from .._checks import check_finite
from .._precision import eager_float64, is_eager
from ..tasks import Task
from ..tasks.inputs import as_inputs
from .status import Status

_log = logging.getLogger("tempered_jax")


class Fit(NamedTuple):
    """Predictions, and named scalars about the fit. "status" and "reason" say how it ended."""

    predictions: Any
    diagnostics: Mapping[str, Any]


class Batch(NamedTuple):
    """Many fits at once. At size n, the training inputs are the first n."""

    keys: PRNGKeyArray  # (seeds,)
    x: Any  # (seeds, largest size, ...), or for a plain fit a list over the seeds
    labels: tuple[Any, ...]  # for each size, ascending: (seeds, levels, n) or (seeds, levels, n, K)
    x_test: Any  # (seeds, test size, ...)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(labels.shape[2] for labels in self.labels)

    def by_size(self) -> list["Batch"]:
        """One batch for each size."""
        return [self._replace(x=self.x[:, : y.shape[2]], labels=(y,)) for y in self.labels]


class Fits(NamedTuple):
    """The answer to one size of a `Batch`."""

    test: Any  # predictions, (seeds, levels, test size) or (seeds, levels, test size, K)
    train: Any  # predictions on the training inputs, shaped like the labels
    diagnostics: Mapping[str, Any]  # each broadcasts to (seeds, levels)


class Steps(NamedTuple):
    """An iterative learner on a batch of one size, as pure functions of a pytree of arrays.

    The state holds all that changes, so whoever runs the loop can save it, resume it or watch it.
    """

    init: Callable[[], PyTree]
    advance: Callable[[PyTree], PyTree]  # an epoch or so
    done: Callable[[PyTree], bool]
    read: Callable[[PyTree], Fits]  # valid after any step

    def run(self) -> Fits:
        state = self.init()
        while not self.done(state):
            state = self.advance(state)
        return self.read(state)


class Job(NamedTuple):
    """The dimensions of one seed's share of a `Batch`."""

    sizes: tuple[int, ...]
    levels: int
    test_size: int
    input_shape: tuple[int, ...]
    outputs: int  # 1 for regression, K for classification
    is_sparse: bool = False
    labels: tuple[Any, ...] = ()  # as in the task, like the next
    columns: Any = None

    @property
    def features(self) -> int:
        return math.prod(self.input_shape)


class Theory(NamedTuple):
    """What is known of a procedure on a task without running it."""

    regime: str
    level: float  # the limit of the excess risk per unit of noise; NaN if unknown
    reason: str
    risk: ArrayLike | None = None  # the predicted test risk over (noise, n)


type FitFunction = Callable[[PRNGKeyArray, Any, Any, Any], Fit]
type FitMany = Callable[[Batch], list[Fits]]


@dataclasses.dataclass(frozen=True, eq=False)
class Procedure:
    """A learner, with whatever else it offers a sweep. Call it as `procedure(key, x, y, x_test)`.

    Attributes:
        settings: Everything that decides the predictions, including any functions.
        fit_many: Answers a whole `Batch`, with one `Fits` a size.
        steps: Prepares an iterative fit of a `Batch` of one size.
        memory: The bytes that one seed's `Job` needs, beyond its data and predictions.
        seconds: Times a few steps, and gives the likely and the longest time of one seed's `Job`.
        theory: Given a task, sizes and noise levels, says what theory knows, or None.
        for_job: Settles choices that must hold for a whole profile, such as the solver.
        is_linear: Whether its predictions are linear in the labels.
        is_shardable: Whether it keeps a batch that is spread over several devices on them.
    """

    name: str
    fit: FitFunction = dataclasses.field(repr=False)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    fit_many: FitMany | None = dataclasses.field(default=None, repr=False)
    steps: Callable[[Batch], Steps] | None = dataclasses.field(default=None, repr=False)
    memory: Callable[[Job], float] | None = dataclasses.field(default=None, repr=False)
    seconds: Callable[[Job], tuple[float, float]] | None = dataclasses.field(
        default=None, repr=False
    )
    theory: Callable[[Task, np.ndarray, np.ndarray], Theory | None] | None = dataclasses.field(
        default=None, repr=False
    )
    for_job: Callable[[Job], "Procedure"] | None = dataclasses.field(default=None, repr=False)
    is_linear: bool = False
    is_shardable: bool = True

    @property
    def runs_on_host(self) -> bool:
        """Whether it is a plain fit, called once a cell on the inputs as the task has them."""
        return self.fit_many is None and self.steps is None and self.theory is None

    @eager_float64
    def __call__(self, key: PRNGKeyArray, x: Any, y: ArrayLike, x_test: Any) -> Fit:
        if self.runs_on_host and is_eager():
            x, x_test = as_inputs(x), as_inputs(x_test)
        else:
            x, x_test = _inputs("x", x), _inputs("x_test", x_test)
        y, rows = _array("y", y).astype(float), x.shape[0]
        if y.ndim not in (1, 2) or len(y) != rows or not rows:
            raise ValueError(
                f"y must hold a number, or a one-hot row, for each of the {rows} rows of x, "
                f"but has shape {y.shape}."
            )
        fit = self.fit(key, x, y, x_test)
        if is_eager():
            status = Status(int(fit.diagnostics.get("status", Status.OK)))
            if status != Status.OK:
                _log.warning("%s: %s", self.name, fit.diagnostics.get("reason") or status.advice)
        return fit


def single_fit(fit_many: FitMany) -> FitFunction:
    """The plain fit of a learner that is written for batches."""

    def fit(key: PRNGKeyArray, x: Any, y: Any, x_test: Any) -> Fit:
        (fits,) = fit_many(Batch(key[None], x[None], (y[None, None],), x_test[None]))
        diagnostics = {name: _only(value) for name, value in fits.diagnostics.items()}
        return Fit(fits.test[0, 0], diagnostics)

    return fit


def _only(value: Any) -> Any:
    return value.reshape(())[()] if hasattr(value, "reshape") else value


def _array(name: str, value: Any) -> Any:
    check_finite(name, value)
    return value if isinstance(value, jax.core.Tracer) else np.asarray(value)


def _inputs(name: str, value: Any) -> Any:
    x = _array(name, value)
    return x.reshape(-1, 1) if x.ndim < 2 else x
