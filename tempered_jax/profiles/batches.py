"""The data of one unit of work: drawn, given noise, and laid out for the learner."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ..procedures import Batch
from ..tasks.inputs import as_numbers
from ..tasks.labels import checked_classes, checked_targets
from .study import Grid, Study


class Labels(NamedTuple):
    """What the predictions are scored against. The learner never sees the clean labels."""

    test: np.ndarray  # (seeds, test size)
    clean: np.ndarray  # (seeds, largest size)
    noisy: list[np.ndarray]  # for each size: (seeds, levels, n)


def draw_batch(study: Study, unit: Grid) -> tuple[Batch, Labels]:
    data_keys, noise_keys, learner_keys = zip(*map(study.keys, unit.seeds), strict=True)
    draws = [study.task.draw(key, unit.sizes[-1]) for key in data_keys]
    x, y, x_test, y_test = zip(*draws, strict=True)
    if not study.procedure.runs_on_host:
        x, x_test = (np.stack([as_numbers(rows) for rows in part]) for part in (x, x_test))
    noisy = [
        np.array(
            [
                [_with_noise(study, key, clean[:n], level) for level in unit.noise]
                for key, clean in zip(noise_keys, y, strict=True)
            ]
        )
        for n in unit.sizes
    ]
    targets = tuple(as_targets(labels, study.task.n_classes) for labels in noisy)
    labels = Labels(np.stack(y_test), np.stack(y), noisy)
    return Batch(jnp.stack(learner_keys), x, targets, x_test), labels


def as_targets(labels: np.ndarray, n_classes: int | None) -> np.ndarray:
    """Labels as a learner gets them: numbers as they are, and classes one-hot."""
    return labels if n_classes is None else 1.0 * (labels[..., None] == np.arange(n_classes))


def _with_noise(study: Study, key: PRNGKeyArray, y: np.ndarray, level: float) -> np.ndarray:
    if level == 0:
        return y
    noisy = np.asarray(study.add_noise(key, y.copy(), level))
    if noisy.shape != y.shape:
        raise ValueError(f"noise_model must return labels of shape {y.shape}, not {noisy.shape}.")
    if study.task.n_classes is None:
        return checked_targets("The noise model's output", noisy)
    return checked_classes("The noise model's labels", noisy, study.task.n_classes)
