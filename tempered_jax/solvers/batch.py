"""What every solver takes and gives: many fits at once, over seeds, noise levels and sizes."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray, PyTree

from .._precision import is_eager
from .loops import while_loop


class Batch(NamedTuple):
    """Many fits at once. At size n, the training inputs are the first n."""

    keys: PRNGKeyArray  # (seeds,)
    x: Any  # (seeds, largest size, ...), or for a plain fit a list over the seeds
    labels: tuple[Any, ...]  # for each size, ascending: (seeds, levels, n) or (seeds, levels, n, K)
    x_test: Any  # (seeds, test size, ...)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(labels.shape[2] for labels in self.labels)

    def by_size(self) -> list["Batch"]:
        """One batch for each size."""
        return [self._replace(x=self.x[:, : y.shape[2]], labels=(y,)) for y in self.labels]


class Fits(NamedTuple):
    """The answer to one size of a `Batch`."""

    test: Any  # predictions, (seeds, levels, test size) or (seeds, levels, test size, K)
    train: Any  # predictions on the training inputs, shaped like the labels
    diagnostics: Mapping[str, Any]  # each broadcasts to (seeds, levels)


class Steps(NamedTuple):
    """An iterative learner on a batch of one size, as pure functions of a pytree of arrays.

    The state holds all that changes, so whoever runs the loop can save it, resume it or watch it.
    """

    init: Callable[[], PyTree]
    advance: Callable[[PyTree], PyTree]  # an epoch or so
    done: Callable[[PyTree], bool]
    read: Callable[[PyTree], Fits]  # valid after any step

    def run(self) -> Fits:
        """Advance until done. It works under `jit`, `vmap` and `grad` if the four functions do."""

        def is_going(state: PyTree) -> Any:
            return not self.done(state) if is_eager() else jnp.logical_not(self.done(state))

        return self.read(while_loop(is_going, self.advance, self.init()))


class Job(NamedTuple):
    """The dimensions of one seed's share of a `Batch`."""

    sizes: tuple[int, ...]
    levels: int
    test_size: int
    input_shape: tuple[int, ...]
    outputs: int  # 1 for regression, K for classification
    is_sparse: bool = False
    labels: tuple[Any, ...] = ()  # as in the task, like the next
    columns: Any = None
    dtype: Any = float  # of the inputs

    @property
    def features(self) -> int:
        return math.prod(self.input_shape)


type FitMany = Callable[[Batch], list[Fits]]
