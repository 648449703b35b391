"""The noise profile (Section 2.3 of the paper)."""

import collections
import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import xarray as xr

from ..procedures import Job, Procedure
from ..solvers.status import Reason
from ..tasks import NoiseModel, Task
from .dataset import annotate
from .distribution.workers import check_saved, open_workers, smallest
from .outlook import Outlook
from .planning import plan
from .progress import Progress
from .results import Piece, Results
from .settings import settings_of
from .storage.folder import Folder
from .study import Grid, Metric, Study, averaged, prepare

_log = logging.getLogger("tempered_jax")

_REASONS_LOGGED = 3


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
    with jax.enable_x64(True):
        study, grid, job = prepare(
            procedure, task, sizes, noise, seeds, seed, metrics, noise_model, precision
        )
        return run_study(
            averaged(study) if average_noise else study, grid, job, out, client, progress
        )


def run_study(
    study: Study, grid: Grid, job: Job, out: str | os.PathLike[str] | None, client: Any, show: bool
) -> xr.Dataset:
    """The profile of a checked study. Call it with 64-bit types switched on."""
    folder = None if out is None else Folder(out, settings_of(study))
    with contextlib.nullcontext() if folder is None else folder.locked():
        saved = list(folder.pieces()) if folder else []
        results = Results(grid, saved)
        with _advice_on_resuming(results, folder):
            frame = _complete(results, saved, study, job, folder, client, show)
            profile = results.profile(frame)
            _point_out_trouble(profile.isel(time=-1, missing_dims="ignore"), results)
            return folder.finish(results, profile) if folder else profile


def _complete(
    results: Results,
    saved: list[Piece],
    study: Study,
    job: Job,
    folder: Folder | None,
    client: Any,
    show: bool,
) -> xr.Dataset:
    """Run the cells that `results` lacks. Returns the rest of the profile: settings and theory."""
    grid, done = results.grid, int(results.finished.sum())
    with (
        Progress(study.procedure.name, done, grid.cells, show=show) as progress,
        open_workers(study, folder, client) as workers,
    ):
        progress.detail = "waiting for a worker"
        machine = smallest(machines := workers.machines())
        progress.title = f"{study.procedure.name} on {machine.device}"
        if folder:
            progress.detail = "checking the saved cells"
            check_saved(study, folder, saved, workers)
        units = results.left_of(plan(study, grid, job, machine)) if done < grid.cells else []
        frame = annotate(xr.Dataset(coords=grid.coords), study, job)
        if folder and (units or not folder.is_read_only):
            folder.begin(frame)
        outlook = Outlook(progress, units, len(grid.noise), len(machines))
        if show and units:
            outlook.begin(
                study, job, [p for p in saved if p.device == machine.device], workers.call
            )
        for piece in workers.run(units, lambda detail: setattr(progress, "detail", detail)):
            if folder:
                folder.save(piece)
            _show_new_errors(piece, results)
            results.add(piece)
            outlook.finish(piece)
    return frame


def _show_new_errors(piece: Piece, results: Results) -> None:
    """Their text goes to the terminal once, and no further."""
    reasons = piece.cells["reason"]
    for reason in reasons.flat:
        if isinstance(reason, Reason) and reason not in results.errors:
            results.errors[str(reason)] = reason.message
            _log.warning("At %s:\n%s", piece.unit.label, reason.traceback)
    for cells in filter(None, (piece.cells, piece.history)):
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


def _point_out_trouble(profile: xr.Dataset, results: Results) -> None:
    reasons = collections.Counter(filter(None, profile["reason"].values.flat))
    if not results.finished.any():
        reason = reasons.most_common(1)[0][0]
        raise ValueError(f"The learner failed in every cell. {results.errors.get(reason, reason)}")
    for reason, count in reasons.most_common(_REASONS_LOGGED):
        _log.warning("%d of %d cells: %s", count, profile["reason"].size, reason)
    if len(results.versions) > len(dict(results.versions)):
        _log.warning("The cells come from several package versions: %s", profile.attrs["packages"])
