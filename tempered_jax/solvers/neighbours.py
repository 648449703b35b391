"""The k nearest neighbours at every size, from one search."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse
from scipy.spatial import KDTree

from .._precision import array_module, is_eager, widest_float
from ..kernels.distances import as_rows, centred, distances, first_occurrence
from .batch import Fits
from .blocks import map_blocks, over_seeds
from .columns import from_columns, group_sizes, to_columns

_FEW_NEIGHBOURS = 16  # with more, merging the best of each size costs more than searching afresh

type Guess = tuple[Int[Any, "queries k"], Bool[Any, " queries"]]
"""Neighbours, and for which queries no other row can be as near."""


@over_seeds(shared=1, static_argnums=0)
def vote(ks: tuple[int, ...], x: Array, labels: tuple[Array, ...], x_test: Array) -> list[Fits]:
    """For each size, the mean label of its k nearest rows."""
    xp, sizes = array_module(), [y.shape[1] for y in labels]
    x, x_test = (as_rows(part).astype(widest_float()) for part in (x, x_test))
    search = functools.partial(_screened, len(x_test)) if is_eager() else _exact
    near = search(x_test if max(ks) == 1 else xp.vstack([x_test, x]), x, sizes, ks)
    if max(ks) == 1:
        own = first_occurrence(x)[:, None]
        near = [xp.vstack([found, own]) for found in near]

    def fit(y: Array, found: Array) -> Fits:
        means = _means(to_columns(y), found[: len(x_test) + y.shape[1]])
        test, train = (from_columns(part, y) for part in xp.split(means, [len(x_test)]))
        return Fits(test, train, {})

    return list(map(fit, labels, near))


@over_seeds(shared=1)
def noise_gains(k: int, x: Array) -> tuple[Any, Any]:
    """A training row is among its own neighbours, unless k equal rows come before it."""
    counts = group_sizes(first_occurrence(as_rows(x).astype(widest_float())))
    return 1 / k, 1 - 1 / k + 2 / k * (counts - k).clip(0).mean()


def _means(y: Float[Any, "n columns"], found: Int[Any, "queries k"]) -> Any:
    if not is_eager():
        return jnp.mean(y[found], axis=1)
    # NumPy would hold all the neighbours' labels at once.
    starts = np.arange(0, found.size + 1, k := found.shape[1])
    is_near = sparse.csr_array((np.ones(found.size), found.ravel(), starts), (len(found), len(y)))
    return is_near @ y / k


def _exact(queries: Any, x: Any, sizes: Sequence[int], ks: Sequence[int]) -> list[Any]:
    def search(block: Any) -> list[Any]:
        apart = distances(block, x).clip(max=np.finfo(np.float32).max)
        # float32 makes round-off a tie, and is the only type for which XLA's top_k avoids a sort.
        return [places for _, places in _best(-apart.astype(np.float32), sizes, ks)]

    return map_blocks(search, queries, len(x))


def _screened(
    tests: int, queries: Any, x: Any, sizes: Sequence[int], ks: Sequence[int]
) -> list[Any]:
    """On the host: a quick search, and the exact one for the queries that it leaves in doubt.

    At size n, only the first `tests` + n queries count.
    """
    search = _in_trees if math.log(len(x), 4) >= x.shape[1] else _in_float32
    near, sure = zip(*search(queries, x, sizes, ks), strict=True)
    doubts = [np.flatnonzero(~each[: tests + n]) for each, n in zip(sure, sizes, strict=True)]
    if len(unsure := np.unique(np.concatenate(doubts))):
        for found, right in zip(near, _exact(queries[unsure], x, sizes, ks), strict=True):
            found[unsure] = right
    return list(near)


def _in_trees(queries: Any, x: Any, sizes: Sequence[int], ks: Sequence[int]) -> list[Guess]:
    """The quicker way where there are many rows for the number of features."""

    def search(n: int, k: int) -> Guess:
        lengths, places = KDTree(x[:n]).query(queries, k + 1, workers=-1 if n > 1000 else 1)
        return places[:, :k], lengths[:, k - 1] < (1 - 1e-6) * lengths[:, k]

    return list(map(search, sizes, ks))


def _in_float32(queries: Any, x: Any, sizes: Sequence[int], ks: Sequence[int]) -> list[Guess]:
    """By a lower bound on the distance."""
    queries, x = (part.astype(np.float32) for part in centred(queries, x))
    x_squares = np.einsum("ij,ij->i", x, x, dtype=float).astype(np.float32)
    # The worst error of 2a·b in any order of summation, as a share of |a|² + |b|², and some ties.
    error = (x.shape[1] + 16) * 2.0**-24

    def search(block: Any) -> list[Guess]:
        closeness, squares = 2 * block @ x.T, np.vecdot(block, block)[:, None]
        closeness -= (1 - error) * x_squares

        def guess(k: int, values: Any, places: Any) -> Guess:
            least = values - 2 * error * (squares + x_squares[places]) - 1e-30  # for underflow
            is_clear = (least[:, :k].min(axis=1, keepdims=True) > values[:, k:]).all(axis=1)
            return places[:, :k], is_clear & (squares[:, 0] + x_squares.max() < 1e37)

        best = _best(closeness, sizes, [k + 1 for k in ks])
        return [guess(k, *pair) for k, pair in zip(ks, best, strict=True)]

    return map_blocks(search, queries, len(x))


def _best(
    closeness: Float[Any, "queries n"], sizes: Sequence[int], ks: Sequence[int]
) -> list[tuple[Any, Any]]:
    """For each size n and its k, the k largest of the first n columns, and their places."""
    if max(ks) > _FEW_NEIGHBOURS:
        return [_top(closeness[:, :n], k) for n, k in zip(sizes, ks, strict=True)]
    xp = array_module()
    best, nearest, found = closeness[:, :0], xp.zeros((len(closeness), 0), np.int32), []
    for (start, end), k in zip(itertools.pairwise([0, *sizes]), ks, strict=True):
        # Each size searches only the points that it adds, and the best of those before.
        values, places = _top(closeness[:, start:end], max(ks))
        best, order = _top(xp.hstack([best, values]), max(ks))
        nearest = xp.take_along_axis(xp.hstack([nearest, start + places]), order, axis=1)
        found.append((best[:, :k], nearest[:, :k]))
    return found


def _top(values: Float[Any, "queries n"], k: int) -> tuple[Any, Any]:
    """Each row's k largest, and their places. Of equal values, the earlier comes first."""
    k = min(k, values.shape[1])
    if not is_eager():  # XLA falls back to a full sort if a later slice is merged into this one
        return jax.lax.optimization_barrier(jax.lax.top_k(jax.lax.stop_gradient(values), k))
    if k > _FEW_NEIGHBOURS:
        return jax.tree.map(np.array, tuple(jax.lax.top_k(values, k)))
    left, rows, places = values.copy(), np.arange(len(values)), np.empty((len(values), k), int)
    for place in places.T:  # a pass of argmax is twenty times as quick as a partition
        place[:] = left.argmax(axis=1)
        left[rows, place] = -np.inf
    return np.take_along_axis(values, places, axis=1), places
