"""From data and models to a report."""

import logging
import os
from collections.abc import Callable, Collection, Sequence

import xarray as xr

from ..forecasts import with_kernel_theory
from ..procedures.contract import origin
from ..profiles import noise_profile
from ..tasks import Task
from .catalogue import sample_inputs
from .findings import Finding
from .folders import arrange
from .layout import REMEDIES
from .readings import typical, usual_noise
from .remedies import Trial, remedy_for, trial_size
from .report import Report
from .sweeps import Models, Sweep, plan_sweeps

_log = logging.getLogger("tempered_jax")


def assess(
    models: Models,
    task: Task,
    sizes: Sequence[int] | None = None,
    noise: Sequence[float] | None = None,
    seeds: int | None = None,
    seed: int = 0,
    *,
    raw: bool | Collection[str] = False,
    remedies: bool = True,
    out: str | os.PathLike[str] | None = None,
) -> Report:
    """Measure, diagnose, forecast and try a remedy: all that the `diagnose` command does.

    Args:
        models: A built-in learner's name, a procedure, a scikit-learn estimator or a function
            `(key, x, y, x_test)`. A list of them, or a dict by name, is compared on the same draws.
        sizes: As in `noise_profile`, like `noise` and `seed`.
        seeds: By default 5, or up to 60 where the data set is small.
        raw: Whether the models get a table's rows as a DataFrame, or the names of those that do.
        remedies: Whether to try a tuned ridge, a larger k or early stopping, at one size.
        out: A folder for the report and the sweeps, which resume from it.
    """
    sweeps = arrange(plan_sweeps(models, task, sizes, noise, seeds, seed, raw, out))
    findings = tuple(investigate(sweep, noise_profile, remedies) for sweep in sweeps)
    report = Report(findings, task, data_notes(sweeps))
    if out is not None:
        report.save(out)
    return report


def investigate(sweep: Sweep, run: Callable[..., xr.Dataset], remedies: bool) -> Finding:
    """`run` takes the arguments of `noise_profile`, and may send the work elsewhere."""
    profile = run(*sweep.learner_and_task, **sweep.options)
    trial, remarks = None, []
    if remedies:
        try:
            trial = _try_remedy(sweep, profile, run)
        except ValueError as error:  # which must not cost the report on the model itself
            _log.warning("The remedy for %s could not be measured. %s", sweep.name, error)
            remarks.append("The remedy could not be measured.")
    try:
        profile = _with_theory(sweep, profile)
    except ValueError as error:
        _log.warning("There is no curve from theory for %s. %s", sweep.name, error)
        remarks.append("There is no curve from theory.")
    return Finding.of(sweep.name, profile, trial, *remarks)


def data_notes(sweeps: Sequence[Sweep]) -> tuple[str, ...]:
    notes = getattr(sweeps[0].task, "notes", ())
    if fed := [sweep.name for sweep in sweeps if sweep.raw]:
        notes += (
            f"For {' and '.join(fed)}, the inputs were not scaled, encoded, filled in or left out "
            "as above, but handed over as a DataFrame.",
        )
    return notes


def _with_theory(sweep: Sweep, profile: xr.Dataset) -> xr.Dataset:
    """Add Eq. 4 for kernel regression on real data, from the spectrum of a sample of the inputs."""
    (name, settings), task = origin(sweep.procedure), sweep.task
    applies = name == "kernel_regression" and task.kind == "regression"
    if not applies or "theory_risk" in profile or 0 not in profile["noise"]:
        return profile
    x = sample_inputs(task)
    known = with_kernel_theory(profile, settings["kernel"], x, settings["ridge"])["theory_risk"]
    if known.where(known["noise"] > 0).isnull().all():
        return profile
    # The theory prices only the noise, so it starts from the figure's line without it.
    start = typical(profile).sel(noise=0, drop=True) - known.sel(noise=0, drop=True)
    return profile.assign(theory_risk=known + start)


def _try_remedy(sweep: Sweep, profile: xr.Dataset, run: Callable[..., xr.Dataset]) -> Trial | None:
    size = trial_size(profile)
    if size is None or (remedy := remedy_for(sweep.procedure, size)) is None:
        return None
    levels = [level for level in (0.0, usual_noise(profile)) if level in profile["noise"]]
    out = sweep.options["out"] and sweep.options["out"] / REMEDIES / f"n{size}"
    options = {**sweep.options, "sizes": [size], "noise": levels, "out": out}
    cured = sweep._replace(procedure=remedy.procedure)
    return Trial(remedy, profile, run(*cured.learner_and_task, **options))
