"""Kernel fits from one eigendecomposition of K: every ridge, and every time of gradient flow."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._precision import array_module, fresh, is_eager, to_host, widest_float, without_gradient
from ..kernels import Kernel
from .batch import Batch, Fits, Steps
from .blocks import gram, kernel_product, over_seeds
from .columns import from_columns, to_columns
from .linear_systems import LARGEST_ROUND_OFF, SIMILARITY_ROWS, differentiated_as, similarity_status
from .status import Status

_TIE = 2.0**-26  # half the digits of float64
_FIRST_TIME = -2  # as a power of ten
_TIMES_PER_DECADE = 10
_TOO_LATE = "At so late a time the flow would follow round-off. Use an earlier time, or infinity."


@over_seeds(shared=2)
@jax.default_matmul_precision("highest")
def tune_ridge(
    kernel: Kernel, ridges: Float[Array, " grid"] | None, x: Array, labels: Array, x_test: Array
) -> Fits:
    """For each noise level, the fit at the one of the ascending `ridges` that predicts best.

    With G = (K + ridge·I)⁻¹, leaving example i out gives it the residual (G y)ᵢ / Gᵢᵢ.
    """
    xp, x, levels = array_module(), x.astype(widest_float()), len(labels)
    matrix, y, eps = gram(kernel, x), to_columns(labels).astype(x.dtype), np.finfo(x.dtype).eps
    if ridges is None:  # from the least that float64 resolves to enough to predict all but zero
        ridges = abs(xp.trace(matrix)) * np.logspace(-12, 2, 57)
    ridges = ridges.astype(x.dtype)
    values, vectors = _eigh(without_gradient(matrix))
    rotated = vectors.T @ without_gradient(y)
    inverses = 1 / (values + without_gradient(ridges)[:, None])

    def loo_error(inverse_and_diagonal: Array) -> Float[Array, " levels"]:
        inverse, diagonal = inverse_and_diagonal
        residuals = vectors @ (inverse[:, None] * rotated) / diagonal[:, None]
        return xp.square(residuals).reshape(len(x), levels, -1).mean(axis=(0, 2))

    pairs = xp.stack([inverses, xp.inner(inverses, xp.square(vectors))], axis=1)
    errors = np.array(list(map(loo_error, pairs))) if is_eager() else jax.lax.map(loo_error, pairs)
    sound = LARGEST_ROUND_OFF * (values[0] + ridges) > eps * values[-1]
    errors = xp.where(sound[:, None], errors, np.inf)
    # Ties go to the larger ridge, so that round-off never decides.
    tied = errors <= (1 + max(_TIE, 32 * eps)) * errors.min(axis=0)
    best = len(ridges) - 1 - tied[::-1].argmax(axis=0)

    by_column = best.repeat(y.shape[1] // levels)
    found = vectors @ (inverses[by_column].T * rotated), errors[best, np.arange(levels)]
    weights, error = differentiated_as(_leave_one_out, found, matrix, ridges[best], y)
    test, train = kernel_product(kernel, x_test, x, weights), y - ridges[by_column] * weights
    status = similarity_status(matrix[:, :SIMILARITY_ROWS].T, np.array([len(x)]))
    test, train, ridge, error = (
        xp.where(sound[-1], part, np.nan) for part in (test, train, ridges[best], error)
    )
    status = xp.where(sound[-1], status, Status.SINGULAR)
    diagnostics = {"status": status, "ridge": ridge, "loo_error": error}
    return Fits(from_columns(test, labels), from_columns(train, labels), diagnostics)


def _eigh(matrix: Any) -> tuple[Any, Any]:
    """From the lower triangle. A matrix that is not finite gives NaN, where NumPy would raise."""
    if not is_eager():
        return jnp.linalg.eigh(matrix, symmetrize_input=False)
    if np.isfinite(lower := np.tril(matrix)).all():
        return np.linalg.eigh(lower)
    return np.nan * lower[0], lower


@jax.default_matmul_precision("highest")
def _leave_one_out(gram: Array, ridges: Float[Array, " levels"], y: Array) -> tuple[Array, Array]:
    inverses = jnp.linalg.inv(gram + ridges[:, None, None] * jnp.eye(len(y)))
    weights = inverses @ y.reshape(len(y), len(ridges), -1).swapaxes(0, 1)
    residuals = weights / jnp.diagonal(inverses, 0, 1, 2)[..., None]
    return to_columns(weights), jnp.mean(jnp.square(residuals), axis=(1, 2))


class _Decomposed(NamedTuple):
    gram: Float[Array, "n n"]
    values: Float[Array, " n"]
    vectors: Float[Array, "n n"]
    cross: Float[Array, "queries n"]


def gradient_flow(kernel: Kernel, end: float, batch: Batch) -> Steps:
    """The flow at time zero, at geometric steps that are the same for every `end`, and at `end`.

    neural-tangents' `predict` has this closed form too, but cannot serve: it leaves the caller's
    trace to decompose K, and the derivative of that decomposition is NaN at repeated eigenvalues.
    """
    x, (labels,), x_test = fresh((batch.x, batch.labels, batch.x_test))
    decomposed, xp = _decompose(kernel, x, x_test), array_module()
    last = xp.maximum(xp.round(_TIMES_PER_DECADE * (xp.log10(end) - _FIRST_TIME)), 0) + 1

    def read(state: dict[str, Any]) -> Fits:
        fits = _flow_at(state["step"], last, end, decomposed, labels)
        if is_eager():
            fits = to_host(fits)
            fits.diagnostics["reason"] = np.where(fits.diagnostics["status"], _TOO_LATE, "")
        return fits

    return Steps(
        lambda: {"step": np.zeros((), np.int32)},
        lambda state: {"step": state["step"] + 1},
        lambda state: state["step"] >= last,
        read,
    )


@over_seeds(shared=1)
def _decompose(kernel: Kernel, x: Array, x_test: Array) -> _Decomposed:
    x, x_test = (part.astype(widest_float()) for part in (x, x_test))
    matrix = gram(kernel, x, x)
    return _Decomposed(matrix, *_eigh(without_gradient(matrix)), gram(kernel, x_test, x))


@over_seeds(shared=3)
@jax.default_matmul_precision("highest")
def _flow_at(step: Array, last: Array, end: Array, parts: _Decomposed, labels: Array) -> Fits:
    xp, (gram, values, vectors, cross) = array_module(), parts
    on_the_way = 10 ** (_FIRST_TIME + (step.astype(float) - 1) / _TIMES_PER_DECADE)
    time = xp.where(step >= last, end, xp.where(step > 0, on_the_way, 0)).astype(gram.dtype)
    rate, y = time / labels[0].size, to_columns(labels).astype(gram.dtype)
    weights = rate * _filtered(rate * gram, rate * values, vectors, y)
    # The flow amplifies the round-off in K by this much. No spectrum bounds it in the long run.
    gain = rate * values[-1] * _filter(rate * values[0])
    round_off = xp.maximum(np.finfo(y.dtype).eps * gain, np.finfo(float).eps * time * gram.max())
    sound = round_off <= LARGEST_ROUND_OFF
    test, train = (
        from_columns(xp.where(sound, part @ weights, np.nan), labels) for part in (cross, gram)
    )
    status = xp.where(sound, Status.OK, Status.SINGULAR)
    return Fits(test, train, {"status": status[None], "time": time[None]})


def _filter(z: Array) -> Array:
    """(1 − exp(−z)) / z, by its series near zero."""
    xp, small = array_module(), abs(z) < np.finfo(z.dtype).eps ** (1 / 4)
    return xp.where(small, 1 - z / 2 + z * z / 6, -xp.expm1(-z) / xp.where(small, 1, z))


@jax.custom_jvp
def _filtered(matrix: Array, values: Array, vectors: Array, y: Array) -> Array:
    """`_filter` of a symmetric matrix whose decomposition is known, times y."""
    return vectors @ (_filter(values)[:, None] * (vectors.T @ y))


@_filtered.defjvp
@jax.default_matmul_precision("highest")
def _daleckii_krein(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """In the eigenbasis, the derivative is the filter's divided differences times the matrix's."""
    (matrix, *_, y), (d_matrix, *_, dy) = primals, tangents
    values, vectors = jnp.linalg.eigh(matrix)  # afresh, so that a second derivative sees it move
    gaps, middles = values[:, None] - values, (values[:, None] + values) / 2
    filtered = _filter(values)
    close = jnp.abs(gaps) < jnp.finfo(y.dtype).eps ** (1 / 3) * (1 + jnp.abs(middles))
    _, slopes = jax.jvp(_filter, (middles,), (jnp.ones_like(middles),))
    slopes = jnp.where(close, slopes, (filtered[:, None] - filtered) / jnp.where(close, 1, gaps))
    moved = (slopes * (vectors.T @ d_matrix @ vectors)) @ (vectors.T @ y)
    return _filtered(*primals), vectors @ (moved + filtered[:, None] * (vectors.T @ dy))
