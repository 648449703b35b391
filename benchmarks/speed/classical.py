"""Kernel and neighbour profiles, against SciPy and scikit-learn."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from scipy import linalg
from scipy.spatial.distance import cdist

import tempered_jax as tj

from .race import Baseline, Case, Draw, Run, Work, sample

SIZES = np.geomspace(32, 4096, 12).round().astype(int).tolist()
MNIST_BANDWIDTH = 33.0  # the median distance between normalised images
_FEW_FEATURES, _ROWS = 16, 512
_DOUBLING, _NOISE = [64 << i for i in range(7)], [0, 0.25, 0.5, 1]  # a profile's defaults


def _sphere(data_dir: str | None) -> tj.tasks.Task:
    """Without the theory's curve, which no baseline draws."""
    return dataclasses.replace(tj.tasks.sphere(6), eigensystem=None)


def _mnist(kind: str, data_dir: str | None) -> tj.tasks.Task:
    return sample("mnist", data_dir, 8192, 2000, kind)


def _normal(features: int, data_dir: str | None) -> tj.tasks.Task:
    x, x_test = np.split(np.random.default_rng(0).standard_normal((10_000, features)), [8000])
    return tj.tasks.from_arrays(x, x[:, 0], x_test, x_test[:, 0])


KERNEL_WORK = {
    7: (Work(_sphere, _DOUBLING, _NOISE, 5), 1.0),
    300: (Work(partial(_normal, 300), _DOUBLING, _NOISE, 5), 25.0),
    784: (
        Work(partial(_mnist, "regression"), SIZES, np.linspace(0, 1, 8).tolist(), 4),
        MNIST_BANDWIDTH,
    ),
}


def laplace_ours(work: Work, bandwidth: float, data_dir: str | None, solver: str = "direct") -> Run:
    kernel = tj.kernels.laplace(bandwidth)
    return work.ours(tj.procedures.kernel_regression(kernel, solver=solver), data_dir)


