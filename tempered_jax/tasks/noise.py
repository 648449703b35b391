"""Label noise. With one key, each model pairs its draws across sizes and noise levels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .._precision import array_module, is_traced
from . import streams

type NoiseModel = Callable[[PRNGKeyArray, Any, float], ArrayLike]
"""`model(key, y, level)` gives noisy labels in place of the clean labels `y`."""


def gaussian_noise(key: PRNGKeyArray, y: Any, level: Any) -> Any:
    """Add Gaussian noise of variance `level`. A column of levels gives a row for each."""
    return y + array_module().sqrt(level) * streams.normals(key, len(y))


def flip_labels(key: PRNGKeyArray, y: Any, level: Any, n_classes: int) -> Any:
    """Move exactly round(level · n) labels, each to one of the other classes at random."""
    xp, (priority, destination) = array_module(), streams.uniforms(key, len(y))
    count = (xp if is_traced(level) else np).round(level * len(y))
    is_changed = xp.argsort(xp.argsort(priority, stable=True)) < count
    steps = 1 + (destination * (n_classes - 1)).astype(int)
    return (xp.asarray(y).astype(int) + is_changed * steps) % n_classes
