import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from tempered_jax import kernels, procedures
from tempered_jax.kernels.distances import first_occurrence, squared_distances
from tempered_jax.solvers.blocks import gram

# Few features are subtracted directly, and many go through a matrix product.
FEATURES = [3, 40]


def points(seed, features, rows=12):
    return np.random.default_rng(seed).standard_normal((rows, features))


@pytest.mark.parametrize("features", FEATURES)
@given(seed=st.integers(0, 1000), bandwidth=st.floats(0.5, 20), offset=st.floats(-1e9, 1e9))
def test_gram_matrices_match_scipy_at_any_offset(features, seed, bandwidth, offset):
    x, z = points(seed, features) + offset, points(seed + 1, features) + offset
    apart = cdist(x, z) / bandwidth
    np.testing.assert_allclose(kernels.laplace(bandwidth)(x, z), np.exp(-apart), rtol=1e-11)
    np.testing.assert_allclose(kernels.gaussian(bandwidth)(x, z), np.exp(-(apart**2)), atol=1e-13)


@pytest.mark.parametrize("features", FEATURES)
def test_float32_with_an_offset_gives_the_result_of_the_stored_values(features):
    stored = (points(0, features) + 1e5).astype(np.float32)
    centred = stored.astype(float) - 1e5
    matrix = kernels.laplace(3.0)(stored, stored)
    np.testing.assert_allclose(matrix, np.exp(-cdist(centred, centred) / 3), rtol=1e-12)
    assert (np.diag(matrix) == 1).all()


@pytest.mark.parametrize("features", FEATURES)
def test_distant_clusters_and_near_twins_keep_their_distances(features):
    x = points(0, features)
    x[6:] += 1e9
    x[1] = x[0] + 1e-9
    np.testing.assert_allclose(kernels.laplace()(x, x), np.exp(-cdist(x, x)), rtol=1e-10)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_hosts_tiles_keep_them_too(features, offset):
    x, z = points(0, features, 600) + offset, points(1, features, 530) + offset
    x[300:] += 1e7  # a cluster in which every pair cancels
    x[1], x[599], z[529] = x[0] + 1e-6, x[2], x[3]
    with jax.enable_x64(True):
        own, cross = gram(kernels.laplace(5.0), x), gram(kernels.gaussian(9.0), z, x)
    np.testing.assert_allclose(np.tril(own), np.tril(np.exp(-cdist(x, x) / 5)), rtol=1e-10)
    np.testing.assert_allclose(cross, np.exp(-cdist(z, x, "sqeuclidean") / 81), rtol=1e-10)
    assert own[599, 2] == cross[529, 3] == 1


def test_under_vmap_a_near_twin_costs_one_row_and_not_one_matrix():
    """A loop whose length differs across a batch selects its whole state at every turn."""
    x = np.stack([points(0, 40), points(1, 40)])
    x[1, 6:] = x[1, :6] + 1e-9
    with jax.enable_x64(True):
        traced = jax.jit(jax.vmap(lambda rows: squared_distances(rows, rows))).trace(x)
        found = np.asarray(traced.lower().compile()(x))
    np.testing.assert_allclose(found, [cdist(rows, rows, "sqeuclidean") for rows in x], rtol=1e-10)

    def loops(jaxpr):
        yield from (step.params for step in jaxpr.eqns if step.primitive.name == "while")
        for inner in jax.extend.core.subjaxprs(jaxpr):
            yield from loops(inner)

    assert [loop["cond_jaxpr"].out_avals[0].shape for loop in loops(traced.jaxpr.jaxpr)] == [()]


def test_images_are_flattened_and_bytes_do_not_wrap():
    images = np.random.default_rng(0).integers(0, 256, (12, 5, 4, 2), dtype=np.uint8)
    flat = images.reshape(12, -1).astype(float)
    expected = np.exp(-cdist(flat, flat) / 500)
    np.testing.assert_allclose(kernels.laplace(500)(images, images), expected, rtol=1e-12)


@pytest.mark.parametrize("features", FEATURES)
def test_gradients_match_the_closed_form_with_equal_rows_present(features):
    x = points(0, features)
    apart = cdist(x, x)
    weights = np.exp(-apart / 2) / np.where(apart > 0, 2 * apart, np.inf)
    expected = -2 * (weights.sum(axis=1)[:, None] * x - weights @ x)
    with jax.enable_x64(True):
        by_x, by_width = jax.grad(lambda x, w: kernels.laplace(w)(x, x).sum(), (0, 1))(x, 2.0)
    np.testing.assert_allclose(by_x, expected, atol=1e-10)
    np.testing.assert_allclose(by_width, np.sum(np.exp(-apart / 2) * apart / 4))


def test_eager_calls_are_float64_and_traced_calls_follow_the_caller():
    x = points(0, 3)
    assert kernels.laplace()(x, x).dtype == np.float64
    assert jax.jit(kernels.laplace())(x, x).dtype == jnp.float32
    assert not jax.config.jax_enable_x64


@given(st.lists(st.sampled_from([0.0, -0.0, 1.0, 2.0, 1e-300]), min_size=24, max_size=24))
def test_first_occurrence_matches_a_plain_search(values):
    rows = np.reshape(values, (12, 2))
    with jax.enable_x64(True):
        found = jax.jit(first_occurrence)(rows).tolist()
    assert found == [rows.tolist().index(row) for row in rows.tolist()]
    assert first_occurrence(np.asfortranarray(rows)).tolist() == found


def test_median_distance_ignores_repeats():
    x = points(0, 3)
    assert kernels.median_distance(np.repeat(x, 20, axis=0)) == pytest.approx(np.median(pdist(x)))
    with pytest.raises(ValueError, match="two different rows"):
        kernels.median_distance(np.ones((5, 2)))


@pytest.mark.parametrize("bandwidth", [0, -1, np.nan, np.inf])
def test_a_bad_bandwidth_is_named(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        kernels.gaussian(bandwidth)
    with pytest.raises(ValueError, match="bandwidth at n = 5"):
        kernels.laplace(lambda n: bandwidth).at(5)


def test_a_kernel_that_jax_cannot_use_is_explained():
    x = points(0, 3)
    with pytest.raises(TypeError, match=r"jax\.numpy"):
        kernels.as_kernel(lambda a, b: np.exp(-cdist(a, b)))(x, x)
    with pytest.raises(TypeError, match="12×12 Gram matrix"):
        kernels.as_kernel(lambda a, b: jnp.sum(a * b, axis=1))(x, x)


def test_a_float32_trace_leaves_the_kernel_fit_for_float64():
    kernel, x = kernels.laplace(np.array(1 / 3)), np.eye(3)
    jax.jit(lambda scale: scale * kernel(x, x))(1.0)
    fit = procedures.kernel_regression(kernel)(jax.random.key(0), x, x[0], x)
    np.testing.assert_allclose(fit.predictions, x[0], atol=1e-14)
    np.testing.assert_allclose(kernel(x, x)[0, 1], np.exp(-3 * np.sqrt(2)), rtol=1e-14)
