"""The fast path of any learner whose predictions are linear in the labels.

Such a learner says how to fit a matrix of labels on one training set. Every noise level and class
then becomes a column of that matrix, and every size and seed part of one compiled call.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int, PyTree

from ..kernels.distances import as_rows, first_occurrence
from .batch import Batch, FitMany, Fits, Job
from .blocks import over_seeds
from .columns import from_columns, group_means, to_columns
from .status import Status


class Problem(NamedTuple):
    """One training set with many columns of labels, and where to predict."""

    x: Float[Array, "n features"]
    y: Float[Array, "n columns"]
    x_test: Float[Array, "queries features"]
    distinct: Bool[Array, " n"]  # false for a row that repeats an earlier one
    merged: Float[Array, "n columns"]  # the mean label of the rows equal to each row
    draws: PyTree  # this seed's random numbers, if the learner has any


class Smoothed(NamedTuple):
    """The answer to a `Problem`. The sweep sees NaN in any column whose status is not OK."""

    test: Float[Array, "queries columns"]
    train: Float[Array, "n columns"]
    status: Int[Array, "*columns"] | Status = Status.OK


def linear_smoother(
    smoother_at: Callable[[int], Partial], draw: Callable[[Batch], PyTree] = lambda batch: None
) -> FitMany:
    """A `fit_many`, given for each size a function from a `Problem` to `Smoothed`.

    That function is a `Partial`, whose bound settings are traced: new values compile nothing.
    `draw` makes each seed's random numbers, once for all sizes.
    """

    def fit_many(batch: Batch) -> list[Fits]:
        return _smooth([smoother_at(n) for n in batch.sizes], batch, draw(batch))

    return fit_many


def column_bytes(job: Job) -> float:
    """The size of one float64 matrix of labels and predictions, at the largest size."""
    return 8 * (job.sizes[-1] + job.test_size) * job.levels * job.outputs


def only_feature(name: str, problem: Problem) -> tuple[Float[Array, " n"], Float[Array, " test"]]:
    """The training and test inputs as numbers, for a learner that lives on a line."""
    if problem.x.shape[1] != 1:
        raise ValueError(
            f"{name} needs inputs with one feature, but x has {problem.x.shape[1]}. "
            "Use tasks.cube(1), or procedures.simplicial() in more dimensions."
        )
    return problem.x[:, 0], problem.x_test[:, 0]


@jax.jit
@over_seeds(shared=1)
def _smooth(smoothers: list[Partial], batch: Batch, draws: PyTree) -> list[Fits]:
    x, x_test = as_rows(batch.x).astype(float), as_rows(batch.x_test).astype(float)
    if x.shape[1] != x_test.shape[1]:
        raise ValueError(f"x_test must have {x.shape[1]} features like x, not {x_test.shape[1]}.")
    leader = first_occurrence(x)
    distinct = leader == jnp.arange(len(x))

    def fit_size(smoother: Partial, labels: Array) -> Fits:
        y, n = to_columns(labels), labels.shape[1]
        result = smoother(Problem(x[:n], y, x_test, distinct[:n], group_means(y, leader), draws))
        by_column = jnp.broadcast_to(jnp.asarray(result.status), y.shape[1:])
        status = by_column.reshape(len(labels), -1).max(axis=1)
        sound = jnp.repeat(status == Status.OK, y.shape[1] // len(labels))
        test, train = (from_columns(jnp.where(sound, part, jnp.nan), labels) for part in result[:2])
        return Fits(test, train, {"status": status})

    return list(map(fit_size, smoothers, batch.labels))
