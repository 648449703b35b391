"""The one training step of every network, and how many runs and steps one call takes.

No program here depends on the number of examples, so one compilation serves every size, noise
level, seed and cross-validation fold. Call them with 64-bit types off.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from .._cores import runs_at_once
from .._devices import accelerator_bytes
from .loops import while_loop

_STREAMS = ("dropout", "flips", "folds")
_SHUFFLE_ROUNDS = 16

_CPU_CHUNK_VALUES, _CHUNK_VALUES = 2**20, 2**23  # of a run's inputs
_MOST_STEPS, _MOST_CPU_IMAGE_STEPS = 64, 16
_CPU_CHUNK_BYTES = 2**32  # of activations, summed over the steps
_LARGE_STEP_BYTES = 2**30  # one such run fills a CPU's cores, and its memory
_VMAPPED_SHARE = 0.5  # of an accelerator's memory
_VMAPPED_EXCESS = 1.25  # for CUDA, three vmapped Wide ResNets take a fifth more than three alone
_DENSE_BLOCK, _IMAGE_BLOCK = 512, 128


class Model(NamedTuple):
    """A network. `buffers` are the arrays that no gradient changes, such as batch statistics.

    Attributes:
        init: `init(key, x)` gives `(params, buffers)`.
        apply: `apply(params, buffers, x, key, train)` gives `(outputs, new buffers)`.
        is_built_in: Whether the gradients of its convolutions stay quick inside a loop on a CPU.
    """

    init: Callable[[PRNGKeyArray, Array], tuple[PyTree, PyTree]]
    apply: Callable[[PyTree, PyTree, Array, PRNGKeyArray, bool], tuple[Array, PyTree]]
    is_built_in: bool = False


class Trainer(NamedTuple):
    """All that a compilation depends on, besides the shapes of its arguments."""

    model: Model
    optimiser: optax.GradientTransformation
    loss: str
    flips: bool
    input_shape: tuple[int, ...]
    input_dtype: np.dtype
    outputs: int

    def inputs(self, rows: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((rows, *self.input_shape), self.input_dtype)

    def forward(
        self, params: PyTree, buffers: PyTree, x: Array, key: PRNGKeyArray, train: bool
    ) -> tuple[Float[Array, "batch outputs"], PyTree]:
        outputs, buffers = self.model.apply(params, buffers, x, key, train)
        shape = getattr(outputs, "shape", type(outputs).__name__)
        if shape in [(len(x),), (len(x), 1)] and self.outputs <= 2:
            column = outputs.reshape(-1, 1)
            outputs = column if self.outputs == 1 else jnp.hstack([-column, column]) / 2
        elif shape != (len(x), self.outputs):
            raise ValueError(
                f"For {len(x)} inputs the module must return an array of shape "
                f"{(len(x), self.outputs)}, one number for each class or target, not {shape}."
            )
        return outputs.astype(jnp.float32), buffers


class Run(NamedTuple):
    """What a step changes."""

    params: PyTree
    buffers: PyTree
    optimiser: PyTree
    losses: Float[Array, "3"]  # of minibatches: the first, the largest, and this epoch's mean


class Chunk(NamedTuple):
    """A run's next steps, from `start` on. It takes those that come before `end`."""

    examples: Int[Array, "steps batch"]
    rates: Float[Array, " steps"]
    start: Any
    end: Any
    steps_per_epoch: Any


def key_for(key: Array, stream: str, count: Any = 0) -> PRNGKeyArray:
    """All randomness is a function of a run's key and a count, so a state holds no generator."""
    return jax.random.fold_in(_typed(key), len(_STREAMS) * count + _STREAMS.index(stream))


def _typed(key: Array) -> PRNGKeyArray:
    return jax.random.wrap_key_data(key, impl="threefry2x32")


def example_losses(loss: str, outputs: Array, targets: Array) -> Float[Array, " batch"]:
    """Each is zero at a perfect fit, even of soft class labels."""
    if loss == "squared":
        return optax.squared_error(outputs, targets).mean(axis=-1)
    entropy = jax.scipy.special.entr(jax.lax.stop_gradient(targets)).sum(axis=-1)
    return optax.softmax_cross_entropy(outputs, targets) - entropy


