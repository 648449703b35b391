"""A model and a recipe as a procedure: the examples as it trains on them, and its outputs back."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import special

from ..._checks import BySize, at_size
from ..._devices import accelerator_bytes
from ..._precision import array_module, fresh, is_eager
from ...kernels.distances import first_occurrence
from ...solvers.batch import Batch, Fits, Job, Steps
from ...solvers.columns import group_means
from ...solvers.sgd_loop import Examples, Plan, Training, cross_validated, seconds_an_example
from ...solvers.sgd_step import Model, Trainer, layout
from ..contract import Procedure, Stepwise, built_in
from .recipes import AtLoss, CrossValidated, Recipe

# What a tenfold fall of the loss takes in the experiments, give or take a factor of two.
_EPOCHS_A_DECADE = 15
# The states of a run that are held at once: as last saved, as last checked, and around a call.
# Under cross-validation each of two folds holds the last three, while the final run waits.
_STATES, _SEARCHED_STATES = 4, 2 * 3 + 1
_FORWARD_SHARE = 1 / 3  # of a training step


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
        fit = Stepwise(self.steps, self.seconds, memory=self.memory, counts_inputs=True)
        return built_in(name, fit, **settings)

    def steps(self, batch: Batch) -> Steps:
        """The runs are all the seeds and noise levels of the batch, seed by seed."""
        xp, batch = array_module(), fresh(batch)
        seeds, levels, n, *classes = batch.labels[0].shape
        recipe, plan = self.recipe.at(n), self._plan(n)
        if isinstance(recipe.stop, CrossValidated) and n < 2:
            raise ValueError("Cross-validation needs at least 2 examples. Use larger sizes.")
        # Inputs that are on a device stay there.
        join = jax.jit(_inputs, static_argnums=2) if isinstance(batch.x, jax.Array) else _inputs
        inputs = join(batch.x, batch.x_test, self._standardises)
        trainer = self._trainer(n, inputs.shape[2:], inputs.dtype, math.prod(classes))

        labels = xp.asarray(batch.labels[0], float).reshape(seeds, levels, n, -1)
        if isinstance(recipe.stop, AtLoss):
            labels = xp.asarray(merge_repeats(inputs[:, :n], labels), float)
        labels = labels.reshape(seeds * levels, n, -1)
        centre, scale = _coding(labels, trainer.loss, recipe.standardise)
        targets = ((labels - centre) / xp.where(scale > 0, scale, 1)).astype(np.float32)

        keys = xp.asarray(jax.random.key_data(batch.keys))[:, -2:].repeat(levels, axis=0)
        pools, rows = _placed(inputs, batch.labels[0])
        training = Training(trainer, plan, Examples(keys, rows, targets, scale.ravel() == 0), pools)
        is_searched = isinstance(recipe.stop, CrossValidated)
        steps = cross_validated(training) if is_searched else training.steps()

        def decoded(outputs: Any) -> Any:
            scores = centre + scale * outputs
            if trainer.loss == "cross_entropy":
                scores = (special.softmax if is_eager() else jax.nn.softmax)(scores, axis=2)
            return scores.reshape(seeds, levels, outputs.shape[1], *classes)

        def read(state: Any) -> Fits:
            test, train, by_run = steps.read(state)
            diagnostics = {name: value.reshape(seeds, levels) for name, value in by_run.items()}
            if self.time_per_epoch is not None:
                diagnostics["time"] = self.time_per_epoch * diagnostics["epochs"]
            return Fits(decoded(test), decoded(train), diagnostics)

        return steps._replace(read=read)

    def memory(self, job: Job) -> float:
        n, trainer = job.sizes[-1], self._for_job(job)
        is_searched = isinstance(self.recipe.at(n).stop, CrossValidated)
        shared = layout(trainer, self._plan(n).batch_size, job.levels * (1 + is_searched))
        states = job.levels * (_SEARCHED_STATES if is_searched else _STATES)
        # The inputs as the sweep lays them out, and as they are trained on. A host has each twice.
        value_bytes = np.dtype(job.dtype).itemsize + trainer.input_dtype.itemsize
        values = (n + job.test_size) * job.features * (1 if accelerator_bytes() else 2)
        return states * shared.state_bytes + shared.call_bytes + values * value_bytes

    def seconds(self, job: Job) -> tuple[float, float]:
        """The likely time of the runs, and their time if each takes all the epochs that it may."""
        stop, plan = self.recipe.at(n := job.sizes[-1]).stop, self._plan(n)
        likely = longest = float(plan.epochs)
        if isinstance(stop, AtLoss):
            usual = _EPOCHS_A_DECADE * max(-math.log10(stop.loss), 1)
            first_cut = min(getattr(plan.schedule, "cuts", ()), default=0)  # which lowers the loss
            likely = min(longest, max(usual, first_cut))
        if isinstance(stop, CrossValidated):  # the folds and their scoring come first
            folds = longest * (1 + _FORWARD_SHARE)
            likely, longest = folds + longest / 2, folds + longest
        each = seconds_an_example(self._for_job(job), plan.schedule, plan.batch_size, job.levels)
        scoring = _FORWARD_SHARE * (n + job.test_size)
        epoch = plan.steps_per_epoch * plan.batch_size
        return each * (likely * epoch + scoring), each * (longest * epoch + scoring)

    def _plan(self, n: int) -> Plan:
        return self.recipe.plan(n, at_size(self.adam_rate, n))

    def _for_job(self, job: Job) -> Trainer:
        dtype = _narrow(np.dtype(job.dtype), self._standardises)
        return self._trainer(job.sizes[-1], job.input_shape, dtype, job.outputs)

    @property
    def _standardises(self) -> bool:
        return self.scales_inputs and self.recipe.standardise

    def _trainer(self, n: int, shape: tuple[int, ...], dtype: Any, outputs: int) -> Trainer:
        loss = self.recipe.loss or ("cross_entropy" if outputs > 1 else "squared")
        if loss == "cross_entropy" and outputs == 1:
            raise ValueError('loss="cross_entropy" needs classes. For regression, leave loss out.')
        if self.recipe.flips and len(shape) not in (2, 3):
            raise ValueError(
                f"flips needs images, but the inputs have shape {shape}. Pass flips=False."
            )
        model, optimiser = self.model(n, outputs), self.recipe.transformation
        return Trainer(model, optimiser, loss, self.recipe.flips, shape, np.dtype(dtype), outputs)


@jax.enable_x64(False)
def _narrow(dtype: np.dtype, standardise: bool = False) -> Any:
    """Whole numbers stay whole, as an embedding needs them."""
    is_whole = dtype.kind in "biu" and not standardise
    return jax.dtypes.canonicalize_dtype(dtype) if is_whole else np.float32


def _inputs(x: Any, x_test: Any, standardise: bool) -> Any:
    """Each seed's training inputs and then its test inputs, in at most 32 bits."""
    xp = array_module()
    if not standardise:
        return xp.concatenate([x, x_test], 1, dtype=_narrow(np.result_type(x.dtype, x_test.dtype)))

    def one_seed(*parts: Any) -> Any:
        centre, scale = _centre_and_scale(parts[0][None].astype(float))
        scale = xp.where(scale > 0, scale, 1)
        return xp.concatenate([(part - centre) / scale for part in parts], 1, dtype=np.float32)

    return xp.concatenate([one_seed(*parts) for parts in zip(x, x_test, strict=True)])


