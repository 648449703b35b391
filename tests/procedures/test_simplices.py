import itertools

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
from scipy.spatial import ConvexHull, QhullError

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax.solvers import delaunay

KEY = jax.random.key(0)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def on_sphere(seed, n, features):
    x = normal(seed, n, features)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def predict(x, y, queries):
    return procedures.simplicial()(KEY, x, y, queries).predictions


@pytest.mark.parametrize("dim", [2, 4])
def test_it_is_linear_inside_the_hull_and_nearest_outside(dim):
    x, y, queries = normal(0, 60, dim), normal(1, 60), normal(2, 200, dim)
    linear = LinearNDInterpolator(x, y)(queries)
    outside = np.isnan(linear)
    fit = procedures.simplicial()(KEY, x, y, queries)
    expected = np.where(outside, NearestNDInterpolator(x, y)(queries), linear)
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-10)
    assert 0 < fit.diagnostics["outside_hull"] == outside.mean() < 1


@pytest.mark.parametrize("dim", [1, 2])
def test_inputs_on_a_flat_are_triangulated_within_it(dim):
    x, y, queries = normal(0, 30, dim), normal(1, 30), normal(2, 50, dim)
    axes = stats.ortho_group.rvs(12, random_state=0)[:dim]
    expected = predict(x, y, queries)
    if dim == 1:
        order = np.argsort(x[:, 0])
        np.testing.assert_allclose(expected, np.interp(queries[:, 0], x[order, 0], y[order]))
    np.testing.assert_allclose(predict(x @ axes + 5, y, queries @ axes + 5), expected, atol=1e-9)


@pytest.mark.parametrize("features", [2, 3, 4])
@pytest.mark.parametrize("n", [6, 40])  # so few that the hull may miss the centre, and plenty
def test_on_a_sphere_a_query_is_projected_to_the_face_under_it(features, n):
    x, y, queries = on_sphere(0, n, features), normal(1, n), on_sphere(2, 50, features)
    expected = NearestNDInterpolator(x, y)(queries)
    hull = ConvexHull(x)
    for face in hull.simplices[hull.equations[:, -1] < 0]:
        weights = np.linalg.solve(x[face].T, queries.T).T
        under = (weights >= 0).all(axis=1)
        expected[under] = (weights @ y[face] / weights.sum(axis=1))[under]
    np.testing.assert_allclose(predict(3 * x + 1, y, 3 * queries + 1), expected, atol=1e-8)
    single = predict(x.astype("float32"), y, queries.astype("float32"))
    np.testing.assert_allclose(single, expected, atol=1e-3)


@pytest.mark.parametrize("ticks", [2, 4])  # a cube's corners share a sphere
def test_a_lattice_reproduces_a_linear_function(ticks):
    x = np.array(list(itertools.product(np.linspace(0, 1, ticks), repeat=3)))
    queries, slope = np.random.default_rng(0).random((50, 3)), np.array([1, -2, 3])
    np.testing.assert_allclose(predict(x, x @ slope, queries), queries @ slope, atol=1e-12)


def test_the_square_faces_of_a_cube_s_corners_are_covered():
    x, queries = np.array(list(itertools.product([-1, 1], repeat=3))), on_sphere(0, 50, 3)
    on_face = queries / np.abs(queries).max(axis=1, keepdims=True)
    slope = np.array([1, -2, 3])
    np.testing.assert_allclose(predict(x, x @ slope, np.sqrt(3) * queries), on_face @ slope)


def test_repeats_are_averaged_and_near_repeats_interpolated():
    x, y = normal(0, 12, 2), normal(1, 12)
    x[10], x[11] = x[0], x[1] + 1e-14
    expected = np.where(np.isin(np.arange(12), [0, 10]), (y[0] + y[10]) / 2, y)
    np.testing.assert_array_equal(predict(x, y, x), expected)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_with_too_few_points_for_a_simplex_it_is_the_nearest_neighbour(n):
    x, y, queries = normal(0, n, 3), normal(1, n), normal(2, 9, 3)
    np.testing.assert_array_equal(predict(x, y, queries), NearestNDInterpolator(x, y)(queries))


def test_it_passes_on_two_over_d_plus_two_of_the_noise():
    task = tj.tasks.sphere(3, test_size=500)
    profile = tj.noise_profile(procedures.simplicial(), task, [300], [1.0], seeds=10)
    risks = profile["test_risk"].values.ravel()
    assert profile.theory_level == 2 / 5
    assert risks.mean() == pytest.approx(2 / 5, abs=4 * stats.sem(risks))
    assert not profile["outside_hull"].any()


def test_a_dimension_out_of_reach_is_refused():
    with pytest.raises(ValueError, match=r"in 8 dimensions.*sizes up to 49"):
        predict(normal(0, 500, 8), np.ones(500), normal(1, 1, 8))
    with pytest.raises(ValueError, match="fewer features"):
        predict(normal(0, 300, 200), np.ones(300), normal(1, 1, 200))


def test_a_failed_triangulation_costs_only_its_own_size(monkeypatch):
    triangulate = delaunay.Delaunay

    def fragile(points):
        if len(points) > 10:
            raise QhullError("QH6271 qhull topology error\nand pages more")
        return triangulate(points)

    monkeypatch.setattr(delaunay, "Delaunay", fragile)
    task = tj.tasks.from_arrays(normal(0, 50, 2), normal(1, 50))
    profile = tj.noise_profile(procedures.simplicial(), task, [10, 20], [0], seeds=1).squeeze()
    assert list(profile["status"]) == ["ok", "failed"]
    assert "QH6271" not in profile["reason"].values[1]  # Qhull's text may quote a point
    assert "could not be triangulated" in profile["reason"].values[1]
