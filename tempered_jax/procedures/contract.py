"""The procedure contract.

A learner is a pure function `fit(key, x, y, x_test)`. For regression `y` has shape (n,), and so
have the predictions. For classification `y` is one-hot, (n, K), and the predictions are a score a
class. A faster way to many fits is a kind of fit, so it cannot outlive the fit that it stands for.
"""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .._checks import check_finite
from .._precision import eager_float64, is_eager
from ..solvers.batch import Batch, FitMany, Fits, Job, Steps
from ..solvers.status import Status
from ..tasks import Task
from ..tasks.inputs import as_inputs

_log = logging.getLogger("tempered_jax")


class Fit(NamedTuple):
    """Predictions, and named scalars about the fit. "status" and "reason" say how it ended."""

    predictions: Any
    diagnostics: Mapping[str, Any]


class Theory(NamedTuple):
    """What is known of a procedure on a task without running it."""

    regime: str
    level: float  # the limit of the excess risk per unit of noise; NaN if unknown
    reason: str
    risk: ArrayLike | None = None  # the predicted test risk over (noise, n)


type FitFunction = Callable[[PRNGKeyArray, Any, Any, Any], Fit]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Learner:
    """A fit that knows something of itself.

    Attributes:
        memory: The bytes that one seed's `Job` needs, beyond its data and predictions.
        counts_inputs: Whether `memory` has the inputs too, which are else taken as float64.
        theory: Given a task, sizes and noise levels, says what theory knows, or None.
        origin: The name and settings of the built-in learner that this is.
    """

    memory: Callable[[Job], float] | None = None
    counts_inputs: bool = False
    theory: Callable[[Task, np.ndarray, np.ndarray], Theory | None] | None = None
    origin: tuple[str, Mapping[str, Any]] | None = None

    def many(self, batch: Batch) -> list[Fits]:
        raise NotImplementedError

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, x_test: Any) -> Fit:
        (fits,) = self.many(Batch(key[None], x[None], (y[None, None],), x_test[None]))
        diagnostics = {name: _only(value) for name, value in fits.diagnostics.items()}
        return Fit(fits.test[0, 0], diagnostics)


@dataclasses.dataclass(frozen=True, eq=False)
class Batched(Learner):
    """A fit that answers all the sizes, noise levels and seeds of a `Batch` at once.

    Attributes:
        is_linear: Whether its predictions are linear in the labels.
        noise_gains: Given a batch of one size, what noise of variance 1 adds to each seed's test
            and training risk. Without it, a linear learner is asked to fit n unit vectors.
    """

    fit_many: FitMany
    is_linear: bool = False
    noise_gains: Callable[[Batch], tuple[Any, Any]] | None = None

    def many(self, batch: Batch) -> list[Fits]:
        return self.fit_many(batch)


@dataclasses.dataclass(frozen=True, eq=False)
class Stepwise(Learner):
    """An iterative fit of a `Batch` of one size, which a sweep can save, resume and watch.

    Attributes:
        seconds: Times a few steps, and gives the likely and the longest time of one seed's `Job`.
        is_shardable: Whether it keeps a batch that is spread over several devices on them.
    """

    steps: Callable[[Batch], Steps]
    seconds: Callable[[Job], tuple[float, float]] | None = None
    is_shardable: bool = True

    def many(self, batch: Batch) -> list[Fits]:
        return [self.steps(part).run() for part in batch.by_size()]


@dataclasses.dataclass(frozen=True, eq=False)
class PerJob(Learner):
    """A fit that is chosen once for a whole profile, as a solver is by the largest size."""

    choose: Callable[[Job], FitFunction]

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, x_test: Any) -> Fit:
        return self.choose(_job_of(x, y, x_test))(key, x, y, x_test)


@dataclasses.dataclass(frozen=True, eq=False)
class Procedure:
    """A learner with a name. Call it as `procedure(key, x, y, x_test)`.

    Attributes:
        fit: Any function that returns a `Fit`, or a `Batched`, `Stepwise` or `PerJob`.
        settings: What decides the predictions. A saved sweep compares them before it resumes.
    """

    name: str
    fit: FitFunction = dataclasses.field(repr=False)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def for_job(self, job: Job) -> "Procedure":
        if not isinstance(self.fit, PerJob):
            return self
        fit = self.fit.choose(job)
        is_settled = self.settings is origin(self)[1] and getattr(fit, "origin", None)
        return Procedure(self.name, fit, is_settled[1] if is_settled else self.settings)

    @property
    def runs_on_host(self) -> bool:
        """Whether it is a plain fit, called once a cell on the inputs as the task has them."""
        return not isinstance(self.fit, Batched | Stepwise)

    @eager_float64
    def __call__(self, key: PRNGKeyArray, x: Any, y: ArrayLike, x_test: Any) -> Fit:
        x, x_test = _inputs(x), _inputs(x_test)
        check_finite("y", y)
        y = (y if isinstance(y, jax.core.Tracer) else np.asarray(y)).astype(float)
        if y.ndim not in (1, 2) or len(y) != x.shape[0] or not len(y):
            raise ValueError(
                f"y must hold a number, or a one-hot row, for each of the {x.shape[0]} rows of x, "
                f"but has shape {y.shape}."
            )
        if not (chosen := self.for_job(_job_of(x, y, x_test))).runs_on_host:
            check_finite("x", x)
            check_finite("x_test", x_test)
            if x_test.shape[1:] != x.shape[1:] or not x_test.shape[0]:
                raise ValueError(
                    f"x_test must have rows with the features of x, {x.shape[1:]}, but has the "
                    f"shape {x_test.shape}."
                )
        fit = chosen.fit(key, x, y, x_test)
        if is_eager():
            status = Status(int(fit.diagnostics.get("status", Status.OK)))
            if status != Status.OK:
                _log.warning("%s: %s", self.name, fit.diagnostics.get("reason") or status.advice)
        return fit


def built_in(name: str, fit: Learner, **settings: Any) -> Procedure:
    return Procedure(name, dataclasses.replace(fit, origin=(name, settings)), settings)


def origin(procedure: Procedure) -> tuple[str | None, Mapping[str, Any]]:
    """Which built-in learner it is, whatever it has been renamed to or says its settings are."""
    return getattr(procedure.fit, "origin", None) or (None, {})


def _job_of(x: Any, y: Any, x_test: Any) -> Job:
    return Job((len(y),), 1, x_test.shape[0], x.shape[1:], y[0].size)


def _only(value: Any) -> Any:
    return value.reshape(())[()] if hasattr(value, "reshape") else value


def _inputs(value: Any) -> Any:
    x = value if isinstance(value, jax.core.Tracer) else as_inputs(value)
    return x.reshape(-1, 1) if x.ndim < 2 and x.dtype != object else x
