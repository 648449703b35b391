"""Simplicial interpolation (Belkin, Hsu and Mitra, 2018)."""

from typing import Any

import numpy as np

from ..solvers.batch import Batch, Fits, Job
from ..solvers.columns import from_columns, to_columns
from ..solvers.smoothers import column_bytes
from ..solvers.status import Status
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in


def simplicial() -> Procedure:
    """Interpolate linearly within each simplex of the Delaunay triangulation of the inputs.

    On a manifold of dimension d it is tempered, with an excess risk of 2/(d + 2) of the noise
    variance. Outside the hull of the inputs it predicts the nearest label, and the diagnostic
    `outside_hull` is the share of test points there. Inputs that span only a flat subspace are
    triangulated within it, and inputs on a sphere on that sphere. A repeated input gets the mean
    of its labels. It runs in SciPy, so not under `jit`, and refuses sizes at which n·d! passes two
    million, for d > 2.
    """
    from ..solvers import delaunay

    def fit_one(x: np.ndarray, labels: np.ndarray, x_test: np.ndarray) -> tuple[Any, ...]:
        from scipy.spatial import QhullError

        x, x_test = (np.asarray(part, float).reshape(len(part), -1) for part in (x, x_test))
        points, group, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        y = to_columns(labels)
        merged = np.zeros((len(points), y.shape[1]))
        np.add.at(merged, group.ravel(), y / counts[group.ravel(), None])
        train = from_columns(merged[group.ravel()], labels)
        try:
            weights, outside = delaunay.interpolation_weights(points, x_test)
        except QhullError:
            test = from_columns(np.full((len(x_test), y.shape[1]), np.nan), labels)
            reason = "The inputs could not be triangulated."
            return test, train, np.nan, Status.FAILED, reason
        return from_columns(weights @ merged, labels), train, outside.mean(), Status.OK, ""

    def fit_size(batch: Batch) -> Fits:
        by_seed = map(fit_one, batch.x, batch.labels[0], batch.x_test)
        test, train, *about = (np.array(part) for part in zip(*by_seed, strict=True))
        names = ("outside_hull", "status", "reason")
        return Fits(test, train, {k: v[:, None] for k, v in zip(names, about, strict=True)})

    def fit_many(batch: Batch) -> list[Fits]:
        # The largest first, so that a size out of reach is refused before any work.
        return [fit_size(part) for part in reversed(batch.by_size())][::-1]

    def memory(job: Job) -> float:
        n, dim = job.sizes[-1], min(job.features, 9)
        simplices = min(delaunay.simplex_count(n, dim), max(delaunay.MOST_SIMPLICES, 2 * n))
        return 32 * (dim + 1) ** 2 * simplices + 3 * column_bytes(job)

    fit = Batched(fit_many, is_linear=True, memory=memory, theory=simplicial_limit)
    return built_in("simplicial", fit)


def simplicial_limit(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
    """The `theory` of simplicial interpolation, of which piecewise-linear is the case d = 1."""
    if task.dim is None:
        return None
    # A point's weights are uniform on the simplex, and this is the mean of their sum of squares.
    level = 2 / (task.dim + 2) if task.kind == "regression" else np.nan
    return Theory("tempered", level, f"Each prediction averages only {task.dim + 1} labels.")
