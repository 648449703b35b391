"""Each of the paper's figures has room on a GPU of 16 GiB."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
from families import pretend_gpu

import experiments
import tempered_jax as tj
from experiments.harness.experiment import Sweep, Sweeps
from tempered_jax.profiles.axes import checked_axes, points_of
from tempered_jax.profiles.planning import plan
from tempered_jax.profiles.study import prepare

OF_THE_PAPER = [name for name in experiments.NAMES if name.startswith(("figure", "table"))]


def blank_images(name):
    """The data set's shapes, with its whole test set."""
    source = name.removesuffix("-binary")
    shape, classes = (28, 28, 1) if source == "mnist" else (32, 32, 3), 10 if source == name else 2
    tests = {"cinic10": 90_000, "svhn": 26_032}.get(source, 10_000)

    def examples(count):
        return np.broadcast_to(np.float32(0), (count, *shape)), np.arange(count) % classes

    return tj.tasks.Task(
        name, lambda key, n: tj.tasks.Draw(*examples(n), *examples(tests)), classes
    )


def sweeps_of(name):
    paper = importlib.import_module(f"experiments.{name}").EXPERIMENT
    for work in paper.work(SimpleNamespace(**paper.settings("paper"), load=blank_images)).values():
        if isinstance(work, Sweep):
            yield prepare(*work[:5], 0, curves=work.curves)
        elif isinstance(work, Sweeps):
            for point in points_of(checked_axes(work.over)).values():
                yield prepare(*work.build(**point), *work[2:5], 0, average_noise=work.average_noise)


@pytest.mark.parametrize("name", OF_THE_PAPER)
def test_it_plans_at_the_papers_scale(name, monkeypatch):
    sweeps = list(sweeps_of(name))
    pretend_gpu(monkeypatch, gibibytes=16)
    assert sweeps
    for study, grid, job in sweeps:
        assert sum(unit.cells for unit in plan(study, grid, job)) == grid.cells
