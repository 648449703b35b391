"""Tasks whose target or pixels are standardised, with no say for a fixed test set."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Num, PRNGKeyArray, UInt8

from .._precision import array_module, is_traced
from ..tasks.arrays import FiniteTask, from_arrays
from ..tasks.task import Draw, Task

FITTED_ROWS = 10_000
"""Statistics come from this many of a seed's training rows, whatever n is drawn."""

_MOST_CHANNELS = 4  # RGBA
_VALUES_AT_ONCE = 2**20


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedTask(FiniteTask):
    """A task with an account of itself.

    Attributes:
        notes: What was done to the data, a sentence or two for each step.
        classes: The name of each class, in the order of their numbers.
        spread: For a standardised target, its standard deviation in the original units.
        row_numbers: The same draws, with each input replaced by its row number in `frame`.
        frame: A table's columns before scaling and encoding, without the target. Any copy of the
            target that was left out holds one constant value.
    """

    notes: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    target: str | None = None
    classes: tuple[str, ...] = ()
    spread: float | None = None
    row_numbers: Task | None = dataclasses.field(default=None, repr=False)
    frame: Any = dataclasses.field(default=None, repr=False)


def standardise_target(task: Task) -> PreparedTask:
    """Divide a regression target by one standard deviation, the same for every seed.

    Noise levels and squared errors are then shares of the target's variance. Each seed centres the
    target on its own training rows.
    """
    if task.kind != "regression" or task.max_size is None:
        raise ValueError("task must be a regression task over a fixed set of examples.")
    first = task.draw(jax.random.key(0), min(task.max_size, FITTED_ROWS))
    # Rows that one seed holds out are training rows to the next. A fixed test set has no say.
    fixed = np.array_equal(first.y_test, task.draw(jax.random.key(1), 1).y_test)
    return scaled_like(task, first.y if fixed else np.concatenate([first.y, first.y_test]))


def scaled_like(task: Task, labels: np.ndarray) -> PreparedTask:
    """The task with its target in units of the standard deviation of `labels`."""
    spread = float(np.std(labels)) if np.ptp(labels) else 1.0
    rows = min(task.max_size or FITTED_ROWS, FITTED_ROWS)

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        x, y, x_test, y_test = task.draw(key, max(n, rows))
        centre = y[:rows].mean()
        return Draw(x[:n], (y[:n] - centre) / spread, x_test, (y_test - centre) / spread)

    note = (
        f"Divided the target by its standard deviation, about {float(f'{spread:.3g}'):,g}. Noise "
        "levels and squared errors are shares of its variance."
    )
    settings = {**task.settings, "spread": spread}
    if pool := getattr(task, "pool", None):
        given, audited = ((each - labels.mean()) / spread for each in (pool.labels, pool.audited))
        pool = pool._replace(labels=given, audited=audited)
    kept: dict[str, Any] = {"max_size": task.max_size, "columns": task.columns, "pool": pool}
    return PreparedTask(task.name, draw, None, settings, notes=(note,), spread=spread, **kept)


def are_images(x: np.ndarray) -> bool:
    return x.dtype == np.uint8 and x.ndim in (3, 4)


def image_task(
    examples: Sequence[Any], name: str, normalise: bool, kind: str = "classification"
) -> Task:
    """A task that keeps x, y, x_test and y_test in 8 bits, and draws float32 (N, H, W, C).

    With `normalise`, each channel has mean 0 and variance 1 over all the training images, whatever
    number is drawn. Without, pixels run from 0 to 1.
    """
    x, y, x_test, y_test = examples
    x = _channels_last("x_train", x)
    x_test = None if x_test is None else _channels_last("x_test", x_test)
    stored = from_arrays(x, y, x_test, y_test, kind, name=name)
    totals = _power_sums(x) if normalise else None

    def scaled(train: Any, test: Any, is_held_out: bool) -> tuple[Any, Any]:
        centre, spread, xp = np.zeros(1), np.full(1, 255), array_module()
        if totals is not None:
            # Test images that were held out of `x` have no say in the statistics.
            count, first, second = 1.0 * totals - (_power_sums(test) if is_held_out else 0)
            centre = first / count
            spread = xp.sqrt(second / count - centre**2)
            spread = xp.where(spread > 0, spread, 255)
        return _scaled(train, centre, spread), _scaled(test, centre, spread)

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        drawn = stored.draw(key, n)
        train, test = scaled(drawn.x, drawn.x_test, x_test is None)
        return drawn._replace(x=train, x_test=test)

    settings = {**stored.settings, "normalise": bool(normalise)}
    assert stored.pool is not None
    pool = stored.pool._replace(inputs=lambda train, test: scaled(x[train], x[test], True))
    return dataclasses.replace(stored, draw=draw, settings=settings, pool=pool)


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
