"""What a case is, and how one side of it is timed."""

import dataclasses
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

import tempered_jax as tj
from tempered_jax.profiles.study import Grid, Study

from ..processes import peak_bytes

type Run = Callable[[], np.ndarray]
type Side = Callable[[str | None], Run]
"""Given the data folder, loads whatever it needs and returns the work to be timed."""

_ENOUGH_SECONDS = 5
_MOST_REPEATS = 5


class Baseline(NamedTuple):
    side: Side
    target: float  # the least ratio of its warm time to ours that is aimed at


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    ours: Side
    baselines: Mapping[str, Baseline]
    tolerance: float  # on the largest difference between the results, over their largest value


class Timing(NamedTuple):
    first: float
    warm: float
    peak_bytes: int
    result: np.ndarray


def time_side(side: Side, data_dir: str | None) -> Timing:
    """The first call, and the median of the next few."""
    run, times = side(data_dir), list[float]()
    while len(times) <= _MOST_REPEATS and sum(times[1:]) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    return Timing(times[0], statistics.median(times[1:]), peak_bytes(), result)


class Draw(NamedTuple):
    x: np.ndarray
    labels: list[np.ndarray]  # for each size: (levels, n), numbers or classes
    x_test: np.ndarray
    y_test: np.ndarray


class Work(NamedTuple):
    """A noise profile. Every side answers with its test risks over (noise, n, seed)."""

    task: Callable[[str | None], tj.tasks.Task]
    sizes: Sequence[int]
    noise: Sequence[float]
    seeds: int

    def ours(self, procedure: tj.procedures.Procedure, data_dir: str | None) -> Run:
        grid = self.task(data_dir), self.sizes, self.noise, self.seeds
        return lambda: tj.noise_profile(procedure, *grid, progress=False)["test_risk"].values

    def theirs(self, risks: Callable[[Draw], np.ndarray], data_dir: str | None) -> Run:
        """`risks` answers one seed over (n, noise). It gets our draws, made beforehand."""
        draws = self.draws(data_dir)
        return lambda: np.array([risks(draw) for draw in draws]).T

    def draws(self, data_dir: str | None) -> list[Draw]:
        study, draws = Study(tj.procedures.knn(), self.task(data_dir), 0, {}, None), []
        for seed in range(self.seeds):
            with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
                batch, labels = study.draw(Grid(tuple(self.noise), tuple(self.sizes), (seed,)))
            draws.append(
                Draw(batch.x[0], [y[0] for y in labels.noisy], batch.x_test[0], labels.test[0])
            )
        return draws


def sample(
    name: str, data_dir: str | None, n: int, tests: int, kind: str, flat: bool = True
) -> tj.tasks.Task:
    """Some of an image data set."""
    x, y, x_test, y_test = tj.tasks.load(name, data_dir).draw(jax.random.key(0), n)
    if flat:
        x, x_test = x.reshape(len(x), -1), x_test.reshape(len(x_test), -1)
    return tj.tasks.from_arrays(x, y, x_test[:tests], y_test[:tests], kind, name=name)
