"""Interpolation on a line: Figure 1's tempered and catastrophic learners."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from ..solvers.batch import Job
from ..solvers.blocks import block_bytes, map_blocks
from ..solvers.smoothers import Problem, Smoothed, column_bytes, linear_smoother, only_feature
from ..solvers.status import Status
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in
from .simplices import simplicial_limit


def piecewise_linear() -> Procedure:
    """Join neighbouring examples by straight lines. The inputs have one feature.

    It is tempered, with an excess risk of 2/3 of the noise variance. Beyond the outermost inputs it
    stays constant, and a repeated input gets the mean of its labels.
    """
    fit_many = linear_smoother(lambda n: Partial(_join))
    fit = Batched(
        fit_many, is_linear=True, memory=lambda job: 6 * column_bytes(job), theory=simplicial_limit
    )
    return built_in("piecewise_linear", fit)


def polynomial() -> Procedure:
    """The polynomial of degree n − 1 through the examples. The inputs have one feature.

    It is catastrophic. A repeated input gets the mean of its labels, and lowers the degree. Where
    the rounding of the labels would show in the predictions, as it soon does without noise, the
    fit is marked `Status.ROUND_OFF`. A prediction too large for floating point is scaled down to
    one that fits: its class is the same, and its squared error is still infinite.
    """

    def memory(job: Job) -> float:
        n = job.sizes[-1]
        return 4 * block_bytes(max(n, job.test_size), n) + 6 * column_bytes(job)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if task.dim != 1 or task.kind != "regression":
            return None
        return Theory("catastrophic", np.inf, "Between random nodes, noise grows without bound.")

    fit_many = linear_smoother(lambda n: Partial(_lagrange))
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("polynomial", fit)


def _join(problem: Problem) -> Smoothed:
    nodes, queries = only_feature("piecewise_linear", problem)
    order = jnp.argsort(nodes)
    along = jax.vmap(jnp.interp, in_axes=(None, None, 1), out_axes=1)
    return Smoothed(along(queries, nodes[order], problem.merged[order]), problem.merged)


def _lagrange(problem: Problem) -> Smoothed:
    """The first barycentric form, Σⱼ yⱼ ℓ(t) / ((t − xⱼ) ℓ′(xⱼ)) with ℓ(t) = ∏ₖ (t − xₖ).

    Unlike the second form it is backward stable on any nodes. Its products are sums of logarithms.
    """
    nodes, queries = only_feature("polynomial", problem)
    n, y, precision = len(nodes), problem.merged, jnp.finfo(nodes.dtype)
    # In units of a quarter of the range, the logarithms sum to about zero and so round least.
    unit = jnp.where(jnp.ptp(nodes) > 0, jnp.ptp(nodes) / 4, 1)

    def factors(points: Array) -> tuple[Array, Array]:
        """log |t − xₖ| and whether t < xₖ, with a factor of 1 for a repeat of a node and for t."""
        gaps = points[:, None] - nodes
        gaps = jnp.where(problem.distinct & (gaps != 0), gaps / unit, 1)
        return jnp.log(jnp.abs(gaps)), gaps < 0

    def products(points: Array) -> list[Array]:
        return [part.sum(axis=1) for part in factors(points)]

    log_slopes, slope_flips = map_blocks(products, nodes, n)

    def evaluate(points: Array) -> tuple[Array, Array]:
        logs, flips = factors(points)
        hits = problem.distinct & (points[:, None] == nodes)
        terms = jnp.where(hits.any(axis=1, keepdims=True), hits, problem.distinct)
        log_basis = jnp.where(terms, logs.sum(axis=1, keepdims=True) - logs - log_slopes, -jnp.inf)
        log_basis = jnp.where(hits, 0, log_basis)
        signs = 1 - 2 * ((flips.sum(axis=1, keepdims=True) - flips - slope_flips) % 2)
        largest = log_basis.max(axis=1, keepdims=True)
        basis = jnp.exp(log_basis - largest + jnp.minimum(largest, 0.8 * np.log(precision.max)))
        return (
            jnp.matmul(signs * basis, y, precision="highest"),
            jnp.matmul(basis, jnp.abs(y), precision="highest"),
        )

    values, magnitudes = map_blocks(evaluate, queries, n)
    round_off = n * precision.eps * magnitudes.max(axis=0)
    scale = jnp.maximum(jnp.abs(values).max(axis=0), jnp.abs(y).max(axis=0))
    sound = round_off <= precision.eps ** (1 / 3) * scale
    return Smoothed(values, y, jnp.where(sound, Status.OK, Status.ROUND_OFF))
