"""The devices that units of work run on, and spreading one batch over them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .._devices import accelerator_bytes, usable_devices
from .._precision import to_host
from ..procedures import Batch, Batched, Fits, Stepwise

_USABLE_SHARE = 0.85


class Machine(NamedTuple):
    """What a plan needs to know of one host."""

    platform: str  # "cpu", "gpu" or "tpu"
    device: str  # such as "cpu" or "NVIDIA H100 80GB HBM3"
    devices: int
    room: float  # the bytes that a unit may use on one device

    @property
    def is_accelerator(self) -> bool:
        """If so, drawing and scoring are compiled too. On a CPU, NumPy does them sooner."""
        return self.platform != "cpu"


def this_machine(memory_cap: float | None = None) -> Machine:
    """It goes by total memory and not by what is free, so a plan is the same each time."""
    first, *others = usable_devices()
    memory = accelerator_bytes() or memory_cap or psutil.virtual_memory().total
    return Machine(first.platform, first.device_kind, 1 + len(others), _USABLE_SHARE * memory)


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
        return batch, lambda fits: fits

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
