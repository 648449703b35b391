"""The spectrum of a dot-product kernel, for inputs spread evenly over a sphere."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike

from .. import kernels
from .._checks import check_count
from ..kernels.kernel import GramFunction
from . import harmonics
from .finite import ListedSpectrum, Table, fixed_kernel
from .harmonics import TRACE_NOISE, Masses, log_multiplicity
from .smoothness import (
    Smoothness,
    degree_rule,
    last_precise_degree,
    log_power_tail,
    read_smoothness,
    with_cusps,
)
from .spectrum import LOG_LAST_MODE, Decay

_MAX_DIM = 1024
_GAUSSIAN_DEGREES = 2**15


def on_sphere(kernel: kernels.Kernel | GramFunction, dim: int) -> ListedSpectrum:
    """The spectrum of `kernel` for uniform inputs on S^dim, which lies in R^(dim+1).

    The kernel may be any that depends only on x · y there. Its levels are the degrees of the
    spherical harmonics, so a target is a `sphere_target`. `theory.predict` refuses an n at which
    the errors of these eigenvalues would show.
    """
    kernel, dim = fixed_kernel(kernel, "on_sphere"), check_count("dim", dim)
    if dim > _MAX_DIM:
        raise ValueError(f"dim must be at most {_MAX_DIM}, but got {dim}.")
    if kernel.gram is kernels.gaussian().gram:
        table = _gaussian(float(kernel.params["bandwidth"]), dim)
        degrees = len(table.weights)
        decay = Decay("fast", "The Gaussian kernel's eigenvalues fall faster than exponentially")
    else:
        with jax.core.eval_context():
            samples = harmonics.sample(kernel, dim)
        masses = harmonics.masses(samples, dim)
        _check_positive(kernel, masses, samples.trace)
        if kernel.gram is kernels.laplace().gram:
            smoothness = with_cusps(1.0, 1.0)
        else:
            circle = masses if dim == 1 else harmonics.masses(samples, 1)
            smoothness = read_smoothness(circle, samples.trace)
        known = masses, samples.trace, smoothness, dim
        table = _with_tail(*known) or _without_tail(*known)
        degrees = min(len(table.weights), harmonics.DEGREES)  # after which come quadrature nodes
        decay = smoothness.on_sphere(dim)
    size = float(table.weights[:degrees][table.log_values[:degrees] >= table.log_next].sum())
    if decay.kind == "finite" and table.log_rest_error == -math.inf:
        size = math.inf
    name = f"on_sphere({kernel}, dim={dim})"
    return ListedSpectrum(_padded(table), decay, name, degrees, size, is_by_degree=True)


def _check_positive(kernel: kernels.Kernel, masses: Masses, trace: float) -> None:
    negative = np.flatnonzero(masses.values < -10 * masses.errors - 1e-12 * abs(trace))
    excess = np.max(np.cumsum(masses.values - 10 * masses.errors)) - trace
    if negative.size:
        fault = f"has a negative eigenvalue at degree {negative[0]}"
    elif excess > 10 * TRACE_NOISE * trace or not trace > 0:
        fault = f"has too small a K(x, x), of {trace:.6g}"
    else:
        return
    raise ValueError(f"kernel must be positive semidefinite on the sphere, but {kernel} {fault}.")


def _counts(degrees: np.ndarray, dim: int) -> np.ndarray:
    return np.round(np.exp(log_multiplicity(degrees, dim)))


def _log(values: ArrayLike) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values, 0))


def _gaussian(bandwidth: float, dim: int) -> Table:
    listed = harmonics.count_degrees(dim, _GAUSSIAN_DEGREES)
    degrees = np.arange(listed + 1.0)
    log_values = harmonics.gaussian_log_eigenvalues(degrees, dim, bandwidth)
    counts = _counts(degrees, dim)
    masses = np.exp(log_values + np.log(counts))
    # The trace is 1, but a small rest is lost in that difference.
    rest = 1 - masses[:-1].sum()
    if rest < 1e-6:
        beyond = np.arange(listed, 3.0 * listed + 100)
        log_beyond = harmonics.gaussian_log_eigenvalues(beyond, dim, bandwidth)
        rest = np.exp(log_beyond + log_multiplicity(beyond, dim)).sum()
    return Table(log_values[:-1], counts[:-1], _log(rest), log_next=log_values[-1])


def _without_tail(masses: Masses, trace: float, smoothness: Smoothness, dim: int) -> Table:
    """List the degrees that stand out from round-off. The rest of the trace acts as a ridge."""
    counts = _counts(np.arange(len(masses.values) + 1), dim)
    # A degree whose mass is uncertain would corrupt the rest, which is found by subtraction.
    kept = masses.significant & (masses.errors < 1e-6 * trace)
    values = np.where(kept, masses.values, 0)
    relative_errors = np.where(kept, masses.errors, 0) / np.where(kept, values, 1)
    levels = _log(values / counts[:-1]), counts[:-1]
    end = np.max(np.flatnonzero(kept), initial=0) + 1
    if smoothness.degree == end - 1:
        return Table(*levels, relative_errors=relative_errors)
    rest, rest_error = max(trace - values.sum(), 0.0), masses.errors[:end].sum()
    near_end = slice(max(end - 2, 0), end + 2)
    largest = np.max((masses.values + masses.errors)[near_end] / counts[:-1][near_end])
    log_next = _log(min(largest, (rest + rest_error) / counts[end]))
    return Table(*levels, _log(rest), relative_errors, _log(rest_error), log_next)


def _with_tail(masses: Masses, trace: float, smoothness: Smoothness, dim: int) -> Table | None:
    """Continue the computed degrees by their power law, if those that follow can matter."""
    ends = [last_precise_degree(masses, parity) for parity in (0, 1)]
    fitted = [end for end, cusp in zip(ends, smoothness.cusps, strict=True) if cusp]
    if not fitted or min(fitted) < 2 * dim + 16:
        return None
    degrees, weights = degree_rule(harmonics.DEGREES)
    parity = np.arange(len(degrees)) % 2
    has_law = np.array([cusp is not None for cusp in smoothness.cusps])[parity]
    modelled = has_law & (degrees > np.array(ends)[parity])
    computed = np.flatnonzero(masses.significant & ~modelled[: len(masses.values)])
    log_counts = log_multiplicity(degrees, dim)
    near = log_counts + np.log(degrees + 1) < LOG_LAST_MODE
    counts = weights * np.exp(np.where(near, log_counts, 0))
    counts[: harmonics.DEGREES] = np.round(counts[: harmonics.DEGREES])
    remainder = trace - masses.values[computed].sum()
    remainder_error = TRACE_NOISE * trace + masses.errors[computed].sum()

    def continued(reach: float) -> tuple[np.ndarray, float]:
        """The tail's eigenvalues at the near nodes, and its mass at the far ones."""
        log_tail = log_power_tail(masses, smoothness.cusps, dim, degrees, reach)
        tail_masses = weights * np.exp(np.where(modelled, log_tail + log_counts, -np.inf))
        # The trace corrects a rough fit, but is itself too rough to correct a good one.
        total = tail_masses.sum()
        scale = remainder / total if abs(remainder - total) > remainder_error else 1.0
        values = np.exp(np.where(modelled & near, log_tail, -np.inf))
        return scale * values, scale * tail_masses[~near].sum()

    (values, rest), (other, _) = continued(1.0), continued(0.7)
    if not (np.all(values >= 0) and np.all(other >= 0)):
        return None
    errors = np.abs(values - other)
    values[computed] = masses.values[computed] / counts[computed]
    errors[computed] = masses.errors[computed] / counts[computed]
    relative_errors = errors / np.where(values > 0, values, np.inf)
    listed = near | (degrees < harmonics.DEGREES)
    return Table(_log(values)[listed], (counts * near)[listed], _log(rest), relative_errors[listed])


def _padded(table: Table) -> Table:
    """Pad to one of two lengths and one type, so that most spectra share one compilation."""
    length = len(table.weights)
    padding = (0, (4096 if length <= 4096 else _GAUSSIAN_DEGREES) - length)
    return dataclasses.replace(
        jax.tree.map(np.float64, table),
        log_values=np.pad(table.log_values, padding, constant_values=-np.inf),
        weights=np.pad(table.weights, padding),
        relative_errors=np.pad(np.broadcast_to(table.relative_errors, length), padding),
    )
