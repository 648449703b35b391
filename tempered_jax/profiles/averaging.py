"""The exact average over Gaussian label noise, for learners that are linear in the labels.

If predictions are S y, noise of variance σ² adds σ² |S|² to their expected squared error. Fitting
the n unit vectors as labels gives the columns of S.
"""

import numpy as np

from ..measurement.draws import Labels, with_arrays
from ..procedures import Batched, Fits, Status
from .distribution.sharding import shard
from .scoring import Cells, cells_of
from .study import Grid, Study


def averaged_cells(study: Study, unit: Grid) -> Cells:
    """The cells of a unit of one size, each risk being its mean over every draw of the noise."""
    (n,), seeds = unit.sizes, len(unit.seeds)
    batch, labels = study.draw(Grid((0.0,), unit.sizes, unit.seeds))
    columns = np.concatenate([batch.labels[0], np.broadcast_to(np.eye(n), (seeds, n, n))], axis=1)
    assert isinstance(study.procedure.fit, Batched)
    batch, gather = shard(study.procedure.fit, with_arrays(batch)._replace(labels=(columns,)))
    (fits,) = map(gather, study.procedure.fit.many(batch))
    with np.errstate(over="ignore"):
        gains = {
            "test_risk": np.square(fits.test[:, 1:]).sum(axis=1).mean(axis=1),
            "train_risk": np.square(fits.train[:, 1:] - np.eye(n)).sum(axis=1).mean(axis=1),
            "constant_risk": 1 / n,
            "realised_noise": 1.0,
        }
    clean = _clean_cells(study, fits, labels)
    cells = {name: np.repeat(values, len(unit.noise), axis=0) for name, values in clean.items()}
    for level, variance in enumerate(unit.noise):
        for name, gain in gains.items() if variance else ():
            cells[name][level] += variance * gain
    lost = np.isnan(cells["test_risk"]) & (cells["status"] == "ok")
    cells["status"][lost], cells["reason"][lost] = "round_off", Status.ROUND_OFF.advice
    return cells


def _clean_cells(study: Study, fits: Fits, labels: Labels) -> Cells:
    diagnostics = {
        name: np.broadcast_to(value, fits.test.shape[:2])[:, :1]
        for name, value in fits.diagnostics.items()
    }
    return cells_of(study, [Fits(fits.test[:, :1], fits.train[:, :1], diagnostics)], labels)
