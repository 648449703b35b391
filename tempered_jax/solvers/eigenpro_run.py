"""One seed's EigenPro iteration, for all its noise levels.

An epoch proposes a direction. This module adds momentum and finds the step length, both as in
flexible conjugate gradients, and decides when each noise level stops.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import DTypeLike

from .._precision import eager_float64
from ..kernels import Kernel
from ..kernels.distances import first_occurrence
from .batch import Fits
from .columns import from_columns, group_means, to_columns
from .eigenpro_batches import arrange
from .eigenpro_epoch import System, epoch, predict, prepare
from .soundness import LARGEST_ROUND_OFF, is_near_identity
from .status import Status

_CHECKED_ROWS = 256
_FIRST_ROWS = 1024
_MOST_CLASSES_SUMMED = 10  # one-hot labels of many classes count as small labels
_REASONS: dict[int, str] = {
    Status.UNCONVERGED: (
        "EigenPro ran out of epochs before it reached its tolerance. Allow more with "
        'solver=procedures.eigenpro(max_epochs=...), or use a larger ridge or solver="direct".'
    ),
    Status.DIVERGED: (
        "EigenPro ended with a loss that is not finite, or is above that of predicting zero. "
        'Use a larger ridge, a narrower bandwidth or solver="direct".'
    ),
}


class State(NamedTuple):
    """One seed's progress. A column is one output of one noise level."""

    weights: Float[np.ndarray, "n columns"]
    residual: Float[np.ndarray, "n columns"]  # y − (K + ridge·I) weights
    momentum: Float[np.ndarray, "n columns"]  # the last step's direction
    momentum_effect: Float[np.ndarray, "n columns"]  # (K + ridge·I) momentum
    epochs: Int[np.ndarray, " levels"]
    status: Int[np.ndarray, " levels"]
    running: Bool[np.ndarray, " levels"]
    needs_float64: Bool[np.ndarray, " levels"]


