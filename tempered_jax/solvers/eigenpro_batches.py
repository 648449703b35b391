"""Cutting EigenPro's training points into equal batches, of which the first is the subsample."""

import math

import numpy as np
from jaxtyping import Int

_BATCHES = 12  # fewer and larger ones save epochs, but take longer to factor
_BATCH_SIZES = (128, 2048)
_SPLIT_SAMPLE = 256
_POWER_STEPS = 8


def batch_shape(n: int) -> tuple[int, int]:
    """The number of batches and their size."""
    smallest, largest = _BATCH_SIZES
    count = max(2, min(_BATCHES, n // smallest), math.ceil(n / largest))
    return count, math.ceil(n / count)


def arrange(x: np.ndarray, rows: np.ndarray) -> tuple[Int[np.ndarray, "batches size"], np.ndarray]:
    """The indices `rows` as batches, and a mask that is False for padding.

    What the subsample cannot explain is mostly local, so each later batch holds near neighbours.
    """
    count, size = batch_shape(len(x))
    subsample, rest = np.split(np.random.default_rng(0).permutation(rows), [size])
    groups = [subsample, *_neighbourhoods(x.reshape(len(x), -1), rest, count - 1)]
    batches = np.stack([np.resize(group, size) for group in groups])
    return batches, np.arange(size) < np.array([len(group) for group in groups])[:, None]


def _neighbourhoods(x: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Cut `rows` into `count` even groups, by halving along the axis of most variance."""
    if count == 1 or len(rows) <= count:
        return np.array_split(rows, count)
    sample = x[rows[:: math.ceil(len(rows) / _SPLIT_SAMPLE)]].astype(float)
    sample -= sample.mean(axis=0)
    axis = sample[0]
    for _ in range(_POWER_STEPS):
        axis = sample @ (axis / (np.abs(axis).max() or 1)) @ sample
    cut = len(rows) * (count // 2) // count
    low, high = np.split(rows[np.argsort(x[rows] @ axis, kind="stable")], [cut])
    return _neighbourhoods(x, low, count // 2) + _neighbourhoods(x, high, count - count // 2)
