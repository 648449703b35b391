"""Networks against PyTorch, and on a GPU the kernel profile too.

The two libraries draw different weights and batches, so their errors agree only statistically.
"""

from functools import partial
from typing import Any, NamedTuple

import tempered_jax as tj

from .classical import KERNEL_WORK, laplace_ours
from .race import Baseline, Case, Run, Work, sample

_RATE = 1e-3


class _Training(NamedTuple):
    work: Work
    model: str
    ours_with: tuple[int, ...]
    theirs_with: tuple[int, ...]
    batch_size: int
    epochs: int

    def ours(self, data_dir: str | None) -> Run:
        stop = tj.procedures.AfterEpochs(self.epochs)
        recipe = tj.procedures.Recipe(
            "adam", _RATE, None, self.batch_size, stop=stop, standardise=False
        )
        return self.work.ours(
            getattr(tj.procedures, self.model)(*self.ours_with, recipe=recipe), data_dir
        )

    def theirs(self, data_dir: str | None) -> Run:
        from . import pytorch

        build = partial(getattr(pytorch, self.model), *self.theirs_with)
        return self.work.theirs(
            partial(pytorch.train_each, build, _RATE, self.batch_size, self.epochs), data_dir
        )

    def case(self, name: str, target: float) -> Case:
        return Case(name, self.ours, {"PyTorch": Baseline(self.theirs, target)}, tolerance=0.3)


def _halves(data_dir: str | None) -> Any:
    return tj.tasks.sphere(9, kind="classification")


def _images(name: str, n: int, tests: int, data_dir: str | None) -> Any:
    return sample(name, data_dir, n, tests, "classification", flat=name == "mnist")


def _kernel_in_pytorch(work: Work, bandwidth: float, data_dir: str | None) -> Run:
    from .pytorch import laplace_profile

    return work.theirs(partial(laplace_profile, bandwidth), data_dir)


_SWEEP = _Training(
    Work(_halves, [1024], [0.1, 0.2, 0.3, 0.4], 4), "mlp", (128, 3), (10, 128, 2), 128, 50
)


def cases() -> list[Case]:
    mnist = Work(partial(_images, "mnist", 8192, 2000), [8192], [0.2], 1)
    cifar = Work(partial(_images, "cifar10", 1024, 256), [1024], [0], 1)
    return [
        _SWEEP.case("16-mlps", 4),
        _Training(mnist, "mlp", (1024, 3), (784, 1024, 10), 256, 4).case("mlp-1024", 1.8),
        _Training(cifar, "wide_resnet", (10, 2), (10, 2, 10), 128, 4).case("wrn-10-2", 0.8),
    ]


def gpu_cases() -> list[Case]:
    cifar = Work(partial(_images, "cifar10", 4096, 1024), [4096], [0], 1)
    kernels = [
        Case(
            f"kernel-{features}",
            partial(laplace_ours, *setting),
            {"PyTorch": Baseline(partial(_kernel_in_pytorch, *setting), 2)},
            tolerance=1e-9,
        )
        for features, setting in KERNEL_WORK.items()
    ]
    large = _Training(cifar, "wide_resnet", (28, 10), (28, 10, 10), 128, 3)
    return [*kernels, _SWEEP.case("16-mlps", 2), large.case("wrn-28-10", 2)]
