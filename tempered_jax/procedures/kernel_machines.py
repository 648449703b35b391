"""Kernel regression (Eq. 2): with a given ridge or a tuned one, or stopped early."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from .._checks import (
    BySize,
    check_choice,
    check_numbers,
    number_by_size,
)
from .._precision import fresh, is_traced
from ..kernels import Kernel, as_kernel
from ..kernels.kernel import GramFunction
from ..solvers import cholesky, spectral
from ..solvers import eigenpro as eigenpro_solver
from ..solvers.batch import Batch, Fits, Job, Steps
from ..solvers.eigenpro import eigenpro
from ..solvers.smoothers import column_bytes
from .contract import Batched, FitFunction, PerJob, Procedure, Stepwise, built_in
from .eigenlearning import eigenlearning

# Fixed, so that a profile is the same on every machine. The direct solve needs 4.4 GiB here.
LARGEST_DIRECT_SIZE = 16_384


def kernel_regression(
    kernel: Kernel | GramFunction, ridge: BySize[float] = 0.0, solver: str | eigenpro = "auto"
) -> Procedure:
    """Predict K(x, X) (K(X, X) + ridge·I)⁻¹ y. The ridge is not multiplied by n.

    With no ridge it interpolates, and repeated rows get the mean of their labels, which is the
    minimum-norm solution. For classification it regresses on one-hot labels.

    Args:
        solver: "direct" is exact, and needs memory for two Gram matrices. "eigenpro" iterates to
            a training MSE of 1e-4 in memory linear in n; `procedures.eigenpro(...)` sets other
            limits. "auto" is direct up to n = 16,384, and a profile's largest size decides for
            all its sizes.
    """
    kernel, ridge_at = as_kernel(kernel), number_by_size("ridge", ridge, at_least=0)
    if isinstance(solver, eigenpro):
        limits, solver = solver, "eigenpro"
    else:
        limits = eigenpro()
        check_choice("solver", solver, ["auto", "direct", "eigenpro"])

    def fit_many(batch: Batch) -> list[Fits]:
        parts = batch.by_size() if callable(ridge) or kernel.varies_with_size else [batch]
        return [fits for part in parts for fits in cholesky.solve(*settings(part), part)]

    def settings(batch: Batch) -> tuple[Kernel, float]:
        return kernel.at(batch.sizes[-1]), ridge_at(batch.sizes[-1])

    def gains(batch: Batch) -> tuple[Any, Any]:
        return cholesky.noise_gains(settings(batch)[0], *fresh((batch.x, batch.x_test)))

    def named(fit: Any, solver: str, **more: Any) -> Procedure:
        fit = dataclasses.replace(fit, theory=eigenlearning(kernel, ridge))
        return built_in("kernel_regression", fit, kernel=kernel, ridge=ridge, solver=solver, **more)

    def choose(job: Job) -> FitFunction:
        return solvers["direct" if job.sizes[-1] <= LARGEST_DIRECT_SIZE else "eigenpro"].fit

    is_ridgeless = isinstance(ridge, int | float) and not ridge
    direct = Batched(fit_many, True, gains if is_ridgeless else None, memory=cholesky.memory)
    iterative = Stepwise(
        lambda batch: eigenpro_solver.steps(limits, *settings(batch), batch),
        seconds=lambda job: eigenpro_solver.seconds(limits, kernel, job),
        is_shardable=False,
        memory=eigenpro_solver.memory,
    )
    solvers = {
        "auto": named(PerJob(choose), "auto"),
        "direct": named(direct, "direct"),
        "eigenpro": named(iterative, "eigenpro", **dataclasses.asdict(limits)),
    }
    return solvers[solver]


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
    if not (ridges is None or callable(ridges) or is_traced(ridges)):
        ridges = tuple(_checked_ridges("ridges", ridges).tolist())

    def solve(batch: Batch) -> Fits:
        (n,), (labels,) = batch.sizes, batch.labels
        given = ridges(n) if callable(ridges) else ridges
        grid = None if ridges is None else _checked_ridges(f"ridges at n = {n}", given)
        return spectral.tune_ridge(kernel.at(n), grid, *fresh((batch.x, labels, batch.x_test)))

    def fit_many(batch: Batch) -> list[Fits]:
        return [solve(part) for part in batch.by_size()]

    def memory(job: Job) -> float:
        n = job.sizes[-1]
        return 8 * n * (4.2 * n + 6 * job.levels * job.outputs)

    fit = Batched(fit_many, memory=memory)
    return built_in("tuned_kernel_regression", fit, kernel=kernel, ridges=ridges)


def _checked_ridges(name: str, ridges: Any) -> Any:
    if is_traced(ridges):
        return jnp.sort(jnp.ravel(jnp.asarray(ridges, float)))
    check_numbers(name, ridges, at_least=0)
    if not np.size(ridges):
        raise ValueError(f"{name} must hold at least one ridge, or be None for the default grid.")
    return np.unique(np.ravel(ridges).astype(float))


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
    time_at = number_by_size("time", time, above=0)

    def steps(batch: Batch) -> Steps:
        (n,) = batch.sizes
        return spectral.gradient_flow(kernel.at(n), time_at(n), batch)

    def memory(job: Job) -> float:
        n = job.sizes[-1]
        return 8 * n * (6 * n + 2 * job.test_size) + 3 * column_bytes(job)

    fit = Stepwise(steps, is_shardable=False, memory=memory)
    return built_in("gradient_flow", fit, kernel=kernel, time=time)
