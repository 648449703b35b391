"""Kernel regression (Eq. 2), and the choice of its solver."""

import dataclasses

from .._checks import BySize, at_size, check_choice, check_number
from ..kernels import Kernel, as_kernel
from ..kernels.kernel import GramFunction
from ..solvers import cholesky, eigenpro_solver
from ..solvers.batch import Batch, Fits, Job, Steps
from ..solvers.eigenpro_solver import eigenpro
from .contract import Batched, FitFunction, PerJob, Procedure, Stepwise, built_in
from .kernel_theory import eigenlearning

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
    kernel = as_kernel(kernel)
    if not callable(ridge):
        check_number("ridge", ridge, at_least=0)
    if isinstance(solver, eigenpro):
        return _iterative(kernel, ridge, solver)
    check_choice("solver", solver, ["auto", "direct", "eigenpro"])
    direct, iterative = _direct(kernel, ridge), _iterative(kernel, ridge, eigenpro())
    if solver != "auto":
        return direct if solver == "direct" else iterative

    def choose(job: Job) -> FitFunction:
        return (direct if job.sizes[-1] <= LARGEST_DIRECT_SIZE else iterative).fit

    fit = PerJob(choose, theory=eigenlearning(kernel, ridge))
    return built_in("kernel_regression", fit, kernel=kernel, ridge=ridge, solver="auto")


def _direct(kernel: Kernel, ridge: BySize[float]) -> Procedure:
    def solve(batch: Batch) -> list[Fits]:
        n = batch.sizes[-1]
        return cholesky.solve(kernel.at(n), _ridge_at(ridge, n), batch)

    def fit_many(batch: Batch) -> list[Fits]:
        if callable(ridge) or kernel.varies_with_size:
            return [fits for part in batch.by_size() for fits in solve(part)]
        return solve(batch)

    fit = Batched(
        fit_many, is_linear=True, memory=cholesky.memory, theory=eigenlearning(kernel, ridge)
    )
    return built_in("kernel_regression", fit, kernel=kernel, ridge=ridge, solver="direct")


def _iterative(kernel: Kernel, ridge: BySize[float], limits: eigenpro) -> Procedure:
    def steps(batch: Batch) -> Steps:
        (n,) = batch.sizes
        return eigenpro_solver.steps(limits, kernel.at(n), _ridge_at(ridge, n), batch)

    solver = {"solver": "eigenpro", **dataclasses.asdict(limits)}
    fit = Stepwise(
        steps,
        seconds=lambda job: eigenpro_solver.seconds(limits, kernel, job),
        is_shardable=False,
        memory=eigenpro_solver.memory,
        theory=eigenlearning(kernel, ridge),
    )
    return built_in("kernel_regression", fit, kernel=kernel, ridge=ridge, **solver)


def _ridge_at(ridge: BySize[float], n: int) -> float:
    check_number(f"ridge at n = {n}", value := at_size(ridge, n), at_least=0)
    return value * 1.0
