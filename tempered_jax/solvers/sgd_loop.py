"""Training many runs until each is done: after some epochs, at a loss, or by cross-validation.

Under a trace every loop is a `while_loop`. An eager call takes the same path, but the host counts
the steps, so that no compilation of the network sees the number of examples.
"""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from .._cores import map_in_threads
from .._precision import array_module, is_eager, without_gradient
from .batch import Fits, Steps
from .loops import while_loop
from .sgd_step import Run, Trainer, descend, initialise, key_for, layout, next_chunk, predict
from .status import Status

INTERPOLATION_LOSS = 1e-4
_MOST_STEPS = 2**30  # so that 32 bits count them
_GROWTH = 16  # `advance` adds the epochs so far over this, which is what a crash can lose
_CHECK_STEPS = 128  # between looks at the losses, rounded up to whole epochs
_BLOW_UP = 1e6
# The whole training set is measured once the minibatch losses are near the goal, and now and then
# besides, since dropout and batch norm keep those losses above it.
_NEAR_GOAL, _EVALUATION_EPOCHS = 10, 8
_TIMED_SECONDS = 0.05  # beside which the cost of a call is nothing
_TIMED_CPU_EXAMPLES = 16  # enough for a large network to keep a CPU busy


class Plan(NamedTuple):
    """How runs on n examples go."""

    n: int
    batch_size: int
    rate: Any  # it multiplies the optimiser's updates
    schedule: Any  # its `at(steps, steps_per_epoch)` multiplies the rate
    epochs: int  # the most that a run takes
    goal: float | None  # the training loss at which a run ends, if any

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.n // self.batch_size)


class Examples(NamedTuple):
    """What each run trains on."""

    key: UInt32[Any, "runs 2"]
    rows: Int[Any, "runs rows"]  # of its pool of inputs: n to train on, and then any others
    targets: Float[Any, "runs labelled K"]  # for the first of those rows
    is_constant: Bool[Any, " runs"]  # which leaves nothing to train


class Group(NamedTuple):
    """Runs that are vmapped together, and their data on their device."""

    members: Int[np.ndarray, " runs"]
    pool: Array
    examples: Examples


class State(NamedTuple):
    """A run is still going while `epoch` is before its `last_epoch`."""

    runs: list[Run]  # a stack for each group
    epoch: Any
    last_epoch: Int[Any, " runs"]
    status: Int[Any, " runs"]

    @property
    def is_going(self) -> Bool[Any, " runs"]:
        return self.epoch < self.last_epoch

    def ended(self, has_ended: Any, status: Status) -> "State":
        xp = array_module()
        return self._replace(
            last_epoch=xp.where(has_ended & self.is_going, self.epoch, self.last_epoch),
            status=xp.where(has_ended, np.int32(status), self.status),
        )


