"""Kernel regression by EigenPro (Ma and Belkin, 2017 and 2019), in memory linear in n.

An epoch proposes a direction. This module adds momentum and finds the step length, both as in
flexible conjugate gradients, and decides when each noise level stops. A slot is a place in a batch.
"""

import dataclasses
import functools
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from .._checks import check_count, check_number
from .._cores import serial_blas
from .._precision import array_module, fresh, is_eager, to_host
from ..kernels.distances import first_occurrence
from ..kernels.kernel import Kernel, evaluate
from .batch import Batch, Fits, Job, Steps
from .blocks import block_bytes, map_blocks
from .columns import from_columns, group_means, group_sizes, to_columns
from .gauss_seidel import (
    CHECKED_ROWS,
    KEPT_BYTES,
    Points,
    System,
    arrange,
    batch_shape,
    epoch,
    float32_error,
    prepare,
)
from .linear_systems import LARGEST_ROUND_OFF, differentiated_as, implicit_solve
from .status import Status

_FLOAT32_ERROR = 1e-3  # the most that float32 may put into the fit of labels of unit variance
_MOST_CLASSES_SUMMED = 10  # one-hot labels of many classes count as small labels
_USUAL_EPOCHS = 10
_BLOCKS_TO_FACTOR = 5  # what preparing one batch costs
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

type BySlot = Float[Array, "slots levels outputs"]


@dataclasses.dataclass(frozen=True)
class eigenpro:
    """EigenPro with your own limits, as the `solver` of `kernel_regression`.

    Choose it when the Gram matrix is too large to factor, and is not close to singular.

    Attributes:
        tolerance: The training MSE at which to stop. For labels whose variance is below 1 it is
            multiplied by that variance, so that tiny labels are fitted as well as any.
        max_epochs: A fit that has not reached the tolerance by then is marked unconverged.
    """

    tolerance: float = 1e-4
    max_epochs: int = 100

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance, above=0)
        check_count("max_epochs", self.max_epochs)


class State(NamedTuple):
    """One seed's progress. It carries no gradient."""

    weights: BySlot
    residual: BySlot  # targets − A weights
    momentum: BySlot  # the last step's direction
    momentum_effect: BySlot  # A momentum
    epochs: Int[Array, " levels"]
    status: Int[Array, " levels"]
    needs_float64: Bool[Array, " levels"]
    running: Bool[Array, " levels"]


class _Goal(NamedTuple):
    targets: BySlot  # in units that keep any labels within float32's range
    unit: Float[Array, "levels 1"]
    loss: Float[Array, " levels"]
    max_epochs: int


def steps(limits: eigenpro, kernel: Kernel, ridge: float, batch: Batch) -> Steps:
    """The iteration for a batch of one size. Its state is a `State` for each seed."""
    x, (labels,), x_test = fresh((batch.x, batch.labels, batch.x_test))
    with serial_blas():
        merged = [_merge(limits, kernel, ridge, *seed) for seed in zip(x, labels, strict=True)]
        runs = [(_prepare(points), jax.lax.stop_gradient(goal)) for points, goal, *_ in merged]

    def advance(states: list[State]) -> list[State]:
        with serial_blas():
            return jax.block_until_ready([_advance(*runs[i], s) for i, s in enumerate(states)])

    def read_seed(i: int, state: State) -> Fits:
        is_single = is_eager() and np.can_cast(x_test.dtype, np.float32)
        dtype = np.float32 if is_single and not np.any(state.needs_float64) else float
        return _read(limits, dtype, runs[i][0], *merged[i], labels[i], x_test[i], state)

    def read(states: list[State]) -> Fits:
        by_seed = [read_seed(i, state) for i, state in enumerate(states)]
        if not is_eager():
            return jax.tree.map(lambda *parts: jnp.stack(parts), *by_seed)
        fits = jax.tree.map(lambda *parts: np.stack(parts), *to_host(by_seed))
        reasons = [[_REASONS.get(code, "") for code in row] for row in fits.diagnostics["status"]]
        return fits._replace(diagnostics={**fits.diagnostics, "reason": np.array(reasons)})

    def done(states: list[State]) -> Any:
        return ~array_module().array([state.running for state in states]).any()

    return Steps(lambda: [_init(*run) for run in runs], advance, done, read)


