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
from scipy import linalg

from .._precision import array_module, fresh, is_eager, to_host, widest_float, without_gradient
from ..kernels import Kernel
from ..kernels.distances import first_occurrence
from .batch import Batch, Fits, Job, Steps
from .blocks import gram, kernel_product, over_seeds
from .columns import from_columns, group_means, group_sizes, stack_sizes
from .linear_systems import (
    LARGEST_ROUND_OFF,
    SIMILARITY_ROWS,
    differentiated_as,
    implicit_solve,
    similarity_status,
    substitute,
)
from .status import Status

_PROBES = 8


class _Solved(NamedTuple):
    weights: Float[Array, "n sizes columns"]
    leader: Int[Array, " n"]
    status: Int[Array, " sizes"]
    usable: Int[Array, ""]  # the largest size that has not failed to factor
    retry: Bool[Array, ""]


def solve(kernel: Kernel, ridge: float, batch: Batch) -> list[Fits]:
    """Eq. 2 for every fit of `batch`. Sizes that round-off would swamp are marked singular."""
    x, x_test = fresh((batch.x, batch.x_test))
    sizes, y = np.array(batch.sizes), stack_sizes(fresh(batch.labels))
    given = kernel, ridge, sizes, x, y
    attempt = functools.partial(_solve, *without_gradient(given))
    first = attempt(np.full(len(x), sizes[-1]))
    # A failed factorisation ruins every solve, so the sound sizes need another, shorter one.
    retries = Steps(
        init=lambda: first,
        advance=lambda solved: attempt(solved.usable),
        done=lambda solved: ~array_module().asarray(solved.retry).any(),
        read=functools.partial(_predict, *given, x_test),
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


@over_seeds(shared=1)
@jax.default_matmul_precision("highest")
def noise_gains(kernel: Kernel, x: Array, x_test: Array) -> tuple[Array, Array]:
    """Without a ridge, the labels have the weights K⁻¹ K(X, x), which equal rows share."""
    xp, (x, x_test) = array_module(), (part.astype(widest_float()) for part in (x, x_test))
    counts = group_sizes(first_occurrence(x))
    factor = _factor(gram(kernel, x), 0, counts > 0)
    forward = substitute(factor, (gram(kernel, x_test, x) * (counts > 0)).T)
    squares = xp.square(substitute(factor, forward, "T")).mean(axis=1)
    return xp.sum(squares / xp.maximum(counts, 1)), xp.mean(counts == 0, dtype=x.dtype)


def memory(job: Job) -> float:
    n = job.sizes[-1]
    return 8 * n * (2.2 * n + 4 * len(job.sizes) * job.levels * job.outputs)


@over_seeds(shared=3)
def _solve(kernel: Kernel, ridge: Array, sizes: Array, x: Array, y: Array, usable: Any) -> _Solved:
    """The weights from the first `usable` points."""
    xp, x, position = array_module(), x.astype(widest_float()), np.arange(len(x))
    in_size = (position[:, None] < sizes)[..., None]
    # Without a ridge, the minimum-norm solution fits each group of equal rows by its mean label.
    leader = xp.where(ridge == 0, first_occurrence(x), position)
    active = (leader == position) & (position < usable)
    # Fixed, and the same for every prefix, so that a size's status never depends on the others.
    probes = np.random.default_rng(0).standard_normal((len(x), _PROBES))
    right = xp.hstack([probes, group_means(y, leader, in_size).reshape(len(x), -1)], dtype=x.dtype)

    matrix = gram(kernel, x)
    status = similarity_status(matrix[:, :SIMILARITY_ROWS].T, sizes)
    scale = xp.where(in_size[..., 0], xp.diagonal(matrix)[:, None] + ridge, 0).max(axis=0)
    factor = _factor(matrix, ridge, active)
    forward = substitute(factor, active[:, None] * right, "N")
    cut_off = xp.where(in_size, forward[:, _PROBES:].reshape(y.shape), 0)
    weights = substitute(factor, cut_off.reshape(len(x), -1), "T").reshape(y.shape)

    # Hutchinson's estimate of tr(A⁻¹) overestimates the error that rounding K puts into a solution.
    traces = xp.cumsum(xp.mean(forward[:, :_PROBES] ** 2, axis=1))[sizes - 1]
    is_sound = (xp.finfo(x.dtype).eps * scale * traces < LARGEST_ROUND_OFF) & (sizes <= usable)
    failed = ~xp.isfinite(traces[-1])
    usable = xp.where(failed, xp.where(sizes < usable, sizes, 0).max(), usable)
    status = xp.where(is_sound, status, Status.SINGULAR)
    return _Solved(weights, leader, status, usable, failed & (usable > 0))


@over_seeds(shared=3)
def _predict(
    kernel: Kernel, ridge: Array, sizes: Array, x: Array, y: Array, x_test: Array, solved: _Solved
) -> tuple[Array, Array, Array]:
    """Test and training predictions over (sizes, points, columns), and each size's status."""
    xp, x = array_module(), x.astype(widest_float())
    sound = solved.status[:, None] != Status.SINGULAR
    in_size = (np.arange(len(x))[:, None] < sizes)[..., None]
    counts = group_sizes(solved.leader, in_size & sound)
    targets = group_means(y.astype(x.dtype), solved.leader, in_size)
    weights = xp.where(sound, solved.weights, 0)
    weights = differentiated_as(_weights, weights, kernel, ridge, x, targets, counts)
    test = kernel_product(kernel, x_test, x, weights.reshape(len(x), -1)).reshape(-1, *y.shape[1:])
    train = targets - ridge * (weights / xp.maximum(counts, 1))[solved.leader]
    test, train = (xp.where(sound, part, np.nan).swapaxes(0, 1) for part in (test, train))
    return test, train, solved.status


def _factor(matrix: Any, ridge: Any, active: Any) -> Any:
    """L with L Lᵀ = K + ridge·I, or NaN. Points that are not active get rows of the identity.

    LAPACK is column-major, so both branches transpose their way round a copy.
    """
    diagonal = array_module().where(active, ridge, 1).astype(matrix.dtype)
    if not is_eager():
        matrix = jnp.where(active[:, None] & active, matrix, 0) + jnp.diag(diagonal)
        return jax.lax.linalg.cholesky(matrix.T, symmetrize_input=False)
    matrix[~active], matrix[:, ~active] = 0, 0
    matrix[np.diag_indices(len(matrix))] += diagonal
    potrf = linalg.get_lapack_funcs("potrf", [matrix])
    upper, failed = potrf(matrix.T, overwrite_a=True, clean=False)
    if failed:
        np.fill_diagonal(upper, np.nan)
    return upper.T


@jax.default_matmul_precision("highest")
def _weights(kernel: Kernel, ridge: Array, x: Array, targets: Array, counts: Array) -> Array:
    """The same solve, plainly. c merged rows share one ridge, which shows in the slope at 0."""
    matrix, counted = kernel(x, x), counts > 0
    factor = _factor(*jax.lax.stop_gradient((matrix, ridge)), counts.any(axis=(1, 2)))

    def multiply(weights: Array) -> Array:
        penalty = ridge / jnp.maximum(counts, 1) * weights
        return counted * (jnp.tensordot(matrix, counted * weights, 1) + penalty)

    def solve(right: Array) -> Array:
        for trans in ("N", "T"):
            columns = (counted * right).reshape(len(x), -1)
            right = substitute(factor, columns, trans).reshape(right.shape)
        return right

    return implicit_solve(multiply, solve, targets)