class Training:
    """Runs that follow one plan, each on its own examples, and each stopping on its own.

    Args:
        pools: For each run, the array that holds its inputs. It trains on that array's device.
    """

    @jax.enable_x64(False)
    def __init__(
        self, trainer: Trainer, plan: Plan, examples: Examples, pools: Sequence[Array]
    ) -> None:
        self.trainer, self.plan, self.examples, self.pools = trainer, plan, examples, pools
        self.layout = layout(trainer, plan.batch_size, len(pools))
        self.groups: list[Group] = []
        distinct = {id(pool): pool for pool in pools}.values()
        for pool in distinct:
            here = np.flatnonzero([own is pool for own in pools])
            calls = math.ceil(len(here) / self.layout.width) if is_eager() else 1
            for members in np.array_split(here, calls):
                own = Examples(*(field[members] for field in examples))
                own = jax.device_put(own, pool.sharding) if is_eager() else own
                self.groups.append(Group(members, pool, own))
        self._in_threads = is_eager() and (self.layout.threads or len(distinct)) > 1

    def steps(self) -> Steps:
        """Its fits are in the units of the targets, with the runs along one first axis."""
        return Steps(self.init, self.advance, lambda state: ~state.is_going.any(), self.read)

    @jax.enable_x64(False)
    def init(self) -> State:
        xp, is_constant = array_module(), self.examples.is_constant
        epochs = min(self.plan.epochs, _MOST_STEPS // self.plan.steps_per_epoch)
        is_met = is_constant | (self.plan.goal is None)
        return State(
            [initialise(self.trainer, group.examples.key) for group in self.groups],
            np.int32(0),
            xp.where(is_constant, np.int32(0), np.int32(epochs)),
            xp.where(is_met, np.int32(Status.OK), np.int32(Status.UNCONVERGED)),
        )

    @jax.enable_x64(False)
    def advance(self, state: State, epochs: int | None = None) -> State:
        """By default one epoch at first, and more as the runs get long."""
        xp, stretch = array_module(), math.ceil(_CHECK_STEPS / self.plan.steps_per_epoch)
        end = state.epoch + (epochs or xp.maximum(state.epoch // _GROWTH, 1))

        def train_and_check(before: State) -> State:
            epoch = xp.minimum(before.epoch + stretch, end)
            ends = xp.minimum(before.last_epoch, epoch) * self.plan.steps_per_epoch
            runs = self.take_steps(before.runs, before.epoch * self.plan.steps_per_epoch, ends)
            return self._checked(before, before._replace(runs=runs, epoch=epoch))

        return while_loop(
            lambda now: (now.epoch < end) & now.is_going.any(), train_and_check, state
        )

    def take_steps(self, runs: list[Run], start: Any, ends: Int[Any, " runs"]) -> list[Run]:
        """Take each run from step `start` to its end. No result comes back to the host."""
        xp, plan, length = array_module(), self.plan, self.layout.steps
        shared = plan.schedule, (length, plan.batch_size), plan.n, xp.asarray(plan.rate, np.float32)

        def take_chunk(carry: tuple[Any, list[Run]]) -> tuple[Any, list[Run]]:
            step, runs = carry

            def work(group: Group, run: Run) -> Run:
                key, end = group.examples.key, xp.minimum(ends[group.members], step + length)
                chunk = next_chunk(*shared, step, end, key)
                minibatches = _gather(group.pool, group.examples, chunk.examples)
                return descend(self.trainer, key, run, chunk, *minibatches)

            return step + length, self._each(work, runs, step < ends, lambda group, run: run)

        return while_loop(lambda carry: carry[0] < ends.max(), take_chunk, (start, runs))[1]

    def _checked(self, before: State, state: State) -> State:
        """End the runs that have diverged, and those that have reached the goal."""
        first, largest, mean = self._joined([run.losses for run in state.runs]).T
        is_sound = largest / _BLOW_UP <= array_module().maximum(first, 1)
        state = state.ended(before.is_going & ~is_sound, Status.DIVERGED)
        if (goal := self.plan.goal) is None:
            return state
        is_time = state.epoch // _EVALUATION_EPOCHS > before.epoch // _EVALUATION_EPOCHS
        is_due = (mean <= _NEAR_GOAL * goal) | is_time | ~state.is_going
        is_due &= before.is_going & is_sound
        outputs, losses = self.evaluate(state.runs, 0, self.plan.n, is_due)
        has_reached = is_due & (losses.mean(axis=1) <= goal)
        if goal <= INTERPOLATION_LOSS:  # among many examples, a tiny mean can hide a wrong label
            has_reached &= ~_is_wrong(outputs, self.examples.targets).any(axis=1)
        return state.ended(has_reached, Status.OK)

    @jax.enable_x64(False)
    def evaluate(self, runs: list[Run], start: int, end: int, is_wanted: Any) -> tuple[Any, Any]:
        """Each run's outputs and losses on some of its rows. Those not wanted may be NaN."""
        size = self.layout.block
        blocks = np.arange(start, start + size * math.ceil((end - start) / size), dtype=np.int32)

        def work(group: Group, run: Run) -> Any:
            def one_block(places: Any) -> tuple[Array, Array]:
                places = array_module().tile(places, (len(group.members), 1))
                return predict(self.trainer, run, *_gather(group.pool, group.examples, places))

            if is_eager():
                parts = jax.device_get([one_block(places) for places in blocks.reshape(-1, size)])
                return tuple(map(np.hstack, zip(*parts, strict=True)))
            parts = jax.lax.map(jax.checkpoint(one_block), blocks.reshape(-1, size))
            return tuple(jax.vmap(jnp.concatenate, 1)(part) for part in parts)

        def blank(group: Group, run: Run) -> Any:
            nan = np.full((len(group.members), len(blocks), self.trainer.outputs), np.nan, "f4")
            return nan, nan[..., 0]

        outputs, losses = zip(*self._each(work, runs, is_wanted, blank), strict=True)
        return self._joined(outputs)[:, : end - start], self._joined(losses)[:, : end - start]

    def read(self, state: State) -> Fits:
        """A run that has diverged gives NaN, and one with constant labels gives zero."""
        xp, n, is_constant = array_module(), self.plan.n, self.examples.is_constant
        is_sound = state.status != Status.DIVERGED
        outputs, losses = self.evaluate(state.runs, 0, self.examples.rows.shape[1], is_sound)
        is_sound &= is_constant | xp.isfinite(outputs).all(axis=(1, 2))
        is_trained, otherwise = is_sound & ~is_constant, xp.where(is_sound, 0, np.nan)
        outputs = xp.where(is_trained[:, None, None], outputs, otherwise[:, None, None])
        # A run that is still going has not failed to converge.
        status = xp.where(state.is_going, np.int32(Status.OK), state.status)
        diagnostics = {
            "status": xp.where(is_sound, status, np.int32(Status.DIVERGED)),
            "epochs": xp.minimum(state.epoch, state.last_epoch),
            "final_loss": xp.where(is_trained, losses[:, :n].mean(axis=1), otherwise),
        }
        return Fits(outputs[:, n:], outputs[:, :n], diagnostics)

    def _each(self, work: Callable[..., Any], runs: list[Run], is_wanted: Any, idle: Any) -> list:
        """`work(group, run)` for each group, or in an eager call `idle` where none is wanted."""

        def call(i: int) -> Any:
            result = work(self.groups[i], runs[i])
            # On a CPU, each call that waits in the queue would hold a copy of the weights.
            return jax.block_until_ready(result) if is_eager() and self.layout.threads else result

        indices = range(len(runs))
        due = [i for i in indices if not is_eager() or is_wanted[self.groups[i].members].any()]
        each: Any = map_in_threads if self._in_threads and len(due) > 1 else map
        done = dict(zip(due, each(call, due), strict=True))
        return [done[i] if i in done else idle(self.groups[i], runs[i]) for i in indices]

    def _joined(self, parts: Sequence[Any]) -> Any:
        """The groups' values in the order of the runs. An eager call waits for the device here."""
        order = np.argsort(np.concatenate([group.members for group in self.groups]))
        return array_module().concatenate(jax.device_get(parts) if is_eager() else parts)[order]


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _gather(pool: Array, own: Examples, places: Array) -> tuple[Array, Array]:
    rows = own.rows.take(places, mode="clip")
    return pool.take(rows, axis=0, mode="clip"), own.targets.take(places, axis=0, mode="clip")


def _is_wrong(outputs: Any, targets: Any) -> Bool[Any, "runs n"]:
    chosen = array_module().take_along_axis(targets, outputs.argmax(axis=2)[..., None], axis=2)
    return chosen[..., 0] < targets.max(axis=2)


class Search(NamedTuple):
    """Each run's first fold and then each run's second, and the best epoch so far."""

    folds: State
    risk: Float[Any, " runs"]
    epoch: Int[Any, " runs"]


def cross_validated(final: Training) -> Steps:
    """Train on two halves, and then on the whole for their best epoch after the warm-up."""
    xp, half, count = array_module(), final.plan.n // 2, len(final.pools)
    with jax.enable_x64(False):
        examples = jax.tree.map(xp.concatenate, _halves(final.plan.n, final.examples))
    plan = final.plan._replace(n=half, batch_size=min(half, final.plan.batch_size))
    folds = Training(final.trainer, plan, examples, [*final.pools] * 2)
    held_out = examples.targets[:, half:]

    def init() -> tuple[Search, State]:
        zeros = np.zeros(count, np.int32)
        search = Search(folds.init(), np.full(count, np.inf, np.float32), zeros)
        return search, final.init()._replace(last_epoch=zeros)

    def one_epoch(search: Search) -> Search:
        state = folds.advance(search.folds, epochs=1)
        is_due = search.folds.is_going & (state.epoch > plan.schedule.warm_up)
        outputs, losses = folds.evaluate(state.runs, half, 2 * half, is_due)
        if final.trainer.outputs > 1:
            losses = xp.where(xp.isnan(losses), losses, _is_wrong(outputs, held_out))
        risk = losses.reshape(2, count, half).sum(axis=(0, 2))  # counts of errors tie exactly
        is_best = is_due.reshape(2, count).all(axis=0) & (risk < search.risk)
        best = xp.where(is_best, risk, search.risk), xp.where(is_best, state.epoch, search.epoch)
        return Search(state, *best)

    @jax.enable_x64(False)
    def advance(both: tuple[Search, State]) -> tuple[Search, State]:
        search, state = without_gradient(one_epoch(both[0])), final.advance(both[1])
        is_chosen = both[0].folds.is_going.any() & ~search.folds.is_going.any()
        # Folds that diverged leave no fair choice of epoch.
        has_failed = (search.folds.status == Status.DIVERGED).reshape(2, count).any(axis=0)
        has_failed |= (search.epoch == 0) & ~final.examples.is_constant
        state = state._replace(last_epoch=xp.where(is_chosen, search.epoch, state.last_epoch))
        return search, state.ended(is_chosen & has_failed, Status.DIVERGED)

    def done(both: tuple[Search, State]) -> Any:
        return ~(both[0].folds.is_going.any() | both[1].is_going.any())

    return Steps(init, advance, done, lambda both: final.read(both[1]))


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, 0), out_axes=1)
def _halves(n: int, own: Examples) -> Examples:
    """Two random halves, each followed by the other. With n odd, one example is left out."""
    order = jax.random.permutation(key_for(own.key, "folds"), n)[: n // 2 * 2]
    orders = jnp.stack([order, jnp.roll(order, n // 2)])
    keys = jax.random.key_data(jax.random.split(key_for(own.key, "folds", 1)))
    return Examples(keys, own.rows[orders], own.targets[orders], own.is_constant.repeat(2))


@functools.lru_cache(maxsize=64)
@jax.enable_x64(False)
def seconds_an_example(trainer: Trainer, schedule: Any, batch_size: int, runs: int) -> float:
    """For all the runs together, from a few steps on blank inputs in the runs' own program."""
    shared = layout(trainer, batch_size, runs)
    count = shared.threads or runs
    if shared.is_large:
        batch_size = min(batch_size, _TIMED_CPU_EXAMPLES)
    pool = jax.device_put(np.zeros((1, *trainer.input_shape), trainer.input_dtype))
    shapes = {"u4": (2,), "i4": (1,), "f4": (1, trainer.outputs), "?": ()}
    blank = Examples(*(np.zeros((count, *shape), kind) for kind, shape in shapes.items()))
    plan = Plan(batch_size, batch_size, 0.0, schedule, 1, None)
    training = Training(trainer, plan, blank, [pool] * count)
    training.layout = shared  # as at the real batch size
    first = training.init().runs

    def seconds(steps: int) -> float:
        began, ends = time.perf_counter(), np.full(count, steps, np.int32)
        jax.block_until_ready(training.take_steps(first, np.int32(0), ends))
        return time.perf_counter() - began

    seconds(1)  # compiles
    once = seconds(1)
    steps = int(np.clip(_TIMED_SECONDS / once, 1, shared.steps))
    return (once if steps == 1 else seconds(steps) / steps) / batch_size * math.ceil(runs / count)
