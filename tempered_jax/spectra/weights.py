"""The target's weight on each mode of a kernel, estimated from a labelled sample.

One Cholesky factor gives the error on unseen points at every size under the sample's. The weights
are the smoothest for which Eq. 4 returns that curve, and past it they keep their last power law.
Generalised cross-validation would be simpler, but on MNIST it is a sixth too low without a ridge.
"""

import math

import numpy as np
import scipy
from jaxtyping import ArrayLike

from .._checks import check_finite, check_number
from .._precision import eager_float64, fresh
from ..kernels.kernel import GramFunction, Kernel
from .estimated import MOST_ROWS, RESOLUTION, sampled_gram, sizes_under, spectrum_of
from .finite import ListedSpectrum, Table
from .targets import FIRST_MODES, MIDDLE_MODES, ModeTarget

_BEND = 0.1  # how much the slope of the weights' tail is expected to change in an octave
_STEEPEST = 12


@eager_float64
def from_labelled_data(
    kernel: Kernel | GramFunction,
    x: ArrayLike,
    y: ArrayLike,
    ridge: float = 0.0,
    *,
    max_rows: int = MOST_ROWS,
) -> tuple[ListedSpectrum, ModeTarget]:
    """The spectrum that `from_data` gives, and the target that `theory.predict` takes with it.

    With both, Eq. 4 predicts the whole test risk against labels like `y`. Any noise that those
    already have counts as a part of the target that is never learned. For several columns of
    labels, such as one-hot classes, the risk is the mean over the columns.

    Args:
        ridge: The ridge of the fits from which the target is read. Give the one that you will use.
    """
    check_finite("y", y)
    check_number("ridge", ridge, at_least=0)
    labels = np.asarray(y, float)
    if labels.ndim not in (1, 2) or labels.shape[:1] != np.shape(x)[:1]:
        raise ValueError(
            f"y must hold a number or a row for each row of x, but their shapes are {labels.shape} "
            f"and {np.shape(x)}."
        )
    gram, rows = sampled_gram(kernel, x, max_rows)
    spectrum, labels = spectrum_of(gram, kernel), labels[rows].reshape(len(rows), -1)
    if not (total := np.mean(labels**2)):
        return spectrum, ModeTarget(np.ones(1), np.zeros(1))

    sizes, ridge = sizes_under(len(gram)), max(ridge, 10 * RESOLUTION * np.trace(gram))
    errors = _unseen_errors(gram, ridge, labels, sizes) / total + RESOLUTION
    # The mean's standard error, and more at small sizes, where the few training points decide.
    risks = errors.mean(axis=1)
    precision = np.sqrt(sizes) * risks / (errors.std(axis=1) + 0.1 * risks)
    shares = _fitted(_biases(spectrum.modes, ridge, sizes), risks, precision, len(gram))
    return spectrum, ModeTarget(MIDDLE_MODES, total * shares)


def _biases(table: Table, ridge: float, sizes: np.ndarray) -> np.ndarray:
    """Over (sizes, groups of modes), Eq. 4's bias for a unit of power there: E₀ (1 − L)²."""
    log_levels = np.asarray(fresh(table).log_at(fresh(MIDDLE_MODES)))
    ridge += np.exp(table.log_rest)
    trace = ridge + table.weights @ np.exp(table.log_values)

    def at(n: int) -> np.ndarray:
        def surplus(u: float) -> float:
            learned = table.weights @ scipy.special.expit(table.log_values - u)
            return learned + ridge * np.exp(-u) - n

        log_kappa = scipy.optimize.brentq(surplus, np.log(ridge / n) - 1, np.log(trace))
        squares = table.weights @ scipy.special.expit(table.log_values - log_kappa) ** 2
        return n / (n - squares) * scipy.special.expit(log_kappa - log_levels) ** 2

    return np.array([at(n) for n in sizes])


def _unseen_errors(
    gram: np.ndarray, ridge: float, labels: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Over (sizes, points), the squared error at a point of a fit to so many other points."""
    factor = scipy.linalg.cholesky(gram + ridge * np.eye(len(gram)), lower=True, overwrite_a=True)
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True)
    whitened = inverse @ labels

    def at(n: int) -> np.ndarray:
        own = inverse[: n + 1, : n + 1]
        left_out = own.T @ whitened[: n + 1] / np.einsum("ij,ij->j", own, own)[:, None]
        later = labels[n + 1 :] - factor[n + 1 :, :n] @ whitened[:n]
        return np.mean(np.vstack([left_out, later]) ** 2, axis=1)

    return np.array([at(n) for n in sizes])


def _fitted(biases: np.ndarray, risks: np.ndarray, precision: np.ndarray, m: int) -> np.ndarray:
    """The target's share in each group of modes, where `biases` prices each group at each size."""
    knots = math.log(2) * np.arange(math.ceil(math.log2(m)))
    spans = np.clip(np.log(FIRST_MODES)[:, None] - knots, 0, np.append(np.diff(knots), np.inf))

    def shares(slopes: np.ndarray) -> np.ndarray:
        """The share past mode i is a power of i within each octave."""
        return -np.diff(np.exp(-spans @ slopes), append=0)

    def residuals(slopes: np.ndarray) -> np.ndarray:
        misfits = np.log((biases @ shares(slopes) + RESOLUTION) / risks)
        return np.append(precision * misfits, np.diff(slopes) / _BEND)

    start = np.full(len(knots), 0.5)
    return shares(scipy.optimize.least_squares(residuals, start, bounds=(0, _STEEPEST)).x)
