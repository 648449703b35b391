"""Kernel regression by one Cholesky factorisation, for all sizes and label vectors.

The factor of the first n points is the leading block of the whole factor. So each size is only
more right-hand sides, cut off at n between the forward and the backward substitution.

The factor is held as square tiles, each with a leading axis of seeds. Right-hand sides are rows,
cut into tiles along their last axis.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from .._cores import in_thread, is_small_cpu, serial_blas
from .._precision import array_module, fresh, is_eager, to_host
from ..kernels import Kernel
from ..kernels.distances import first_occurrence
from .batch import Batch, Fits, Job, Steps
from .blocks import kernel_product, over_seeds
from .columns import from_columns, group_means, group_sizes, stack_sizes
from .linear_systems import (
    LARGEST_ROUND_OFF,
    SIMILARITY_ROWS,
    differentiated_as,
    implicit_solve,
    similarity_status,
)
from .status import Status

_PROBES = 8
_SIDE = 512

type Factor = list[list[Array]]
"""`factor[i][j]` is a tile of L, for j ≤ i. Those on the diagonal are kept transposed."""


class _Solved(NamedTuple):
    weights: list[Float[Array, "columns side"]]  # by tile
    leader: Int[Array, " n"]
    inverse_traces: Float[Array, " sizes"]  # Hutchinson's estimate of tr(A⁻¹)
    usable: Int[Array, ""]  # the largest size that has not failed to factor
    retry: Bool[Array, ""]


def solve(kernel: Kernel, ridge: float, batch: Batch) -> list[Fits]:
    """Eq. 2 for every fit of `batch`. Sizes that round-off would swamp are marked singular."""
    x, x_test = map(jnp.asarray, fresh((batch.x, batch.x_test)))
    sizes, y = np.array(batch.sizes), stack_sizes(fresh(batch.labels))
    attempt = functools.partial(_solve, *jax.lax.stop_gradient((kernel, ridge, x, y)), sizes)
    first = attempt(np.full(len(x), sizes[-1]))
    # A failed factorisation ruins every solve, so the sound sizes need another, shorter one.
    retries = Steps(
        init=lambda: first,
        advance=lambda solved: attempt(solved.usable),
        done=lambda solved: ~array_module().asarray(solved.retry).any(),
        read=functools.partial(_predict, kernel, ridge, sizes, x, y, x_test),
    )
    solution: Any = retries.run() if len(sizes) > 1 else retries.read(first)
    test, train, status = to_host(solution) if is_eager() else solution
    return [
        Fits(
            from_columns(test[:, i], labels, seeds=True),
            from_columns(train[:, i, : sizes[i]], labels, seeds=True),
            {"status": status[:, i, None]},
        )
        for i, labels in enumerate(batch.labels)
    ]


def memory(job: Job) -> float:
    n = job.sizes[-1]
    return 8 * n * (2.2 * n + 4 * len(job.sizes) * job.levels * job.outputs)


def _solve(kernel: Kernel, ridge: float, x: Array, y: Array, sizes: Any, usable: Any) -> _Solved:
    """The weights from each seed's first `usable` points."""
    count = tile_count(x.shape[1])
    points, active, right, leader = _system(count, ridge, sizes, x, y, usable)

    def tile(i: int, j: int) -> Array:
        return _tile(kernel, ridge, i == j, points[i], points[j], active[i], active[j])

    with serial_blas():
        factor, forward = _factorise(tile, right)
        forward, *about = _cut_off(sizes, forward, usable)
        return _Solved(jax.block_until_ready(_backward(factor, forward)), leader, *about)