class Run:
    """One seed's problem. All that changes from epoch to epoch is in a `State`."""

    @eager_float64
    def __init__(
        self,
        tolerance: float,
        max_epochs: int,
        kernel: Kernel,
        ridge: float,
        x: np.ndarray,
        labels: np.ndarray,
        x_test: np.ndarray,
    ) -> None:
        self.max_epochs, self.kernel, self.ridge = max_epochs, kernel, float(ridge)
        self.x, self.labels, self.x_test = x, labels, x_test
        self.outputs = labels[0, 0].size
        self.leader, self.targets = jax.device_get(_merge_repeats(self.ridge, x, labels))
        self.shares = np.bincount(self.leader, minlength=len(x)) / len(x)
        self.batches, self.used = arrange(x, np.flatnonzero(self.shares))
        self.batched_x = jnp.asarray(x[self.batches])

        varies = np.ptp(self.targets, axis=0) > 0
        spread = np.where(varies, np.var(self.targets, axis=0), np.square(self.targets[0]))
        variance = self._by_level(spread) * min(self.outputs, _MOST_CLASSES_SUMMED)
        self.goal = tolerance * np.minimum(variance, 1)

    @functools.cached_property
    def system(self) -> System | None:
        return prepare(self.kernel, self.ridge, self.batched_x, self.used)

    def init(self) -> State:
        zeros, epochs = np.zeros_like(self.targets), np.zeros(len(self.labels), int)
        running = self._loss(self.targets) > self.goal
        status = np.where(running, Status.UNCONVERGED, Status.OK)
        return State(zeros, self.targets, zeros, zeros, epochs, status, running, epochs < 0)

    @eager_float64
    @np.errstate(invalid="ignore", over="ignore")  # which end as the status "diverged"
    def advance(self, state: State) -> State:
        if not state.running.any():
            return state
        if self.system is None:
            status = np.where(state.running, Status.SINGULAR, state.status)
            return state._replace(status=status, running=np.zeros_like(state.running))

        new = self._step(self.system, state)
        spent = new.epochs >= self.max_epochs
        new = self._confirm(new, state.running & (spent | (self._loss(new.residual) <= self.goal)))
        loss = self._loss(new.residual)
        # The loss may rise on the way, but a fit that ends worse than zero is of no use.
        diverged = ~np.isfinite(loss) | (spent & (loss > self._loss(self.targets)))
        status = np.select(
            [diverged, self._is_singular(self.system, new), loss <= self.goal],
            [Status.DIVERGED, Status.SINGULAR, Status.OK],
            Status.UNCONVERGED,
        )
        new = new._replace(status=status, running=(status == Status.UNCONVERGED) & ~spent)
        return self._choose(state.running, new, state)

    @eager_float64
    def read(self, state: State) -> Fits:
        has_value = np.array([Status(int(code)).has_value for code in state.status])
        weights = np.where(np.repeat(has_value, self.outputs), state.weights, np.nan)
        single = np.can_cast(self.x_test.dtype, np.float32) and not state.needs_float64.any()
        test = self._predict(self.x_test, weights, np.float32 if single else np.float64)
        train = (self.targets - state.residual - self.ridge * weights)[self.leader]
        # More rows only add neighbours, so the first few usually settle it.
        narrow = all(_is_narrow(self.kernel, x) for x in (self.x[:_FIRST_ROWS], self.x))
        diagnostics = {
            "status": np.maximum(state.status, Status.NEAR_IDENTITY if narrow else Status.OK),
            "reason": np.array([_REASONS.get(int(code), "") for code in state.status]),
            "epochs": state.epochs,
        }
        return Fits(from_columns(test, self.labels), from_columns(train, self.labels), diagnostics)

    def _step(self, system: System, state: State) -> State:
        """A line search along an epoch's direction, made conjugate to the last one."""
        scale = self._norms(state.residual)  # keeps any labels within float32's range
        proposal = epoch(self.kernel, system, self._in_batches(state.residual / scale))
        direction, effect = np.zeros((2, *state.residual.shape))
        rows = self.batches[self.used]
        direction[rows], effect[rows] = (np.asarray(part)[self.used] for part in proposal)

        overlap = _line_search(state.momentum, state.momentum_effect, effect)
        direction -= overlap * state.momentum
        effect -= overlap * state.momentum_effect
        length = _line_search(direction, effect, state.residual)
        return state._replace(
            weights=state.weights + length * direction,
            residual=state.residual - length * effect,
            momentum=direction,
            momentum_effect=effect,
            epochs=state.epochs + 1,
            needs_float64=state.needs_float64 | (system.x[0].dtype == np.float64),
        )

    def _is_singular(self, system: System, state: State) -> Bool[np.ndarray, " levels"]:
        """The direct solve's test, since yᵀ weights grows to tr(K⁻¹) times the noise variance."""
        round_off = np.finfo(float).eps * np.asarray(system.own[0]).max()
        growth = self._by_level(_dots(self.targets, state.weights))
        indefinite = _dots(state.momentum, state.momentum_effect) < 0
        swamped = round_off * growth > LARGEST_ROUND_OFF * self._loss(self.targets)
        return swamped | (self._by_level(indefinite) > 0)

    def _confirm(self, state: State, ending: Bool[np.ndarray, " levels"]) -> State:
        """Hold the carried residual to float64 on some rows, and recompute it if that matters."""
        if not ending.any():
            return state

        def true_residual(rows: np.ndarray) -> np.ndarray:
            fitted = self._predict(self.x[rows], state.weights, np.float64)
            return self.targets[rows] - fitted - self.ridge * state.weights[rows]

        distinct = self.batches[self.used]
        rows = distinct[np.linspace(0, len(distinct) - 1, _CHECKED_ROWS).astype(int)]
        drift = self._by_level(np.mean((true_residual(rows) - state.residual[rows]) ** 2, axis=0))
        margin = np.sqrt(self.goal) - np.sqrt(self._loss(state.residual))
        doubtful = ending & (2 * np.sqrt(drift) > np.abs(margin))
        if not doubtful.any():
            return state
        residual, rest = true_residual(np.arange(len(self.x))), np.zeros_like(state.momentum)
        exact = state._replace(
            residual=residual, momentum=rest, momentum_effect=rest, needs_float64=doubtful
        )
        return self._choose(doubtful, exact, state)

    def _predict(self, queries: np.ndarray, weights: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        scale = self._norms(weights)
        batched = self._in_batches(weights / scale).astype(dtype)
        return scale * np.asarray(predict(self.kernel, queries, self.batched_x, batched))

    def _in_batches(self, columns: np.ndarray) -> np.ndarray:
        return columns[self.batches] * self.used[..., None]

    def _norms(self, columns: np.ndarray) -> np.ndarray:
        norms = np.sqrt(self.shares @ np.square(columns))
        return np.where(norms > 0, norms, 1)

    def _loss(self, residual: np.ndarray) -> Float[np.ndarray, " levels"]:
        return self._by_level(self.shares @ np.square(residual))

    def _by_level(self, by_column: np.ndarray) -> np.ndarray:
        return by_column.reshape(-1, self.outputs).mean(axis=1)

    def _choose(self, levels: Bool[np.ndarray, " levels"], these: State, others: State) -> State:
        masks = {1: levels, 2: np.repeat(levels, self.outputs)}
        return jax.tree.map(lambda a, b: np.where(masks[a.ndim], a, b), these, others)


def _dots(a: np.ndarray, b: np.ndarray) -> Float[np.ndarray, " columns"]:
    return np.einsum("ij,ij->j", a, b)


def _line_search(direction: np.ndarray, effect: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """For each column, the multiple of `effect` that leaves `residual` normal to `direction`."""
    curvature = _dots(direction, effect)
    return _dots(direction, residual) / np.where(curvature == 0, 1, curvature)


@jax.jit
def _merge_repeats(ridge: Array, x: Array, labels: Array) -> tuple[Array, Array]:
    """The row that stands for each row, and the labels to fit."""
    rows = x if x.dtype == np.float32 else x.astype(float)
    leader = jnp.where(ridge == 0, first_occurrence(rows), jnp.arange(len(x)))
    return leader, group_means(to_columns(labels).astype(float), leader)


@jax.jit
def _is_narrow(kernel: Kernel, x: Array) -> Array:
    return is_near_identity(kernel, x.astype(float), np.array([len(x)]))[0]
