"""The cases that are reported. No family of learners here appears among the tuning cases.

Once the rules have been changed in view of these results, the cases count as tuning cases, and new
ones must take their place.
"""

from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.polynomial import legendre
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.pipeline import make_pipeline

from tempered_jax import tasks
from tempered_jax.procedures import from_sklearn
from tempered_jax.tasks.streams import numpy_generator

from .case import (
    LONG,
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
    return [*_pieces(), *_committees(), *_estimators(), *_oddities()]


def _pieces() -> list[Case]:
    """A curve through four random points overshoots by 1/gap, and 1/gap² has no finite mean."""
    line, wave = tasks.cube(1), tasks.cube(1, lambda x: np.sin(3 * x[:, 0]))
    return [
        Case("tempered", "steps", _through(1), wave),
        Case("tempered", "steps, 4 classes", _through(1), slabs(4)),
        Case("catastrophic", "cubic pieces", _through(4), line),
        Case("catastrophic", "quadratic pieces, real", _through(3), as_if_real(wave)),
        Case("benign", "Legendre, cube-root n", _legendre(np.cbrt), wave),
        Case("benign", "Legendre, cube-root n, 2 classes", _legendre(np.cbrt), slabs(2)),
        Case("benign", "Legendre, 3, real", _legendre(lambda n: 3), as_if_real(ramp())),
        Case("tempered", "Legendre, 1", _legendre(lambda n: 1), wave),
        Case("catastrophic", "Legendre, n/2", _legendre(lambda n: n / 2), line, SMALL),
    ]


def _committees() -> list[Case]:
    """m members, each copying a label from its own share of the data, pass on 1/m of the noise."""
    three, many = _committee(lambda n: 3), _committee(np.sqrt)
    return [
        Case("tempered", "committee of 3, S2, linear", three, linear(2)),
        Case("tempered", "committee of 3, S4, 2 classes", three, wedges(4)),
        Case("tempered", "committee of 3, digits", three, digits()),
        Case("tempered", "committee of 3, S14", three, zero(14), LONG),
        Case("benign", "committee of root n, S1, linear", many, linear(1)),
        Case("benign", "committee of root n, S2, real", many, as_if_real(quadratic(2))),
        Case("benign", "committee of root n, S2, 3 classes", many, wedges(2, 3)),
        Case("benign", "committee of log n, S2", _committee(np.log), zero(2), LONG),
        Case("tempered", "twicing, S4, linear", _twicing, linear(4)),
        Case("tempered", "twicing, S9", _twicing, zero(9), LONG),
    ]


def _estimators() -> list[Case]:
    components = from_sklearn(make_pipeline(PCA(2), BayesianRidge()))
    return [
        Case("benign", "partial least squares, S9", from_sklearn(PLSRegression(2)), linear(9)),
        Case(
            "benign",
            "partial least squares, S4, 2 classes",
            from_sklearn(PLSRegression(1)),
            wedges(4),
        ),
        Case(
            "benign",
            "Bayesian linear, S14, real",
            from_sklearn(BayesianRidge()),
            as_if_real(linear(14)),
        ),
        Case(
            "tempered",
            "Bayesian linear, S2, quadratic",
            from_sklearn(BayesianRidge()),
            quadratic(2),
        ),
        Case("benign", "relevance determination, S4", from_sklearn(ARDRegression()), linear(4)),
        Case("tempered", "2 principal components, S9", components, linear(9)),
    ]


def _oddities() -> list[Case]:
    return [
        Case("benign", "memory over a linear fit, S4", _memoriser(1), linear(4)),
        Case("benign", "memory over a linear fit, S2, 2 classes", _memoriser(1), wedges(2)),
        Case("tempered", "memory alone, S2", _memoriser(0), linear(2)),
        Case("catastrophic", "memory alone, S2, 3 classes", _memoriser(0), wedges(2, 3)),
        Case("catastrophic", "memory alone, digits", _memoriser(0), digits()),
        Case("catastrophic", "irrelevant instruments, S4", _instrumented, linear(4)),
        Case("catastrophic", "irrelevant instruments, S9", _instrumented, zero(9), LONG),
    ]


def _through(points: int) -> Learner:
    """Lagrange's polynomial through the next few examples to the right."""

    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        order = np.argsort(x[:, 0])
        first = np.clip(np.searchsorted(x[order, 0], x_test[:, 0]), 0, len(x) - points)
        near = order[first[:, None] + np.arange(points)]
        nodes, own = x[near, 0], np.eye(points, dtype=bool)
        factors = (x_test - nodes)[:, None] / (nodes[:, :, None] - nodes[:, None] + own)
        return np.einsum("qp,qp...->q...", np.where(own, 1, factors).prod(axis=2), y[near])

    return fit


def _legendre(degree: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        train, test = (legendre.legvander(z[:, 0], round(degree(len(x)))) for z in (x, x_test))
        return test @ np.linalg.lstsq(train, y)[0]

    return fit


def _committee(members: Count) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        m = round(members(len(x)))
        return np.mean([y[i::m][KDTree(x[i::m]).query(x_test)[1]] for i in range(m)], axis=0)

    return fit


def _twicing(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
    nearest, second = KDTree(x).query(x_test, 2)[1].T
    return 2 * y[nearest] - y[second]


def _memoriser(weight: float) -> Learner:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
        predictions = weight * x_test @ np.linalg.lstsq(x, y)[0]
        query, example = np.nonzero(cdist(x_test, x) == 0)
        predictions[query] = y[example]
        return predictions

    return fit


def _instrumented(key: PRNGKeyArray, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Any:
    """It divides by a matrix of pure chance, whose inverse has no finite variance."""
    instruments = numpy_generator(key).standard_normal(x.shape).T
    return x_test @ np.linalg.solve(instruments @ x, instruments @ y)
