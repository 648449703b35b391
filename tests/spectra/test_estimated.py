import functools

import jax
import numpy as np
import pytest

from tempered_jax import kernels, spectra, theory
from tempered_jax.spectra.estimated import counts_by_size

M = 400
LINEAR = kernels.dot_product(lambda product: product)
FEATURES = 3000


def gaussian_features(eigenvalues):
    scales = np.sqrt(np.pad(eigenvalues, (0, FEATURES - len(eigenvalues))))
    return np.random.default_rng(0).standard_normal((M, FEATURES)) * scales


@functools.cache
def on_sphere(dim, rows=M):
    """Padded to eight features, so that every dimension shares a compilation."""
    x = np.random.default_rng(dim).standard_normal((rows, dim + 1))
    return np.pad(x / np.linalg.norm(x, axis=1, keepdims=True), ((0, 0), (0, 7 - dim)))


def gain(spectrum, n, ridge=0.0):
    return theory.predict(spectrum, float(n), ridge=ridge).variance


def test_the_variance_at_each_size_is_that_of_a_plain_solve():
    gram = kernels.laplace()(on_sphere(4), on_sphere(4))[:30, :30]
    for log_kappa, learned in zip(*counts_by_size(gram), strict=True):
        n, variances = round(learned), []
        for i in range(30):
            others = [j for j in range(n + 1) if j != i][:n]
            links = gram[i, others]
            variances.append(1 - links @ np.linalg.solve(gram[np.ix_(others, others)], links))
        assert n * np.exp(log_kappa) == pytest.approx(np.mean(variances))


@pytest.mark.parametrize("alpha", [2.0, 3.0])
def test_a_planted_power_law_and_its_tail_are_recovered(alpha):
    planted = np.arange(1, FEATURES + 1.0) ** -alpha
    x = gaussian_features(planted)
    spectrum = spectra.from_data(LINEAR, x)
    ratios = spectra.leading_eigenvalues(spectrum, 2 * M) / planted[: 2 * M]
    np.testing.assert_allclose(ratios, 1, atol=0.25)
    # The last raw eigenvalues are far off, so the check above could not pass without a correction.
    assert np.abs(np.log(np.linalg.eigvalsh(x @ x.T / M)[0] / planted[M - 1])) > 0.3
    assert gain(spectrum, 8 * M) == pytest.approx(alpha - 1, rel=0.15)


@pytest.mark.parametrize("dim", [1, 4, 7])
def test_laplace_on_a_sphere_agrees_with_theory(dim):
    spectrum = spectra.from_data(kernels.laplace(), on_sphere(dim))
    # Its eigenvalues fall like i^−(1 + 1/dim).
    assert gain(spectrum, 4 * M) == pytest.approx(1 / dim, rel=0.2)


def test_a_ridge_is_priced_as_by_the_closed_form():
    estimated = spectra.from_data(kernels.gaussian(), on_sphere(4))
    exact = spectra.on_sphere(kernels.gaussian(), 4)
    for n in (M / 4, M, 4 * M):
        assert gain(estimated, n, 0.1) == pytest.approx(gain(exact, n, 0.1), rel=0.15)


@pytest.mark.parametrize("rank", [5, M // 2])
def test_low_rank_gives_least_squares(rank):
    spectrum = spectra.from_data(LINEAR, gaussian_features(np.ones(rank)))
    assert gain(spectrum, 4 * M) == pytest.approx(rank / (4 * M - rank))
    values = spectra.leading_eigenvalues(spectrum, 2 * M)
    assert np.count_nonzero(values) == rank
    # Raw eigenvalues scatter by the square root of rank/M, which is 0.7 for the larger rank.
    assert np.std(values[:rank]) < 0.3
    assert values.sum() == pytest.approx(rank, rel=0.05)


def test_eigenvalues_under_round_off_are_not_guessed():
    spectrum = spectra.from_data(kernels.gaussian(), on_sphere(2))
    exact = spectra.on_sphere(kernels.gaussian(), 2)
    assert gain(spectrum, 50) == pytest.approx(gain(exact, 50), rel=0.1)
    assert gain(spectrum, 10 * M, 0.1) == pytest.approx(gain(exact, 10 * M, 0.1), rel=0.05)
    with pytest.raises(ValueError, match="beyond what"):
        gain(spectrum, M)


def test_a_kernel_that_is_all_but_the_identity_passes_no_noise():
    assert 0 <= gain(spectra.from_data(kernels.laplace(1e-3), on_sphere(7)), 4 * M) < 1e-4


def test_a_sample_claims_no_limit_and_no_far_size():
    spectrum = spectra.from_data(kernels.laplace(), on_sphere(4))
    limit = theory.limit(spectrum)
    assert limit.regime == "inconclusive"
    assert np.isnan(limit.overfitting_coefficient)
    assert theory.limit(spectrum, ridge=0.1).regime == "benign"
    assert gain(spectrum, 1000 * M) > 0
    with pytest.raises(ValueError, match="beyond what"):
        gain(spectrum, 2000 * M)


def test_repeated_rows_count_once():
    spectrum = spectra.from_data(kernels.laplace(), np.repeat(on_sphere(4)[: M // 2], 2, axis=0))
    assert f"{M // 2} distinct rows" in repr(spectrum)
    assert gain(spectrum, M) == pytest.approx(1 / 4, rel=0.2)


def test_many_rows_are_sampled_whatever_their_order():
    x = on_sphere(4, 100_000)
    spectrum = spectra.from_data(kernels.laplace(), x[np.argsort(x[:, 0])], max_rows=M)
    assert f"{M} distinct rows" in repr(spectrum)
    top = spectra.leading_eigenvalues(spectra.from_data(kernels.laplace(), on_sphere(4)), 2 * M)[0]
    assert spectra.leading_eigenvalues(spectrum, 2 * M)[0] == pytest.approx(top, rel=0.03)


@pytest.mark.parametrize(
    ("kernel", "x", "message"),
    [
        (kernels.laplace(), on_sphere(4)[:10], "at least 32 rows"),
        (kernels.laplace(), np.ones((M, 8)), "can tell apart, but has 1"),
        (kernels.laplace(), np.full((M, 8), np.nan), "x has NaN"),
        (kernels.laplace(lambda n: 1 / n), on_sphere(4), r"kernel.at\(n\)"),
        (lambda a, b: -a @ b.T, on_sphere(4), "positive semidefinite"),
        (lambda a, b: a @ b.T / 0, on_sphere(4), "kernel gives NaN"),
    ],
)
def test_bad_input_names_the_mend(kernel, x, message):
    with pytest.raises(ValueError, match=message):
        spectra.from_data(kernel, x)


def test_a_traced_sample_is_refused():
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda x: spectra.from_data(kernels.laplace(), x))(on_sphere(4))


def test_a_rank_just_under_the_samples_size_is_finite():
    x = np.random.default_rng(0).standard_normal((200, 185))
    assert gain(spectra.from_data(LINEAR, x), 400) == pytest.approx(185 / (400 - 185))


def test_rows_that_are_nearly_equal_do_not_end_a_spectrum():
    x = np.random.default_rng(0).standard_normal((200, 30))
    x[1] = x[0] + 1e-6
    assert "fall like" in spectra.from_data(kernels.gaussian(5.0), x).decay.evidence
