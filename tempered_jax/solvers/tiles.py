"""A Cholesky factor held as square tiles, and solves with it.

On a CPU, XLA multiplies matrices three times as fast as LAPACK factors them. Tiles turn most of the
work into products, and only those of the lower triangle are ever formed. Every array has a leading
axis of seeds. Right-hand sides are rows, cut into tiles along their last axis.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .._cores import in_thread, is_small_cpu
from .._precision import is_eager

type Factor = list[list[Array]]
"""`factor[i][j]` is a tile of L, for j ≤ i. Those on the diagonal are kept transposed."""

_SIDE = 512


def tile_count(n: int) -> int:
    """One where many cores would wait on the tiles' serial solves, or a trace would unroll them."""
    return math.ceil(n / _SIDE) if is_small_cpu() and is_eager() else 1


def factorise(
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


def backward(factor: Factor, right: Sequence[Array]) -> list[Array]:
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
