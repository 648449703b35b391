"""Least squares on random Fourier features, on either side of the double-descent peak or at it."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from .._checks import BySize, at_size, check_count, check_number, count_at
from ..solvers.batch import Batch, Job
from ..solvers.blocks import block_bytes, map_blocks
from ..solvers.smoothers import Problem, Smoothed, column_bytes, linear_smoother
from ..solvers.soundness import LARGEST_ROUND_OFF
from ..solvers.status import Status
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in

_PROBES = 4


def one_per_example(n: int) -> int:
    return n


def random_features(
    features: BySize[int] = one_per_example,
    ridge: BySize[float] = 0.0,
    *,
    bandwidth: BySize[float] = 1.0,
) -> Procedure:
    """Minimum-norm least squares on p = `features` random cosines, √(2/p) cos(w·x + b).

    The default, p = n, is the peak of double descent, and is catastrophic. As p grows it becomes
    `kernel_regression(kernels.gaussian(bandwidth), ridge)`. A function of n is rounded to a whole
    number. In few dimensions many smooth features are numerically dependent, and the fit is marked
    `Status.SINGULAR`: narrow the bandwidth.
    """
    if not callable(features):
        features = check_count("features", features)
    if not callable(ridge):
        check_number("ridge", ridge, at_least=0)
    if not callable(bandwidth):
        check_number("bandwidth", bandwidth, above=0)

    def features_at(n: int) -> int:
        return count_at("features", features, n)

    def smoother_at(n: int) -> Partial:
        check_number(f"ridge at n = {n}", penalty := at_size(ridge, n), at_least=0)
        check_number(f"bandwidth at n = {n}", width := at_size(bandwidth, n), above=0)
        # Without a ridge the matrix to factor is smaller, so None marks that case at compile time.
        ridgeless = not isinstance(penalty, jax.core.Tracer) and penalty == 0
        indices = np.arange(features_at(n))  # an array, since its length is a shape
        return Partial(_regress, indices, width * 1.0, None if ridgeless else penalty * 1.0)

    def memory(job: Job) -> float:
        def at(n: int) -> float:
            p = features_at(n)
            rows = n + p if at_size(ridge, n) else max(n, p)
            matrices = 5 * rows * min(n, p) + p * (2 * job.features + job.levels * job.outputs)
            return 8 * matrices + 2 * block_bytes(job.test_size, p)

        return max(map(at, job.sizes)) + 3 * column_bytes(job)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        critical = ridge == 0 and all(features_at(int(n)) == n for n in sizes)
        if not critical or task.dim is None or task.kind != "regression":
            return None
        reason = "With as many features as examples and no ridge, the mean risk is infinite."
        return Theory("catastrophic", np.inf, reason)

    def draw(batch: Batch) -> tuple[Array, Array]:
        most = max(map(features_at, batch.sizes))
        return draw_waves(batch.keys, most, math.prod(batch.x.shape[2:]))

    fit_many = linear_smoother(smoother_at, draw)
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("random_features", fit, features=features, ridge=ridge, bandwidth=bandwidth)


@functools.partial(jax.jit, static_argnums=(1, 2))
@functools.partial(jax.vmap, in_axes=(0, None, None))
def draw_waves(
    key: PRNGKeyArray, p: int, dim: int
) -> tuple[Float[Array, "p dim"], Float[Array, " p"]]:
    """For each key, p frequencies and phases. A smaller p gives the first of them."""
    keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, jnp.arange(p))
    normals = jax.vmap(lambda key: jax.random.normal(key, (dim + 1,)))(keys)
    phases = np.pi * jax.lax.erf(normals[:, 0] / np.sqrt(2))  # uniform on (−π, π)
    return np.sqrt(2) * normals[:, 1:], phases


def _regress(indices: Array, bandwidth: Array, ridge: Array | None, problem: Problem) -> Smoothed:
    """Solve by QR of the features: their Gram matrix would have the condition number squared."""
    frequencies, phases = (part[: len(indices)] for part in problem.draws)

    def cosines(x: Array) -> Array:
        angles = jnp.inner(x, frequencies, precision="highest") / bandwidth + phases
        return np.sqrt(2 / len(phases)) * jnp.cos(angles)

    design = cosines(problem.x)
    n, p = design.shape
    if p < n:
        weights, round_off = _least_squares(_with_ridge(design, ridge), problem.y)
    elif ridge is None:
        weights, round_off = _least_norm(design.T, problem.merged, problem.distinct)
    else:
        weights, round_off = _least_norm(_with_ridge(design.T, ridge), problem.y, jnp.ones(n, bool))

    def combine(features: Array) -> Array:
        return jnp.matmul(features, weights[:p], precision="highest")

    # ε · |R| · |R⁻¹|, in Frobenius norms, overestimates the relative error of the predictions.
    status = jnp.where(round_off < LARGEST_ROUND_OFF, Status.OK, Status.SINGULAR)
    test = map_blocks(lambda queries: combine(cosines(queries)), problem.x_test, p)
    return Smoothed(test, combine(design), status)


def _with_ridge(tall: Array, ridge: Array | None) -> Array:
    return tall if ridge is None else jnp.vstack([tall, jnp.sqrt(ridge) * jnp.eye(tall.shape[1])])


def _least_squares(tall: Array, y: Array) -> tuple[Array, Array]:
    """The w that minimises |tall · w − y|, with y padded by zeros, and its round-off."""
    rows, p = tall.shape
    # Factoring the labels along with the features gives Qᵀy without forming Q.
    both = jnp.linalg.qr(jnp.hstack([tall, jnp.pad(y, ((0, rows - len(y)), (0, 0)))]), mode="r")
    factor, rotated = both[:p, :p], both[:p, p:]
    return solve_triangular(factor, rotated), _round_off(factor)


def _least_norm(tall: Array, y: Array, active: Bool[Array, " n"]) -> tuple[Array, Array]:
    """The shortest w with tallᵀ · w = y in the equations that are `active`, and its round-off."""
    # With the others last, the leading block of the factor is that of the active equations alone.
    order = jnp.argsort(~active, stable=True)
    basis, factor = jnp.linalg.qr(tall[:, order])
    active = active[order]
    factor = jnp.where(active, factor, jnp.eye(len(y)))
    rotated = solve_triangular(factor, jnp.where(active[:, None], y[order], 0), trans="T")
    return jnp.matmul(basis, rotated, precision="highest"), _round_off(factor)


def _round_off(factor: Array) -> Array:
    probes = np.random.default_rng(0).standard_normal((len(factor), _PROBES))
    inverse_norm = jnp.linalg.norm(solve_triangular(factor, probes)) / np.sqrt(_PROBES)
    return jnp.finfo(factor.dtype).eps * jnp.linalg.norm(factor) * inverse_norm