@jax.enable_x64(False)
def _placed(inputs: Any, labels: Any) -> tuple[list[Array], Int[np.ndarray, "runs rows"]]:
    """For each run, a pool of inputs on the device that has its `labels`, and its rows in there."""
    shards: Mapping[Any, Any] = {None: np.s_[:, :]}
    pools = np.empty(labels.shape[:2], object)
    rows = np.empty((*pools.shape, inputs.shape[1]), np.int32)
    if is_eager() and isinstance(labels, jax.Array):
        shards = labels.sharding.devices_indices_map(labels.shape)
    for device, (seeds, levels, *_) in shards.items():
        pool = jax.device_put(inputs[seeds].reshape(-1, *inputs.shape[2:]), device)
        pools[seeds, levels].fill(pool)
        rows[seeds, levels] = np.arange(len(pool)).reshape(-1, 1, inputs.shape[1])
    return list(pools.flat), rows.reshape(pools.size, -1)


@jax.jit
@jax.vmap
def merge_repeats(x: Array, labels: Float[Array, "levels n K"]) -> Array:
    """Give a seed's equal rows the mean of their labels, the closest that any function can get.

    The gradient of either loss over the whole set is unchanged, and its least value becomes zero.
    """
    leader = first_occurrence(x.astype(jnp.int32) if x.dtype.kind in "biu" else x)
    first = labels[:, leader]  # offsets from it leave equal labels exactly as they are
    return first + jax.vmap(lambda offsets: group_means(offsets, leader))(labels - first)


def _coding(labels: Float[Any, "runs n K"], loss: str, standardise: bool) -> tuple[Any, Any]:
    """A network is trained to give (labels − centre) / scale. Constant labels have scale 0."""
    ones = array_module().ones((len(labels), 1, 1))
    if labels.shape[2] == 1 and standardise:
        return _centre_and_scale(labels)
    if labels.shape[2] > 1 and loss == "squared":
        return ones / 2, ones / 2  # classes are ±1, as in the paper
    return 0 * ones, ones


def _centre_and_scale(values: Float[Any, "runs n ..."]) -> tuple[Any, Any]:
    """Each feature's mean, and one scale for all features, so that distances keep their ratios."""
    xp, axes = array_module(), tuple(range(1, values.ndim))
    offsets = values - values[:, :1]  # exactly zero for constant values
    mean = offsets.mean(axis=1, keepdims=True)
    offsets -= mean
    largest = abs(offsets).max(axis=axes, keepdims=True)
    offsets /= xp.where(largest > 0, largest, 1)  # so that no square overflows
    variance = xp.mean(offsets**2, axis=axes, keepdims=True)
    return values[:, :1] + mean, largest * xp.sqrt(xp.where(largest > 0, variance, 1))
