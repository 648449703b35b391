"""Spreading one batch over the devices of a host."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._precision import to_host
from ...procedures import Batch, Batched, Fits, Stepwise
from ..machines import usable_devices


def shard(fit: Batched | Stepwise, batch: Batch) -> tuple[Batch, Callable[[Fits], Fits]]:
    """The batch with its seeds spread over the devices, and a function that brings fits back.

    An iterative learner's noise levels use the devices that the seeds leave idle. Elsewhere a level
    is only a column in a shared factorisation.
    """
    devices, (seeds, levels) = usable_devices(), batch.labels[0].shape[:2]
    seeds_each = math.ceil(seeds / len(devices))
    rows = math.ceil(seeds / seeds_each)
    spare = len(devices) // rows if isinstance(fit, Stepwise) else 1
    columns = max(count for count in range(1, spare + 1) if levels % count == 0)
    if rows * columns == 1 or not getattr(fit, "is_shardable", True):
        return batch, to_host

    mesh = Mesh(np.reshape(devices[: rows * columns], (rows, columns)), ("seeds", "levels"))
    # Shards must be equal, so the last seed is repeated to fill them, and dropped afterwards.
    padded = np.minimum(np.arange(rows * seeds_each), seeds - 1)

    def place(array: Any, *axes: str) -> jax.Array:
        return jax.device_put(array[padded], NamedSharding(mesh, PartitionSpec("seeds", *axes)))

    def gather(fits: Fits) -> Fits:
        fits = to_host(fits)
        diagnostics = {
            name: np.broadcast_to(value, (len(padded), levels))[:seeds]
            for name, value in fits.diagnostics.items()
        }
        return Fits(fits.test[:seeds], fits.train[:seeds], diagnostics)

    labels = tuple(place(y, "levels") for y in batch.labels)
    return Batch(place(batch.keys), place(batch.x), labels, place(batch.x_test)), gather
