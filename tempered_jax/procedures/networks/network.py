"""A model and a recipe as a procedure."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from ..._checks import BySize, at_size
from ..._cores import runs_at_once
from ..._precision import is_eager
from ...solvers.batch import Batch, Fits, Job, Steps
from ...solvers.status import Status
from ..contract import Procedure, Stepwise, built_in
from .cross_validation import early_stopped
from .descent import Descent, is_threaded, is_vmapped, steps_a_call
from .examples import Coding, Split, joined_inputs, merge_repeats, place
from .models import Model
from .pace import training_seconds
from .programs import Program, footprint
from .recipes import Recipe, Regimen, settle
from .stopping import AtLoss, CrossValidated
from .training import State, Training


@dataclasses.dataclass(frozen=True)
class Network:
    """What is trained, and how.

    Attributes:
        model: Builds the model for n examples and a number of outputs.
        adam_rate: The learning rate that suits this model, if the recipe gives Adam none.
        scales_inputs: Whether the recipe may standardise the inputs, as well as the labels.
        time_per_epoch: If given, runs record their "time" beside their epochs.
    """

    model: Callable[[int, int], Model]
    recipe: Recipe
    adam_rate: BySize[float] = 1e-3
    scales_inputs: bool = False
    time_per_epoch: float | None = None

    def as_procedure(self, name: str, settings: Mapping[str, Any]) -> Procedure:
        fit = Stepwise(self.steps, self.seconds, memory=self.memory)
        return built_in(name, fit, **settings)

    def steps(self, batch: Batch) -> Steps:
        """The runs are all the seeds and noise levels of the batch, seed by seed."""
        if not is_eager():
            raise TypeError("A network decides when to stop as it runs. Call it outside jit.")
        y = np.asarray(batch.labels[0], float)
        seeds, levels, n = y.shape[:3]
        regimen, labels = self._regimen(n), y.reshape(seeds, levels, n, -1)
        standardise = self.scales_inputs and self.recipe.standardise
        inputs = joined_inputs(np.asarray(batch.x), np.asarray(batch.x_test), standardise)
        if isinstance(regimen.stop, AtLoss):
            labels = np.stack(list(map(merge_repeats, inputs[:, :n], labels)))
        pools, rows = place(inputs, batch.labels[0])
        program = self._program(regimen, n, inputs.shape[2:], pools[0].dtype, labels.shape[3])

        def start_training(keys: np.ndarray, examples: Split) -> Training:
            """Each run once, or each run's first fold and then each run's second."""
            size = min(regimen.batch_size, examples.rows.shape[1])
            own_pools = pools * (len(keys) // len(pools))
            descent = Descent(program, size, own_pools, keys)
            coding = Coding.fit(program.loss, examples.labels, self.recipe.standardise)
            return Training(descent, regimen, keys, examples, coding, self.recipe.flips)

        keys = np.repeat(np.asarray(jax.random.key_data(batch.keys))[:, -2:], levels, axis=0)
        examples = Split(rows[:, :n], labels.reshape(seeds * levels, n, -1))
        training = start_training(keys, examples)
        steps = Steps(
            training.init,
            training.advance,
            lambda state: not training.going(state).any(),
            lambda state: self._read(training, state, rows, y.shape),
        )
        if isinstance(regimen.stop, CrossValidated):
            return early_stopped(steps, start_training, keys, examples)
        return steps

    def memory(self, job: Job) -> float:
        regimen, program = self._for_job(job)
        weights, activations = footprint(program, regimen.batch_size)
        runs = job.levels * (3 if isinstance(regimen.stop, CrossValidated) else 1)
        # A step has gradients, and a few calls wait in the queue with their weights and inputs.
        inputs = 4 * steps_a_call(program, regimen.batch_size) * regimen.batch_size * job.features
        step = 3 * weights + 2 * activations + 3 * inputs
        threads = runs_at_once() if is_threaded(program, regimen.batch_size) else 1
        at_once = runs if is_vmapped(program) else min(runs, threads)
        return 2 * runs * weights + at_once * step

    def seconds(self, job: Job) -> tuple[float, float]:
        regimen, program = self._for_job(job)
        return training_seconds(program, regimen, job.sizes[-1], job.test_size, job.levels)

    def _for_job(self, job: Job) -> tuple[Regimen, Program]:
        regimen = self._regimen(n := job.sizes[-1])
        program = self._program(regimen, n, job.input_shape, np.float32, job.outputs)
        try:
            footprint(program, regimen.batch_size)
        except (TypeError, ValueError):  # a job has no dtype, and an embedding needs whole numbers
            program = self._program(regimen, n, job.input_shape, np.int32, job.outputs)
        return regimen, program

    def _regimen(self, n: int) -> Regimen:
        return settle(self.recipe, n, at_size(self.adam_rate, n))

    def _program(
        self, regimen: Regimen, n: int, input_shape: tuple[int, ...], dtype: Any, outputs: int
    ) -> Program:
        loss = self.recipe.loss or ("cross_entropy" if outputs > 1 else "squared")
        if loss == "cross_entropy" and outputs == 1:
            raise ValueError('loss="cross_entropy" needs classes. For regression, leave loss out.')
        if self.recipe.flips and len(input_shape) not in (2, 3):
            raise ValueError(
                f"flips needs images, but the inputs have shape {input_shape}. Pass flips=False."
            )
        model = self.model(n, outputs)
        return Program(model, regimen.optimiser, loss, input_shape, np.dtype(dtype), outputs)

    def _read(
        self, training: Training, state: State, rows: np.ndarray, label_shape: tuple[int, ...]
    ) -> Fits:
        seeds, levels, n, *classes = label_shape
        outputs = training.outputs(state, rows, np.ones(len(rows), bool))
        scores = training.coding.decode(outputs).reshape(seeds, levels, -1, *classes)
        losses = training.losses(outputs[:, :n])
        # A run that is still going has not failed to converge.
        status = np.where(training.going(state), Status.OK, state["status"])
        diagnostics = {
            "status": np.where(np.isnan(losses), Status.DIVERGED, status),
            "epochs": np.asarray(state["epochs"]),
            "final_loss": losses,
        }
        if self.time_per_epoch is not None:
            diagnostics["time"] = self.time_per_epoch * diagnostics["epochs"]
        by_cell = {name: value.reshape(seeds, levels) for name, value in diagnostics.items()}
        return Fits(scores[:, :, n:], scores[:, :, :n], by_cell)
