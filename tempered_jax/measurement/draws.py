"""The data of some cells: drawn, given noise, and laid out for the learner."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from .._checks import check_resolved
from .._precision import is_eager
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
    keys: PRNGKeyArray,
    sizes: Sequence[int],
    levels: Any,
    noise_model: NoiseModel | None = None,
) -> tuple[Batch, Labels]:
    """One seed for each key. Eagerly, the inputs stay as the task has them, in a list."""

    def one_seed(key: PRNGKeyArray) -> tuple[Any, ...]:
        data_key, noise_key, learner_key = split_key(key)
        drawn = _draw(task, data_key, sizes[-1])
        noisy = _with_noise(noise_key, [drawn.y[:n] for n in sizes], levels, task, noise_model)
        return learner_key, drawn.x, drawn.x_test, drawn.y_test, drawn.y, *noisy

    if is_eager():
        own_keys, x, x_test, *parts = zip(*map(one_seed, keys), strict=True)
        learner_keys, (y_test, y, *noisy) = jnp.stack(own_keys), map(np.stack, parts)
    else:
        learner_keys, x, x_test, y_test, y, *noisy = jax.vmap(one_seed)(keys)
    targets = tuple(as_targets(labels, task.n_classes) for labels in noisy)
    return Batch(learner_keys, x, targets, x_test), Labels(y_test, y, noisy)


_compiled_batch = jax.jit(draw_batch, static_argnums=(0, 2))


def draw_on_device(
    task: Task, keys: PRNGKeyArray, sizes: tuple[int, ...], levels: np.ndarray
) -> tuple[Batch, Labels]:
    """`draw_batch` as one program, unless the task is no pure function of its key."""
    expected = task.draw(split_key(keys[0])[0], 1)
    with contextlib.suppress(Exception):  # a user's sampler may fail in any way on a tracer
        batch, labels = _compiled_batch(task, keys, sizes, levels)
        pairs = (batch.x_test[0], expected.x_test), (labels.test[0], expected.y_test)
        if all(np.allclose(traced, eager, atol=1e-5) for traced, eager in pairs):
            return batch, labels
    return draw_batch(task, keys, sizes, levels)


def split_key(key: PRNGKeyArray) -> list[PRNGKeyArray]:
    """The keys for the data, the noise and the learner. `split` would be one more compilation."""
    return [jax.random.fold_in(key, i) for i in range(3)]


def with_arrays(batch: Batch) -> Batch:
    """The batch with its inputs stacked, as a learner in JAX needs them."""
    if isinstance(batch.x, jax.Array):
        return batch
    x, x_test = (np.stack(list(map(as_numbers, part))) for part in (batch.x, batch.x_test))
    check_resolved(x[0])
    check_resolved(batch.labels[-1][0, 0])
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
    key: PRNGKeyArray, labels: list[Any], levels: Any, task: Task, model: NoiseModel | None
) -> list[Any]:
    """For the labels of each size, a row of noisy labels for each level."""
    if model is not None:
        return [_by_model(key, y, levels, task, model) for y in labels]
    if task.n_classes:
        return [flip_labels(key, y, levels[:, None], task.n_classes) for y in labels]
    noisy = gaussian_noise(key, labels[-1], levels[:, None])
    return [noisy[:, : len(y)] for y in labels]


def _by_model(key: PRNGKeyArray, y: Any, levels: Any, task: Task, model: NoiseModel) -> Any:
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
