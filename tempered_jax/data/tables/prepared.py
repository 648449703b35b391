"""Tasks that remember what was done to their data."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from ...tasks.task import Draw, Task

FITTED_ROWS = 10_000
"""Statistics come from this many of a seed's training rows, whatever n is drawn."""


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedTask(Task):
    """A task with an account of itself.

    Attributes:
        notes: What was done to the data, a sentence or two for each step.
        classes: The name of each class, in the order of their numbers.
        spread: For a standardised target, its standard deviation in the original units.
        row_numbers: The same draws, with each input replaced by its row number in `frame`.
        frame: A table's columns before scaling and encoding, without the target.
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
    return PreparedTask(
        task.name, draw, None, settings, task.max_size, notes=(note,), spread=spread
    )
