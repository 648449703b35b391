"""Laplace regression on 20,000 MNIST images, to a training MSE of 1e-4."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from .classical import MNIST_BANDWIDTH, laplace_gram, laplace_ours
from .race import Baseline, Case, Draw, Work, sample

_N, _CLASSES, _GOAL = 20_000, 10, 1e-4
_SUBSAMPLE, _DIRECTIONS, _BATCH, _CHECKED_ROWS = 2000, 160, 1000, 1000


def _mnist(data_dir: str | None) -> Any:
    return sample("mnist", data_dir, _N, 2000, "classification")


_WORK = Work(_mnist, [_N], [0, 0.1, 0.2, 0.4, 0.6], 1)


def _columns(draw: Draw) -> np.ndarray:
    return np.eye(_CLASSES, dtype=np.float32)[draw.labels[0].T].reshape(_N, -1)


def _errors(scores: np.ndarray, draw: Draw) -> np.ndarray:
    classes = scores.reshape(len(scores), -1, _CLASSES).argmax(axis=2)
    return np.mean(draw.y_test != classes.T, axis=1)[None]


def _direct(draw: Draw) -> np.ndarray:
    """In float32, which is ample for the goal."""
    gram = laplace_gram(draw.x, draw.x, MNIST_BANDWIDTH)
    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve(factor, _columns(draw), check_finite=False)
    return _errors(laplace_gram(draw.x_test, draw.x, MNIST_BANDWIDTH) @ weights, draw)


def _eigenpro(draw: Draw) -> np.ndarray:
    """The iteration of Ma and Belkin (2019). The Gram matrix fits in memory, so it is kept."""
    import torch

    gram = torch.from_numpy(laplace_gram(draw.x, draw.x.view(), MNIST_BANDWIDTH))  # both halves
    y, generator = torch.from_numpy(_columns(draw)), torch.Generator().manual_seed(0)
    values, vectors = torch.linalg.eigh(gram[:_SUBSAMPLE, :_SUBSAMPLE])
    floor, values, vectors = (
        values[-_DIRECTIONS - 1],
        values[-_DIRECTIONS:],
        vectors[:, -_DIRECTIONS:],
    )
    damping = (1 - floor / values) / values
    rate, weights = 1 / (1 + (_BATCH - 1) * floor / _SUBSAMPLE), torch.zeros_like(y)

    def worst_loss() -> float:
        residual = gram[-_CHECKED_ROWS:] @ weights - y[-_CHECKED_ROWS:]
        return residual.square().reshape(_CHECKED_ROWS, -1, _CLASSES).mean((0, 2)).max().item()

    while worst_loss() > _GOAL:
        for start in _BATCH * torch.randperm(_N // _BATCH, generator=generator):
            rows = slice(start, start + _BATCH)
            step = rate * (gram[rows] @ weights - y[rows])
            weights[rows] -= step
            along = vectors.T @ (gram[rows, :_SUBSAMPLE].T @ step)
            weights[:_SUBSAMPLE] += vectors @ (damping[:, None] * along)
    return _errors(laplace_gram(draw.x_test, draw.x, MNIST_BANDWIDTH) @ weights.numpy(), draw)


def cases() -> list[Case]:
    baselines = {
        "SciPy, direct": Baseline(partial(_WORK.theirs, _direct), 4),
        "EigenPro in PyTorch": Baseline(partial(_WORK.theirs, _eigenpro), 4),
    }
    ours = partial(laplace_ours, _WORK, MNIST_BANDWIDTH, solver="auto")
    return [Case("mnist-20000", ours, baselines, tolerance=0.05)]
