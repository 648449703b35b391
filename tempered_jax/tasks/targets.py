"""Tasks whose inputs are uniform on a known shape, and whose labels are a function of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from .._checks import check_choice, check_count, check_number
from .._precision import array_module
from .sampling import from_sampler
from .task import KINDS, Task


def uniform_task(
    shape: str,
    dim: int,
    inputs: Callable[[PRNGKeyArray, int, int], Array],
    position: Callable[[np.ndarray], np.ndarray],
    target: Any,
    kind: str,
    n_classes: int,
    test_size: int,
) -> Task:
    """A task with inputs from `inputs(key, n, dim)`, labelled by a constant or a function.

    With no target, regression has the zero target, and classification cuts `position(x)`, which is
    uniform modulo 1, into equal classes.
    """
    dim = check_count("dim", dim)
    check_choice("kind", kind, KINDS)
    if kind != "classification" and n_classes != 2:
        raise ValueError('n_classes is for classes. Add kind="classification", or leave it out.')
    classes = n_classes if kind == "classification" else None
    if target is None and classes is None:
        target = 0.0
    if not (target is None or callable(target)):
        check_number("target", target)

    def sample(key: PRNGKeyArray, n: int) -> tuple[Array, ArrayLike]:
        x, xp = inputs(key, n, dim), array_module()
        if target is None:
            return x, xp.floor(position(xp.asarray(x)) * n_classes) % n_classes
        return x, target(x) if callable(target) else np.full(n, target)

    name = f"{shape}({dim})"
    task = from_sampler(sample, classes, bayes_risk=0.0, test_size=test_size, name=name)
    settings = {"dim": dim, "target": target, "test_size": test_size}
    return dataclasses.replace(task, settings=settings, dim=dim)
