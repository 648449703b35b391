"""How long training will take, from the time of a few steps on blank inputs."""

import functools
import math
import time

import jax
import numpy as np

from ..._cores import runs_at_once
from .descent import Descent, Lesson, is_threaded, steps_a_call
from .programs import Program, footprint, is_convolutional
from .recipes import Regimen
from .stopping import AtLoss, CrossValidated

# What interpolation usually takes. It cannot be known beforehand.
_USUAL_EPOCHS, _USUAL_STEPS = 200, 4000
_FORWARD_SHARE = 1 / 3  # of a training step
_TIMED_BYTES = 2**28  # of weights, summed over the steps
_CPU_IMAGES = 16  # enough to keep a CPU busy


def training_seconds(
    program: Program, regimen: Regimen, n: int, test_size: int, runs: int
) -> tuple[float, float]:
    """The likely time of the runs, and their time if each takes all the epochs that it may."""
    steps = math.ceil(n / regimen.batch_size)
    likely = longest = float(regimen.stop.last_epoch(steps))
    if isinstance(regimen.stop, AtLoss):
        likely = min(longest, max(_USUAL_EPOCHS, _USUAL_STEPS // steps))
    if isinstance(regimen.stop, CrossValidated):  # the folds and their scoring, then the final run
        folds = longest * (1 + _FORWARD_SHARE)
        likely, longest = folds + longest / 2, folds + longest
    each = _seconds_an_example(program, regimen.batch_size, runs)
    scoring = _FORWARD_SHARE * (n + test_size)
    epoch = steps * regimen.batch_size
    return each * (likely * epoch + scoring), each * (longest * epoch + scoring)


@functools.lru_cache(maxsize=64)
@jax.enable_x64(False)
def _seconds_an_example(program: Program, batch_size: int, runs: int) -> float:
    steps = steps_a_call(program, batch_size)
    if is_convolutional(program):
        together = min(runs, runs_at_once()) if is_threaded(program, batch_size) else 1
        if runs > together:
            return runs / together * _seconds_an_example(program, batch_size, together)
        if jax.default_backend() == "cpu" and not is_threaded(program, batch_size):
            batch_size = min(batch_size, _CPU_IMAGES)
    pool = jax.numpy.zeros_like(program.inputs(1))
    descent = Descent(program, batch_size, [pool] * runs, np.zeros((runs, 2), np.uint32))
    descent.steps_a_call = steps  # as at the real batch size
    rows = np.zeros((runs, steps, batch_size), np.int32)
    # As many as make the cost of the call itself negligible.
    timed = int(np.clip(_TIMED_BYTES // footprint(program, batch_size).weight_bytes, 1, steps))
    lesson = Lesson(rows, None, np.zeros(steps), 0, np.ones(runs, int))
    examples = np.zeros((runs, 1), np.int32), np.zeros((runs, 1, program.outputs), np.float32)
    weights, _ = descent.train(descent.init(), *examples, lesson)  # compiles
    began = time.perf_counter()
    descent.train(weights, *examples, lesson._replace(counts=np.full(runs, timed)))
    return (time.perf_counter() - began) / (timed * batch_size)
