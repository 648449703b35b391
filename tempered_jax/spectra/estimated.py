"""The spectrum of a kernel on real data, estimated from a sample.

Raw Gram eigenvalues are too large towards the sample size m, because all the modes after them act
as a ridge, and they stop at m. κ(n) can be read from the sample without that bias. So the raw
eigenvalues are bent smoothly, and given a tail, until Eq. 4 returns that κ(n).
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np
import scipy
from jaxtyping import ArrayLike, Float

from .. import kernels
from .._checks import check_count, check_finite
from .._precision import is_traced
from ..kernels.kernel import GramFunction
from .finite import ListedSpectrum, Table, fixed_kernel
from .spectrum import LOG_LAST_MODE, Decay

# Eigenvalues of a Gram matrix are off by a few ε times its trace. This is far above that.
RESOLUTION = 1e-13
_FEWEST_EXAMPLES = 8
_STEPS_AN_OCTAVE = 3
_FEWEST_ROWS, MOST_ROWS = 32, 4096
_FULL_RANK = 0.9  # the share of the eigenvalues that must be resolved for a tail to be fitted
_REACH = 1000  # κ(n) is continued to this many times the sample's size
_SINGLE_MODES = 512
_NODES = 2048
_CLIFF = 1e5  # a fall into round-off by this factor ends the spectrum
_LEAST_GAIN = 1e-9
_COUNT_ERROR = 0.003  # of log N at the sample's size, and growing as N shrinks
_BEND = 0.1  # how much the correction's slope is expected to change in an octave

# The first modes stand alone. The later ones are grouped, a few per cent of the index at a time.
_EDGES = np.concatenate(
    [
        np.arange(_SINGLE_MODES),
        np.geomspace(_SINGLE_MODES, math.exp(LOG_LAST_MODE), _NODES - _SINGLE_MODES + 1).round(),
    ]
)
_LOG_INDEX = np.log((_EDGES[:-1] + 1) * _EDGES[1:]) / 2


class Counts(NamedTuple):
    """N(κ) = Σ λ/(λ + κ), the number of modes learned, at several κ in descending order."""

    log_kappa: np.ndarray
    learned: np.ndarray


def from_data(
    kernel: kernels.Kernel | GramFunction, x: ArrayLike, *, max_rows: int = MOST_ROWS
) -> ListedSpectrum:
    """The spectrum of `kernel` on the distribution that the rows of `x` were drawn from.

    Choose it to draw Eq. 4 on real data. Past the sample, the eigenvalues follow the power law
    that they had at its end. `theory.predict` refuses an n over 1,000 times the sample's size, or
    one that rests on eigenvalues under round-off, and `theory.limit` is inconclusive without a
    ridge. Repeated rows count once, as they do in an interpolating fit.

    Args:
        max_rows: Of more rows than this, a random sample is used. The work grows as its cube.
    """
    return spectrum_of(sampled_gram(kernel, x, max_rows)[0], kernel)


def sampled_gram(
    kernel: kernels.Kernel | GramFunction, x: ArrayLike, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix of distinct rows of `x` in random order, and which rows they are."""
    kernel = fixed_kernel(kernel, "from_data")
    if is_traced(x):
        raise TypeError("from_data needs a concrete x. Call it outside jit.")
    max_rows = check_count("max_rows", max_rows, at_least=_FEWEST_ROWS)
    x = np.atleast_1d(np.asarray(x))
    check_finite("x", x)
    _check_enough(len(x))
    rows = np.random.default_rng(0).permutation(len(x))[:max_rows]
    with jax.core.eval_context():
        kept = _distinguishable(gram := np.asarray(kernel(x[rows], x[rows])))
    _check_enough(len(kept))
    return gram[np.ix_(kept, kept)], rows[kept]


def spectrum_of(gram: np.ndarray, kernel: kernels.Kernel | GramFunction) -> ListedSpectrum:
    m, eigenvalues = len(gram), resolved_eigenvalues(gram)
    if len(eigenvalues) >= _FULL_RANK * m and not _has_finite_rank(eigenvalues, gram):
        table, evidence, size = _with_tail(eigenvalues, gram)
    else:
        table, evidence, size = _without_tail(eigenvalues, m)
    decay = Decay("unknown", f"{evidence}, but no sample shows how a spectrum ends")
    name = f"from_data({kernels.as_kernel(kernel)}, {m:,} distinct rows)"
    return ListedSpectrum(table, decay, name, _SINGLE_MODES, size)