def inner(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a bᵀ by SciPy's BLAS. NumPy has a second copy, and their idle threads slow each other."""
    gemm, syrk = linalg.get_blas_funcs(["gemm", "syrk"], [a])
    # If b is a, only the upper triangle is filled, which is all that a factorisation reads.
    return (syrk(1, a.T, trans=True, lower=True) if a is b else gemm(1, b.T, a.T, trans_a=True)).T


def laplace_gram(a: np.ndarray, b: np.ndarray, bandwidth: float) -> np.ndarray:
    """In the type of the inputs, and in place."""
    if a.shape[1] <= _FEW_FEATURES:
        gram = cdist(a, b)
    else:
        gram = inner(a, b)
        gram *= -2
        gram += np.einsum("ij,ij->i", a, a)[:, None]
        gram += np.einsum("ij,ij->i", b, b)
        if np.may_share_memory(a, b) and len(a) == len(b):
            np.fill_diagonal(gram, 0)
        np.sqrt(np.maximum(gram, 0, out=gram), out=gram)
    gram *= -1 / bandwidth
    return np.exp(gram, out=gram)


def laplace_in_scipy(bandwidth: float, draw: Draw) -> np.ndarray:
    """Half of one Gram matrix, and one factorisation for all sizes and levels."""
    x, n = draw.x.astype(float), len(draw.x)
    gram = np.empty((n, n))
    for end in range(_ROWS, n + _ROWS, _ROWS):
        gram[end - _ROWS : end, :end] = laplace_gram(x[end - _ROWS : end], x[:end], bandwidth)
    np.fill_diagonal(gram, 1)
    upper = linalg.lapack.dpotrf(gram.T, overwrite_a=True, clean=False)[0]
    y = np.vstack([np.pad(y, ((0, 0), (0, n - y.shape[1]))) for y in draw.labels])
    forward = linalg.blas.dtrsm(1, upper, y.T, trans_a=True)
    forward *= np.arange(n)[:, None] < [len(row) for y in draw.labels for row in y]
    weights = linalg.blas.dtrsm(1, upper, forward)
    predictions = inner(weights.T, laplace_gram(draw.x_test.astype(float), x, bandwidth))
    return np.mean((predictions - draw.y_test) ** 2, axis=1).reshape(len(draw.labels), -1)


def _laplace_in_jax(work: Work, bandwidth: float, data_dir: str | None) -> Run:
    """The same as one `jit(vmap(...))` over the seeds, with no checks and no bookkeeping."""

    def gram(a: Any, b: Any) -> jax.Array:
        squares = sum(jnp.square(a[:, j, None] - b[:, j]) for j in range(a.shape[1]))
        return jnp.exp(-jnp.sqrt(squares) / bandwidth)

    def risks(draw: Draw) -> jax.Array:
        n, factor = len(draw.x), jnp.linalg.cholesky(gram(draw.x, draw.x), symmetrize_input=False)
        y = jnp.vstack([jnp.pad(y, ((0, 0), (0, n - y.shape[1]))) for y in draw.labels])
        in_size = np.arange(n)[:, None] < np.repeat(work.sizes, len(work.noise))
        forward = in_size * solve_triangular(factor, y.T, lower=True)
        predictions = gram(draw.x_test, draw.x) @ solve_triangular(factor, forward, "T", True)
        return jnp.mean((predictions.T - draw.y_test) ** 2, axis=1).reshape(len(work.sizes), -1)

    draws = jax.tree.map(lambda *parts: np.stack(parts), *work.draws(data_dir))
    compiled = jax.jit(jax.vmap(risks))
    return jax.enable_x64(True)(lambda: np.asarray(compiled(draws)).T)


def neighbours_in_scikit_learn(k: int, draw: Draw) -> np.ndarray:
    """One search a size. A profile has the training risk too, which only 1-NN knows without one."""
    from sklearn.neighbors import NearestNeighbors

    def risks(y: np.ndarray) -> np.ndarray:
        x = draw.x[: y.shape[1]]
        queries = draw.x_test if k == 1 else np.concatenate([draw.x_test, x])
        near = y[
            :, NearestNeighbors(n_neighbors=k).fit(x).kneighbors(queries, return_distance=False)
        ]
        if y.dtype.kind == "f":
            return np.mean((near.mean(axis=2)[:, : len(draw.y_test)] - draw.y_test) ** 2, axis=1)
        votes = np.eye(y.max() + 1, dtype=np.uint8)[near].sum(axis=2).argmax(axis=2)
        return np.mean(votes[:, : len(draw.y_test)] != draw.y_test, axis=1)

    return np.array([risks(y) for y in draw.labels])


def _knn_ours(work: Work, k: int, data_dir: str | None) -> Run:
    return work.ours(tj.procedures.knn(k), data_dir)


def cases() -> list[Case]:
    def kernel(name: str, work: Work, bandwidth: float, **more: Baseline) -> Case:
        scipy = Baseline(partial(work.theirs, partial(laplace_in_scipy, bandwidth)), 2)
        return Case(name, partial(laplace_ours, work, bandwidth), {"SciPy": scipy, **more}, 1e-9)

    def neighbours(name: str, work: Work, k: int, target: float) -> Case:
        theirs = Baseline(partial(work.theirs, partial(neighbours_in_scikit_learn, k)), target)
        # A tie may go either way.
        return Case(name, partial(_knn_ours, work, k), {"scikit-learn": theirs}, 2e-3)

    plain_jax = Baseline(partial(_laplace_in_jax, *KERNEL_WORK[7]), 0.9)
    mnist = Work(partial(_mnist, "classification"), SIZES, np.linspace(0, 0.7, 8).tolist(), 4)
    wide = Work(partial(_normal, 500), np.geomspace(52, 3300, 7).astype(int).tolist(), _NOISE, 5)
    return [
        kernel("kernel-7", *KERNEL_WORK[7], JAX=plain_jax),
        *(kernel(f"kernel-{features}", *KERNEL_WORK[features]) for features in (300, 784)),
        neighbours("1-nn-784", mnist, 1, 2),
        neighbours("5-nn-784", mnist, 5, 2),
        neighbours("5-nn-500", wide, 5, 3),
    ]
