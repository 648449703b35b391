"""The devices that work runs on. Unlike `jax.default_backend`, they follow `jax.default_device`."""

from typing import Any

import jax
import psutil


def usable_devices() -> list[Any]:
    """All of this host's devices, unless the caller chose one."""
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


def on_cpu() -> bool:
    return usable_devices()[0].platform == "cpu"


def accelerator_bytes() -> float | None:
    """What JAX may allocate on one of them, or None on a CPU."""
    if on_cpu():
        return None
    device = usable_devices()[0]
    # Not every allocator has a limit to tell.
    return (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total