def _has_finite_rank(eigenvalues: np.ndarray, gram: np.ndarray) -> bool:
    if len(eigenvalues) == len(gram) or not _ends_in_a_cliff(eigenvalues):
        return False
    # Rows that are nearly equal lower the rank too, but say nothing of the kernel.
    return len(eigenvalues) < len(_distinguishable(gram, _CLIFF * RESOLUTION * len(gram)))


def _ends_in_a_cliff(eigenvalues: np.ndarray) -> bool:
    return eigenvalues[-1] > _CLIFF * RESOLUTION * eigenvalues.sum()


def _check_enough(rows: int) -> None:
    if rows < _FEWEST_ROWS:
        raise ValueError(
            f"x needs at least {_FEWEST_ROWS} rows that the kernel can tell apart, but has {rows}. "
            "Give a larger sample, of 1,000 rows if you can."
        )


def _with_tail(eigenvalues: np.ndarray, gram: np.ndarray) -> tuple[Table, str, float]:
    m = len(gram)
    log_kappa, learned = counts_by_size(gram)
    # For a power law i^−α, κ falls like n^−α.
    recent = learned > learned.max() / 3
    slope = np.polyfit(np.log(learned[recent]), log_kappa[recent], 1)[0]
    exponent = max(-slope, 1 + _LEAST_GAIN)
    growth = np.geomspace(1, _REACH, 21)[1:]
    whole = counts_by_ridge(eigenvalues, m, np.array([1e3 * eigenvalues.sum()]))  # pins the trace
    counts = Counts(
        np.concatenate([whole.log_kappa, log_kappa, log_kappa[-1] - exponent * np.log(growth)]),
        np.concatenate([whole.learned, learned, learned[-1] * growth]),
    )
    head = eigenvalues[: m // 4]
    start = _at_nodes(np.log(head / m)) - exponent * np.maximum(_LOG_INDEX - np.log(len(head)), 0)
    log_rest = start[-1] + exponent * (_LOG_INDEX[-1] - LOG_LAST_MODE) + LOG_LAST_MODE
    log_rest -= np.log(exponent - 1)
    raw = Table(start, np.diff(_EDGES), log_rest, log_least_kappa=counts.log_kappa[-1] - 0.1)
    evidence = f"At the end of the sample the eigenvalues fall like i^−{exponent:.3g}"
    return _corrected(raw, counts, eigenvalues, m), evidence, math.inf


def _without_tail(eigenvalues: np.ndarray, m: int) -> tuple[Table, str, float]:
    rank, trace = len(eigenvalues), eigenvalues.sum()
    counts = counts_by_ridge(eigenvalues, m, trace * np.geomspace(1e3, 10 * RESOLUTION, 60))
    weights = np.diff(np.minimum(_EDGES, rank))
    start = np.where(weights > 0, _at_nodes(np.log(eigenvalues / m)), -np.inf)
    if _ends_in_a_cliff(eigenvalues):
        least, evidence, size = -np.inf, f"To float64 the sample has rank {rank:,}", math.inf
    else:
        least, size = counts.log_kappa[-1], float(rank)
        evidence = f"After mode {rank:,} the eigenvalues sink under round-off"
    raw = Table(start, weights, log_least_kappa=np.float64(least))
    return _corrected(raw, counts, eigenvalues, m), evidence, size


def _at_nodes(by_mode: np.ndarray) -> np.ndarray:
    return np.interp(_LOG_INDEX, np.log(np.arange(1, len(by_mode) + 1)), by_mode)


def _corrected(raw: Table, counts: Counts, eigenvalues: np.ndarray, m: int) -> Table:
    """Add to log λ the curve, straight within each octave of modes, that best gives `counts`."""
    knots = math.log(2) * np.arange(math.ceil(math.log2(counts.learned[-1] + 1)) + 1)
    identity = np.eye(len(knots))
    basis = np.transpose([np.interp(_LOG_INDEX, knots, row) for row in identity])
    precision = np.clip(counts.learned / m, 0, 1) / _COUNT_ERROR
    precision[0] = 1 / _COUNT_ERROR
    # A raw eigenvalue is off by about the share of the sample that it takes to learn its mode.
    needed = np.arange(len(eigenvalues)) + np.cumsum(eigenvalues[::-1])[::-1] / eigenvalues
    bias = np.interp(knots, _LOG_INDEX, _at_nodes(needed / m))
    anchors = np.diag(np.maximum(1 - 2 * bias, 0) / (bias + 1 / math.sqrt(m)))
    penalty = np.vstack([anchors, np.diff(np.vstack([identity, identity[-1]]), 2, axis=0) / _BEND])

    def model(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """N at each κ, and its derivatives."""
        shares = scipy.special.expit(raw.log_values + basis @ shifts - counts.log_kappa[:, None])
        rest = np.exp(raw.log_rest + shifts[-1] - counts.log_kappa)
        slopes = (raw.weights * shares * (1 - shares)) @ basis + np.outer(rest, identity[-1])
        return shares @ raw.weights + rest, slopes

    def residuals(shifts: np.ndarray) -> np.ndarray:
        return np.append(precision * np.log(model(shifts)[0] / counts.learned), penalty @ shifts)

    def jacobian(shifts: np.ndarray) -> np.ndarray:
        learned, slopes = model(shifts)
        return np.vstack([(precision / learned)[:, None] * slopes, penalty])

    shifts = scipy.optimize.least_squares(residuals, np.zeros(len(knots)), jacobian).x
    log_values = raw.log_values + basis @ shifts
    log_values[:_SINGLE_MODES] = -np.sort(-log_values[:_SINGLE_MODES])
    return dataclasses.replace(raw, log_values=log_values, log_rest=raw.log_rest + shifts[-1])


def _distinguishable(gram: Float[np.ndarray, "m m"], resolution: float = RESOLUTION) -> np.ndarray:
    """The points that the kernel can tell from all earlier ones. Unequal ones may fail that."""
    if not np.isfinite(gram).all():
        raise ValueError(
            "kernel gives NaN or infinite values on x. Scale x, or correct the kernel."
        )
    half = np.diag(gram) / 2
    is_same = np.abs(half[:, None] + half - gram) <= resolution * np.abs(half)
    return np.flatnonzero(~np.tril(is_same, -1).any(axis=1))


def resolved_eigenvalues(gram: Float[np.ndarray, "m m"]) -> np.ndarray:
    """The eigenvalues that stand out from round-off, in descending order."""
    eigenvalues = scipy.linalg.eigvalsh(gram, check_finite=False)[::-1]
    floor = RESOLUTION * np.trace(gram)
    if eigenvalues[-1] < -floor / 2 or np.abs(gram - gram.T).max() > 1e-8 * np.abs(gram).max():
        raise ValueError(
            "kernel must be symmetric and positive semidefinite to float64 accuracy, but its Gram "
            "matrix on x is not."
        )
    return eigenvalues[eigenvalues > floor]


def counts_by_ridge(eigenvalues: np.ndarray, m: int, ridges: np.ndarray) -> Counts:
    """With all m points and a ridge, 1/κ = tr (K + ridge·I)⁻¹ and N = tr K (K + ridge·I)⁻¹."""
    learned = np.sum(eigenvalues / (eigenvalues + ridges[:, None]), axis=1)
    return Counts(np.log(ridges / (m - learned)), learned)


def sizes_under(m: int) -> np.ndarray:
    steps = np.arange(_STEPS_AN_OCTAVE * np.log2((m - 1) / _FEWEST_EXAMPLES))[::-1]
    return np.round((m - 1) * 2 ** (-steps / _STEPS_AN_OCTAVE)).astype(int)


def counts_by_size(gram: Float[np.ndarray, "m m"]) -> Counts:
    """Given n other points, a Gaussian process has the variance n κ(n) at a new one, on average.

    One Cholesky factor holds that variance for each point and each n. The points must be in random
    order. The least ridge that float64 resolves is added, and its share of n is taken off again.
    """
    m, ridge = len(gram), RESOLUTION * np.trace(gram)
    sizes = sizes_under(m)
    factor = scipy.linalg.cholesky(gram + ridge * np.eye(m), lower=True, overwrite_a=True)
    # Summed from the last column back, so that no small variance is a difference of large ones.
    from_column = np.cumsum(np.einsum("ij,ij->j", factor, factor)[::-1])[::-1]
    later_points = (from_column - np.diag(factor) ** 2)[sizes]
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    precisions = np.cumsum(np.square(inverse, out=inverse), axis=0, out=inverse)
    left_out = np.array([np.sum(1 / precisions[n, : n + 1]) for n in sizes])
    kappa = (left_out + later_points) / m / sizes
    return Counts(np.log(kappa), sizes - ridge / kappa)
