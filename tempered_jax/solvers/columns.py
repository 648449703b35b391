"""Labels as one matrix: noise levels and classes are its columns, and equal rows are merged."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from .._precision import array_module


def to_columns(labels: Any) -> Any:
    """(levels, n) or (levels, n, K) as (n, levels · K)."""
    return labels.swapaxes(0, 1).reshape(labels.shape[1], -1)


def from_columns(columns: Any, like: Any, *, seeds: bool = False) -> Any:
    """Undo `to_columns` for predictions, where `like` is the labels that were fitted."""
    lead = int(seeds)
    shape = *columns.shape[:-1], like.shape[lead], *like.shape[lead + 2 :]
    return columns.reshape(shape).swapaxes(lead, lead + 1)


def stack_sizes(labels: Sequence[Any]) -> Float[Any, "seeds n sizes columns"]:
    """A batch's labels as one array, padded with zeros, so that no compilation sees each size."""
    xp, largest = array_module(), labels[-1].shape[2]
    parts = (xp.asarray(y).swapaxes(1, 2).reshape(len(y), y.shape[2], -1) for y in labels)
    return xp.stack([xp.pad(y, ((0, 0), (0, largest - y.shape[1]), (0, 0))) for y in parts], axis=2)


def group_sizes(leader: Int[Array, " n"], counted: Any = True) -> Array:
    """How many counted rows each row leads: 0 for a repeat. `counted` may have further axes."""
    shape = len(leader), *np.shape(counted)[1:]
    return _group_sums(array_module().broadcast_to(counted, shape).astype(int), leader)


def group_means(y: Float[Any, "n ..."], leader: Int[Any, " largest"], counted: Any = 1) -> Any:
    """For each row of `y`, the mean over the rows that have the same leader and are counted.

    A row's leader is its `first_occurrence`. Rows that are not counted must be zero.
    """
    xp, group = leader.__array_namespace__(), leader[: len(y)]
    if xp is np and (group == np.arange(len(y))).all():
        return y
    counts = xp.broadcast_to(counted, (*y.shape[:-1], 1)).astype(y.dtype)
    sums = _group_sums(xp.concatenate([y, counts], axis=-1), group)[group]
    return sums[..., :-1] / xp.maximum(sums[..., -1:], 1)


def _group_sums(values: Any, leader: Any) -> Any:
    if isinstance(values, jax.Array):
        return jax.ops.segment_sum(values, leader, len(values))
    sums, repeats = values.copy(), np.flatnonzero(leader != np.arange(len(leader)))
    np.add.at(sums, leader[repeats], values[repeats])
    sums[repeats] = 0
    return sums
