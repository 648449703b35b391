"""Gradient flow on a kernel, from neural-tangents: an infinitely wide network, stopped early."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..._checks import BySize, at_size, check_number
from ..._precision import eager_float64
from ...kernels import Kernel, as_kernel, neural_tangents_module
from ...kernels.kernel import GramFunction
from ...solvers.batch import Batch, Fits, Job, Steps
from ...solvers.columns import from_columns, to_columns
from ...solvers.soundness import LARGEST_ROUND_OFF
from ...solvers.status import Status
from ..contract import Procedure, Stepwise, built_in
from ..kernel_machines import kernel_regression

_FIRST_TIME = 0.01
_TIMES_PER_DECADE = 10
_USUAL_TIMES = 100
_EPSILON = np.finfo(float).eps
_TOO_LATE = "At so late a time the flow would follow round-off. Use an earlier time, or infinity."


def gradient_flow(kernel: Kernel | GramFunction, time: BySize[float]) -> Procedure:
    """Descend half the mean squared error in the kernel's function space, from zero, until `time`.

    It predicts K(x, X) K⁻¹ (I − exp(−K · time / n)) y, and acts much like a ridge of n / time. With
    `kernels.relu_ntk` it is the infinitely wide `stax_mlp`. A time that grows more slowly than n is
    benign, and `time=math.inf` is ridgeless `kernel_regression`. The error is averaged over classes
    too, so with classes read n as n times their number.
    """
    kernel = as_kernel(kernel)
    if isinstance(time, float) and time == math.inf:
        return kernel_regression(kernel)
    if not callable(time):
        check_number("time", time, above=0)
    neural_tangents_module("predict")  # if it is missing, say so now

    def steps(batch: Batch) -> Steps:
        n = batch.sizes[0]
        check_number(f"time at n = {n}", end := at_size(time, n), above=0)
        times = _times(end)
        parts = (map(np.asarray, part) for part in (batch.x, batch.labels[0], batch.x_test))
        flows = (_flow(kernel.at(n), times, *seed) for seed in zip(*parts, strict=True))
        trains, tests, scales = map(np.stack, zip(*flows, strict=True))

        def read(state: dict[str, Any]) -> Fits:
            step = int(state["step"])
            now, train, test = times[step], trains[:, step].copy(), tests[:, step].copy()
            # The flow amplifies the round-off in the Gram matrix by at most time · K(x, x).
            unsound = _EPSILON * now * scales > LARGEST_ROUND_OFF
            train[unsound] = test[unsound] = np.nan
            status = np.where(unsound, Status.SINGULAR, Status.OK)[:, None]
            reason = np.where(status, _TOO_LATE, "")
            return Fits(test, train, {"status": status, "reason": reason, "time": now})

        return Steps(
            lambda: {"step": np.zeros((), np.int32)},
            lambda state: {"step": np.asarray(state["step"] + 1)},
            lambda state: int(state["step"]) == len(times) - 1,
            read,
        )

    fit = Stepwise(steps, is_shardable=False, memory=_memory)
    return built_in("gradient_flow", fit, kernel=kernel, time=time)


@eager_float64  # neural-tangents' `predict` cannot be traced
def _flow(
    kernel: Kernel, times: np.ndarray, x: np.ndarray, labels: np.ndarray, x_test: np.ndarray
) -> tuple[np.ndarray, ...]:
    """One seed's training and test predictions at all the times, and its largest K(x, x)."""
    gram = kernel(x, x)
    flow = neural_tangents_module("predict").gradient_descent_mse(
        jnp.asarray(gram),
        jnp.asarray(to_columns(labels)),
        learning_rate=len(labels),  # its mean runs over the noise levels' columns too
        diag_reg=_EPSILON,  # below round-off, but an eigenvalue of exactly 0 would give 0 / 0
    )
    train, test = (
        np.stack([from_columns(columns, labels) for columns in np.asarray(part)])
        for part in flow(times, 0.0, 0.0, jnp.asarray(kernel(x_test, x)))
    )
    return train, test, np.diagonal(gram).max()


def _times(end: float) -> np.ndarray:
    """Zero, then geometric steps that are the same for every `end`, then `end`."""
    first, last = (round(_TIMES_PER_DECADE * math.log10(time)) for time in (_FIRST_TIME, end))
    return np.array([0.0, *(10 ** (np.arange(first, last) / _TIMES_PER_DECADE)), end])


def _memory(job: Job) -> float:
    n = job.sizes[-1]
    predictions = _USUAL_TIMES * (n + job.test_size) * job.levels * job.outputs
    return 8 * (n * (6 * n + 2 * job.test_size) + 3 * predictions)
