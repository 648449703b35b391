"""The training loop, written once. It runs on the host, and hands the device many steps at a time.

All its randomness is a function of a run's key and the epoch, so the state holds no generator, and
a run goes the same way whatever runs beside it.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, UInt32

from ...solvers.status import Status
from .descent import Descent, Lesson
from .examples import Coding, Split
from .losses import example_losses
from .recipes import Regimen
from .stopping import INTERPOLATION_LOSS, AtLoss

type State = dict[str, Any]
"""`weights`, the loop's `epoch`, and for each run its `epochs`, `last_epoch`, `first_loss` and
`status`. A run is still going while its epochs are fewer than its last epoch."""

# `advance` adds this share of the epochs so far: what a crash can lose, and a curve's resolution.
_GROWTH = 1 / 16
_LESSON_STEPS = 128
_BLOW_UP = 1e6
# The whole training set is measured once the minibatch losses are near the goal, and now and then
# besides, since dropout and batch norm keep those losses above it.
_NEAR_GOAL = 10
_CHECK_EPOCHS = 8


@dataclasses.dataclass(frozen=True)
class Training:
    """Runs that follow one regimen, each on its own examples, and each stopping on its own."""

    descent: Descent
    regimen: Regimen
    keys: UInt32[np.ndarray, "runs 2"]
    examples: Split
    coding: Coding
    flips: bool

    @functools.cached_property
    def targets(self) -> Float[np.ndarray, "runs n K"]:
        return self.coding.encode(self.examples.labels)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.examples.rows.shape[1] / self.descent.batch_size)

    def init(self) -> State:
        runs, last_epoch = len(self.keys), self.regimen.stop.last_epoch(self.steps_per_epoch)
        is_due = isinstance(self.regimen.stop, AtLoss) & ~self.coding.is_constant
        return {
            "weights": self.descent.init(),
            "epoch": np.zeros((), np.int32),
            "epochs": np.zeros(runs, np.int32),
            "last_epoch": np.where(self.coding.is_constant, 0, last_epoch).astype(np.int32),
            "first_loss": np.zeros(runs, np.float32),
            "status": np.where(is_due, Status.UNCONVERGED, Status.OK).astype(np.int32),
        }

    def going(self, state: State) -> Bool[np.ndarray, " runs"]:
        return np.asarray(state["epochs"]) < np.asarray(state["last_epoch"])

    def advance(self, state: State) -> State:
        """One epoch at first, and more as the run gets long."""
        epoch = int(state["epoch"])
        end = epoch + max(1, int(_GROWTH * epoch))
        most = math.ceil(_LESSON_STEPS / self.steps_per_epoch)
        while (left := end - int(state["epoch"])) and self.going(state).any():
            state = self.train(state, min(left, most))
        return state

    def outputs(self, state: State, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The networks' own outputs, which are NaN for a run that has diverged."""
        sound = np.asarray(state["status"]) != Status.DIVERGED
        outputs = self.descent.predict(state["weights"], rows, wanted & sound)
        outputs[~sound | ~np.isfinite(outputs).all(axis=(1, 2))] = np.nan
        outputs[self.coding.is_constant] = 0
        return outputs

    def losses(self, outputs: np.ndarray) -> Float[np.ndarray, " runs"]:
        return example_losses(self.coding.loss, outputs, self.targets).mean(axis=1)

    def train(self, state: State, epochs: int) -> State:
        """This many more epochs, and then the decision for each run whether it has ended."""
        epoch, going = int(state["epoch"]), self.going(state)
        taken = np.minimum(np.asarray(state["last_epoch"]) - np.asarray(state["epochs"]), epochs)
        lesson = self._lesson(epoch, epochs, taken)
        weights, losses = self.descent.train(
            state["weights"], self.examples.rows, self.targets, lesson
        )
        losses = np.where(np.arange(losses.shape[1]) < lesson.counts[:, None], losses, 0)
        first_loss = np.asarray(state["first_loss"]) if epoch else losses[:, 0].astype(np.float32)
        diverged = ~(losses.max(axis=1) / _BLOW_UP <= np.maximum(first_loss, 1))
        state = {
            **state,
            "weights": weights,
            "epoch": np.array(epoch + epochs, np.int32),
            "epochs": np.asarray(state["epochs"]) + taken,
            "first_loss": first_loss,
        }
        state = _end(state, diverged, Status.DIVERGED)
        if not isinstance(stop := self.regimen.stop, AtLoss):
            return state
        is_near = losses[:, -self.steps_per_epoch :].mean(axis=1) <= _NEAR_GOAL * stop.loss
        is_time = (epoch + epochs) // _CHECK_EPOCHS > epoch // _CHECK_EPOCHS
        due = going & ~diverged & (is_near | is_time | ~self.going(state))
        return _end(state, due & self._has_reached(stop.loss, state, due), Status.OK)

    def _has_reached(self, goal: float, state: State, wanted: np.ndarray) -> np.ndarray:
        outputs = self.outputs(state, self.examples.rows, wanted)
        reached = self.losses(outputs) <= goal
        if outputs.shape[2] == 1 or goal > INTERPOLATION_LOSS:
            return reached
        # Among many examples, a tiny mean loss can still hide a wrong label.
        chosen = np.take_along_axis(self.targets, outputs.argmax(axis=2, keepdims=True), axis=2)
        return reached & (chosen[..., 0] == self.targets.max(axis=2)).all(axis=1)

    def _lesson(self, epoch: int, epochs: int, taken: np.ndarray) -> Lesson:
        n, per_epoch = self.examples.rows.shape[1], self.steps_per_epoch
        shape = epochs * per_epoch, self.descent.batch_size
        # An epoch's last batch is filled up from its first, so that all batches have one shape.
        filled = np.arange(per_epoch * shape[1]) % n

        @functools.cache  # the noise levels of one seed share their order
        def draw(*key: int) -> tuple[np.ndarray, np.ndarray]:
            generator = np.random.default_rng([*key, epoch])
            order = np.broadcast_to(np.arange(n, dtype=np.int32), (epochs, n))
            if per_epoch > 1:
                order = generator.permuted(order, axis=1)
            coins = generator.random(shape) < 0.5 if self.flips else np.zeros(0)
            return order[:, filled].reshape(shape), coins

        rows, mirrored = map(np.stack, zip(*(draw(*key) for key in self.keys), strict=True))
        steps = epoch * per_epoch + np.arange(shape[0])
        rates = self.regimen.rate * self.regimen.schedule.at(steps, per_epoch)
        return Lesson(rows, mirrored if self.flips else None, rates, steps[0], taken * per_epoch)


def _end(state: State, runs: Bool[np.ndarray, " runs"], status: Status) -> State:
    return {
        **state,
        "last_epoch": np.where(runs, state["epochs"], state["last_epoch"]),
        "status": np.where(runs, np.int32(status), state["status"]),
    }
