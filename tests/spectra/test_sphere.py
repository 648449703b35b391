import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from tempered_jax import kernels, spectra, theory

# (kernel, dim, n, ridge, κ, E₀), from 30-digit arithmetic.
KNOWN = [
    (kernels.gaussian(), 4, 1024, 0, 1.773714269785555e-08, 6.336042601476115),
    (kernels.gaussian(), 4, 1000000, 0, 2.602023547021963e-81, 65.57302335952006),
    (kernels.gaussian(), 4, 1024, 0.1, 0.00011570632444191079, 1.1233765891931977),
    (kernels.gaussian(), 9, 2048, 0, 1.2237551889963939e-05, 2.3043527950998124),
    (kernels.laplace(), 4, 1024, 0, 0.00021590670341518103, 1.2540194146917496),
    (kernels.laplace(), 9, 2048, 0, 0.00018197678556233887, 1.131870012086487),
    (kernels.laplace(), 4, 1024, 0.1, 0.0003334469739659206, 1.1674312533886841),
]


def distance(t):
    return jnp.sqrt(2 - 2 * t)


def matern(t):
    return (1 + distance(t)) * jnp.exp(-distance(t))


USERS_GAUSSIAN = kernels.dot_product(lambda t: jnp.exp(2 * t - 2))


@pytest.mark.parametrize(("kernel", "dim", "n", "ridge", "kappa", "coefficient"), KNOWN)
def test_known_values(kernel, dim, n, ridge, kappa, coefficient):
    p = theory.predict(spectra.on_sphere(kernel, dim), n, ridge=ridge)
    assert_allclose([p.kappa, p.overfitting_coefficient], [kappa, coefficient], rtol=1e-6)


@pytest.mark.parametrize("width", [3.0, 0.1, 0.002])
def test_the_exponential_of_the_angle_on_the_circle(width):
    def kernel(x1, x2):
        cross = x1[:, :1] * x2[:, 1] - x1[:, 1:] * x2[:, 0]
        return jnp.exp(-jnp.abs(jnp.arctan2(cross, x1 @ x2.T)) / width)

    sizes = np.array([1, 30, 4000, 1e6, 1e12])
    p = theory.predict(spectra.on_sphere(kernel, 1), sizes)
    # λ_l = c / (a² + l²) with one c for each parity, so Σ L has a closed form.
    a, kappa = 1 / width, p.kappa
    even, odd = (a / np.pi * (1 - sign * np.exp(-np.pi * a)) / kappa for sign in (1, -1))
    b_even, b_odd = np.sqrt(a * a + even), np.sqrt(a * a + odd)
    learned = even / b_even / np.tanh(np.pi * b_even / 2) + odd / b_odd * np.tanh(np.pi * b_odd / 2)
    assert_allclose(learned * np.pi / 2, sizes, rtol=1e-5)


@pytest.mark.parametrize(("width", "dim"), [(0.01, 1), (0.3, 2), (50, 3), (1, 300)])
def test_gaussian_eigenvalues(width, dim):
    spectrum = spectra.on_sphere(kernels.gaussian(width), dim)
    z, order = mpmath.mpf(2) / width**2, (dim - 1) / 2
    for degree in {0, 3, min(150, spectrum.levels - 1)}:
        factor = mpmath.exp(-z) * mpmath.mpf(width) ** (dim - 1) * mpmath.gamma(order + 1)
        expected = mpmath.log(factor * mpmath.besseli(degree + order, z))
        assert_allclose(spectrum.modes.log_values[degree], float(expected), atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("kernel", "dim"),
    [
        *[(kernels.laplace(width), dim) for width in (1.0, 0.05) for dim in (1, 9)],
        *[(kernels.relu_ntk(), dim) for dim in (1, 40)],
        (kernels.laplace(), 400),
    ],
)
def test_tempered_kernels(kernel, dim):
    spectrum = spectra.on_sphere(kernel, dim)
    limit = theory.limit(spectrum)
    assert (limit.regime, limit.overfitting_coefficient) == ("tempered", 1 + 1 / dim)
    p = theory.predict(spectrum, [1, 1e3, 1e6, 1e12])
    assert np.all(np.diff(p.log_kappa) < 0)
    if dim <= 2:
        assert_allclose(p.overfitting_coefficient[-1], 1 + 1 / dim, rtol=1e-4)


@pytest.mark.parametrize("bias_std", [0, 0.1])
def test_the_shallow_ntk_and_its_odd_degrees(bias_std):
    spectrum = spectra.on_sphere(kernels.relu_ntk(1, bias_std=bias_std), 2)
    assert theory.limit(spectrum).overfitting_coefficient == 1.5
    assert_allclose(theory.predict(spectrum, 1e6).overfitting_coefficient, 1.5, rtol=1e-2)
    p = theory.predict(spectrum, 1e6, 0, target=spectra.sphere_target([0, 0, 0, 2]))
    assert_allclose(p.risk, 0 if bias_std else 2 * p.overfitting_coefficient, atol=1e-3)


