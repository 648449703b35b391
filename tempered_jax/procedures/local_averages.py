"""Learners that average or interpolate the labels near a point, and need no solve."""

from typing import Any

import numpy as np
from jax.tree_util import Partial

from .._checks import BySize, check_count, count_at, number_by_size
from .._precision import fresh
from ..solvers.batch import Batch, Fits, Job
from ..solvers.blocks import block_bytes
from ..solvers.neighbours import noise_gains, vote
from ..solvers.smoothers import broken_line, column_bytes, lagrange, linear_smoother, shepard
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in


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
        return vote(tuple(map(k_at, batch.sizes)), *fresh((batch.x, batch.labels, batch.x_test)))

    def gains(batch: Batch) -> tuple[Any, Any]:
        return noise_gains(k_at(batch.sizes[-1]), fresh(batch.x))

    def memory(job: Job) -> float:
        n, most = job.sizes[-1], max(map(k_at, job.sizes))
        queries = n + job.test_size
        return 3 * block_bytes(queries, n) + 8 * queries * most * len(job.sizes)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if callable(k) or task.bayes_risk != 0:
            return None
        level = 1 / k if task.kind == "regression" or k == 1 else np.nan
        return Theory("tempered", level, f"A constant k = {k} never averages the noise away.")

    fit = Batched(fit_many, is_linear=True, noise_gains=gains, memory=memory, theory=theory)
    return built_in("knn", fit, k=k)


def nadaraya_watson(power: BySize[float]) -> Procedure:
    """Average all the labels, with weights |x − xᵢ|^−power.

    On a manifold of dimension d, `power=d` is the Hilbert kernel: it interpolates, yet is benign.
    A higher power is tempered, and a lower one can be catastrophic. At a training input the
    prediction is its label, or the mean of its labels if it is repeated.
    """
    power_at = number_by_size("power", power, above=0)

    def memory(job: Job) -> float:
        return 3 * block_bytes(job.test_size, job.sizes[-1]) + 3 * column_bytes(job)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if callable(power) or task.dim is None or power < task.dim:
            return None
        if power == task.dim:
            return Theory("benign", 0.0, "The power equals the dimension: the Hilbert kernel.")
        # The weights tend to the Poisson-Dirichlet law of index d/power: their squares sum to this.
        level = 1 - task.dim / power if task.kind == "regression" else np.nan
        reason = "The power exceeds the dimension, so a few neighbours keep most of the weight."
        return Theory("tempered", level, reason)

    fit_many = linear_smoother(lambda n: Partial(shepard, power_at(n)))
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("nadaraya_watson", fit, power=power)


def piecewise_linear() -> Procedure:
    """Join neighbouring examples by straight lines. The inputs have one feature.

    It is tempered, with an excess risk of 2/3 of the noise variance. Beyond the outermost inputs it
    stays constant, and a repeated input gets the mean of its labels.
    """
    fit_many = linear_smoother(lambda n: Partial(broken_line))
    fit = Batched(
        fit_many, is_linear=True, memory=lambda job: 6 * column_bytes(job), theory=_simplicial_limit
    )
    return built_in("piecewise_linear", fit)


def polynomial() -> Procedure:
    """The polynomial of degree n − 1 through the examples. The inputs have one feature.

    It is catastrophic. A repeated input gets the mean of its labels, and lowers the degree. Where
    the rounding of the labels would show in the predictions, as it soon does without noise, the
    fit is marked `Status.ROUND_OFF`. A prediction too large for floating point is scaled down to
    one that fits: its class is the same, and its squared error is still infinite.
    """

    def memory(job: Job) -> float:
        n = job.sizes[-1]
        return 4 * block_bytes(max(n, job.test_size), n) + 6 * column_bytes(job)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if task.dim != 1 or task.kind != "regression":
            return None
        return Theory("catastrophic", np.inf, "Between random nodes, noise grows without bound.")

    fit_many = linear_smoother(lambda n: Partial(lagrange))
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("polynomial", fit)


def simplicial() -> Procedure:
    """Interpolate linearly within each simplex of the Delaunay triangulation of the inputs.

    On a d-manifold it is tempered, with an excess risk of 2/(d + 2) of the noise variance (Belkin,
    Hsu and Mitra, 2018).

    Outside the hull of the inputs it predicts the nearest label, and the diagnostic `outside_hull`
    is the share of test points there. Inputs that span only a flat subspace are triangulated within
    it, and inputs on a sphere on that sphere. A repeated input gets the mean of its labels. It runs
    in SciPy, so has no gradient, and refuses sizes at which n·d! passes two million, for d > 2.
    """
    from ..solvers import delaunay

    def fit_many(batch: Batch) -> list[Fits]:
        # The largest first, so that a size out of reach is refused before any work.
        return [delaunay.interpolate(part) for part in reversed(batch.by_size())][::-1]

    def memory(job: Job) -> float:
        n, dim = job.sizes[-1], min(job.features, 9)
        simplices = min(delaunay.simplex_count(n, dim), max(delaunay.MOST_SIMPLICES, 2 * n))
        return 32 * (dim + 1) ** 2 * simplices + 3 * column_bytes(job)

    fit = Batched(fit_many, is_linear=True, memory=memory, theory=_simplicial_limit)
    return built_in("simplicial", fit)


def _simplicial_limit(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
    """The `theory` of simplicial interpolation, of which piecewise-linear is the case d = 1."""
    if task.dim is None:
        return None
    # A point's weights are uniform on the simplex, and this is the mean of their sum of squares.
    level = 2 / (task.dim + 2) if task.kind == "regression" else np.nan
    return Theory("tempered", level, f"Each prediction averages only {task.dim + 1} labels.")
