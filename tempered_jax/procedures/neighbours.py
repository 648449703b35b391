"""k nearest neighbours, with one search for all sizes and label vectors."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from .._checks import BySize, check_count, count_at
from ..kernels.distances import distances, first_occurrence
from ..solvers.batch import Batch, Fits, Job
from ..solvers.blocks import block_bytes, map_blocks, over_seeds
from ..solvers.columns import from_columns, to_columns
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in

_FEW_NEIGHBOURS = 16  # with more, merging the best of each size costs more than searching afresh


def knn(k: BySize[int] = 1) -> Procedure:
    """Average the labels of the `k` nearest training points, by Euclidean distance.

    A constant k is tempered, with an excess risk of 1/k of the noise variance. A k that grows
    without bound, yet more slowly than n, is benign; a function of n is rounded to a whole number.
    Distances equal to seven digits count as ties, which go to the earlier example.
    """
    if not callable(k):
        k = check_count("k", k)

    def k_at(n: int) -> int:
        count = count_at("k", k, n)
        if count > n:
            raise ValueError(f"k = {count} exceeds the size n = {n}. Lower k, or use larger sizes.")
        return count

    def fit_many(batch: Batch) -> list[Fits]:
        return _vote(tuple(map(k_at, batch.sizes)), batch.x, batch.labels, batch.x_test)

    def memory(job: Job) -> float:
        n, most = job.sizes[-1], max(map(k_at, job.sizes))
        queries = n + job.test_size
        return 3 * block_bytes(queries, n) + 8 * queries * most * len(job.sizes)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if callable(k) or task.bayes_risk != 0:
            return None
        level = 1 / k if task.kind == "regression" or k == 1 else np.nan
        return Theory("tempered", level, f"A constant k = {k} never averages the noise away.")

    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("knn", fit, k=k)


@functools.partial(jax.jit, static_argnums=0)
@over_seeds(shared=1)
def _vote(ks: tuple[int, ...], x: Array, labels: tuple[Array, ...], x_test: Array) -> list[Fits]:
    x, x_test = x.astype(float), x_test.astype(float)
    sizes = [y.shape[1] for y in labels]

    def search(queries: Array) -> list[Array]:
        # float32 makes round-off a tie, and is the only type for which XLA's top_k avoids a sort.
        closeness = -distances(queries, x).astype(jnp.float32)
        if max(ks) > _FEW_NEIGHBOURS:
            return [_top(closeness[:, :n], k)[1] for n, k in zip(sizes, ks, strict=True)]
        best, nearest, found = closeness[:, :0], jnp.zeros((len(queries), 0), jnp.int32), []
        for (start, end), k in zip(itertools.pairwise([0, *sizes]), ks, strict=True):
            # Each size searches only the points that it adds, and the best of those before.
            values, places = _top(closeness[:, start:end], max(ks))
            best, order = _top(jnp.hstack([best, values]), max(ks))
            nearest = jnp.take_along_axis(jnp.hstack([nearest, start + places]), order, axis=1)
            found.append(nearest[:, :k])
        return found

    if max(ks) == 1:
        near_test = map_blocks(search, x_test, len(x))
        near_train = [first_occurrence(x)[:, None]] * len(sizes)
    else:
        near = map_blocks(search, jnp.concatenate([x_test, x]), len(x))
        near_test, near_train = ([i[: len(x_test)] for i in near], [i[len(x_test) :] for i in near])

    def average(y: Array, neighbours: Array) -> Array:
        return from_columns(jnp.mean(to_columns(y)[neighbours], axis=1), y)

    return [
        Fits(average(y, test), average(y, train[: y.shape[1]]), {})
        for y, test, train in zip(labels, near_test, near_train, strict=True)
    ]


def _top(values: Array, k: int) -> tuple[Array, Array]:
    # XLA falls back to a full sort if a later slice is merged into this one.
    return jax.lax.optimization_barrier(jax.lax.top_k(values, min(k, values.shape[1])))
