"""A calibration case, and the tasks that the cases share."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

import tempered_jax as tj
from tempered_jax.tasks import Task

Count = Callable[[int], float]
Learner = Callable[[PRNGKeyArray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

SMALL = (8, 16, 32, 64, 128)
MEDIUM = (16, 32, 64, 128, 256, 512)
USUAL = (32, 64, 128, 256, 512, 1024)
LONG = (32, 64, 128, 256, 512, 1024, 2048)


class Case(NamedTuple):
    truth: str
    name: str
    procedure: Any
    task: Task
    sizes: tuple[int, ...] = USUAL

    @property
    def slow(self) -> bool:
        """Cases expected to near their limit slowly are the ones run to the longest sizes."""
        return self.sizes == LONG

    @property
    def noise(self) -> list[float]:
        return [0, 0.1, 0.2, 0.3] if self.task.n_classes else [0, 1]


def zero(dim: int) -> Task:
    return tj.tasks.sphere(dim)


def linear(dim: int) -> Task:
    return tj.tasks.sphere(dim, tj.spectra.sphere_target([0, 1]))


def quadratic(dim: int) -> Task:
    return tj.tasks.sphere(dim, tj.spectra.sphere_target([0, 1, 0.5]))


def wedges(dim: int, n_classes: int = 2) -> Task:
    return tj.tasks.sphere(dim, kind="classification", n_classes=n_classes)


def slabs(n_classes: int) -> Task:
    return tj.tasks.cube(1, kind="classification", n_classes=n_classes)


def ramp() -> Task:
    return tj.tasks.cube(1, lambda x: 2 * x[:, 0])


def as_if_real(task: Task) -> Task:
    """The task with its Bayes risk hidden, so noise is priced against the baseline."""
    return dataclasses.replace(task, bayes_risk=None, eigensystem=None)


def digits() -> Task:
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    return tj.tasks.from_arrays(x, y, kind="classification", name="digits")
