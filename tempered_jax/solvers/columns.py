"""Noise levels and classes as columns of one matrix, for learners that are linear in the labels."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._precision import is_eager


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
    xp, largest = np if is_eager() else jnp, labels[-1].shape[2]
    parts = (xp.asarray(y).swapaxes(1, 2).reshape(len(y), y.shape[2], -1) for y in labels)
    return xp.stack([xp.pad(y, ((0, 0), (0, largest - y.shape[1]), (0, 0))) for y in parts], axis=2)


def group_means(
    y: Float[Array, "n ..."], leader: Int[Array, " largest"], counted: Any = 1
) -> Array:
    """For each row of `y`, the mean over the rows that have the same leader and are counted."""
    group = leader[: len(y)]
    counts = jnp.broadcast_to(counted, (*y.shape[:-1], 1)).astype(y.dtype)
    sums = (
        jnp.zeros((*y.shape[:-1], y.shape[-1] + 1), y.dtype)
        .at[group]
        .add(jnp.concatenate([y, counts], axis=-1))[group]
    )
    return sums[..., :-1] / jnp.maximum(sums[..., -1:], 1)
