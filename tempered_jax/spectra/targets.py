"""Targets given mode by mode, from the largest eigenvalue down, and possibly without end."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float

from .._checks import check_number
from .._precision import fresh
from .._pytrees import pytree
from .harmonics import SphereTarget
from .spectrum import LOG_LAST_MODE, Modes, Spectrum, as_vector, check_levels, check_spectrum

_SINGLE_MODES, _GROUPS = 512, 4096
# The first mode of each group. They start single, and then span 1.5% of the index each.
FIRST_MODES = np.append(
    np.arange(1.0, _SINGLE_MODES),
    np.geomspace(_SINGLE_MODES, math.exp(LOG_LAST_MODE), _GROUPS - _SINGLE_MODES + 1).round(),
)
MIDDLE_MODES = np.append(np.sqrt(FIRST_MODES[:-1] * (FIRST_MODES[1:] - 1)), FIRST_MODES[-1])


@pytree
@dataclasses.dataclass(frozen=True, eq=False)
class ModeTarget:
    """A target with mean square `power[k]` on the modes around the `index[k]`-th.

    With no `index`, that is on a spectrum's k-th level.
    """

    index: Float[Any, " groups"] | None = dataclasses.field(repr=False)
    power: Float[Any, " groups"] = dataclasses.field(repr=False)

    def log_eigenvalues(self, modes: Modes) -> Array:
        """log λ where each entry of `power` lies."""
        if self.index is None:
            return modes.log_levels(len(self.power))
        return modes.log_at(jnp.asarray(self.index))


@dataclasses.dataclass(frozen=True, eq=False)
class PowerLawTarget(ModeTarget):
    exponent: float
    first: float  # the coefficient v₁

    def coefficients(self, count: int) -> np.ndarray:
        return self.first * np.arange(1.0, count + 1) ** -self.exponent

    def power_after(self, count: int) -> float:
        return self.first**2 * scipy.special.zeta(2 * self.exponent, count + 1)


def powerlaw_target(exponent: float, power: float = 1.0) -> PowerLawTarget:
    """Coefficients vᵢ ∝ i^−exponent on all the modes, largest eigenvalue first, with Σ vᵢ² = power.

    The sum is finite only if the exponent is over 1/2. Give the same object to `theory.predict`,
    `theory.rates` and `tasks.gaussian_eigenfunctions`.
    """
    check_number("exponent", exponent, above=0.5)
    check_number("power", power, above=0)
    tails = scipy.special.zeta(2 * exponent, FIRST_MODES)
    scale = power / tails[0]
    groups = -scale * np.diff(tails, append=0)
    return PowerLawTarget(MIDDLE_MODES, groups, float(exponent), math.sqrt(scale))


def aligned(spectrum: Spectrum, target: Any) -> tuple[Modes, ModeTarget]:
    """The spectrum's numbers, and any kind of target in the one form that the theory takes."""
    check_spectrum(spectrum)
    if isinstance(target, ModeTarget):
        return fresh((spectrum.modes, ModeTarget(target.index, target.power)))
    if isinstance(target, SphereTarget):
        if not spectrum.is_by_degree:
            raise TypeError("A sphere_target needs a spectrum from on_sphere. Pass coefficients.")
        power = target.power
    else:
        power = as_vector("target", [0] if target is None else target) ** 2
    check_levels("target", len(power), spectrum)
    return fresh((spectrum.modes, ModeTarget(None, power)))
