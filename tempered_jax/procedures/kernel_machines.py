"""Kernel regression (Eq. 2): with a given ridge or a tuned one, stopped early, or on features."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from .. import theory
from .._checks import (
    BySize,
    at_size,
    check_choice,
    check_count,
    check_numbers,
    count_at,
    number_by_size,
)
from .._precision import fresh, is_traced
from ..kernels import Kernel, as_kernel
from ..kernels.kernel import GramFunction
from ..solvers import cholesky, least_squares, spectral
from ..solvers import eigenpro as eigenpro_solver
from ..solvers.batch import Batch, Fits, Job, Steps
from ..solvers.blocks import block_bytes
from ..solvers.eigenpro import eigenpro
from ..solvers.smoothers import column_bytes, linear_smoother
from ..spectra.spectrum import Spectrum, target_power
from ..tasks import Task
from .contract import Batched, FitFunction, PerJob, Procedure, Stepwise, Theory, built_in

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

    def named(fit: Any, solver: str, **more: Any) -> Procedure:
        fit = dataclasses.replace(fit, theory=_eigenlearning(kernel, ridge))
        return built_in("kernel_regression", fit, kernel=kernel, ridge=ridge, solver=solver, **more)

    def choose(job: Job) -> FitFunction:
        return solvers["direct" if job.sizes[-1] <= LARGEST_DIRECT_SIZE else "eigenpro"].fit

    iterative = Stepwise(
        lambda batch: eigenpro_solver.steps(limits, *settings(batch), batch),
        seconds=lambda job: eigenpro_solver.seconds(limits, kernel, job),
        is_shardable=False,
        memory=eigenpro_solver.memory,
    )
    solvers = {
        "auto": named(PerJob(choose), "auto"),
        "direct": named(Batched(fit_many, is_linear=True, memory=cholesky.memory), "direct"),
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
    return np.unique(np.asarray(ridges, float))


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
    ridge_at = number_by_size("ridge", ridge, at_least=0)
    bandwidth_at = number_by_size("bandwidth", bandwidth, above=0)

    def features_at(n: int) -> int:
        return count_at("features", features, n)

    def smoother_at(n: int) -> Partial:
        # Without a ridge the matrix to factor is smaller, so None marks that case at compile time.
        penalty = ridge_at(n) if is_traced(ridge_at(n)) or ridge_at(n) else None
        indices = np.arange(features_at(n))  # an array, since its length is a shape
        return Partial(least_squares.on_cosines, indices, bandwidth_at(n), penalty)

    def memory(job: Job) -> float:
        def at(n: int) -> float:
            p = features_at(n)
            rows = n + p if ridge_at(n) else max(n, p)
            matrices = 5 * rows * min(n, p) + p * (2 * job.features + job.levels * job.outputs)
            return 8 * matrices + 2 * block_bytes(job.test_size, p)

        return max(map(at, job.sizes)) + 3 * column_bytes(job)

    def expect(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        critical = ridge == 0 and all(features_at(int(n)) == n for n in sizes)
        if not critical or task.dim is None or task.kind != "regression":
            return None
        reason = "With as many features as examples and no ridge, the mean risk is infinite."
        return Theory("catastrophic", np.inf, reason)

    def draw(batch: Batch) -> Any:
        most = max(map(features_at, batch.sizes))
        return least_squares.draw_waves(batch.keys, most, math.prod(batch.x.shape[2:]))

    fit_many = linear_smoother(smoother_at, draw)
    fit = Batched(fit_many, is_linear=True, memory=memory, theory=expect)
    return built_in("random_features", fit, features=features, ridge=ridge, bandwidth=bandwidth)


def _eigenlearning(
    kernel: Kernel, ridge: BySize[float]
) -> Callable[[Task, np.ndarray, np.ndarray], Theory | None]:
    """What Eq. 4 and Theorem 3.1 say of kernel regression on a task."""

    def expect(task: Task, sizes: np.ndarray, noise: np.ndarray) -> Theory | None:
        if task.eigensystem is None or kernel.varies_with_size:
            return None
        ridges = np.array([at_size(ridge, int(n)) for n in sizes], float)
        try:
            spectrum, target = task.eigensystem(kernel)
            risk = theory.predict(spectrum, sizes, noise[:, None], ridges, target).excess_risk
        except ValueError as error:
            return Theory("inconclusive", np.nan, f"Eq. 4 does not apply. {error}")
        if callable(ridge):
            return Theory("inconclusive", np.nan, "Theorem 3.1 needs a fixed ridge.", risk)
        limit = theory.limit(spectrum, ridge)
        regime, reason = limit.regime, limit.reason
        if regime == "benign" and len(unseen := _unseen_levels(spectrum, target)):
            if not _is_zero(spectrum, unseen[0]):
                reason = "Part of the target lies on eigenvalues too small to tell from zero."
                return Theory("inconclusive", np.nan, reason, risk)
            regime = "tempered"
            reason += " But part of the target lies on zero eigenvalues, and is never learned."
        return Theory(regime, float(limit.overfitting_coefficient) - 1, reason, risk)

    return expect


def _unseen_levels(spectrum: Spectrum, target: Any) -> np.ndarray:
    """The levels at which the target has power and the spectrum lists no eigenvalue."""
    power = target_power(spectrum, target)
    return np.flatnonzero((power > 0) & np.isneginf(fresh(spectrum.modes).log_levels(len(power))))


def _is_zero(spectrum: Spectrum, level: int) -> bool:
    """Past the last eigenvalue listed, the rest may only have sunk under round-off."""
    if spectrum.decay.kind == "finite" or spectrum.levels is None:
        return True
    return bool(np.isfinite(fresh(spectrum.modes).log_levels(spectrum.levels)[level:]).any())
