"""Spreading one batch over the devices of a host."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._precision import to_host
from ...procedures import Batch, Fits, Procedure
from ..machines import usable_devices


def fit_sharded(
    procedure: Procedure, fit: Callable[[Batch], list[Fits]], batch: Batch, *, split_levels: bool
) -> list[Fits]:
    """`fit(batch)` as NumPy arrays, with the seeds sharded over the devices if that helps.

    Args:
        split_levels: Whether noise levels may use the devices that the seeds leave idle. It pays
            only if each level is work of its own, unlike a column in a shared factorisation.
    """
    devices, (seeds, levels) = usable_devices(), batch.labels[0].shape[:2]
    seeds_each = math.ceil(seeds / len(devices))
    rows = math.ceil(seeds / seeds_each)
    spare = len(devices) // rows if split_levels else 1
    columns = max(count for count in range(1, spare + 1) if levels % count == 0)
    if rows * columns == 1 or not getattr(procedure.fit, "is_shardable", True):
        return to_host(fit(batch))

    mesh = Mesh(np.reshape(devices[: rows * columns], (rows, columns)), ("seeds", "levels"))
    # Shards must be equal, so the last seed is repeated to fill them, and dropped afterwards.
    padded = np.minimum(np.arange(rows * seeds_each), seeds - 1)

    def place(array: Any, *axes: str) -> jax.Array:
        return jax.device_put(array[padded], NamedSharding(mesh, PartitionSpec("seeds", *axes)))

    def trim(fits: Fits) -> Fits:
        diagnostics = {
            name: np.broadcast_to(value, (len(padded), levels))[:seeds]
            for name, value in fits.diagnostics.items()
        }
        return Fits(fits.test[:seeds], fits.train[:seeds], diagnostics)

    labels = tuple(place(y, "levels") for y in batch.labels)
    sharded = Batch(place(batch.keys), place(batch.x), labels, place(batch.x_test))
    return [trim(fits) for fits in to_host(fit(sharded))]
