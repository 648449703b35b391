"""Linear interpolation in the Delaunay triangulation of any finite set of points."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull, Delaunay, KDTree, QhullError

from ..kernels.distances import first_occurrence
from .batch import Batch, Fits
from .columns import from_columns, group_means, to_columns
from .status import Status

MOST_SIMPLICES = 2_000_000
# A point this near a flat or a sphere, relative to the set's radius, lies on it. Float32 data does.
_TOLERANCE = 1e-6
_SLACK = 1e-10  # for round-off in finding a query's face


def simplex_count(n: int, dim: int) -> int:
    """Roughly how many Delaunay simplices n random points have in `dim` dimensions."""
    return n * math.factorial(dim)


def interpolate(batch: Batch) -> Fits:
    """The fits of a batch of one size."""
    by_seed = map(_interpolate_seed, batch.x, batch.labels[0], batch.x_test)
    test, train, *about = (np.array(part) for part in zip(*by_seed, strict=True))
    names = ("outside_hull", "status", "reason")
    return Fits(test, train, {k: v[:, None] for k, v in zip(names, about, strict=True)})


def _interpolate_seed(x: np.ndarray, labels: np.ndarray, x_test: np.ndarray) -> tuple[Any, ...]:
    x, x_test = (np.asarray(part, float).reshape(len(part), -1) for part in (x, x_test))
    leader = first_occurrence(x)
    merged, distinct = group_means(to_columns(np.asarray(labels, float)), leader), np.unique(leader)
    train = from_columns(merged, labels)
    try:
        weights, outside = interpolation_weights(x[distinct], x_test)
    except QhullError:
        test = from_columns(np.full((len(x_test), merged.shape[1]), np.nan), labels)
        return test, train, np.nan, Status.FAILED, "The inputs could not be triangulated."
    return from_columns(weights @ merged[distinct], labels), train, outside.mean(), Status.OK, ""


def interpolation_weights(
    points: np.ndarray, queries: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """The (queries, points) matrix of weights, and which queries lie outside the triangulation.

    Those get their nearest point. The points must be distinct.
    """
    origin = points.mean(axis=0)
    radius = np.linalg.norm(points - origin, axis=1).max() or 1.0
    points, queries = (points - origin) / radius, (queries - origin) / radius
    axes = _span(points)

    flat_points, flat_queries = points @ axes.T, queries @ axes.T
    in_span = np.linalg.norm(queries - flat_queries @ axes, axis=1) <= _TOLERANCE
    corners = np.zeros((len(queries), len(axes) + 1), int)
    weights = np.zeros(corners.shape)
    if len(axes) == 1:
        corners[in_span], weights[in_span] = _on_line(flat_points[:, 0], flat_queries[in_span, 0])
    elif len(axes) > 1:
        centre, on_sphere = _common_sphere(flat_points, flat_queries)
        _check_feasible(len(points), len(axes) - int(on_sphere.all()))
        if (chosen := in_span & on_sphere).any():
            found = _on_sphere(flat_points - centre, flat_queries[chosen] - centre)
            corners[chosen, :-1], weights[chosen, :-1] = found  # a face has one corner fewer
        if (chosen := in_span & ~on_sphere).any():
            corners[chosen], weights[chosen] = _in_simplices(flat_points, flat_queries[chosen])

    distance, nearest = KDTree(points).query(queries)
    outside = ~weights.any(axis=1) & (distance > 0)
    # Qhull leaves out points that all but coincide with others, yet they too are interpolated.
    snapped = outside | (distance == 0)
    corners[snapped], weights[snapped] = nearest[snapped, None], np.eye(1, corners.shape[1])
    starts = np.arange(0, corners.size + 1, corners.shape[1])
    shape = (len(queries), len(points))
    return sparse.csr_array((weights.ravel(), corners.ravel(), starts), shape), outside


def _span(points: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the centred points."""
    _, _, axes = np.linalg.svd(points, full_matrices=False)
    return axes[np.abs(points @ axes.T).max(axis=0) > _TOLERANCE / 2]


def _check_feasible(n: int, dim: int) -> None:
    if dim > 2 and simplex_count(n, dim) > MOST_SIMPLICES:
        largest = MOST_SIMPLICES // simplex_count(1, dim)
        remedy = f"sizes up to {largest:,}" if largest > dim else "fewer features"
        raise ValueError(
            f"The Delaunay triangulation of {n:,} points in {dim} dimensions would have "
            f"millions of simplices or more. Use {remedy}, or procedures.nadaraya_watson."
        )


def _on_line(nodes: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(nodes)
    rank = np.interp(queries, nodes[order], np.arange(len(nodes)))
    left = np.minimum(rank.astype(int), len(nodes) - 2)
    inside = (nodes.min() <= queries) & (queries <= nodes.max())
    weights = np.column_stack([left + 1 - rank, rank - left]) * inside[:, None]
    return order[np.column_stack([left, left + 1])], weights


def _in_simplices(points: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of each query's simplex and its weights on them, which are zero outside."""
    triangulation = Delaunay(points)
    simplex = triangulation.find_simplex(queries)
    transform = triangulation.transform[simplex]
    weights = np.einsum("qij,qj->qi", transform[:, :-1], queries - transform[:, -1])
    weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
    return triangulation.simplices[simplex], np.where(simplex[:, None] >= 0, weights, 0)


def _common_sphere(points: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the sphere nearest the points, and which queries share it with all of them."""
    system = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(system, np.sum(points**2, axis=1))[0][:-1]
    own, others = (np.linalg.norm(part - centre, axis=1) for part in (points, queries))
    return centre, (np.ptp(own) <= _TOLERANCE) & (np.abs(others - own.mean()) <= _TOLERANCE)


def _on_sphere(points: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for points and queries on a sphere about the origin.

    There the Delaunay simplices are the faces of the hull, and a query belongs to the face through
    which its ray from the centre leaves.
    """
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    hull = ConvexHull(points)
    heights = -hull.equations[:, -1]
    usable = (heights > _TOLERANCE) & (np.linalg.det(points[hull.simplices]) != 0)
    faces, poles = hull.simplices[usable], hull.equations[usable, :-1] / heights[usable, None]
    corners, weights = np.zeros(queries.shape, int), np.zeros(queries.shape)
    for i, query in enumerate(queries if len(faces) else ()):
        nearness = poles @ query  # 1 / how far the ray runs to each face's plane
        tied = faces[nearness >= nearness.max() - _SLACK * abs(nearness.max())]  # if coplanar
        shares = np.linalg.solve(points[tied].swapaxes(1, 2), query)
        best = shares.min(axis=1).argmax()
        if shares[best].min() >= -_SLACK * shares[best].max():
            corners[i], weights[i] = tied[best], shares[best] / shares[best].sum()
    return corners, weights
