"""What Eq. 4 and Theorem 3.1 say of a kernel's regression on a task, for its profile to carry."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import theory
from .._checks import BySize, at_size
from .._precision import fresh
from ..kernels import Kernel
from ..spectra.spectrum import Spectrum
from ..spectra.targets import aligned
from ..tasks import Task
from .contract import Theory


def eigenlearning(
    kernel: Kernel, ridge: BySize[float]
) -> Callable[[Task, np.ndarray, np.ndarray], Theory | None]:
    def expect(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if task.eigensystem is None or kernel.varies_with_size:
            risk = risk_by_size(kernel, ridge, task, sizes, noise)
            reason = "Theorem 3.1 needs a kernel and inputs that do not change with n."
            return None if risk is None else Theory("inconclusive", np.nan, reason, risk)
        ridges = np.array([at_size(ridge, int(n)) for n in sizes], float)
        try:
            spectrum, target = task.eigensystem(kernel)
            risk = theory.predict(spectrum, sizes, noise[:, None], ridges, target).excess_risk
        except ValueError as error:
            return Theory("inconclusive", np.nan, f"Eq. 4 does not apply. {error}")
        if callable(ridge):
            return Theory("inconclusive", np.nan, "Theorem 3.1 needs a fixed ridge.", risk)
        limit = theory.limit(spectrum, ridge)
        regime, reason = limit.regime, limit.reason
        if regime == "benign" and len(unseen := _unseen_levels(spectrum, target)):
            if not _is_zero(spectrum, unseen[0]):
                reason = "Part of the target lies on eigenvalues too small to tell from zero."
                return Theory("inconclusive", np.nan, reason, risk)
            regime = "tempered"
            reason += " But part of the target lies on zero eigenvalues, and is never learned."
        return Theory(regime, float(limit.overfitting_coefficient) - 1, reason, risk)

    return expect


def risk_by_size(
    kernel: Kernel,
    ridge: BySize[float],
    task: Task,
    sizes: np.ndarray,
    noise: np.ndarray,
    features: Callable[[int], int] | None = None,
) -> Any:
    """Eq. 4 over (noise, n), from each size's own spectrum. It is None if no size has one."""
    risk = np.full((len(noise), len(sizes)), np.nan)
    for i, n in enumerate(sizes.tolist()):
        if eigensystem := task.eigensystem or task.at(n).eigensystem:
            with contextlib.suppress(ValueError):  # this size is not resolved
                spectrum, target = eigensystem(kernel.at(n))
                settings = noise, at_size(ridge, n), target
                risk[:, i] = (
                    theory.predict_features(spectrum, n, features(n), *settings)
                    if features
                    else theory.predict(spectrum, n, *settings)
                ).excess_risk
    return None if np.isnan(risk).all() else risk


def _unseen_levels(spectrum: Spectrum, target: Any) -> np.ndarray:
    """The levels at which the target has power and the spectrum lists no eigenvalue."""
    modes, target = aligned(spectrum, target)
    return np.flatnonzero((target.power > 0) & np.isneginf(target.log_eigenvalues(modes)))


def _is_zero(spectrum: Spectrum, level: int) -> bool:
    """Past the last eigenvalue listed, the rest may only have sunk under round-off."""
    if spectrum.decay.kind == "finite" or spectrum.levels is None:
        return True
    return bool(np.isfinite(fresh(spectrum.modes).log_levels(spectrum.levels)[level:]).any())
