"""One epoch of EigenPro: its preconditioner, and the pass over the data.

Batch 0 is the subsample, whose eigendirections the preconditioner takes out of every other batch's
step. Here A is K + ridge·I, and Aᵢⱼ is its block for batches i and j.
"""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Bool, Float

from .._cores import map_on_cores
from ..kernels import Kernel
from .blocks import map_blocks

KEPT_BYTES = 2**30  # of the blocks that an epoch would otherwise compute again
_CHECKED_ROWS = 256
# The largest error that float32 may put into the fit of labels of unit variance.
_FLOAT32_ERROR = 1e-3


class System(NamedTuple):
    """All that an epoch needs and that does not depend on the labels. Lists are by batch."""

    x: list[Array]
    used: Bool[np.ndarray, "batches size"]  # False for padding
    cross: list[Array]  # Aᵢ₀
    own: list[Array]  # Aᵢᵢ
    factors: list[Array]  # UᵀU = A₀₀ first, and then Aᵢᵢ − Aᵢ₀ A₀₀⁻¹ A₀ᵢ
    kept: dict[tuple[int, int], Array]  # as many other Aᵢⱼ as fit, for 0 < j < i


def prepare(kernel: Kernel, ridge: float, x: Array, used: np.ndarray) -> System | None:
    """The system in float32 if that is exact enough, else in float64. None if A is indefinite."""
    system = _factor(kernel, ridge, list(x.astype(jnp.float32)), used)
    if not _float32_error(kernel, system, x[0], x[1]) < _FLOAT32_ERROR:
        del system
        system = _factor(kernel, ridge, list(x.astype(jnp.float64)), used)
        if not all(jnp.isfinite(factor[0, 0]) for factor in system.factors):
            return None
    between = itertools.combinations(range(1, len(x)), 2)
    places = [(i, j) for j, i in itertools.islice(between, KEPT_BYTES // system.own[0].nbytes)]
    blocks = map_on_cores(lambda place: _block(kernel, system, *place), places)
    return system._replace(kept=dict(zip(places, blocks, strict=True)))


@jax.jit
@jax.default_matmul_precision("highest")
def _gram(kernel: Kernel, x1: Array, x2: Array) -> Array:
    """The Gram matrix in the type of the inputs, whereas `kernel(x1, x2)` is in the widest."""
    return kernel.gram(x1, x2, **kernel.params).astype(x1.dtype)


def _block(kernel: Kernel, system: System, i: int, j: int) -> Array:
    return system.kept[i, j] if (i, j) in system.kept else _gram(kernel, system.x[i], system.x[j])


def _factor(kernel: Kernel, ridge: float, x: list[Array], used: np.ndarray) -> System:
    def own_block(i: int) -> Array:
        return _masked(_gram(kernel, x[i], x[i]), ridge, used[i], used[i])

    first = own_block(0)
    first_factor = _cholesky(first, first, used[0])

    def for_batch(i: int) -> tuple[Array, Array, Array]:
        own, cross = own_block(i), _masked(_gram(kernel, x[i], x[0]), 0.0, used[i], used[0])
        return cross, own, _cholesky(_unexplained(own, cross, first_factor), own, used[i])

    batches = (first, first, first_factor), *map_on_cores(for_batch, range(1, len(x)))
    cross, own, factors = map(list, zip(*batches, strict=True))
    return System(x, used, cross, own, factors, {})


@functools.partial(jax.jit, donate_argnums=0)
def _masked(block: Array, ridge: Array, rows: Array, columns: Array) -> Array:
    shifted = block + ridge * jnp.eye(len(block), dtype=block.dtype)
    return jnp.where(rows[:, None] & columns, shifted, 0)


@jax.jit
@jax.default_matmul_precision("highest")
def _unexplained(own: Array, cross: Array, first_factor: Array) -> Array:
    explained = solve_triangular(first_factor.T, cross.T, lower=True).T
    return own - jnp.inner(explained, explained)


@jax.jit
def _cholesky(block: Array, own: Array, used: Array) -> Array:
    # Damping shortens steps that would be round-off, and leaves the solution as it is.
    # In float32 it would slow the fit, so there such a block fails and float64 takes over.
    share = 16 * len(block) * jnp.finfo(block.dtype).eps if block.dtype == jnp.float64 else 0
    damped = block + jnp.diag(jnp.where(used, share * jnp.max(own), 1))
    return jax.lax.linalg.cholesky(damped.T, symmetrize_input=False).T


def _float32_error(kernel: Kernel, system: System, subsample: Array, batch: Array) -> float:
    """The measured error of a kernel value, times the norm of the weights that fit pure noise."""
    rows, used = slice(_CHECKED_ROWS), system.used
    exact = np.asarray(_gram(kernel, batch[rows].astype(float), subsample.astype(float)))
    errors = np.where(used[1, rows, None] & used[0], exact - np.asarray(system.cross[1])[rows], 0)
    least = np.finfo(np.float32).eps / 2 * np.max(np.asarray(system.own[0]))
    noise = np.random.default_rng(0).standard_normal((*used.shape, 1), np.float32)
    weights = np.array(list(map(_solve, system.factors, noise, used)), float)
    return np.maximum(np.sqrt(np.mean(errors**2)), least) * np.linalg.norm(weights.ravel())


@jax.jit
def _solve(factor: Array, right: Array, used: Array) -> Array:
    return cho_solve((factor.T, True), jnp.where(used[:, None], right, 0))


@functools.partial(jax.jit, static_argnames="transpose")
@jax.default_matmul_precision("highest")
def _plus(total: Array, block: Array, columns: Array, transpose: bool = False) -> Array:
    return total + ((columns.T @ block).T if transpose else block @ columns)


def epoch(
    kernel: Kernel, system: System, residual: Float[np.ndarray, "batches size columns"]
) -> tuple[list[Array], list[Array]]:
    """The change in the weights after one step on each batch, and A times that change.

    Each block Aᵢⱼ below the diagonal is got once and used twice: to show batch i the earlier
    steps, and to show the earlier batches its step. So half of A gives the new residual too.
    """
    x, used, cross, own, factors, _ = system
    residual = residual.astype(x[0].dtype)
    nothing = jnp.zeros_like(residual[0])
    change, effect = [_solve(factors[0], residual[0], used[0])], [nothing]
    for i in range(1, len(x)):
        blocks, seen = {j: _block(kernel, system, i, j) for j in range(1, i)}, nothing
        for j, block in blocks.items():
            seen = _plus(seen, block, change[j])
        step = _solve(factors[i], residual[i] - _plus(seen, cross[i], change[0]), used[i])
        for j in list(blocks):
            effect[j] = _plus(effect[j], blocks.pop(j), step, transpose=True)
        on_subsample = _plus(nothing, cross[i], step, transpose=True)
        change[0] -= _solve(factors[0], on_subsample, used[0])
        effect[0] += on_subsample
        change.append(step)
        effect.append(jax.block_until_ready(_plus(seen, own[i], step)))  # one row in memory
    return change, list(map(_plus, effect, cross, itertools.repeat(change[0])))


@jax.jit
@jax.default_matmul_precision("highest")
def predict(
    kernel: Kernel, queries: Array, x: Array, weights: Float[Array, "batches size columns"]
) -> Float[Array, "queries columns"]:
    """K(queries, x) @ weights, in the type of the weights."""
    queries = queries.astype(weights.dtype)

    def add_batch(i: Array, total: Array) -> Array:
        def product(block: Array) -> Array:
            return _gram(kernel, block, x[i].astype(weights.dtype)) @ weights[i]

        return total + map_blocks(product, queries, x.shape[1])

    nothing = jnp.zeros((len(queries), weights.shape[2]), weights.dtype)
    return jax.lax.fori_loop(0, len(x), add_batch, nothing)