def _prepare(points: Points) -> System:
    """In the caller's precision, unless an eager call finds float32 exact enough."""
    if is_eager() and points.counts.dtype == np.float64:
        if float(float32_error(system := prepare(points, np.float32))) < _FLOAT32_ERROR:
            return system
        del system  # to free its memory
    return jax.block_until_ready(prepare(jax.lax.stop_gradient(points), points.counts.dtype))


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def _merge(
    limits: eigenpro, kernel: Kernel, ridge: Array, x: Array, labels: Array
) -> tuple[Points, _Goal, Array]:
    """The problem on the distinct rows, and the slot of each row. c equal rows share a ridge."""
    x = x if x.dtype == np.float32 else x.astype(float)
    leader, n = first_occurrence(x), len(x)
    sizes = group_sizes(leader).astype(float)
    order = arrange(jax.lax.stop_gradient(x), sizes > 0)
    counts = sizes.at[order].get(mode="fill", fill_value=0)
    points = Points(kernel, x[order], counts, ridge / jnp.maximum(counts, 1))

    means = group_means(to_columns(labels).astype(float), leader).reshape(n, len(labels), -1)
    means, unit = _in_units(means)
    spread = jnp.where(jnp.ptp(means, axis=0) > 0, jnp.var(means, axis=0), jnp.square(means[0]))
    variance = spread.mean(axis=1) * min(means.shape[2], _MOST_CLASSES_SUMMED)
    loss = limits.tolerance * jnp.minimum(variance, unit[:, 0] ** -2)
    targets = means.at[order.ravel()].get(mode="fill", fill_value=0)
    slots = jnp.zeros(n, int).at[order.ravel()].set(jnp.arange(order.size), mode="drop")
    return points, _Goal(targets, unit, loss, limits.max_epochs), slots[leader]


def _in_units(values: BySlot) -> tuple[BySlot, Array]:
    largest = jax.lax.stop_gradient(jnp.abs(values).max(axis=(0, 2)))
    unit = jnp.where(largest > 0, largest, 1)[:, None]
    return values / unit, unit


def _loss(system: System, residual: BySlot) -> Float[Array, " levels"]:
    return jnp.average(jnp.square(residual).mean(axis=2), 0, system.points.counts.ravel())


@jax.jit
def _init(system: System, goal: _Goal) -> State:
    zeros, running = jnp.zeros_like(goal.targets), ~(_loss(system, goal.targets) <= goal.loss)
    epochs = jnp.zeros(len(running), int)
    status = epochs + jnp.where(running, Status.UNCONVERGED, Status.OK)
    wide = jnp.full(len(running), system.blocks.dtype == np.float64)
    return State(zeros, goal.targets, zeros, zeros, epochs, status, wide, running)


@jax.jit
@jax.default_matmul_precision("highest")
def _advance(system: System, goal: _Goal, state: State) -> State:
    new = _step(system, state)
    spent = new.epochs >= goal.max_epochs
    ending = state.running & (spent | (_loss(system, new.residual) <= goal.loss))
    new = _confirm(system, goal, new, ending)
    loss, of_zero = _loss(system, new.residual), _loss(system, goal.targets)
    # The loss may rise on the way, but a fit that ends worse than zero is of no use.
    diverged = ~jnp.isfinite(loss) | (spent & (loss > of_zero))
    factored = jnp.isfinite(system.blocks[: len(system.points.x), 0, 0]).all()
    # The direct solve's test, since yᵀ weights grows to tr(A⁻¹) times the noise variance.
    growth = _dots(goal.targets, new.weights).mean(axis=1)
    swamped = jnp.finfo(loss.dtype).eps * system.scale * growth > LARGEST_ROUND_OFF * of_zero
    indefinite = (_dots(new.momentum, new.momentum_effect) < 0).any(axis=1)
    status = jnp.select(
        [~factored | swamped | indefinite, diverged, loss <= goal.loss],
        [Status.SINGULAR, Status.DIVERGED, Status.OK],
        Status.UNCONVERGED,
    )
    new = new._replace(status=status, running=(status == Status.UNCONVERGED) & ~spent)
    return _choose(state.running, new, state)


