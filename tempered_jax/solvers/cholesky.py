"""Kernel regression by one Cholesky factorisation, for all sizes and label vectors.

The factor of the first n points is the leading block of the whole factor. So each size is only
more right-hand sides, cut off at n between the forward and the backward substitution.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from .._cores import serial_blas
from .._precision import is_eager, to_host
from ..kernels import Kernel
from ..kernels.distances import first_occurrence
from . import tiles
from .batch import Batch, Fits, Job
from .blocks import kernel_product, over_seeds
from .columns import from_columns, group_means, stack_sizes
from .soundness import LARGEST_ROUND_OFF, is_near_identity
from .status import Status

_TRACE_PROBES = 8


class _System(NamedTuple):
    """(K + ridge·I) α = y, with rows of the identity in place of the points that are not active."""

    x: list[Array]  # by tile, like the next two
    active: list[Bool[Array, " side"]]
    right: list[Float[Array, "probes+columns side"]]
    targets: Float[Array, "n columns"]


class _Solved(NamedTuple):
    weights: list[Float[Array, "columns side"]]
    inverse_traces: Float[Array, " sizes"]
    active: list[Bool[Array, " side"]]
    targets: Float[Array, "n columns"]


class _Solution(NamedTuple):
    test: Float[Array, "sizes queries columns"]
    train: Float[Array, "sizes n columns"]
    status: Int[Array, " sizes"]
    factored: Bool[Array, ""]


def solve(kernel: Kernel, ridge: float, batch: Batch) -> list[Fits]:
    """Eq. 2 for every fit of `batch`. Sizes that round-off would spoil are marked singular."""
    sizes, top = np.array(batch.sizes), np.full(len(batch.x), len(batch.sizes) - 1)
    x, x_test, y = jnp.asarray(batch.x), jnp.asarray(batch.x_test), stack_sizes(batch.labels)
    while True:
        solution = _solve(kernel, ridge, sizes, x, y, x_test, sizes[top])
        # A failed factorisation spoils every solve, so the sound sizes need another, shorter one.
        if len(sizes) == 1 or not (retry := ~np.asarray(solution.factored) & (top > 0)).any():
            break
        top -= retry
    test, train, status, _ = to_host(solution) if is_eager() else solution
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


def _solve(
    kernel: Kernel, ridge: float, sizes: Any, x: Array, y: Array, x_test: Array, usable: Any
) -> _Solution:
    """The fits from each seed's first `usable` points."""
    count = tiles.tile_count(x.shape[1])
    system = _system(count, ridge, sizes, x, y, usable)

    def tile(i: int, j: int) -> Array:
        points = system.x[i], system.x[j], system.active[i], system.active[j]
        return _tile(kernel, ridge, i == j, *points)

    with serial_blas():
        factor, forward = tiles.factorise(tile, system.right)
        inverse_traces, forward = _cut_off(sizes, forward)
        weights = tiles.backward(factor, forward)
        jax.block_until_ready(weights)
    solved = _Solved(weights, inverse_traces, system.active, system.targets)
    return _predict(kernel, ridge, sizes, x, x_test, usable, solved)


@functools.partial(jax.jit, static_argnums=0)
@over_seeds(shared=3)
def _system(count: int, ridge: Array, sizes: Array, x: Array, y: Array, usable: Array) -> _System:
    x, position = x.astype(float), jnp.arange(len(x))
    # Without a ridge, the minimum-norm solution fits each group of equal rows by its mean label.
    leader = jnp.where(ridge == 0, first_occurrence(x), position)
    active = (leader == position) & (position < usable)
    targets = group_means(y, leader, (position[:, None] < sizes)[..., None]).reshape(len(x), -1)
    right = jnp.where(active[:, None], jnp.hstack([_probes(len(x)), targets]), 0)

    def cut(rows: Array, filling: Any = 0) -> list[Array]:
        padding = jnp.broadcast_to(filling, (-len(x) % count, *rows.shape[1:])).astype(rows.dtype)
        return jnp.split(jnp.concatenate([rows, padding]), count)

    return _System(cut(x, x[0]), cut(active), [part.T for part in cut(right)], targets)


@jax.jit
@over_seeds(shared=3)
def _tile(
    kernel: Kernel, ridge: Array, own: Array, x1: Array, x2: Array, active1: Array, active2: Array
) -> Array:
    on_diagonal = own & jnp.eye(len(x1), dtype=bool)
    return jnp.where(active1[:, None] & active2, kernel(x1, x2) + ridge * on_diagonal, on_diagonal)


@jax.jit
@over_seeds(shared=1)
def _cut_off(sizes: Array, solved: list[Array]) -> tuple[Array, list[Array]]:
    """For each size, Hutchinson's estimate of tr(A⁻¹), and its right-hand sides cut off there."""
    probed, forward = jnp.vsplit(jnp.hstack(solved), np.array([_TRACE_PROBES]))
    in_size = jnp.arange(forward.shape[1]) < sizes[:, None]
    inverse_traces = jnp.sum(jnp.where(in_size, jnp.mean(probed**2, axis=0), 0), axis=1)
    in_size = jnp.repeat(in_size, len(forward) // len(sizes), axis=0)
    return inverse_traces, jnp.hsplit(jnp.where(in_size, forward, 0), len(solved))


@jax.jit
@over_seeds(shared=3)
def _predict(
    kernel: Kernel,
    ridge: Array,
    sizes: Array,
    x: Array,
    x_test: Array,
    usable: Array,
    solved: _Solved,
) -> _Solution:
    x, weights = x.astype(float), jnp.hstack(solved.weights).T[: len(x)]
    counted = jnp.hstack(solved.active)[: len(x)] & (jnp.arange(len(x)) < sizes[:, None])
    scale = jnp.max(jnp.where(counted, _diagonal(kernel, x) + ridge, 0), axis=1)
    # This overestimates the relative error that rounding K puts into the solution.
    round_off = jnp.finfo(x.dtype).eps * scale * solved.inverse_traces
    factored = jnp.isfinite(weights).all()
    sound = factored & (round_off < LARGEST_ROUND_OFF) & (sizes <= usable)
    status = jnp.where(is_near_identity(kernel, x, sizes), Status.NEAR_IDENTITY, Status.OK)

    def by_size(columns: Array) -> Array:
        parts = columns.reshape(len(columns), len(sizes), -1).swapaxes(0, 1)
        return jnp.where(sound[:, None, None], parts, jnp.nan)

    test, train = kernel_product(kernel, x_test, x, weights), solved.targets - ridge * weights
    status = jnp.where(sound, status, Status.SINGULAR)
    return _Solution(by_size(test), by_size(train), status, factored)


def _probes(n: int) -> np.ndarray:
    # Fixed, and the same for every prefix, so that a size's status never depends on the others.
    return np.random.default_rng(0).standard_normal((n, _TRACE_PROBES))


def _diagonal(kernel: Kernel, x: Array) -> Float[Array, " n"]:
    return jax.vmap(lambda row: kernel(row[None], row[None])[0, 0])(x)
