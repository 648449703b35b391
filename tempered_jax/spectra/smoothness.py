"""How smooth a dot-product kernel is, which sets the decay of its spectrum in every dimension.

A cusp like θ^β gives cosine coefficients like l^−(1+β) on a great circle, and eigenvalues like
l^−(d+β) on S^d. The circle is where round-off hides the least, so the decay is read there.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from .endless import gauss_panels
from .harmonics import TRACE_NOISE, Masses, log_multiplicity
from .spectrum import Decay

_FIT_PRECISION = 1e-5
_FIRST_FIT_DEGREE = 8


class Smoothness(NamedTuple):
    decay: Decay
    """With β for its exponent."""
    cusps: tuple[float | None, float | None] = (None, None)
    """β at even and at odd degrees, or None where those follow no power law."""
    degree: int | None = None
    """The degree of a polynomial."""

    def on_sphere(self, dim: int) -> Decay:
        if self.decay.kind != "power":
            return self.decay
        return dataclasses.replace(self.decay, exponent=1 + self.decay.exponent / dim)


def with_cusps(even: float | None, odd: float | None) -> Smoothness:
    beta = min(cusp for cusp in (even, odd) if cusp is not None)
    evidence = f"The kernel has a cusp like |x − y|^{beta:.4g}, so its spectrum is a power law"
    return Smoothness(Decay("power", evidence, beta), (even, odd))


def read_smoothness(circle: Masses, trace: float) -> Smoothness:
    """Classify a kernel by its spectrum on S¹."""
    even, odd = (_cusp(circle, parity) for parity in (0, 1))
    seen = np.flatnonzero(circle.significant)
    unseen = trace - circle.values.sum()
    if even or odd:
        degrees, weights = degree_rule(len(circle.values))
        tail = weights * 2 * np.exp(log_power_tail(circle, (even, odd), 1, degrees))
        misfit = abs(unseen - tail[len(circle.values) :].sum())
        if misfit < TRACE_NOISE * trace + 1e-3 * abs(unseen):
            return with_cusps(even, odd)
    elif abs(unseen) < circle.errors.sum() and seen.size:
        log_values = np.log(circle.values[seen])
        expected_next = 2 * log_values[-1] - log_values[-2:][0]
        if min(expected_next, log_values[-1]) > np.log(1e3 * circle.errors[seen[-1]]):
            decay = Decay("finite", f"The kernel is a polynomial of degree {seen[-1]}")
            return Smoothness(decay, degree=int(seen[-1]))
        if _falls_geometrically(seen, log_values):
            evidence = (
                "The eigenvalues fall at least geometrically until they are lost in round-off"
            )
            return Smoothness(Decay("fast", evidence))
    evidence = "The degrees that can be resolved do not show how the kernel's spectrum ends"
    return Smoothness(Decay("unknown", evidence))


def _falls_geometrically(degrees: np.ndarray, log_values: np.ndarray) -> bool:
    """A power law would fall more slowly over the last quarter than over the one before."""
    if len(degrees) < 3:
        return False
    gap = max(1, len(degrees) // 8 * 2)
    picks = [-1 - 2 * gap, -1 - gap, -1]
    earlier, later = np.diff(log_values[picks]) / np.diff(degrees[picks])
    return bool(later < 0.9 * earlier < 0)


def last_precise_degree(masses: Masses, parity: int) -> int:
    """The last degree of this parity that is precise enough to fit a tail to, or 0."""
    precise = np.flatnonzero(masses.errors[parity::2] < _FIT_PRECISION * masses.values[parity::2])
    last = parity + 2 * int(precise[-1]) if precise.size else 0
    return last if last >= _FIRST_FIT_DEGREE else 0


def _earlier(degree: int, share: float) -> int:
    """The degree of the same parity at about this share of `degree`."""
    return degree - 2 * round(degree * (1 - share) / 2)


def _fit_power(x: np.ndarray, log_values: np.ndarray) -> float:
    """p in C (x² + c)^(−p/2), by Gauss–Newton. A narrow kernel has a large c."""
    shift = 0.0
    for _ in range(8):
        y = x * x + shift
        terms = np.stack([-np.log(y) / 2, y**0, 1 / y, 1 / y**2], axis=1)
        power, _, correction, _ = np.linalg.lstsq(terms, log_values)[0]
        shift = np.clip(shift - 2 * correction / max(power, 1), 0, 1)
    return power


def _cusp(circle: Masses, parity: int) -> float | None:
    """β, if the powers fitted over two ranges of degrees agree on it."""
    last = last_precise_degree(circle, parity)
    if last < 3 * _FIRST_FIT_DEGREE:
        return None
    fits = []
    for low, high in ((0.25, 0.7), (0.35, 1.0)):
        degrees = np.arange(_earlier(last, low), _earlier(last, high) + 1, 2)
        if not circle.significant[degrees].all():
            return None
        fits.append(_fit_power(degrees / last, np.log(circle.values[degrees])) - 1)
    earlier, beta = fits
    spread = abs(beta - earlier)
    if not spread < 5e-3 * beta:
        return None
    return float(round(beta) if abs(beta - round(beta)) < 2 * spread + 1e-4 else beta)


def degree_rule(listed: int) -> tuple[np.ndarray, np.ndarray]:
    """A rule for sums over all degrees: the first `listed` one by one, and then an integral.

    Even and odd degrees may follow different laws, so nodes alternate: entry k stands for degrees
    with the parity of k. `listed` is even.
    """
    # Narrow panels while the step in λ/(λ + κ) can lie in them, and wide ones for the far mass.
    logs = np.concatenate([np.arange(0, 28, 0.5), np.arange(28, 300, 1.5)])
    rules = [gauss_panels((listed - 1 + parity) * np.exp(logs)) for parity in (0, 1)]
    nodes, weights = (np.stack(parts, axis=-1).ravel() for parts in zip(*rules, strict=True))
    return np.append(np.arange(listed), nodes), np.append(np.ones(listed), weights / 2)


def log_power_tail(
    masses: Masses,
    cusps: tuple[float | None, float | None],
    dim: int,
    degrees: np.ndarray,
    reach: float = 1.0,
) -> np.ndarray:
    """log of C (ν² + c)^−(d+β)/2, with ν = l + (d − 1)/2, at the nodes of `degree_rule`.

    That is a Matérn kernel's law. C and c are fitted to two degrees of each parity, at most
    `reach` of the way to the last precise one. It is NaN where the law does not fit.
    """
    tail = np.full(len(degrees), -np.inf)
    for parity, beta in enumerate(cusps):
        if beta is None:
            continue
        last = last_precise_degree(masses, parity)
        fitted = np.array([_earlier(last, 0.7 * reach), _earlier(last, reach)])
        with np.errstate(all="ignore"):
            low, high = masses.values[fitted] / np.exp(log_multiplicity(fitted, dim))
            squares = (np.append(fitted, degrees[parity::2]) + (dim - 1) / 2) ** 2
            slope = (1 - (high / low) ** (2 / (dim + beta))) / (squares[1] - squares[0])
            log_growth = np.log1p(slope * (squares[2:] - squares[1]))
            tail[parity::2] = np.log(high) - (dim + beta) / 2 * log_growth
    return tail
