"""Regression on Gaussian eigenfunctions with any spectrum: Appendix B of the paper."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .. import spectra
from .._checks import check_choice, check_count
from .._precision import array_module
from ..kernels import Kernel
from ..spectra.spectrum import Spectrum, check_spectrum, tail_after
from ..spectra.targets import ModeTarget, PowerLawTarget
from .normal import check_linear, coefficients_of, linear_sample, normals
from .sampling import TEST_SIZE, by_size, from_sampler
from .task import Draw, Task

_FEWEST_MODES = 1024
_MODES_AN_EXAMPLE = 3
_LARGEST_WHOLE_RANK = 10_000


def gaussian_eigenfunctions(
    spectrum: Spectrum,
    target: ArrayLike | PowerLawTarget | str | None = None,
    modes: int | None = None,
    *,
    test_size: int = TEST_SIZE,
) -> Task:
    """Inputs xᵢ = √λᵢ φᵢ and labels Σ vᵢ φᵢ, where the φᵢ are independent standard normals.

    On these inputs `kernels.linear()` has the given spectrum, and meets the assumptions of Eq. 4.
    At size n the first 3n modes are drawn, or 1,024 if that is more. Another n + 1 columns stand in
    for all the rest, for any learner that is indifferent to a rotation of its inputs.

    Args:
        target: The coefficients vᵢ on the largest eigenvalues, or a `spectra.powerlaw_target`. None
            is the zero target, and "paper" is that of Figure 5: vᵢ ∝ i⁻², with Σ vᵢ² = 10.
        modes: Cut the spectrum and the target here, as the paper does at 10,000. `theory_risk` is
            then for the modes kept, while `theory_regime` and `theory_level` are for them all.
    """
    check_spectrum(spectrum)
    test_size = check_count("test_size", test_size)
    if isinstance(target, str):
        check_choice("target", target, ["paper"])
        target = spectra.powerlaw_target(2, power=10)
    name = f"gaussian_eigenfunctions({spectrum})"
    is_finite = spectrum.decay.kind == "finite"
    if modes is None and is_finite and not tail_after(spectrum, _LARGEST_WHOLE_RANK)[0]:
        modes = _LARGEST_WHOLE_RANK
    if modes is not None:
        return _cut(name, spectrum, target, check_count("modes", modes), test_size)

    listed = coefficients_of(target, len(target) if np.iterable(target) else 1)  # type: ignore[arg-type]
    by_mode = ModeTarget(np.arange(1.0, len(listed) + 1), listed**2)

    def at(n: int) -> Task:
        count = max(_FEWEST_MODES, _MODES_AN_EXAMPLE * n, len(listed))
        return _with_tail(name, spectrum, target, int(min(count, spectrum.size)), n, test_size)

    def eigensystem(kernel: Kernel) -> tuple[Spectrum, Any]:
        check_linear(kernel)
        return spectrum, target if isinstance(target, PowerLawTarget) else by_mode

    settings = {"eigenvalues": _leading(spectrum, _FEWEST_MODES), "target": target}
    task = by_size(name, at, settings | {"test_size": test_size})
    return dataclasses.replace(task, eigensystem=eigensystem)


def _leading(spectrum: Spectrum, count: int) -> np.ndarray:
    return np.asarray(spectra.leading_eigenvalues(spectrum, int(min(count, spectrum.size))))


def _cut(name: str, spectrum: Spectrum, target: Any, modes: int, test_size: int) -> Task:
    eigenvalues = np.trim_zeros(_leading(spectrum, modes), "b")
    coefficients = coefficients_of(target, len(eigenvalues))

    def sample(key: PRNGKeyArray, n: int) -> tuple[Any, Any]:
        return linear_sample(normals(key, n, len(eigenvalues)), np.sqrt(eigenvalues), coefficients)

    def eigensystem(kernel: Kernel) -> tuple[Spectrum, np.ndarray]:
        check_linear(kernel)
        return _with_decay_of(spectrum, eigenvalues), coefficients

    task = from_sampler(sample, bayes_risk=0.0, test_size=test_size, name=name)
    settings = {"eigenvalues": eigenvalues, "target": coefficients, "test_size": test_size}
    return dataclasses.replace(task, settings=settings, eigensystem=eigensystem)


def _with_decay_of(whole: Spectrum, kept: np.ndarray) -> Spectrum:
    """The modes kept, which decide the risk at each n, with the decay of the whole spectrum."""
    decay, name = whole.decay, f"{whole}, cut at {len(kept):,} modes"
    if decay.kind != "finite":
        caveat = (
            f"This is the limit of the whole spectrum. The task and its curve keep {len(kept):,} "
            "modes, and depart from it as n nears that number."
        )
        decay = dataclasses.replace(decay, evidence=f"{caveat} {decay.evidence}")
    return dataclasses.replace(spectra.from_eigenvalues(kept), decay=decay, name=name)


def _with_tail(
    name: str, spectrum: Spectrum, target: Any, modes: int, size: int, test_size: int
) -> Task:
    """The first `modes`, and in place of the rest a flat tail with the same Σ λ and Σ λ².

    However many modes a flat tail has, `size` examples span only `size` directions of it. In those,
    example a has normals before column a, and the rest of its length in column a: Bartlett's
    decomposition. Test points have theirs in one more column.
    """
    total, rank = tail_after(spectrum, modes)
    rank, width = max(rank, modes + size), modes + size + 1
    scales = np.sqrt(np.append(_leading(spectrum, modes), np.full(size + 2, total / rank)))
    # A last column, which is not shown, holds the part of the target that is out of reach.
    coefficients = np.pad(coefficients_of(target, modes), (0, size + 2))
    coefficients[-1] = target.power_after(modes) ** 0.5 if isinstance(target, PowerLawTarget) else 0

    def sample(key: PRNGKeyArray, n: int) -> tuple[Any, Any]:
        x, y = linear_sample(normals(key, n, width + 1), scales, coefficients)
        return x[:, :width], y

    def rotated(x: Any, place: np.ndarray) -> Any:
        xp, own = array_module(), modes + place[:, None]
        # A χ variable of many degrees is all but normal, with variance 1/2.
        length = scales[-1] * np.sqrt(rank - 0.5 - place[:, None])
        length = length + xp.take_along_axis(x, own, axis=1) * 0.5**0.5
        return xp.where(xp.arange(width) < own, x, xp.where(xp.arange(width) == own, length, 0))

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        x, y, x_test, y_test = plain.draw(key, n)
        places = np.minimum(np.arange(n), size), np.full(test_size, size)
        return Draw(rotated(x, places[0]), y, rotated(x_test, places[1]), y_test)

    plain = from_sampler(sample, bayes_risk=0.0, test_size=test_size, name=name)
    return dataclasses.replace(plain, draw=draw)