@functools.partial(jax.jit, static_argnums=0)
@over_seeds(shared=3)
def _system(count: int, ridge: Array, sizes: Array, x: Array, y: Array, usable: Array) -> Any:
    """By tile: the points, which of them are active, and the probes and labels. And the leaders."""
    x, position = x.astype(float), jnp.arange(len(x))
    # Without a ridge, the minimum-norm solution fits each group of equal rows by its mean label.
    leader = jnp.where(ridge == 0, first_occurrence(x), position)
    active = (leader == position) & (position < usable)
    targets = group_means(y, leader, (position[:, None] < sizes)[..., None]).reshape(len(x), -1)
    # Fixed, and the same for every prefix, so that a size's status never depends on the others.
    probes = np.random.default_rng(0).standard_normal((len(x), _PROBES))
    right = jnp.where(active[:, None], jnp.hstack([probes, targets]), 0)

    def cut(rows: Array, filling: Any = 0) -> list[Array]:
        padding = jnp.broadcast_to(filling, (-len(x) % count, *rows.shape[1:])).astype(rows.dtype)
        return jnp.split(jnp.concatenate([rows, padding]), count)

    return cut(x, x[0]), cut(active), [part.T for part in cut(right)], leader


@jax.jit
@over_seeds(shared=3)
def _tile(
    kernel: Kernel, ridge: Array, own: Array, x1: Array, x2: Array, active1: Array, active2: Array
) -> Array:
    """A tile of A = K + ridge·I, with rows of the identity for the points that are not active."""
    on_diagonal = own & jnp.eye(len(x1), dtype=bool)
    tile = jnp.where(active1[:, None] & active2, kernel(x1, x2) + ridge * on_diagonal, on_diagonal)
    return jax.lax.optimization_barrier(tile)  # or a caller's `jit` holds a third such matrix


