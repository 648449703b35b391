"""Nadaraya-Watson smoothing with a singular kernel, which interpolates."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from .._checks import BySize, at_size, check_number
from ..kernels.distances import squared_distances
from ..solvers.batch import Job
from ..solvers.blocks import block_bytes, map_blocks
from ..solvers.smoothers import Problem, Smoothed, column_bytes, linear_smoother
from ..tasks import Task
from .contract import Batched, Procedure, Theory, built_in


def nadaraya_watson(power: BySize[float]) -> Procedure:
    """Average all the labels, with weights |x − xᵢ|^−power.

    On a manifold of dimension d, `power=d` is the Hilbert kernel: it interpolates, yet is benign.
    A higher power is tempered, and a lower one can be catastrophic. At a training input the
    prediction is its label, or the mean of its labels if it is repeated.
    """
    if not callable(power):
        check_number("power", power, above=0)

    def smoother_at(n: int) -> Partial:
        check_number(f"power at n = {n}", value := at_size(power, n), above=0)
        return Partial(_average, value * 1.0)

    def memory(job: Job) -> float:
        return 3 * block_bytes(job.test_size, job.sizes[-1]) + 3 * column_bytes(job)

    def theory(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if callable(power) or task.dim is None or power < task.dim:
            return None
        if power == task.dim:
            return Theory("benign", 0.0, "The power equals the dimension: the Hilbert kernel.")
        # The weights tend to the Poisson-Dirichlet law of index d/power: their squares sum to this.
        level = 1 - task.dim / power if task.kind == "regression" else np.nan
        reason = "The power exceeds the dimension, so a few neighbours keep most of the weight."
        return Theory("tempered", level, reason)

    fit_many = linear_smoother(smoother_at)
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=theory)
    return built_in("nadaraya_watson", fit, power=power)


def _average(power: Array, problem: Problem) -> Smoothed:
    def predict(queries: Array) -> Array:
        squared = squared_distances(queries, problem.x)
        equal = squared == 0
        log_weights = -power / 2 * jnp.log(jnp.where(equal, 1, squared))
        at_example = equal.any(axis=1, keepdims=True)
        weights = jax.nn.softmax(jnp.where(at_example & ~equal, -jnp.inf, log_weights), axis=1)
        return jnp.matmul(weights, problem.y, precision="highest")

    return Smoothed(map_blocks(predict, problem.x_test, len(problem.x)), problem.merged)
