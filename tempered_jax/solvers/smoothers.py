"""Linear smoothers, such as Shepard's weights and Lagrange's polynomial.

A smoother says how to fit a matrix of labels on one training set. Every noise level and class
then becomes a column of that matrix, and every size and seed part of one call.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PyTree

from .._precision import array_module, fresh, widest_float
from ..kernels.distances import as_rows, first_occurrence, squared_distances
from .batch import Batch, FitMany, Fits, Job
from .blocks import map_blocks, over_seeds
from .columns import from_columns, group_means, group_sizes, to_columns
from .status import Status


class Problem(NamedTuple):
    """One training set with many columns of labels, and where to predict."""

    x: Float[Array, "n features"]
    y: Float[Array, "n columns"]
    x_test: Float[Array, "queries features"]
    counts: Int[Array, " n"]  # how many rows each stands for: 0 if it repeats an earlier one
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
        data = fresh((batch.x, batch.labels, batch.x_test, draw(batch)))
        return _smooth([smoother_at(n) for n in batch.sizes], *data)

    return fit_many


def column_bytes(job: Job) -> float:
    """The size of one float64 matrix of labels and predictions, at the largest size."""
    return 8 * (job.sizes[-1] + job.test_size) * job.levels * job.outputs


@over_seeds(shared=1)
def _smooth(
    smoothers: list[Partial], x: Array, labels: tuple[Array, ...], x_test: Array, draws: PyTree
) -> list[Fits]:
    xp = array_module()
    x, x_test = (as_rows(part).astype(widest_float()) for part in (x, x_test))
    leader = first_occurrence(x)

    def fit_size(smoother: Partial, labels: Array) -> Fits:
        y, n = to_columns(labels).astype(x.dtype), labels.shape[1]
        merged = group_sizes(leader[:n]), group_means(y, leader)
        result = smoother(Problem(x[:n], y, x_test, *merged, draws))
        by_column = xp.broadcast_to(xp.asarray(result.status), y.shape[1:])
        status = by_column.reshape(len(labels), -1).max(axis=1)
        sound = xp.repeat(status == Status.OK, y.shape[1] // len(labels))
        test, train = (from_columns(xp.where(sound, part, np.nan), labels) for part in result[:2])
        return Fits(test, train, {"status": status})

    return list(map(fit_size, smoothers, labels))


@jax.jit  # on the host too, since NumPy is slow at logarithms
def shepard(power: Array, problem: Problem) -> Smoothed:
    """Weights |x − xᵢ|^−power, as a softmax of their logarithms, which cannot overflow."""

    def predict(queries: Array) -> Array:
        squared = squared_distances(queries, problem.x)
        equal = squared == 0
        log_weights = -power / 2 * jnp.log(jnp.where(equal, 1, squared))
        at_example = equal.any(axis=1, keepdims=True)
        weights = jax.nn.softmax(jnp.where(at_example & ~equal, -jnp.inf, log_weights), axis=1)
        return jnp.matmul(weights, problem.y, precision="highest")

    return Smoothed(map_blocks(predict, problem.x_test, len(problem.x)), problem.merged)


def broken_line(problem: Problem) -> Smoothed:
    nodes, queries = _only_feature("piecewise_linear", problem)
    xp = array_module()
    order = xp.argsort(nodes)
    place = xp.searchsorted(nodes[order], queries).clip(max=len(nodes) - 1)
    left, right = order[(place - 1).clip(0)], order[place]
    gap, y = nodes[right] - nodes[left], problem.merged
    back = (nodes[right] - queries) / xp.where(gap > 0, gap, 1)
    back = xp.where((gap > 0) & (back >= 0), back, 0)  # `clip` would halve the slope at a node
    return Smoothed(y[right] - back[:, None] * (y[right] - y[left]), y)


@jax.default_matmul_precision("highest")
def lagrange(problem: Problem) -> Smoothed:
    """The first barycentric form, Σⱼ yⱼ ℓ(t) / ((t − xⱼ) ℓ′(xⱼ)) with ℓ(t) = ∏ₖ (t − xₖ).

    Unlike the second form it is backward stable on any nodes. Its products are sums of logarithms.
    """
    nodes, queries = _only_feature("polynomial", problem)
    n, y, precision = len(nodes), problem.merged, np.finfo(nodes.dtype)
    xp, distinct = array_module(), problem.counts > 0
    # In units of a quarter of the range, the logarithms sum to about zero and so round least.
    unit = xp.where(xp.ptp(nodes) > 0, xp.ptp(nodes) / 4, 1)

    def factors(points: Array) -> tuple[Array, Array]:
        """log |t − xₖ| and whether t < xₖ, with a factor of 1 for a repeat of a node and for t."""
        gaps = points[:, None] - nodes
        gaps = xp.where(distinct & (gaps != 0), gaps / unit, 1)
        return xp.log(abs(gaps)), gaps < 0

    def products(points: Array) -> list[Array]:
        return [part.sum(axis=1) for part in factors(points)]

    log_slopes, slope_flips = map_blocks(products, nodes, n)

    def evaluate(points: Array) -> tuple[Array, Array]:
        logs, flips = factors(points)
        hits = distinct & (points[:, None] == nodes)
        terms = xp.where(hits.any(axis=1, keepdims=True), hits, distinct)
        log_basis = xp.where(terms, logs.sum(axis=1, keepdims=True) - logs - log_slopes, -np.inf)
        log_basis = xp.where(hits, 0, log_basis)
        signs = 1 - 2 * ((flips.sum(axis=1, keepdims=True) - flips - slope_flips) % 2)
        largest = log_basis.max(axis=1, keepdims=True)
        basis = xp.exp(log_basis - largest + xp.minimum(largest, 0.8 * math.log(precision.max)))
        return (signs * basis) @ y, basis @ abs(y)

    values, magnitudes = map_blocks(evaluate, queries, n)
    round_off = n * precision.eps * magnitudes.max(axis=0)
    scale = xp.maximum(abs(values).max(axis=0), abs(y).max(axis=0))
    sound = round_off <= precision.eps ** (1 / 3) * scale
    return Smoothed(values, y, xp.where(sound, Status.OK, Status.ROUND_OFF))


def _only_feature(name: str, problem: Problem) -> tuple[Float[Array, " n"], Float[Array, " test"]]:
    """The training and test inputs as numbers, for a learner that lives on a line."""
    if problem.x.shape[1] != 1:
        raise ValueError(
            f"{name} needs inputs with one feature, but x has {problem.x.shape[1]}. "
            "Use tasks.cube(1), or procedures.simplicial() in more dimensions."
        )
    return problem.x[:, 0], problem.x_test[:, 0]
