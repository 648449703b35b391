"""The noise profile (Section 2.3 of the paper)."""

import collections
import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import xarray as xr

from ..procedures import Job, Procedure
from ..solvers.status import Reason
from ..tasks import NoiseModel, Task
from .folder import Folder
from .planning import plan
from .progress import Outlook, Progress
from .results import Results, frame_of
from .settings import digest, settings_of
from .study import Grid, Metric, Study, prepare
from .units import UnitResult
from .workers import check_saved, open_workers, smallest

_log = logging.getLogger("tempered_jax")

_REASONS_LOGGED = 3

type Out = str | os.PathLike[str] | None
type Known = dict[str, list[UnitResult]]
"""Units that need no replay, by their settings. A larger size may change those, as in a solver."""


def noise_profile(
    procedure: Procedure | Callable[..., Any],
    task: Task,
    sizes: Sequence[int] | None = None,
    noise: Sequence[float] | None = None,
    seeds: int = 5,
    seed: int = 0,
    *,
    metrics: Mapping[str, Metric] | None = None,
    noise_model: NoiseModel | None = None,
    average_noise: bool = False,
    precision: str = "float64",
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Train on noisy labels and test on clean ones, at every noise level, size and seed.

    Args:
        procedure: From `procedures`, or your own function `(key, x, y, x_test) -> predictions`.
        sizes: Numbers of training examples. By default, seven up to 4,096 or all the data.
        noise: Variances of added noise in regression, or shares of labels changed in
            classification. Include 0: the verdict compares against the clean run.
        seeds: How many independent repeats to run.
        seed: Decides every random draw.
        metrics: Functions `(labels, predictions) -> number` to record beside the risk, by name.
        noise_model: Your own noise, as a function `(key, y, level) -> noisy labels`.
        average_noise: For a regression learner that is linear in the labels, give each risk's
            exact mean over the Gaussian noise. Seeds then differ only in their inputs.
        precision: "float32" is quicker, above all on a small GPU, but more fits are singular in
            it. Networks train in their own type either way.
        out: A folder that keeps each unit of work as it ends, and at last `profile.nc`. The same
            call again, or one with more sizes, levels or seeds, runs only the missing cells.
        client: A `dask.distributed.Client`, whose workers then do the work.
        progress: Whether work that lasts over a few seconds shows how far it is.

    Returns:
        A dataset over ("noise", "n", "seed") with `test_risk`, `train_risk` and more. A cell that
        could not be computed rightly is NaN, and `reason` says why.
    """
    arguments = procedure, task, sizes, noise, seeds, seed, metrics, noise_model, precision
    return _run(*prepare(*arguments, average_noise=average_noise), out, client, progress)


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
    arguments = procedure, task, sizes, noise, seeds, seed, metrics, noise_model, precision
    return _run(*prepare(*arguments, curves=True), out, client, progress)


def growing_profile(out: Out, client: Any, progress: bool) -> Callable[..., xr.Dataset]:
    """`noise_profile` for a grid that grows from call to call. It runs no cell twice."""
    known: Known = {}
    return lambda *asked, **more: _run(*prepare(*asked, **more), out, client, progress, known)


@jax.enable_x64(True)
def _run(
    study: Study,
    grid: Grid,
    job: Job,
    out: Out,
    client: Any,
    show: bool,
    known: Known | None = None,
) -> xr.Dataset:
    with (
        Progress(study.procedure.name, total=grid.cells, show=show) as progress,
        started(study, grid, job, out, client, progress, True, known) as finish,
    ):
        return finish()


@contextlib.contextmanager
def started(
    study: Study,
    grid: Grid,
    job: Job,
    out: Out,
    client: Any,
    progress: Progress,
    is_alone: bool = False,
    known: Known | None = None,
) -> Iterator[Callable[[], xr.Dataset]]:
    """Hold the folder and hand out the missing units. The function given sees them to their end.

    A sweep that `is_alone` says how long it has left, and raises an error if every cell fails.
    """
    settings = {} if out is None and known is None else settings_of(study)
    folder = None if out is None else Folder(out, settings)
    with contextlib.nullcontext() if folder is None else folder.locked():
        saved = [] if known is None else known.setdefault(digest(settings), [])
        unchecked = list(folder.saved()) if folder and not saved else []
        saved += unchecked
        results, errors = Results(grid, saved), dict[str, str]()
        progress.done += (done := int(results.finished.sum()))
        with _advice_on_resuming(results, folder), open_workers(study, folder, client) as workers:
            progress.detail = "waiting for a worker"
            machine = smallest(machines := workers.machines())
            progress.title = f"{study.procedure.name} on {machine.device}"
            if folder:
                progress.detail = "checking the saved cells"
                check_saved(study, folder, unchecked, workers)
            progress.detail = "planning"
            planned = functools.partial(plan, grid=grid, job=job, machine=machine)
            units = results.left_of(workers.call(planned)) if done < grid.cells else []
            frame = frame_of(study, grid, job)
            if folder and folder.is_read_only and units:
                raise ValueError(
                    f"{folder.path} is read-only, and lacks {grid.cells - done} of these cells. "
                    "Copy it to add them, or open it as it is with load_profile."
                )
            if folder and not folder.is_read_only:
                folder.begin(frame)
            outlook = Outlook(progress, units, len(grid.noise), len(machines))
            if is_alone and progress.is_shown and units and known is None:
                alike = [result for result in saved if result.device == machine.device]
                outlook.begin(study, job, alike, workers.call)
            arriving = workers.run(units, lambda detail: setattr(progress, "detail", detail))

            def finish() -> xr.Dataset:
                for result in arriving:
                    if folder:
                        folder.save(result)
                    _show_new_errors(result, errors)
                    results.add(result)
                    saved.append(result)
                    progress.done += result.unit.cells
                    if is_alone:
                        outlook.finish(result)
                profile = results.profile(frame)
                last = profile.isel(time=-1, missing_dims="ignore")
                _point_out_trouble(last, results, errors, is_alone)
                return folder.finish(results, profile) if folder else profile

            yield finish


def _show_new_errors(result: UnitResult, errors: dict[str, str]) -> None:
    """Their text goes to the terminal once, and to `errors`, but never into the profile."""
    for reason in result.cells["reason"].flat:
        if isinstance(reason, Reason) and reason not in errors:
            errors[str(reason)] = reason.message
            _log.warning("At %s:\n%s", result.unit.label, reason.traceback)
    for cells in filter(None, (result.cells, result.history)):
        cells["reason"] = cells["reason"].astype(str).astype(object)


@contextlib.contextmanager
def _advice_on_resuming(results: Results, folder: Folder | None) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        if folder is None:
            error.add_note("Nothing was saved. Give `out` a folder to make a sweep resumable.")
            raise
        advice = (
            f"{results.finished.sum()} of {results.grid.cells} cells are safe in {folder.path}. "
            "Run the same command again to resume."
        )
        if isinstance(error, KeyboardInterrupt):
            error.add_note(advice)
            raise
        message = f"The sweep stopped: {str(error).removeprefix(f'[Errno {error.errno}] ')}"
        message = f"{message.rstrip('.')}. {advice}"
        raise (OSError(error.errno, message) if error.errno else OSError(message)) from error


def _point_out_trouble(
    profile: xr.Dataset, results: Results, errors: dict[str, str], is_alone: bool
) -> None:
    reasons = collections.Counter(filter(None, profile["reason"].values.flat))
    if is_alone and not results.finished.any():
        reason = reasons.most_common(1)[0][0]
        raise ValueError(f"The learner failed in every cell. {errors.get(reason, reason)}")
    for reason, count in reasons.most_common(_REASONS_LOGGED):
        _log.warning("%d of %d cells: %s", count, profile["reason"].size, reason)
    if len(results.versions) > len(dict(results.versions)):
        _log.warning("The cells come from several package versions: %s", profile.attrs["packages"])
