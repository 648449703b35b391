"""Gaussian inputs in finitely many dimensions: the setting of the results on linear regression."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from .. import spectra
from .._checks import BySize, check_count, check_number, count_at
from .._precision import array_module, fresh
from ..kernels import Kernel, linear
from ..spectra.spectrum import Spectrum, as_vector
from ..spectra.targets import ModeTarget, PowerLawTarget
from .sampling import TEST_SIZE, by_size, from_sampler
from .task import Task


def gaussian(
    dim: BySize[int],
    covariance: Spectrum | None = None,
    target: ArrayLike | PowerLawTarget | Callable[[Array], ArrayLike] | None = None,
    *,
    test_size: int = TEST_SIZE,
) -> Task:
    """Regression on inputs xᵢ = √λᵢ φᵢ for i ≤ `dim`, where the φᵢ are standard normals.

    Args:
        dim: A number, or a function of n, which is rounded.
        covariance: A spectrum, whose `dim` largest eigenvalues are the λᵢ. By default all are 1.
        target: Coefficients vᵢ for the labels Σ vᵢ φᵢ, as a list or a `spectra.powerlaw_target`,
            which is cut at `dim`. Or a constant, or a function of the inputs. By default zero.
    """
    if not (covariance is None or isinstance(covariance, Spectrum)):
        raise TypeError(
            "covariance must be None or come from tempered_jax.spectra, but is a "
            f"{type(covariance).__name__}. Pass a matrix's eigenvalues to spectra.from_eigenvalues."
        )
    if callable(dim):
        return by_size(
            "gaussian(f(n))",
            lambda n: gaussian(count_at("dim", dim, n), covariance, target, test_size=test_size),
            {"dim": dim, "covariance": covariance, "target": target, "test_size": test_size},
        )
    dim = check_count("dim", dim)
    scales = np.sqrt(1.0 if covariance is None else spectra.leading_eigenvalues(covariance, dim))
    is_linear = target is None or isinstance(target, PowerLawTarget) or np.iterable(target)
    coefficients = coefficients_of(target if is_linear else None, dim)
    if not (is_linear or callable(target)):
        check_number("target", target)

    def sample(key: PRNGKeyArray, n: int) -> tuple[Any, Any]:
        x, y = linear_sample(normals(key, n, dim), scales, coefficients)
        return x, y if is_linear else target(x) if callable(target) else y + target

    def eigensystem(kernel: Kernel) -> tuple[Spectrum, Any]:
        check_linear(kernel)
        if covariance is None:  # one level, so that every dimension shares a compilation
            whole = [np.linalg.norm(coefficients)]
            return spectra.from_eigenvalues(np.ones(1), np.full(1, dim)), whole
        return spectra.from_eigenvalues(np.square(scales)), coefficients

    name = f"gaussian({dim}{'' if covariance is None else f', {covariance}'})"
    task = from_sampler(sample, bayes_risk=0.0, test_size=test_size, name=name)
    settings = {"dim": dim, "covariance": covariance, "target": target, "test_size": test_size}
    return dataclasses.replace(
        task, settings=settings, eigensystem=eigensystem if is_linear else None
    )


def normals(key: PRNGKeyArray, rows: int, columns: int) -> Any:
    # A float32 draw is alike in either precision, and a flat one compiles sooner.
    drawn = jax.random.normal(key, (rows * columns,), "float32")
    return array_module().asarray(drawn).astype(float).reshape(rows, columns)


def linear_sample(eigenfunctions: Any, scales: Any, coefficients: np.ndarray) -> tuple[Any, Any]:
    labels = (eigenfunctions * fresh(coefficients)).sum(axis=1)  # a product would be in TF32
    return eigenfunctions * fresh(scales), labels


def coefficients_of(target: Any, modes: int) -> np.ndarray:
    """The target's coefficient on each of the first modes."""
    if target is None:
        return np.zeros(modes)
    if isinstance(target, PowerLawTarget):
        return target.coefficients(modes)
    if isinstance(target, ModeTarget):
        raise TypeError("A target estimated from data is for theory.predict. Pass coefficients.")
    given = as_vector("target", target)
    if len(given) > modes:
        raise ValueError(
            f"target has {len(given)} coefficients, but the inputs have only {modes} modes. "
            "Shorten it, or give them more."
        )
    return np.pad(given, (0, modes - len(given)))


def check_linear(kernel: Kernel) -> None:
    if kernel.gram is not linear().gram:
        raise ValueError(f"This task knows the spectrum of kernels.linear(), not of {kernel}.")