def _for_runs(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function(static, ...)` of one run for a stack of runs."""

    @functools.partial(jax.jit, static_argnums=0)
    @functools.wraps(function)
    def mapped(static: Any, *runs: PyTree) -> PyTree:
        one_run = functools.partial(function, static)
        if len(jax.tree.leaves(runs)[0]) > 1:
            return jax.vmap(one_run)(*runs)
        result = one_run(*jax.tree.map(lambda leaf: leaf[0], runs))  # a CPU is slower under vmap
        return jax.tree.map(lambda leaf: leaf[None], result)

    return mapped


@_for_runs
def initialise(trainer: Trainer, key: Array) -> Run:
    params, buffers = trainer.model.init(_typed(key), jnp.zeros_like(trainer.inputs(1)))
    return Run(params, buffers, trainer.optimiser.init(params), jnp.zeros(3))


@_for_runs
def predict(trainer: Trainer, run: Run, x: Array, targets: Array) -> tuple[Array, Array]:
    """The outputs in evaluation mode, and their losses."""
    outputs, _ = trainer.forward(run.params, run.buffers, x, jax.random.key(0), False)
    return outputs, example_losses(trainer.loss, outputs, targets)


@_for_runs
def descend(trainer: Trainer, key: Array, run: Run, chunk: Chunk, x: Array, targets: Array) -> Run:
    """Take the steps of one chunk, given the inputs and targets of its examples."""
    optimiser = optax.with_extra_args_support(trainer.optimiser)

    def take_step(carry: tuple[Array, Run]) -> tuple[Array, Run]:
        step, (params, buffers, state, (first, largest, mean)) = carry
        inputs = x[i := step - chunk.start]
        if trainer.flips:
            shape = len(inputs), *[1] * (inputs.ndim - 1)
            coins = jax.random.bernoulli(key_for(key, "flips", step), shape=shape)
            inputs = jnp.where(coins, jnp.flip(inputs, axis=2), inputs)

        def objective(params: PyTree) -> tuple[Array, PyTree]:
            dropout = key_for(key, "dropout", step)
            outputs, changed = trainer.forward(params, buffers, inputs, dropout, True)
            return example_losses(trainer.loss, outputs, targets[i]).mean(), changed

        (loss, changed), grad = jax.value_and_grad(objective, has_aux=True)(params)
        # Line searches and Polyak steps need the loss too. Other optimisers ignore it.
        extras = {"value": loss, "grad": grad, "value_fn": lambda params: objective(params)[0]}
        updates, state = optimiser.update(grad, state, params, **extras)
        params = optax.apply_updates(params, optax.tree.scale(chunk.rates[i], updates))
        mean = jnp.where(step % chunk.steps_per_epoch, mean, 0) + loss / chunk.steps_per_epoch
        losses = jnp.stack([jnp.where(step, first, loss), jnp.maximum(largest, loss), mean])
        return step + 1, Run(params, changed, state, jax.lax.stop_gradient(losses))

    if len(x) == 1:
        return optax.tree.where(chunk.start < chunk.end, take_step((chunk.start, run))[1], run)
    return while_loop(lambda carry: carry[0] < chunk.end, take_step, (chunk.start, run))[1]


@functools.partial(jax.jit, static_argnums=(0, 1))
@functools.partial(jax.vmap, in_axes=(None, None, None, None, None, 0, 0))
def next_chunk(
    schedule: Any, shape: tuple[int, int], n: Any, rate: Any, start: Any, end: Any, key: Array
) -> Chunk:
    """Each run's minibatches among n examples, with the `shape` (steps, batch size)."""
    steps, per_epoch = start + jnp.arange(shape[0]), -(-n // shape[1])
    # An epoch's last batch is filled up from its first, so that all batches have one shape.
    places = (steps % per_epoch * shape[1])[:, None] + jnp.arange(shape[1])
    places = jnp.where(places < n, places, places - n)
    seeds = _mixed(_mixed(_mixed(key[0]) ^ key[1]) ^ (steps // per_epoch).astype(jnp.uint32))
    # The swap-or-not shuffle. `jax.random.permutation` would compile for each n, and sort all n.

    def swap_or_not(turn: Array, place: Array) -> Array:
        draws = _mixed(seeds[:, None] + turn.astype(jnp.uint32))
        partner = (draws % n.astype(jnp.uint32)).astype(jnp.int32) - place
        partner = jnp.where(partner < 0, partner + n, partner)
        coin = _mixed(jnp.maximum(place, partner).astype(jnp.uint32) ^ draws) >> 31
        return jnp.where(coin, partner, place)

    examples = jax.lax.fori_loop(0, _SHUFFLE_ROUNDS * (per_epoch > 1), swap_or_not, places)
    return Chunk(examples, rate * schedule.at(steps, per_epoch), start, end, per_epoch)


def _mixed(words: Array) -> Array:
    """MurmurHash3's finaliser, which compiles far sooner than JAX's generator."""
    words += jnp.uint32(0x9E3779B9)  # or else zero would stay zero
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * jnp.uint32(multiplier)
    return words ^ (words >> 16)


class Layout(NamedTuple):
    """How some runs share one device."""

    width: int  # the most runs that are vmapped together
    threads: int  # the runs that a CPU takes side by side; 0 on an accelerator
    steps: int  # in a chunk
    block: int  # the rows that are evaluated at once
    is_large: bool  # whether one step fills a CPU
    state_bytes: int  # of one run
    call_bytes: float  # of all the calls that are under way at once


def layout(trainer: Trainer, batch_size: int, runs: int) -> Layout:
    """What is vmapped and what is looped, from the back end and the size of its memory alone.

    A CPU vmaps nothing. It is slower that way, and would go on stepping runs that have ended.
    """
    weights, activations, is_convolutional = _footprint(trainer, batch_size)
    room, values = accelerator_bytes(), math.prod(trainer.inputs(batch_size).shape)
    steps = min((_CHUNK_VALUES if room else _CPU_CHUNK_VALUES) // values, _MOST_STEPS)
    if is_convolutional and not room:
        # Several steps share freshly mapped memory, but XLA's own gradients crawl inside a loop.
        most = _MOST_CPU_IMAGE_STEPS if trainer.model.is_built_in else 1
        steps = min(_CPU_CHUNK_BYTES // activations, most)
    steps, is_large = max(steps, 1), not room and activations >= _LARGE_STEP_BYTES
    call_bytes = 3 * weights + 2 * activations + 12 * steps * values  # a generous guess
    if room:
        if runs * call_bytes > _VMAPPED_SHARE * room:  # only then is a compilation worth its time
            call_bytes = _VMAPPED_EXCESS * _compiled_bytes(trainer, steps, batch_size)
        width, threads = int(np.clip(_VMAPPED_SHARE * room / call_bytes, 1, runs)), 0
    else:
        width, threads = 1, 1 if is_large else min(runs, runs_at_once())
    block = _IMAGE_BLOCK if is_convolutional else _DENSE_BLOCK
    return Layout(width, threads, steps, block, is_large, weights, (threads or width) * call_bytes)


@functools.lru_cache(maxsize=256)
@jax.enable_x64(False)
def _compiled_bytes(trainer: Trainer, steps: int, batch_size: int) -> int:
    """What the compiler sets aside for one run's chunk, besides the run's old and new state."""

    def like(dtype: Any, *shape: int) -> Any:
        return jax.ShapeDtypeStruct((1, *shape), dtype)

    key, count, rows = like(np.uint32, 2), like(np.int32), (steps, batch_size)
    run = initialise.eval_shape(trainer, key)  # type: ignore[attr-defined]
    chunk = Chunk(like(np.int32, *rows), like(np.float32, steps), count, count, count)
    x = like(trainer.input_dtype, *rows, *trainer.input_shape)
    targets = like(np.float32, *rows, trainer.outputs)
    program = descend.lower(trainer, key, run, chunk, x, targets)  # type: ignore[attr-defined]
    # Tuning is slow, and goes by timings, so that the answer could change from run to run.
    untuned = {"xla_gpu_autotune_level": 0, "xla_backend_optimization_level": 0}
    return _size((x, targets)) + program.compile(untuned).memory_analysis().temp_size_in_bytes


def _size(tree: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


@functools.lru_cache(maxsize=256)
@jax.enable_x64(False)
def _footprint(trainer: Trainer, batch_size: int) -> tuple[int, int, bool]:
    """The bytes of a run's weights and of a step's activations, and whether it has filters."""

    def backward_pass(stacked: Run, x: Array) -> Any:
        run, key = jax.tree.map(lambda leaf: leaf[0], stacked), jax.random.key(0)
        return jax.vjp(lambda own: trainer.forward(own, run.buffers, x, key, True)[0], run.params)[
            1
        ]

    run = initialise.eval_shape(trainer, np.zeros((1, 2), np.uint32))  # type: ignore[attr-defined]
    kept = jax.eval_shape(backward_pass, run, trainer.inputs(batch_size))
    return _size(run), _size(kept), any(leaf.ndim > 3 for leaf in jax.tree.leaves(run.params))
