"""Euclidean distances that survive large offsets, and exact detection of repeated rows."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt
from scipy.spatial.distance import cdist

# Up to here, subtracting coordinates is as fast as a matrix product, and it cannot cancel.
DIRECT_FEATURES = 16
_CENTRE_ROWS = 15
_PAIRS_AT_ONCE = 1024


def as_rows(x: Array) -> Float[Array, "n features"]:
    """One flat row an example, whether the examples are scalars, vectors or images."""
    return x.reshape(len(x), math.prod(x.shape[1:]))


def inner_products(x1: Array, x2: Array) -> Float[Array, "n1 n2"]:
    return jnp.inner(as_rows(x1), as_rows(x2), precision="highest")


def squared_distances(x1: Any, x2: Any) -> Float[Any, "n1 n2"]:
    """|x1ᵢ − x2ⱼ|²: exactly 0 for equal rows, and to two thirds of the digits or better."""
    x1, x2 = as_rows(x1), as_rows(x2)
    features = x1.shape[1]
    if isinstance(x1, np.ndarray) and isinstance(x2, np.ndarray):
        return _by_blas(x1, x2) if features > DIRECT_FEATURES else cdist(x1, x2, "sqeuclidean")
    if features > DIRECT_FEATURES:
        return _by_matrix_product(x1, x2)
    squares = [jnp.square(x1[:, j, None] - x2[:, j]) for j in range(features)]
    return sum(squares[1:], start=squares[0])


def distances(x1: Any, x2: Any) -> Float[Any, "n1 n2"]:
    """|x1ᵢ − x2ⱼ|, with gradient 0 rather than NaN where the rows are equal."""
    squared = squared_distances(x1, x2)
    if isinstance(squared, np.ndarray):
        return np.sqrt(squared, out=squared)
    equal = squared == 0
    return jnp.where(equal, 0, jnp.sqrt(jnp.where(equal, 1, squared)))


def _by_blas(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    """The expansion below in NumPy, whose float64 products are half as fast again as XLA's."""
    a, b = centred(x1, x2)
    squared, lengths = (-2 * a) @ b.T, np.vecdot(a, a)[:, None] + np.vecdot(b, b)
    squared += lengths
    lengths *= np.finfo(a.dtype).eps ** (1 / 3)
    cancelled = np.flatnonzero(~(squared > lengths))
    for start in range(0, len(cancelled), _PAIRS_AT_ONCE):
        i, j = np.divmod(cancelled[start : start + _PAIRS_AT_ONCE], len(b))
        squared[i, j] = np.square(x1[i] - x2[j]).sum(axis=1)
    return squared


@jax.custom_jvp
def _by_matrix_product(x1: Array, x2: Array) -> Array:
    """Expand |a|² + |b|² − 2a·b, then redo by subtraction the rows in which that cancelled."""
    a, b = centred(x1, x2)
    a_squares, b_squares = jnp.sum(a * a, axis=1), jnp.sum(b * b, axis=1)
    products = inner_products(a, b)

    # Functions, so that XLA fuses them into each use and stores no further matrix.
    def is_sound() -> Array:
        least = jnp.finfo(a.dtype).eps ** (1 / 3)
        return 2 * products < (1 - least) * (a_squares[:, None] + b_squares)

    def is_equal(prints1: Array, prints2: Array) -> Array:
        return (prints1[0, :, None] == prints2[0]) & (prints1[1, :, None] == prints2[1])

    def inspect() -> tuple[tuple[Array, Array], Array]:
        prints = _fingerprints(x1), _fingerprints(x2)
        return prints, ~jnp.all(is_equal(*prints) | is_sound(), axis=1)

    def all_distinct() -> tuple[tuple[Array, Array], Array]:
        prints = jnp.zeros((2, len(x1)), jnp.uint32), jnp.ones((2, len(x2)), jnp.uint32)
        return prints, jnp.zeros(len(x1), bool)

    # Blocks of distinct points seldom cancel, and inspecting costs half as much as the product.
    # Under vmap both branches run, so neither may return a matrix.
    prints, to_redo = jax.lax.cond(jnp.all(is_sound()), all_distinct, inspect)
    expanded = jnp.where(is_equal(*prints), 0, a_squares[:, None] + b_squares - 2 * products)
    rows = jnp.flatnonzero(to_redo, size=len(x1))

    def redo(i: Array, squared: Array) -> Array:
        return squared.at[rows[i]].set(jnp.sum(jnp.square(x1[rows[i]] - x2), axis=1))

    return jax.lax.fori_loop(0, _most(jnp.sum(to_redo)), redo, expanded)


@jax.custom_batching.custom_vmap
def _most(count: Array) -> Array:
    """The largest count under `vmap`: a loop of uneven lengths copies its matrix at every turn."""
    return count


_most.def_vmap(lambda size, batched, counts: (_most(counts.max()), False))


@_by_matrix_product.defjvp
def _by_matrix_product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    (a, b), (da, db) = centred(*primals), tangents
    own = jnp.sum(a * da, axis=1)[:, None] + jnp.sum(b * db, axis=1)
    return _by_matrix_product(*primals), 2 * (own - inner_products(da, b) - inner_products(a, db))


def centred(x1: Any, x2: Any) -> tuple[Any, Any]:
    # A median of stored values ignores outliers, and keeps whole numbers whole. Counting finds it
    # several times sooner than XLA's sort.
    xp, sample = x2.__array_namespace__(), x2[:_CENTRE_ROWS]
    in_upper_half = xp.sum(sample[:, None] <= sample, axis=0, dtype=np.float32) > len(sample) // 2
    centre = xp.min(xp.where(in_upper_half, sample, np.inf), axis=0)
    return x1 - centre, x2 - centre


def _fingerprints(x: Float[Any, "n features"]) -> UInt[Any, "2 n"]:
    """Two 32-bit hashes a row. Integer sums are exact in any order, unlike sums of floats."""
    unsigned_zeros = jnp.where(x == 0, 0, x).ravel()
    words = unsigned_zeros.view(np.uint32).reshape(len(x), x.shape[1] * x.itemsize // 4)
    salts = _scramble(jnp.arange(1, 2 * words.shape[1] + 1, dtype=np.uint32)).reshape(2, -1)
    mixed = _scramble(_scramble(words) + salts[0])
    return jnp.stack(
        [jnp.sum(terms, axis=1, dtype=np.uint32) for terms in (mixed, mixed * salts[1])]
    )


def _scramble(words: Any) -> Any:
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's constants
        words = (words ^ (words >> shift)) * np.uint32(multiplier)
    return words ^ (words >> 16)


def first_occurrence(x: Any) -> Int[Any, " n"]:
    """For each row, the index of the first row equal to it. A NumPy array compiles nothing."""
    if isinstance(x, np.ndarray):
        seen: dict[bytes, int] = {}
        rows = x + 0  # which turns −0 into 0
        return np.array([seen.setdefault(row.tobytes(), i) for i, row in enumerate(rows)])
    prints = _fingerprints(as_rows(x))
    order = jnp.lexsort(prints)  # which is stable
    starts_run = (prints[:, order] != prints[:, jnp.roll(order, 1)]).any(axis=0)
    run_start = jnp.maximum.accumulate(jnp.where(starts_run, jnp.arange(len(x)), 0))
    return order[run_start][jnp.argsort(order)]
