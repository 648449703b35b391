"""Kernel regression by EigenPro (Ma and Belkin, 2017 and 2019), in memory linear in n."""

import dataclasses
import time

import jax
import numpy as np

from .._checks import check_count, check_number
from .._cores import serial_blas
from .._precision import is_eager
from ..kernels import Kernel
from .batch import Batch, Fits, Job, Steps
from .blocks import block_bytes
from .eigenpro_batches import batch_shape
from .eigenpro_epoch import KEPT_BYTES, predict
from .eigenpro_run import Run, State

_USUAL_EPOCHS = 10
_BLOCKS_TO_FACTOR = 5  # what preparing one batch costs


@dataclasses.dataclass(frozen=True)
class eigenpro:
    """EigenPro with your own limits, as the `solver` of `kernel_regression`.

    Choose it when the Gram matrix is too large to factor, and is not close to singular.

    Attributes:
        tolerance: The training MSE at which to stop. For labels whose variance is below 1 it is
            multiplied by that variance, so that tiny labels are fitted as well as any.
        max_epochs: A fit that has not reached the tolerance by then is marked unconverged.
    """

    tolerance: float = 1e-4
    max_epochs: int = 100

    def __post_init__(self) -> None:
        check_number("tolerance", self.tolerance, above=0)
        check_count("max_epochs", self.max_epochs)


def steps(limits: eigenpro, kernel: Kernel, ridge: float, batch: Batch) -> Steps:
    """The iteration for a batch of one size. Its state is a `State` for each seed."""
    if not is_eager():
        raise TypeError('EigenPro cannot run under jit, vmap or grad. Pass solver="direct".')
    seeds = zip(*map(np.asarray, (batch.x, batch.labels[0], batch.x_test)), strict=True)
    runs = [Run(limits.tolerance, limits.max_epochs, kernel, ridge, *data) for data in seeds]

    def advance(states: list[State]) -> list[State]:
        with serial_blas():
            return [run.advance(state) for run, state in zip(runs, states, strict=True)]

    def read(states: list[State]) -> Fits:
        fits = [run.read(state) for run, state in zip(runs, states, strict=True)]
        return jax.tree.map(lambda *parts: np.stack(parts), *fits)

    return Steps(
        init=lambda: [run.init() for run in runs],
        advance=advance,
        done=lambda states: not any(state.running.any() for state in states),
        read=read,
    )


def memory(job: Job) -> float:
    n = job.sizes[-1]
    count, size = batch_shape(n)
    vectors = 16 * job.levels * job.outputs + 2 * job.features
    kept = min(KEPT_BYTES, 4 * (count - 1) * (count - 2) * size**2)
    return kept + 8 * (size**2 * (4 * count + 8) + n * vectors) + 3 * block_bytes(n, size)


def seconds(limits: eigenpro, kernel: Kernel, job: Job) -> tuple[float, float]:
    """The likely and the longest time, from that of one block of the Gram matrix."""
    count, size = batch_shape(n := job.sizes[-1])
    x = np.random.default_rng(0).standard_normal((2, size, *job.input_shape), np.float32)
    # An epoch multiplies by each block twice.
    block = kernel.at(n), x[0], x[1:], np.ones((1, size, 2 * job.levels * job.outputs), np.float32)
    jax.block_until_ready(predict(*block))  # compiles
    began = time.perf_counter()
    jax.block_until_ready(predict(*block))
    each = time.perf_counter() - began
    once, epoch = count * (_BLOCKS_TO_FACTOR + job.test_size / size), count * (count + 1) / 2
    likely = min(_USUAL_EPOCHS, limits.max_epochs)
    return each * (once + likely * epoch), each * (once + limits.max_epochs * epoch)
