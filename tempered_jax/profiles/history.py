"""Training and test risk over the time of training (Figure 8 of the paper)."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import xarray as xr

from ..procedures import Procedure
from ..tasks import NoiseModel, Task
from .study import Metric, prepare, watched
from .sweep import run_study


def training_curves(
    procedure: Procedure,
    task: Task,
    sizes: Sequence[int] | None = None,
    noise: Sequence[float] | None = None,
    seeds: int = 5,
    seed: int = 0,
    *,
    metrics: Mapping[str, Metric] | None = None,
    noise_model: NoiseModel | None = None,
    precision: str = "float64",
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """`noise_profile` of an iterative learner, measured all along its training.

    It makes the same runs from the same arguments, but has no `average_noise`. The learner never
    sees the measurements.

    Returns:
        The profile's variables over ("noise", "n", "seed", "time"). Time is the learner's "time" if
        it reports one, else its "epochs", else a count of its steps. A run that has stopped keeps
        its last values, so `.isel(time=-1)` is the noise profile.
    """
    with jax.enable_x64(True):
        study, grid, job = prepare(
            procedure, task, sizes, noise, seeds, seed, metrics, noise_model, precision
        )
        return run_study(watched(study), grid, job, out, client, progress)
