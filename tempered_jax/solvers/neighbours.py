"""The k nearest neighbours at every size, from one search."""

import functools
import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..kernels.distances import DIRECT_FEATURES, as_rows, centred, distances, first_occurrence
from .batch import Fits
from .blocks import map_blocks, over_seeds
from .columns import from_columns, to_columns

_FEW_NEIGHBOURS = 16  # with more, merging the best of each size costs more than searching afresh
_RECHECKED_AT_ONCE = 128
_WORTH_TWO_PASSES = 2**30  # products, below which the second takes longer to compile than it saves


@functools.partial(jax.jit, static_argnums=0)
@over_seeds(shared=1)
def vote(ks: tuple[int, ...], x: Array, labels: tuple[Array, ...], x_test: Array) -> list[Fits]:
    """For each size, the mean label of its k nearest rows."""
    x, x_test = (as_rows(jax.lax.stop_gradient(part)).astype(float) for part in (x, x_test))
    sizes = [y.shape[1] for y in labels]
    near = _search(x_test if max(ks) == 1 else jnp.vstack([x_test, x]), x, sizes, ks)
    if max(ks) == 1:
        own = first_occurrence(x)[:, None]
        near = [jnp.vstack([found, own]) for found in near]

    def fit(y: Array, found: Array) -> Fits:
        means = jnp.mean(to_columns(y)[found[: len(x_test) + y.shape[1]]], axis=1)
        test, train = (from_columns(part, y) for part in jnp.split(means, [len(x_test)]))
        return Fits(test, train, {})

    return list(map(fit, labels, near))


def _search(queries: Array, x: Array, sizes: list[int], ks: tuple[int, ...]) -> list[Array]:
    """Wide rows are compared in float32, and again in full where its error could matter."""

    def exact(block: Array) -> list[Array]:
        # float32 makes round-off a tie, and is the only type for which XLA's top_k avoids a sort.
        best = _best(-distances(block, x).astype(jnp.float32), sizes, ks)
        return [places for _, places in best]

    if x.shape[1] <= DIRECT_FEATURES or len(queries) * x.size < _WORTH_TWO_PASSES:
        return map_blocks(exact, queries, len(x))
    near, is_sure = _in_float32(queries, x, sizes, ks)
    unsure, count = jnp.flatnonzero(~is_sure, size=len(queries)), jnp.sum(~is_sure)
    at_once = min(_RECHECKED_AT_ONCE, len(queries))

    def recheck(i: Array, near: list[Array]) -> list[Array]:
        rows = jax.lax.dynamic_slice_in_dim(unsure, i * at_once, at_once)
        return jax.tree.map(lambda old, new: old.at[rows].set(new), near, exact(queries[rows]))

    return jax.lax.fori_loop(0, -(-count // at_once), recheck, near)


def _in_float32(
    queries: Array, x: Array, sizes: list[int], ks: tuple[int, ...]
) -> tuple[list[Array], Bool[Array, " queries"]]:
    """The neighbours by a lower bound on the distance, and where no other can be as near."""
    queries, x = (part.astype(jnp.float32) for part in centred(queries, x))
    x_squares = jnp.sum(jnp.square(x.astype(float)), axis=1).astype(jnp.float32)
    # The worst error of 2a·b in any order of summation, as a share of |a|² + |b|², and some ties.
    error = (x.shape[1] + 16) * 2.0**-24

    def search(block: Array) -> tuple[list[Array], Array]:
        closeness = 2 * jnp.inner(block, x, precision="highest") - (1 - error) * x_squares
        squares, near, is_sure = jnp.sum(block * block, axis=1, keepdims=True), [], []
        for k, (values, places) in zip(
            ks, _best(closeness, sizes, [k + 1 for k in ks]), strict=True
        ):
            least = values - 2 * error * (squares + x_squares[places]) - 1e-30  # for underflow
            near.append(places[:, :k])
            is_sure.append(least[:, :k].min(axis=1, keepdims=True) > values[:, k:])
        return near, jnp.hstack([*is_sure, squares + x_squares.max() < 1e37]).all(axis=1)

    return map_blocks(search, queries, len(x))


def _best(
    closeness: Float[Array, "queries n"], sizes: list[int], ks: tuple[int, ...] | list[int]
) -> list[tuple[Array, Array]]:
    """For each size n and its k, the k largest of the first n columns, and their places."""
    if max(ks) > _FEW_NEIGHBOURS:
        return [_top(closeness[:, :n], k) for n, k in zip(sizes, ks, strict=True)]
    best, nearest, found = closeness[:, :0], jnp.zeros((len(closeness), 0), jnp.int32), []
    for (start, end), k in zip(itertools.pairwise([0, *sizes]), ks, strict=True):
        # Each size searches only the points that it adds, and the best of those before.
        values, places = _top(closeness[:, start:end], max(ks))
        best, order = _top(jnp.hstack([best, values]), max(ks))
        nearest = jnp.take_along_axis(jnp.hstack([nearest, start + places]), order, axis=1)
        found.append((best[:, :k], nearest[:, :k]))
    return found


def _top(values: Array, k: int) -> tuple[Array, Array]:
    # XLA falls back to a full sort if a later slice is merged into this one.
    return jax.lax.optimization_barrier(jax.lax.top_k(values, min(k, values.shape[1])))
