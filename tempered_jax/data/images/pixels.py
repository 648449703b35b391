"""Tasks over 8-bit images, which stay 8-bit until they are drawn."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Num, PRNGKeyArray, UInt8

from ..._precision import array_module, is_traced
from ...tasks.arrays import from_arrays
from ...tasks.task import Draw, Task
from ..storage import Examples

_MOST_CHANNELS = 4  # RGBA
_VALUES_AT_ONCE = 2**20


def are_images(x: np.ndarray) -> bool:
    return x.dtype == np.uint8 and x.ndim in (3, 4)


def image_task(
    examples: Examples, name: str, normalise: bool, kind: str = "classification"
) -> Task:
    """A task that draws float32 images of shape (N, H, W, C).

    With `normalise`, each channel has mean 0 and variance 1 over all the training images, whatever
    number is drawn. Without, pixels run from 0 to 1.
    """
    x, y, x_test, y_test = examples
    x = _channels_last("x_train", x)
    x_test = None if x_test is None else _channels_last("x_test", x_test)
    stored = from_arrays(x, y, x_test, y_test, kind, name=name)
    totals = _power_sums(x) if normalise else None

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        drawn, xp = stored.draw(key, n), array_module()
        centre, spread = np.zeros(1), np.full(1, 255)
        if totals is not None:
            # Where each seed holds out its own test images, they have no say in the statistics.
            count, first, second = 1.0 * totals - (
                _power_sums(drawn.x_test) if x_test is None else 0
            )
            centre = first / count
            spread = xp.sqrt(second / count - centre**2)
            spread = xp.where(spread > 0, spread, 255)
        return drawn._replace(
            x=_scaled(drawn.x, centre, spread), x_test=_scaled(drawn.x_test, centre, spread)
        )

    settings = {**stored.settings, "normalise": bool(normalise)}
    return dataclasses.replace(stored, draw=draw, settings=settings)


def _channels_last(name: str, x: np.ndarray) -> UInt8[np.ndarray, "n h w c"]:
    if not are_images(x):
        raise ValueError(
            f"{name} must hold uint8 images of shape (N, H, W, C) or (N, H, W), "
            f"but is {x.dtype} of shape {x.shape}."
        )
    if x.ndim == 3:
        return x[..., None]
    if x.shape[1] <= _MOST_CHANNELS < x.shape[3]:
        return np.ascontiguousarray(np.moveaxis(x, 1, -1))
    return x


def _power_sums(x: UInt8[np.ndarray, "n h w c"]) -> Num[Any, "3 c"]:
    """For each channel, the exact sums of the pixels to the powers 0, 1 and 2."""
    if is_traced(x):
        return jnp.stack([jnp.sum(x.astype(float) ** k, axis=(0, 1, 2)) for k in range(3)])
    sums = np.zeros((3, *x.shape[1:]), np.int64)
    sums[0] = len(x)
    step = max(1, _VALUES_AT_ONCE // x[0].size)
    for start in range(0, len(x), step):
        block = x[start : start + step]
        sums[1] += block.sum(axis=0, dtype=np.int64)
        sums[2] += np.square(block, dtype=np.uint16).sum(axis=0, dtype=np.int64)
    return sums.sum(axis=(1, 2))


def _scaled(
    x: UInt8[np.ndarray, "n h w c"], centre: np.ndarray, spread: np.ndarray
) -> Float32[np.ndarray, "n h w c"]:
    # NumPy is several times faster against a whole image than against three channels.
    xp = array_module()
    scaled = x - xp.full(x.shape[1:], centre, np.float32)
    scaled /= xp.full(x.shape[1:], spread, np.float32)
    return scaled
