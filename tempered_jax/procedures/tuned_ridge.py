"""Kernel regression with the ridge chosen by exact leave-one-out error.

With G = (K + ridge·I)⁻¹, leaving example i out gives it the residual (G y)ᵢ / Gᵢᵢ. One
eigendecomposition of K gives G for every ridge.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._checks import BySize, check_numbers
from ..kernels import Kernel, as_kernel
from ..kernels.kernel import GramFunction
from ..solvers.batch import Batch, Fits, Job
from ..solvers.blocks import kernel_product, over_seeds
from ..solvers.columns import from_columns, to_columns
from ..solvers.soundness import LARGEST_ROUND_OFF, is_near_identity
from ..solvers.status import Status
from .contract import Batched, Procedure, built_in

# In units of tr K: from the least that float64 resolves to enough to predict all but zero.
_DEFAULT_RIDGES = np.logspace(-12, 2, 57)


def tuned_kernel_regression(
    kernel: Kernel | GramFunction, ridges: BySize[Sequence[float]] | None = None
) -> Procedure:
    """Kernel regression with the one of `ridges` that has the least leave-one-out squared error.

    Choose it to see what noise costs a learner that is regularised as well as its own noisy labels
    allow. Each noise level and size gets its own ridge, which is kept as the diagnostic `ridge`,
    beside its `loo_error`. The default grid runs from 1e-12 to 100 times the trace of the Gram
    matrix, so it suits any scale of kernel. Ridges that round-off would swamp are passed over.
    """
    kernel = as_kernel(kernel)
    if ridges is not None and not callable(ridges):
        ridges = tuple(_checked_ridges("ridges", ridges).tolist())

    def solve(batch: Batch) -> Fits:
        (n,), (labels,) = batch.sizes, batch.labels
        given = ridges(n) if callable(ridges) else ridges
        grid = None if ridges is None else _checked_ridges(f"ridges at n = {n}", given)
        return _tune(kernel.at(n), grid, batch.x, labels, batch.x_test)

    def fit_many(batch: Batch) -> list[Fits]:
        return [solve(part) for part in batch.by_size()]

    def memory(job: Job) -> float:
        n = job.sizes[-1]
        return 8 * n * (4.2 * n + 6 * job.levels * job.outputs)

    fit = Batched(fit_many, memory=memory)
    return built_in("tuned_kernel_regression", fit, kernel=kernel, ridges=ridges)


def _checked_ridges(name: str, ridges: Any) -> np.ndarray:
    check_numbers(name, ridges, at_least=0)
    if not np.size(ridges):
        raise ValueError(f"{name} must hold at least one ridge, or be None for the default grid.")
    return np.unique(np.asarray(ridges, float))


@jax.jit
@over_seeds(shared=2)
@jax.default_matmul_precision("highest")
def _tune(
    kernel: Kernel, ridges: Float[Array, " grid"] | None, x: Array, labels: Array, x_test: Array
) -> Fits:
    """One seed's fits. `ridges` ascends."""
    x, y, levels = x.astype(float), to_columns(labels), len(labels)
    values, vectors = jnp.linalg.eigh(kernel(x, x), symmetrize_input=False)
    if ridges is None:
        ridges = jnp.sum(jnp.abs(values)) * _DEFAULT_RIDGES
    eps, rotated = jnp.finfo(x.dtype).eps, vectors.T @ y
    inverses = 1 / (values + ridges[:, None])

    def loo_error(inverse_and_diagonal: tuple[Array, Array]) -> Float[Array, " levels"]:
        inverse, diagonal = inverse_and_diagonal
        residuals = vectors @ (inverse[:, None] * rotated) / diagonal[:, None]
        return jnp.mean(jnp.square(residuals).reshape(len(x), levels, -1), axis=(0, 2))

    errors = jax.lax.map(loo_error, (inverses, jnp.inner(inverses, jnp.square(vectors))))
    sound = LARGEST_ROUND_OFF * (values[0] + ridges) > eps * values[-1]
    errors = jnp.where(sound[:, None], errors, jnp.inf)
    # Ties go to the larger ridge, so that round-off never decides.
    tied = errors <= (1 + jnp.sqrt(eps)) * jnp.min(errors, axis=0)
    best = len(ridges) - 1 - jnp.argmax(tied[::-1], axis=0)

    by_column = jnp.repeat(best, y.shape[1] // levels)
    weights = vectors @ (inverses[by_column].T * rotated)
    test, train = kernel_product(kernel, x_test, x, weights), y - ridges[by_column] * weights
    near_identity = is_near_identity(kernel, x, np.array([len(x)]))
    status = jnp.where(near_identity, Status.NEAR_IDENTITY, Status.OK)

    def if_sound(value: Array) -> Array:
        return jnp.where(sound[-1], value, jnp.nan)

    diagnostics = {
        "status": jnp.where(sound[-1], status, Status.SINGULAR),
        "ridge": if_sound(ridges[best]),
        "loo_error": if_sound(errors[best, jnp.arange(levels)]),
    }
    test, train = (from_columns(if_sound(part), labels) for part in (test, train))
    return Fits(test, train, diagnostics)