@jax.jit
@over_seeds(shared=1)
def _cut_off(sizes: Array, solved: list[Array], usable: Array) -> tuple[Any, ...]:
    """Each size's right-hand sides, cut off there, and the last three fields of `_Solved`."""
    probed, forward = jnp.vsplit(jnp.hstack(solved), np.array([_PROBES]))
    in_size = jnp.arange(forward.shape[1]) < sizes[:, None]
    traces = jnp.sum(jnp.where(in_size, jnp.mean(probed**2, axis=0), 0), axis=1)
    failed = ~jnp.isfinite(traces[-1])
    usable = jnp.where(failed, jnp.max(jnp.where(sizes < usable, sizes, 0)), usable)
    forward = jnp.where(jnp.repeat(in_size, len(forward) // len(sizes), axis=0), forward, 0)
    return jnp.hsplit(forward, len(solved)), traces, usable, failed & (usable > 0)


@jax.jit
@over_seeds(shared=3)
def _predict(
    kernel: Kernel, ridge: Array, sizes: Array, x: Array, y: Array, x_test: Array, solved: _Solved
) -> tuple[Array, Array, Array]:
    """Test and training predictions over (sizes, points, columns), and each size's status."""
    x, weights = x.astype(float), jnp.hstack(solved.weights).T[: len(x)].reshape(y.shape)
    in_size = (jnp.arange(len(x))[:, None] < sizes)[..., None]
    diagonal = jax.vmap(lambda row: kernel(row[None], row[None]))(x)
    scale = jnp.max(jnp.where(in_size, diagonal + ridge, 0), axis=(0, 2))
    # This overestimates the relative error that rounding K puts into the solution.
    round_off = jnp.finfo(x.dtype).eps * scale * solved.inverse_traces
    sound = (round_off < LARGEST_ROUND_OFF) & (sizes <= solved.usable)
    status = similarity_status(kernel(x[:SIMILARITY_ROWS], x), sizes)

    counts = group_sizes(solved.leader, in_size & sound[:, None])
    targets = group_means(y.astype(float), solved.leader, in_size)
    weights = jnp.where(sound[:, None], weights, 0)
    weights = differentiated_as(_weights, weights, kernel, ridge, x, targets, counts)
    test = kernel_product(kernel, x_test, x, weights.reshape(len(x), -1)).reshape(-1, *y.shape[1:])
    train = targets - ridge * (weights / jnp.maximum(counts, 1))[solved.leader]
    test, train = (jnp.where(sound[:, None], p, jnp.nan).swapaxes(0, 1) for p in (test, train))
    return test, train, jnp.where(sound, status, Status.SINGULAR)


@jax.default_matmul_precision("highest")
def _weights(kernel: Kernel, ridge: Array, x: Array, targets: Array, counts: Array) -> Array:
    """The same solve, plainly. c merged rows share one ridge, which shows in the slope at 0."""
    gram, counted, active = kernel(x, x), counts > 0, counts.any(axis=(1, 2))
    shifted = jnp.where(active[:, None] & active, gram, 0) + jnp.diag(jnp.where(active, ridge, 1))
    factor = jnp.linalg.cholesky(jax.lax.stop_gradient(shifted))

    def multiply(weights: Array) -> Array:
        penalty = ridge / jnp.maximum(counts, 1) * weights
        return counted * (jnp.tensordot(gram, counted * weights, 1) + penalty)

    def solve(right: Array) -> Array:
        for trans in ("N", "T"):
            columns = (counted * right).reshape(len(x), -1)
            right = solve_triangular(factor, columns, trans, lower=True).reshape(right.shape)
        return right

    return implicit_solve(multiply, solve, targets)


def tile_count(n: int) -> int:
    """One where many cores would wait on the tiles' serial solves, or a trace would unroll them.

    Tiles turn most of the work into XLA's products, and skip the upper triangle. On two cores, a
    profile up to n = 4,096 measured half the CPU time that it took with one LAPACK call.
    """
    return math.ceil(n / _SIDE) if is_small_cpu() and is_eager() else 1


def _factorise(
    tile: Callable[[int, int], Array], right: Sequence[Array]
) -> tuple[Factor, list[Array]]:
    """L with L Lᵀ = A, given the tiles of A, and right · L⁻ᵀ. It uses up `right`.

    A tile that fails is NaN, and so are all after it.
    """
    first, count = [_cholesky(tile(0, 0))], len(right)
    if count == 1:
        return [first], _forward([first], right)
    later: list[Future[list[Array]]] = []

    def solve_row(i: int) -> list[Array]:
        above = itertools.chain([first], (future.result() for future in later[: i - 1]))
        if i == count:
            return _forward(above, right)
        row = _forward(above, (tile(i, j) for j in range(i)))
        return [*row, _cholesky(_less(tile(i, i), row, row, transpose=True))]

    # A row waits on the one above only at its end, so one's solves overlap another's products.
    try:
        for i in range(1, count + 1):
            later.append(in_thread(solve_row, i))
        *rows, solved = (future.result() for future in later)
        return [first, *rows], solved
    finally:
        for future in reversed(later):  # after Ctrl-C
            future.cancel()


def _forward(factor: Iterable[list[Array]], right: Iterable[Array]) -> list[Array]:
    """right · L⁻ᵀ. It uses up `right`."""
    solved: list[Array] = []
    for tile, (*row, diagonal) in zip(right, factor, strict=True):
        solved.append(_divide(_less(tile, solved, row, transpose=True), diagonal, True))
    return solved


def _backward(factor: Factor, right: Sequence[Array]) -> list[Array]:
    """right · L⁻¹. It uses up `right`."""
    solved: list[Array] = []
    for j in reversed(range(len(factor))):
        diagonal, *column = (row[j] for row in factor[j:])
        solved.insert(0, _divide(_less(right[j], solved, column, transpose=False), diagonal, False))
    return solved


def _less(tile: Array, lefts: Sequence[Array], rights: Sequence[Array], transpose: bool) -> Array:
    for left, right in zip(lefts, rights, strict=True):
        tile = _less_product(tile, left, right, transpose)
    return tile


@functools.partial(jax.jit, static_argnums=3, donate_argnums=0)
def _less_product(tile: Array, left: Array, right: Array, transpose: bool) -> Array:
    return tile - jnp.einsum(
        "sik,sjk->sij" if transpose else "sik,skj->sij", left, right, precision="highest"
    )


# LAPACK is column-major, so these two transpose their way round a copy.
@jax.jit
def _cholesky(tile: Array) -> Array:
    return jax.lax.linalg.cholesky(tile.mT, symmetrize_input=False).mT


@functools.partial(jax.jit, static_argnums=2)
def _divide(tile: Array, diagonal: Array, transpose: bool) -> Array:
    return jax.lax.linalg.triangular_solve(
        diagonal.mT, tile.mT, left_side=True, lower=True, transpose_a=not transpose
    ).mT
