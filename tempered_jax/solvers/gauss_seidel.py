"""One epoch of EigenPro: block Gauss-Seidel over batches of near neighbours.

Batch 0 is the subsample, whose eigendirections the preconditioner takes out of every other batch's
step. Here A is K plus a diagonal, and Kᵢⱼ is the block of K for batches i and j.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Bool, Float, Int

from ..kernels.distances import as_rows
from ..kernels.kernel import Kernel, evaluate
from .linear_systems import SIMILARITY_ROWS, similarity_status

KEPT_BYTES = 2**30  # of the blocks that an epoch would otherwise compute again
CHECKED_ROWS = 256
_BATCHES = 12  # fewer and larger ones save epochs, but take longer to factor
_BATCH_SIZES = (128, 2048)
_POWER_STEPS = 8


class Points(NamedTuple):
    """The training set in batches. The distinct rows come first."""

    kernel: Kernel
    x: Float[Array, "batches size ..."]
    counts: Float[Array, "batches size"]  # how many rows each stands for: 0 for padding
    diagonal: Float[Array, "batches size"]  # of A − K


class System(NamedTuple):
    """All that an epoch needs and that does not depend on the labels.

    `blocks` holds each batch's factor: U, with UᵀU = A₀₀, and then those of Aᵢᵢ − Kᵢ₀ A₀₀⁻¹ K₀ᵢ.
    Every Kᵢ₀ U⁻¹ follows, and then row by row as many Kᵢⱼ as fit, for 0 < j < i.
    """

    points: Points
    blocks: Float[Array, "blocks size size"]
    damping: Any  # what was added to the diagonal before factoring
    sample: Array  # some rows of K₁₀
    scale: Array  # the largest entry of A
    status: Array  # whether K is near the identity


def batch_shape(n: int) -> tuple[int, int]:
    """The number of batches and their size."""
    smallest, largest = _BATCH_SIZES
    count = max(2, min(_BATCHES, n // smallest), math.ceil(n / largest))
    return count, math.ceil(n / count)


def arrange(x: Array, distinct: Bool[Array, " n"]) -> Int[Array, "batches size"]:
    """The indices of the distinct rows as batches, and after them padding, which is n.

    What the subsample cannot explain is mostly local, so the other rows are halved again and again
    along their axis of most variance.
    """
    n, (count, size) = len(x), batch_shape(len(x))
    shuffled, slots = np.random.default_rng(0).permutation(n), jnp.arange(count * size)
    chosen = jnp.flatnonzero(distinct[shuffled], size=len(slots), fill_value=n)
    centred = as_rows(x - x[0]).astype(jnp.float32)  # the same batches in either precision

    def halve(order: Array, span: Array) -> tuple[Array, None]:
        start, end = span * size
        sample = centred[order[start + jnp.arange(CHECKED_ROWS) * (end - start) // CHECKED_ROWS]]
        sample -= sample.mean(axis=0)

        def power_step(_: Array, axis: Array) -> Array:
            return sample @ (axis / (jnp.abs(axis).max() + 1e-30)) @ sample

        along = (centred @ jax.lax.fori_loop(0, _POWER_STEPS, power_step, sample[0]))[order]
        along = jnp.where((slots < end) & (order < n), jnp.nan_to_num(along), jnp.inf)
        return jax.lax.sort((jnp.where(slots < start, -jnp.inf, along), order), num_keys=1)[1], None

    spans = jnp.array(list(_halvings(1, count)), int).reshape(-1, 2)
    return jax.lax.scan(halve, jnp.append(shuffled, n)[chosen], spans)[0].reshape(count, size)


def _halvings(start: int, end: int) -> Iterator[tuple[int, int]]:
    if end - start > 1:
        yield start, end
        yield from _halvings(start, (start + end) // 2)
        yield from _halvings((start + end) // 2, end)


def _block(points: Points, dtype: Any, i: Any, j: Any) -> Array:
    gram = evaluate(points.kernel, points.x[i].astype(dtype), points.x[j].astype(dtype))
    return jnp.where((points.counts[i, :, None] > 0) & (points.counts[j] > 0), gram, 0)


def _row_start(count: int, i: Any) -> Any:
    """Where Kᵢ₁ stands among the blocks."""
    return 2 * count + (i - 1) * (i - 2) // 2


@functools.partial(jax.jit, static_argnums=(1, 2))
@jax.default_matmul_precision("highest")
def prepare(points: Points, dtype: Any, kept_bytes: int = KEPT_BYTES) -> System:
    """The blocks and factors in `dtype`. A factor is NaN if A proves indefinite."""
    count, size = points.counts.shape
    room = 2 * count + kept_bytes // (np.dtype(dtype).itemsize * size**2)
    kept_rows = [i for i in range(count) if _row_start(count, i + 1) <= room]
    places = [(i, i) for i in range(count)] + [(i, 0) for i in range(count)]
    places += [(i, j) for i in kept_rows for j in range(1, i)]
    blocks = jax.lax.map(lambda place: _block(points, dtype, *place), jnp.array(places))
    largest = jnp.max(jnp.diagonal(blocks[:count], 0, 1, 2) + points.diagonal)
    # Damping shortens steps that would be round-off, and leaves the solution as it is.
    # In float32 it would slow the fit, so there such a block fails.
    damping = 16 * size * jnp.finfo(dtype).eps * largest if dtype == np.float64 else 0
    diagonal = jnp.where(points.counts > 0, points.diagonal + damping, 1).astype(dtype)

    # LAPACK is column-major, so the factors are transposed to spare it a copy.
    def factor(block: Array, i: Any) -> Array:
        return jax.lax.linalg.cholesky((block + jnp.diag(diagonal[i])).T, symmetrize_input=False).T

    def factor_batch(i: Array, blocks: Array) -> Array:
        explained = solve_triangular(first.T, blocks[count + i].T, lower=True).T
        unexplained = factor(blocks[i] - jnp.inner(explained, explained), i)
        return blocks.at[jnp.array([i, count + i])].set(jnp.stack([unexplained, explained]))

    rows = jnp.vstack(blocks[count : 2 * count, :, :SIMILARITY_ROWS]).T
    (status,) = similarity_status(rows, jnp.count_nonzero(points.counts)[None])
    first, sample = factor(blocks[0], 0), blocks[count + 1, :CHECKED_ROWS]
    blocks = jax.lax.fori_loop(1, count, factor_batch, blocks.at[0].set(first))
    return System(points, blocks, damping, sample, largest, status)


@jax.jit
def float32_error(system: System) -> Array:
    """The measured error of a kernel value, times the norm of the weights that fit pure noise."""
    (kernel, x, counts, _), rows = system.points, slice(CHECKED_ROWS)
    errors = kernel(x[1, rows], x[0]) - system.sample
    errors = jnp.where((counts[1, rows, None] > 0) & (counts[0] > 0), errors, 0)
    error = jnp.maximum(
        jnp.sqrt(jnp.mean(errors**2)), jnp.finfo(jnp.float32).eps / 2 * system.scale
    )
    noise = np.random.default_rng(0).standard_normal(counts.shape, np.float32) * (counts > 0)
    weights = jax.lax.map(lambda i: _solve(system.blocks[i], noise[i]), jnp.arange(len(x)))
    return error * jnp.linalg.norm(weights)


def _solve(factor: Array, right: Any) -> Array:
    return cho_solve((factor.T, True), right)


def epoch(system: System, residual: Float[Array, "batches size columns"]) -> tuple[Array, Array]:
    """The change in the weights after one step on each batch, and A times that change.

    Each block Kᵢⱼ below the diagonal is got once and used twice: to show batch i the earlier
    steps, and to show the earlier batches its step. So half of K gives the new residual too.
    """
    points, blocks, damping, *_ = system
    count, residual, loop = len(residual), residual.astype(blocks.dtype), jax.lax.fori_loop

    def kept_row(i: Array) -> Callable[[Array], Array]:
        return lambda j: blocks[_row_start(count, i) + j - 1]

    def computed_row(i: Array) -> Callable[[Array], Array]:
        def add_block(j: Array, row: Array) -> Array:
            return row.at[j - 1].set(_block(points, blocks.dtype, i, j))

        row = loop(1, i, add_block, jnp.empty_like(blocks[2:count]))
        return lambda j: row[j - 1]

    def visit(row_of: Callable[..., Any], i: Array, carried: Any) -> tuple[Array, ...]:
        # The subsample's change is carried times U, which spares two solves a batch.
        (whitened, change, effect), block, explained = carried, row_of(i), blocks[count + i]
        seen = loop(1, i, lambda j, total: total + block(j) @ change[j], jnp.zeros_like(whitened))
        step = _solve(blocks[i], residual[i] - seen - explained @ whitened)
        effect = loop(1, i, lambda j, total: total.at[j].add((step.T @ block(j)).T), effect)
        whitened -= (step.T @ explained).T
        return whitened, change.at[i].set(step), effect.at[i].add(-(explained @ whitened))

    kept = max(i for i in range(1, count + 1) if _row_start(count, i) <= len(blocks))
    # A step clears its batch's residual, so the effect is that, and what later steps add to it.
    start = solve_triangular(blocks[0].T, residual[0], lower=True)
    carried = start, jnp.zeros_like(residual), residual
    carried = loop(1, kept, functools.partial(visit, kept_row), carried)
    if kept < count:
        carried = loop(kept, count, functools.partial(visit, computed_row), carried)
    whitened, change, effect = carried
    change = change.at[0].set(solve_triangular(blocks[0].T, whitened, lower=True, trans="T"))
    effect = loop(1, count, lambda i, total: total.at[i].add(blocks[count + i] @ whitened), effect)
    return change, effect - damping * change