@pytest.mark.parametrize(
    ("profile", "regime", "coefficient"),
    [
        (lambda t: jnp.exp(-distance(t)), "tempered", 1 + 1 / 3),
        (lambda t: 2 - distance(t) ** 0.5, "tempered", 1 + 0.5 / 3),
        (matern, "tempered", 2),
        (lambda t: jnp.exp(t), "catastrophic", np.inf),
        (lambda t: 1 / (1.1 - t), "catastrophic", np.inf),
        (lambda t: jnp.exp(t) + 0.1 * jnp.exp(-distance(t) / 1e-6), "inconclusive", np.nan),
        (lambda t: jnp.exp(-distance(t)) + 1e-4 * (t == 1), "inconclusive", np.nan),
    ],
)
def test_limits_of_users_kernels(profile, regime, coefficient):
    limit = theory.limit(spectra.on_sphere(kernels.dot_product(profile), 3))
    assert limit.regime == regime
    assert_allclose(limit.overfitting_coefficient, coefficient, rtol=1e-3)


def test_a_narrow_spike_acts_as_a_ridge():
    def spiked(x1, x2):
        return kernels.gaussian()(x1, x2) + 0.1 * kernels.laplace(1e-5)(x1, x2)

    p = theory.predict(spectra.on_sphere(spiked, 4), 1024)
    assert_allclose(p.overfitting_coefficient, 1.1233765891931977, rtol=1e-6)


def test_a_polynomial_kernel_has_finite_rank():
    spectrum = spectra.on_sphere(kernels.dot_product(lambda t: (1 + t) ** 2), 2)
    expected = np.repeat([4 / 3, 2 / 3, 2 / 15, 0], [1, 3, 5, 2])
    assert_allclose(spectra.leading_eigenvalues(spectrum, 11), expected)
    assert_allclose(theory.predict(spectrum, [9, 18]).overfitting_coefficient, [np.inf, 2])
    assert theory.limit(spectrum).regime == "benign"


@pytest.mark.parametrize("dim", [1, 4, 100])
def test_a_smooth_kernel_is_right_or_refused(dim):
    numerical, exact = (spectra.on_sphere(k, dim) for k in (USERS_GAUSSIAN, kernels.gaussian()))
    answered = 0
    for n in 2.0 ** np.arange(0, 50, 0.5):
        try:
            found = theory.predict(numerical, n)
        except ValueError as error:
            assert "is beyond what" in str(error)
            break
        expected = theory.predict(exact, n)
        assert_allclose(found.kappa, expected.kappa, rtol=1e-4)
        assert_allclose(found.risk, expected.risk, rtol=1e-4)
        answered = n
    assert answered >= {1: 16, 4: 2048, 100: 1e6}[dim]
    ridged = [theory.predict(s, 1e6, ridge=0.1).excess_risk for s in (numerical, exact)]
    assert_allclose(*ridged, rtol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x1, x2: jnp.exp(-jnp.abs(x1[:, None] - x2).sum(-1)), "only on x · y"),
        (lambda x1, x2: (x1 * jnp.array([1, 1, 2])) @ x2.T, "only on x · y"),
        (kernels.dot_product(jnp.tanh), "negative eigenvalue at degree 3"),
        (kernels.dot_product(jnp.log), "finite"),
        (kernels.laplace(lambda n: 1 / n), r"kernel.at\(n\)"),
    ],
)
def test_kernels_without_such_a_spectrum(kernel, message):
    with pytest.raises(ValueError, match=message):
        spectra.on_sphere(kernel, 2)


@pytest.mark.parametrize("dim", [1, 2, 30])
def test_a_target_has_its_power_at_each_degree(dim):
    power = np.array([0.5, 0, 2, 1])
    t, weights = special.roots_gegenbauer(8, (dim - 1) / 2)
    x = np.zeros((8, dim + 1))
    x[:, 0], x[:, -1] = t, np.sqrt(1 - t * t)
    values = spectra.sphere_target(power).evaluate(x)
    harmonics = special.eval_jacobi(np.arange(4)[:, None], dim / 2 - 1, dim / 2 - 1, t)
    found = (harmonics @ (weights * values)) ** 2 / (harmonics**2 @ weights) / weights.sum()
    assert_allclose(found, power, atol=1e-12)


def test_an_unresolved_n_is_nan_under_a_trace():
    spectrum, sizes = spectra.on_sphere(USERS_GAUSSIAN, 4), np.array([1024, 1e6])
    found = jax.jit(theory.predict)(spectrum, sizes).overfitting_coefficient
    assert_allclose(found, [6.336042601476115, np.nan], rtol=1e-4)
