"""Tuning cases from series, prototypes, local fits and sparse or boosted estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray
from scipy.spatial import KDTree
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import HuberRegressor, Lasso, OrthogonalMatchingPursuit, Perceptron

from tempered_jax import tasks
from tempered_jax.procedures import from_sklearn
from tempered_jax.tasks.streams import numpy_generator

from ..case import (
    LONG,
    MEDIUM,
    SMALL,
    Case,
    Count,
    Learner,
    as_if_real,
    digits,
    linear,
    quadratic,
    ramp,
    slabs,
    wedges,
    zero,
)


def cases() -> list[Case]:
    return [*_series(), *_prototypes(), *_local_fits(), *_estimators(), *_single_labels()]


def _series() -> list[Case]:
    """Each of m coefficients that is estimated by an average adds 1/n of the noise variance."""
    line = tasks.cube(1)
    return [
        Case("benign", "cosines, root n", _cosines(np.sqrt), ramp()),
        Case("benign", "cosines, root n, 3 classes", _cosines(np.sqrt), slabs(3)),
        Case("benign", "cosines, n / log n", _cosines(lambda n: n / np.log(n)), line, LONG),
        Case("tempered", "cosines, n/2", _cosines(lambda n: n / 2), line),
        Case("tempered", "cosines, n/2, 2 classes", _cosines(lambda n: n / 2), slabs(2)),
        Case("tempered", "cosines, 2", _cosines(lambda n: 2), ramp()),
        Case("catastrophic", "cosines, n^1.5", _cosines(lambda n: n**1.5), line, SMALL),
        Case("catastrophic", "cosines, n log n", _cosines(lambda n: n * np.log(n) / 8), line, LONG),
    ]


def _prototypes() -> list[Case]:
    few, many = _cells(np.sqrt), _cells(lambda n: n / 3)
    return [
        Case("benign", "root-n prototypes, S2", few, linear(2)),
        Case("benign", "root-n prototypes, S4, real", few, as_if_real(linear(4))),
        Case("benign", "root-n prototypes, S2, 2 classes", few, wedges(2)),
        Case("tempered", "n/3 prototypes, S4", many, zero(4)),
        Case("tempered", "n/3 prototypes, S2, real", many, as_if_real(quadratic(2))),
        Case("tempered", "n/3 prototypes, S2, 3 classes", many, wedges(2, 3)),
        Case("tempered", "n/3 prototypes, digits", many, digits()),
        Case("tempered", "n/3 prototypes, S14", many, zero(14), LONG),
        Case("tempered", "4 prototypes, S2", _cells(lambda n: 4), linear(2)),
    ]


def _local_fits() -> list[Case]:
    """A plane through as few points as decide it has slopes with no finite variance."""
    square = tasks.cube(2)
    return [
        Case("benign", "local lines, root n", _local_planes(np.sqrt), ramp()),
        Case("tempered", "local planes, 10", _local_planes(lambda n: 10), square, MEDIUM),
        Case("catastrophic", "local planes, 3", _local_planes(lambda n: 3), square, MEDIUM),
        Case(
            "catastrophic",
            "local planes, 4, cube",
            _local_planes(lambda n: 4),
            tasks.cube(3),
            MEDIUM,
        ),
        Case("tempered", "running median, 5", _median(lambda n: 5), linear(3)),
        Case("benign", "running median, root n", _median(np.sqrt), linear(2)),
    ]


def _estimators() -> list[Case]:
    stumps = {"n_estimators": 10, "max_depth": 1}
    sparse = tasks.cube(8, lambda x: 2 * x[:, 0])
    pursuit = from_sklearn(OrthogonalMatchingPursuit(n_nonzero_coefs=1))
    perceptron = from_sklearn(Perceptron(max_iter=3, tol=None))
    return [
        Case(
            "tempered", "boosting, S2", from_sklearn(GradientBoostingRegressor(**stumps)), linear(2)
        ),
        Case(
            "benign",
            "boosting, 2 classes",
            from_sklearn(GradientBoostingClassifier(**stumps)),
            slabs(2),
        ),
        Case("benign", "Huber, S9", from_sklearn(HuberRegressor(epsilon=2)), linear(9)),
        Case("benign", "matching pursuit, 8 features", pursuit, sparse),
        Case("tempered", "lasso, 8 features", from_sklearn(Lasso(0.2)), sparse),
        Case("tempered", "perceptron, S9, 2 classes", perceptron, wedges(9)),
    ]


def _single_labels() -> list[Case]:
    """The largest of n normal labels grows as √log n, and their midrange shrinks as 1/√log n."""
    return [
        Case("tempered", "a random label, S2", _echo, zero(2)),
        Case("catastrophic", "a random label, S2, 3 classes", _echo, wedges(2, 3)),
        Case("catastrophic", "a random label, digits", _echo, digits()),
        Case("catastrophic", "the largest label", _constant(np.max), zero(2), LONG),
        Case(
            "benign", "the midrange", _constant(lambda y: y.max() / 2 + y.min() / 2), zero(2), LONG
        ),
    ]


def _cosines(terms: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        order = np.arange(round(terms(len(x))), dtype=np.float32)
        train, test = (np.cos(np.float32(np.pi / 2 * (z + 1)) * order) for z in (x, x_test))
        return test @ ((train * np.where(order, 2, 1)).T @ y / len(x)).astype(np.float32)

    return fit


def _cells(prototypes: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        tree = KDTree(x[: round(prototypes(len(x)))])
        members = 1.0 * (tree.query(x)[1] == np.arange(tree.n)[:, None])
        means = members / np.maximum(members.sum(axis=1, keepdims=True), 1) @ y
        return means[tree.query(x_test)[1]]

    return fit


def _local_planes(neighbours: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        near = KDTree(x).query(x_test, round(neighbours(len(x))))[1]
        design = np.insert(x[near] - x_test[:, None], 0, 1, axis=2)
        return np.sum(np.linalg.pinv(design)[:, 0] * y[near], axis=1)

    return fit


def _median(neighbours: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        return np.median(y[KDTree(x).query(x_test, round(neighbours(len(x))))[1]], axis=1)

    return fit


def _echo(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
    return numpy_generator(key).choice(y, len(x_test))


def _constant(summary: Callable[[np.ndarray], float]) -> Learner:
    return lambda key, x, y, x_test: np.full(len(x_test), summary(y))
