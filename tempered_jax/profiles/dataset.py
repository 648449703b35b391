"""Assembling cells, settings and theory into an `xarray.Dataset`."""

import json

import numpy as np
import xarray as xr

from ..procedures import Job
from .machines import package_versions, this_machine
from .scoring import Cells, blank
from .settings import describe
from .study import Grid, Study

DIMS = ("noise", "n", "seed")


class Table:
    """Variables over a grid, filled in unit by unit."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.variables: Cells = {}
        self._places = [{value: i for i, value in enumerate(axis)} for axis in grid.coords.values()]

    def locate(self, unit: Grid) -> np.ndarray:
        """Each cell's index on each axis, shaped (3, *unit.shape), and −1 outside the grid."""
        axes = zip(self._places, unit.coords.values(), strict=True)
        indices = ([place.get(value, -1) for value in axis] for place, axis in axes)
        return np.array(np.meshgrid(*indices, indexing="ij"))

    def put(self, places: np.ndarray, cells: Cells) -> None:
        for name, values in cells.items():
            if name not in self.variables:
                self.variables[name] = blank(name, self.grid.shape)
            self.variables[name][tuple(places)] = values

    def dataset(self) -> xr.Dataset:
        variables = {name: (DIMS, values) for name, values in self.variables.items()}
        return xr.Dataset(variables, self.grid.coords)


def annotate(profile: xr.Dataset, study: Study, job: Job) -> xr.Dataset:
    """Add the settings, and what theory knows. Every attribute is one that netCDF can hold."""
    procedure, task = study.procedure, study.task
    settings = {name: describe(value) for name, value in procedure.settings.items()}
    profile = profile.assign_attrs(
        procedure=f"{procedure.name}({', '.join(f'{k}={v}' for k, v in settings.items())})",
        procedure_settings=json.dumps(settings),
        task=task.name,
        task_settings=json.dumps({name: describe(value) for name, value in task.settings.items()}),
        kind=task.kind,
        loss="classification error" if task.n_classes else "mean squared error",
        noise_model="default" if study.noise_model is None else describe(study.noise_model),
        precision=study.precision,
        base_seed=study.seed,
        test_size=job.test_size,
        features=job.features,
        device=this_machine().device,
        version=package_versions()["tempered-jax"],
    )
    if study.averages_noise:
        profile.attrs["average_noise"] = "exact"
    known = {"n_classes": task.n_classes, "max_size": task.max_size, "bayes_risk": task.bayes_risk}
    profile.attrs.update({name: value for name, value in known.items() if value is not None})

    expect = getattr(procedure.fit, "theory", None)
    if expect is None or study.noise_model is not None:
        return profile
    theory = expect(task, profile["n"].values, profile["noise"].values)
    if theory is None:
        return profile
    if theory.risk is not None:
        profile["theory_risk"] = (DIMS[:2], theory.risk)
    return profile.assign_attrs(
        theory_regime=theory.regime, theory_level=theory.level, theory_reason=theory.reason
    )