def _step(system: System, state: State) -> State:
    """A line search along an epoch's direction, made conjugate to the last one."""
    proposal = epoch(system, state.residual.reshape(*system.points.counts.shape, -1))
    direction, effect = (part.reshape(state.residual.shape).astype(float) for part in proposal)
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
    )


def _dots(a: BySlot, b: BySlot) -> Float[Array, "levels outputs"]:
    return jnp.sum(a * b, axis=0)


def _line_search(direction: BySlot, effect: BySlot, residual: BySlot) -> Array:
    """For each column, the multiple of `effect` that leaves `residual` normal to `direction`."""
    curvature = _dots(direction, effect)
    return _dots(direction, residual) / jnp.where(curvature == 0, 1, curvature)


def _confirm(system: System, goal: _Goal, state: State, ending: Bool[Array, " levels"]) -> State:
    """Recompute the carried residual on some rows, and on all if the difference could matter."""
    points, distinct = system.points, jnp.count_nonzero(system.points.counts)
    stride = (distinct - 1) // CHECKED_ROWS + 1
    margin = jnp.abs(jnp.sqrt(goal.loss) - jnp.sqrt(_loss(system, state.residual)))

    def recompute(carried: tuple[Array, Array, BySlot]) -> tuple[Array, Array, BySlot]:
        offset, doubtful, exact = carried
        slots = (offset + stride * jnp.arange(CHECKED_ROWS)) % distinct
        queries = points.x[jnp.divmod(slots, points.x.shape[1])]
        penalty = points.diagonal.reshape(-1, 1, 1)[slots] * state.weights[slots]
        true = goal.targets[slots] - _predict(points, queries, state.weights) - penalty
        drift = jnp.sqrt(jnp.mean(jnp.square(true - state.residual[slots]), axis=(0, 2)))
        doubtful &= (offset > 0) | (2 * drift > margin)
        return offset + 1, doubtful, exact.at[slots].set(true)

    _, doubtful, exact = jax.lax.while_loop(
        lambda carried: (carried[0] < stride) & carried[1].any(),
        recompute,
        (jnp.array(0), ending, state.residual),
    )
    rest = jnp.zeros_like(exact)
    anew = state._replace(
        residual=exact, momentum=rest, momentum_effect=rest, needs_float64=doubtful
    )
    return _choose(doubtful, anew, state)


def _choose(levels: Bool[Array, " levels"], these: State, others: State) -> State:
    masks = {1: levels, 3: levels[:, None]}
    return jax.tree.map(lambda a, b: jnp.where(masks[a.ndim], a, b), these, others)


@jax.jit
@jax.default_matmul_precision("highest")
def _predict(points: Points, queries: Array, weights: BySlot) -> Array:
    """K(queries, x) @ weights, in the type of the weights."""
    queries, by_batch = queries.astype(weights.dtype), weights.reshape(*points.x.shape[:2], -1)

    @jax.checkpoint  # so that a gradient's memory is linear in n too
    def add_batch(total: Array, batch: tuple[Array, Array]) -> tuple[Array, None]:
        def product(block: Array) -> Array:
            return evaluate(points.kernel, block, batch[0].astype(block.dtype)) @ batch[1]

        return total + map_blocks(product, queries, points.x.shape[1]), None

    nothing = jnp.zeros((len(queries), by_batch.shape[2]), weights.dtype)
    total, _ = jax.lax.scan(add_batch, nothing, (points.x, by_batch))
    return total.reshape(-1, *weights.shape[1:])


