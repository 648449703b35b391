"""The data of some cells: drawn, given noise, and laid out for the learner."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from .._precision import array_module, is_eager
from ..procedures import Batch
from ..tasks import Draw, NoiseModel, Task, flip_labels, gaussian_noise
from ..tasks.inputs import as_numbers
from ..tasks.labels import checked_classes, checked_targets
from .host import call_on_host


class Labels(NamedTuple):
    """What the predictions are scored against. The learner never sees the clean labels."""

    test: Any  # (seeds, test size)
    clean: Any  # (seeds, largest size)
    noisy: list[Any]  # for each size: (seeds, levels, n)


def draw_batch(
    task: Task,
    keys: Sequence[PRNGKeyArray],
    sizes: Sequence[int],
    levels: Any,
    noise_model: NoiseModel | None = None,
) -> tuple[Batch, Labels]:
    """One seed for each key. The batch's inputs are a list over the seeds, as the task has them."""
    xp = array_module()
    data_keys, noise_keys, learner_keys = zip(*map(split_key, keys), strict=True)
    x, y, x_test, y_test = zip(*(_draw(task, key, sizes[-1]) for key in data_keys), strict=True)
    add_noise = functools.partial(_with_noise, levels=levels, task=task, model=noise_model)
    noisy = [
        xp.stack([add_noise(key, clean[:n]) for key, clean in zip(noise_keys, y, strict=True)])
        for n in sizes
    ]
    targets = tuple(as_targets(labels, task.n_classes) for labels in noisy)
    labels = Labels(xp.stack(y_test), xp.stack(y), noisy)
    return Batch(jnp.stack(learner_keys), x, targets, x_test), labels


def split_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """The keys for the data, the noise and the learner."""
    return jax.random.split(key, 3)


def with_arrays(batch: Batch) -> Batch:
    """The batch with its inputs stacked, as a learner in JAX needs them."""
    x, x_test = (
        array_module().stack([as_numbers(rows) if is_eager() else rows for rows in part])
        for part in (batch.x, batch.x_test)
    )
    return batch._replace(x=x, x_test=x_test)


def as_targets(labels: Any, n_classes: int | None) -> Any:
    """Labels as a learner gets them: numbers as they are, and classes one-hot."""
    if n_classes is None:
        return labels
    return (labels[..., None] == np.arange(n_classes)).astype(float)


def _draw(task: Task, key: PRNGKeyArray, n: int) -> Draw:
    try:
        return task.draw(key, n)
    except jax.errors.JAXTypeError:  # a table, or a sampler in NumPy
        if is_eager():
            raise

    def in_numbers(key: PRNGKeyArray) -> Draw:
        x, y, x_test, y_test = task.draw(key, n)
        return Draw(as_numbers(x), y, as_numbers(x_test), y_test)

    with jax.core.eval_context():
        like = in_numbers(jax.random.key(0))
    return call_on_host(in_numbers, like, key)


def _with_noise(
    key: PRNGKeyArray, y: Any, levels: Any, task: Task, model: NoiseModel | None
) -> Any:
    """A row of noisy labels for each level."""
    if model is None and task.n_classes is None:
        return gaussian_noise(key, y, levels[:, None])
    if model is None:
        return flip_labels(key, y, levels[:, None], task.n_classes or 0)
    if not is_eager():
        return jnp.stack([jnp.where(level == 0, y, model(key, y, level)) for level in levels])

    def checked(noisy: np.ndarray) -> np.ndarray:
        if noisy.shape != y.shape:
            raise ValueError(f"noise_model must return shape {y.shape}, not {noisy.shape}.")
        if task.n_classes is None:
            return checked_targets("The noise model's output", noisy)
        return checked_classes("The noise model's labels", noisy, task.n_classes)

    return np.stack(
        [checked(np.asarray(model(key, y.copy(), x))) if x else y for x in levels.tolist()]
    )
