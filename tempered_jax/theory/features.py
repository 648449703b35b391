"""Eq. 4 for finitely many random features of a kernel, which gives the double-descent curve.

With p features, the number z of modes learned is under both n and p. It solves
(n − z)(1 − z/p) γ = ridge, where γ is the κ of the kernel's ridgeless fit to z examples.
"""

from typing import Any

import numpy as np
import scipy
from jaxtyping import ArrayLike

from .._checks import check_numbers
from .._precision import eager_float64, is_traced
from ..spectra.spectrum import Spectrum
from ..spectra.targets import aligned
from .risk import Prediction, call_padded, check_resolved, checked_settings, evaluate

_HALVINGS = 60


@eager_float64
@np.errstate(divide="ignore", invalid="ignore")  # the risk is infinite at the peak
def predict_features(
    spectrum: Spectrum,
    n: ArrayLike,
    features: ArrayLike,
    noise_var: ArrayLike = 1.0,
    ridge: ArrayLike = 0.0,
    target: Any = None,
) -> Prediction:
    """`predict`, for regression on so many random `features` of a kernel with this spectrum.

    It treats the features as Gaussian mixtures of the eigenfunctions. `features` broadcasts with
    the other settings. With no ridge the risk is infinite at `features = n`, and as they grow it
    tends to that of `predict`. It cannot be traced.
    """
    modes, target = aligned(spectrum, target)
    check_numbers("features", features, at_least=1)
    settings = checked_settings(n=n, features=features, noise_var=noise_var, ridge=ridge)
    if is_traced((settings, modes, target)):
        raise TypeError("predict_features needs concrete settings. Call it outside jit.")
    n, p, noise_var, ridge = np.broadcast_arrays(*settings)

    def ridgeless(z: Any) -> Prediction:
        return call_padded(evaluate, modes, target, z, 0.0, 0.0)

    low, z = np.zeros(n.shape), np.minimum(n, p)
    # With no ridge z is all that n and p allow, unless the spectrum's rank is lower still.
    is_known = not ridge.any() and (ridgeless(z).log_kappa > -np.inf).all()
    for _ in range(0 if is_known else _HALVINGS):
        middle = (low + z) / 2
        log_ridge = np.log((n - middle) * (1 - middle / p)) + ridgeless(middle).log_kappa
        is_short = log_ridge > np.log(ridge)
        low, z = np.where(is_short, middle, low), np.where(is_short, z, middle)
    at_z = ridgeless(z)
    check_resolved(spectrum, n, at_z.log_kappa)

    log_levels = np.asarray(target.log_eigenvalues(modes))
    log_odds = np.where(log_levels > -np.inf, log_levels - at_z.log_kappa[..., None], -np.inf)
    unlearned = scipy.special.expit(-log_odds)
    # Σ L(1 − L), and the share of it that the features to spare leave in n − Σ L².
    mixed = z / at_z.overfitting_coefficient
    share = np.where(p > z, (p - z) / (p - z + mixed), 0)
    coefficient = n / (n - z + share * mixed)
    missed = (1 - share) * (unlearned @ target.power) + share * (unlearned**2 @ target.power)
    bias = np.where(missed > 0, coefficient * missed, 0)[()]
    variance = np.where(noise_var > 0, (coefficient - 1) * noise_var, 0)[()]
    risk, log_kappa = bias + variance + noise_var, at_z.log_kappa + np.log1p(-z / p)
    train_risk = np.where(z < n, (1 - z / n) ** 2 * risk, 0)[()]
    fields: Any = np.exp(log_kappa), log_kappa, coefficient, bias, variance, risk, bias + variance
    return Prediction(*fields, train_risk)  # type: ignore[call-arg]
