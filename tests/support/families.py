"""One small learner of each family, with a task for it, for the tests of accelerators."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import tempered_jax as tj
from tempered_jax import kernels
from tempered_jax import procedures as p


def table():
    """Far from the origin, where a product in TF32 would spoil the distances."""
    x = 3 + np.random.default_rng(0).standard_normal((1000, 40), np.float32)
    return tj.tasks.from_arrays(x, x[:, 0])


def images():
    generator, y = np.random.default_rng(0), np.arange(1000) % 3
    x = (
        generator.standard_normal((1000, 8, 8, 3), np.float32)
        + np.eye(3, dtype="f4")[y, None, None]
    )
    return tj.tasks.from_arrays(x, y, kind="classification")


def line():
    return tj.tasks.cube(1, lambda x: x[:, 0], test_size=100)


def wedges():
    """Drawn on the device."""
    return tj.tasks.sphere(4, kind="classification", n_classes=3, test_size=200)


class Family(NamedTuple):
    learner: Callable
    tolerance: float  # on the test risk, between devices
    task: Callable = table
    sizes: tuple[int, ...] = (100, 700)


def _gently(epochs):
    """Training that is too short and slow to magnify round-off."""
    return {"optimiser": "sgd", "learning_rate": 0.01, "stop": p.AfterEpochs(epochs)}


LAPLACE = kernels.laplace(8.0)
CLASSICAL = {
    "laplace": Family(lambda: p.kernel_regression(LAPLACE), 1e-9),
    "gaussian": Family(lambda: p.kernel_regression(kernels.gaussian(), 0.1), 1e-9, wedges),
    "arc-cosine": Family(lambda: p.kernel_regression(kernels.arc_cosine(), 0.1), 1e-7),
    "eigenpro": Family(lambda: p.kernel_regression(LAPLACE, solver="eigenpro"), 1e-3),
    "tuned": Family(lambda: p.tuned_kernel_regression(LAPLACE, [0.01, 0.1, 1]), 1e-8),
    "flow": Family(lambda: p.gradient_flow(LAPLACE, 100.0), 1e-8),
    "1-nn": Family(lambda: p.knn(1), 1e-12),
    "7-nn": Family(lambda: p.knn(7), 1e-12),
    "nadaraya-watson": Family(lambda: p.nadaraya_watson(8), 1e-9),
    "least-squares": Family(lambda: p.least_squares(0.1), 1e-8),
    "cosines": Family(lambda: p.random_features(50, bandwidth=8.0), 1e-6),
    "relus": Family(lambda: p.relu_features(50), 1e-6),
    "piecewise-linear": Family(p.piecewise_linear, 1e-9, line),
    "polynomial": Family(p.polynomial, 1e-6, line, (4, 6)),
}
NETWORKS = {
    "mlp": Family(lambda: p.mlp(64, 2, **_gently(5)), 1e-2, sizes=(512,)),
    "mlp-bfloat16": Family(
        lambda: p.mlp(64, 2, dtype="bfloat16", **_gently(5)), 0.05, sizes=(512,)
    ),
    "wide-resnet": Family(lambda: p.wide_resnet(10, 1, **_gently(10)), 0.05, images, (512,)),
    "vgg": Family(lambda: p.vgg(11, 8, flips=True, **_gently(10)), 0.1, images, (512,)),
}


def pretend_gpu(monkeypatch, gibibytes=16):
    """Take a GPU's branches. JAX keeps what it traces, so use shapes that no other test has."""
    stats = {"bytes_limit": 0.75 * gibibytes * 2**30}  # JAX's default share
    card = SimpleNamespace(platform="gpu", device_kind="a GPU", memory_stats=lambda: stats)
    for module in ("_devices", "profiles.devices"):
        monkeypatch.setattr(f"tempered_jax.{module}.usable_devices", lambda: [card])
