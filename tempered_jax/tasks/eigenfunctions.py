"""Regression on Gaussian eigenfunctions with any spectrum: Appendix B of the paper."""

import dataclasses

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .. import spectra
from .._checks import check_choice, check_count, check_numbers
from .._precision import array_module, fresh
from .._pytrees import pytree
from ..kernels import Kernel, linear
from ..spectra.spectrum import Decay, Modes, Spectrum, as_vector, check_spectrum
from .sampling import TEST_SIZE, from_sampler
from .task import Task

_PAPER_POWER = 10.0


def gaussian_eigenfunctions(
    spectrum: Spectrum,
    target: ArrayLike | str | None = None,
    modes: int = 10_000,
    *,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs xᵢ = √λᵢ φᵢ and labels Σ vᵢ φᵢ, where the φᵢ are independent standard normals.

    On these inputs `kernels.linear()` has exactly the given spectrum, and meets the assumptions of
    Eq. 4. A profile's `theory_risk` is for the modes kept, as the measurement is, while its
    `theory_regime` and `theory_level` are for the whole spectrum.

    Args:
        target: The coefficients vᵢ on the largest eigenvalues. None is the zero target, and "paper"
            is that of Figure 5: vᵢ ∝ i⁻², with Σ vᵢ² = 10.
        modes: How many eigenvalues to keep, at most. Keep far more than the largest n.
    """
    check_spectrum(spectrum)
    modes = int(min(check_count("modes", modes), spectrum.size))
    eigenvalues = np.trim_zeros(np.asarray(spectra.leading_eigenvalues(spectrum, modes)), "b")
    coefficients = _coefficients(target, len(eigenvalues))

    def sample(key: PRNGKeyArray, n: int) -> tuple[np.ndarray, np.ndarray]:
        xp, drawn = array_module(), jax.random.normal(key, (n * len(eigenvalues),), "float32")
        eigenfunctions = xp.asarray(drawn).astype(float).reshape(n, -1)
        labels = xp.sum(eigenfunctions * fresh(coefficients), axis=1)  # a product would be in TF32
        return eigenfunctions * np.sqrt(eigenvalues), labels

    def eigensystem(kernel: Kernel) -> tuple[Spectrum, np.ndarray]:
        if kernel.gram is not linear().gram:
            raise ValueError(f"This task knows the spectrum of kernels.linear(), not of {kernel}.")
        return _Cut(spectra.from_eigenvalues(eigenvalues), spectrum), coefficients

    name = f"gaussian_eigenfunctions({spectrum})"
    task = from_sampler(sample, bayes_risk=0.0, test_size=test_size, name=name)
    settings = {"eigenvalues": eigenvalues, "target": coefficients, "test_size": test_size}
    return dataclasses.replace(task, settings=settings, eigensystem=eigensystem)


def _coefficients(target: ArrayLike | str | None, modes: int) -> np.ndarray:
    if target is None:
        return np.zeros(modes)
    if isinstance(target, str):
        check_choice("target", target, ["paper"])
        shape = np.arange(1.0, modes + 1) ** -2
        return shape * np.sqrt(_PAPER_POWER) / np.linalg.norm(shape)
    check_numbers("target", target)
    given = as_vector("target", target)
    if len(given) > modes:
        raise ValueError(
            f"target has {len(given)} coefficients, but only {modes} modes with a positive "
            "eigenvalue are kept. Shorten it, or raise modes."
        )
    return np.pad(given, (0, modes - len(given)))


@pytree
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _Cut(Spectrum):
    """The modes kept, which decide the risk at each n, with the decay of the whole spectrum."""

    kept: Spectrum
    whole: Spectrum

    @property
    def modes(self) -> Modes:
        return self.kept.modes

    @property
    def levels(self) -> int | None:
        return self.kept.levels

    @property
    def decay(self) -> Decay:
        decay = self.whole.decay
        if decay.kind == "finite":
            return decay
        caveat = (
            f"This is the limit of the whole spectrum. The task and its curve keep {self.levels:,} "
            "modes, and depart from it as n nears that number."
        )
        return dataclasses.replace(decay, evidence=f"{caveat} {decay.evidence}")

    def __repr__(self) -> str:
        return f"{self.whole}, cut at {self.levels:,} modes"
