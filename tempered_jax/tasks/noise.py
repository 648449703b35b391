"""Label noise. With one key, each model pairs its draws across sizes and noise levels."""

import math
from collections.abc import Callable

import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .task import numpy_generator

type NoiseModel = Callable[[PRNGKeyArray, np.ndarray, float], ArrayLike]
"""`model(key, y, level)` gives noisy labels in place of the clean labels `y`."""


def gaussian_noise(key: PRNGKeyArray, y: np.ndarray, level: float) -> np.ndarray:
    """Add Gaussian noise of variance `level`."""
    return y + math.sqrt(level) * numpy_generator(key).standard_normal(len(y))


def flip_labels(key: PRNGKeyArray, y: np.ndarray, level: float, n_classes: int) -> np.ndarray:
    """Move exactly round(level · n) labels, each to one of the other classes at random."""
    priority, destination = numpy_generator(key).random((len(y), 2)).T
    changed = np.argsort(priority)[: round(level * len(y))]
    steps = 1 + (destination[changed] * (n_classes - 1)).astype(int)
    noisy = np.array(y, dtype=int)
    noisy[changed] = (noisy[changed] + steps) % n_classes
    return noisy