@functools.partial(jax.jit, static_argnums=(0, 1))
def _read(
    limits: eigenpro,
    dtype: Any,
    system: System,
    points: Points,
    goal: _Goal,
    slots: Array,
    labels: Array,
    x_test: Array,
    state: State,
) -> Fits:
    formula = functools.partial(_exact_weights, limits)
    weights = differentiated_as(formula, _if_sound(state, 0), system, points, goal.targets)
    test = _predict(points, x_test, weights.astype(dtype))
    train = (goal.targets - state.residual - points.diagonal.reshape(-1, 1, 1) * weights)[slots]
    unit = jnp.where(state.status[:, None] <= Status.UNCONVERGED, goal.unit, jnp.nan)
    test, train = (from_columns((unit * p).reshape(len(p), -1), labels) for p in (test, train))
    status = jnp.maximum(state.status, system.status)
    return Fits(test, train, {"status": status, "epochs": state.epochs})


def _if_sound(state: Any, otherwise: float) -> BySlot:
    return jnp.where(state.status[:, None] <= Status.UNCONVERGED, state.weights, otherwise)


def _exact_weights(limits: eigenpro, system: System, points: Points, targets: BySlot) -> BySlot:
    """A⁻¹ targets, whose derivatives are further runs of the iteration."""
    system, used = jax.lax.stop_gradient(system), points.counts.reshape(-1, 1, 1) > 0
    # A derivative shows the error of the weights, which is far larger than that of the fit.
    tolerance = max(limits.tolerance**2, (1000 * jnp.finfo(system.blocks.dtype).eps) ** 2)

    def multiply(weights: BySlot) -> BySlot:
        fitted = _predict(points, jnp.concatenate(points.x), used * weights)
        return used * (fitted + points.diagonal.reshape(-1, 1, 1) * weights)

    def solve(right: BySlot) -> BySlot:
        right, unit = _in_units(used * right)
        goal = _Goal(right, unit, tolerance * _loss(system, right), limits.max_epochs)
        init, advance = (functools.partial(part, system, goal) for part in (_init, _advance))
        iteration = Steps(init, advance, lambda state: ~state.running.any(), lambda state: state)
        return unit * _if_sound(iteration.run(), jnp.nan)

    return implicit_solve(multiply, solve, targets)


def memory(job: Job) -> float:
    n = job.sizes[-1]
    count, size = batch_shape(n)
    vectors = 16 * job.levels * job.outputs + 2 * job.features
    kept = min(KEPT_BYTES, 4 * (count - 1) * (count - 2) * size**2)
    return kept + 8 * (size**2 * (3 * count + 8) + n * vectors) + 3 * block_bytes(n, size)


def seconds(limits: eigenpro, kernel: Kernel, job: Job) -> tuple[float, float]:
    """The likely and the longest time, from that of one block of the Gram matrix."""
    count, size = batch_shape(n := job.sizes[-1])
    x = np.random.default_rng(0).standard_normal((2, size, *job.input_shape), np.float32)
    weights = np.ones((size, 2 * job.levels, job.outputs), np.float32)  # a block is used twice
    block = Points(kernel.at(n), *map(jnp.asarray, (x[1:], 1, 0))), x[0], weights
    jax.block_until_ready(_predict(*block))  # compiles
    began = time.perf_counter()
    jax.block_until_ready(_predict(*block))
    each = time.perf_counter() - began
    once, epoch = count * (_BLOCKS_TO_FACTOR + job.test_size / size), count * (count + 1) / 2
    likely = min(_USUAL_EPOCHS, limits.max_epochs)
    return each * (once + likely * epoch), each * (once + limits.max_epochs * epoch)
