"""Giving each model's saved sweep its place, whatever the models were called and ordered before.

A sweep is known by its settings. It moves by renames alone, and no measurement is ever deleted.
"""

import contextlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import jax

from .._files import atomic_file
from ..procedures import from_function
from ..profiles.folder import WORK, Folder
from ..profiles.settings import Settings, settings_of
from ..profiles.study import Study, prepare
from ..profiles.workers import ThisProcess, check_saved
from .layout import MODELS, PAGE, REMEDIES, VERDICT, figure_files, model_folder, remove_report
from .sweeps import Sweep

_OWNER = Path(WORK, "model.json")  # the folder in models/ to which the top sweep would give way
_JOURNAL = ".moves.json"


def arrange(sweeps: Sequence[Sweep], dry_run: bool = False) -> list[Sweep]:
    """Move saved work to each sweep's `out`, or raise before anything has changed.

    A dry run moves nothing, and returns sweeps that look for their work where it lies now.
    """
    homes = [sweep.options["out"] for sweep in sweeps]
    if (top := homes[0]) is None:
        return list(sweeps)
    if not dry_run and (top / _JOURNAL).exists():
        with _locked(top):
            _follow_journal(top)
    _check_for_strangers(top, [sweep.name for sweep in sweeps])
    sources = _find_work(sweeps, top)
    if dry_run:
        return [
            sweep._replace(options={**sweep.options, "out": source})
            for sweep, source in zip(sweeps, sources, strict=True)
        ]
    moves = {old: new for old, new in zip(sources, homes, strict=True) if old and old != new}
    for home in homes:
        if home not in sources and (home / WORK).is_dir():
            moves[home] = _spare_folder(top, _owner(top) if home == top else home.name, homes)
    owner = _folder_name(sweeps[0])
    if moves or _owner(top) != owner:
        with _locked(top):
            if moves:
                remove_report(top)
                if sources[0]:  # so that it has its record as soon as it reaches the top
                    _write(sources[0] / _OWNER, owner)
                _write(top / _JOURNAL, _renames(top, moves))
                _follow_journal(top)
            _write(top / _OWNER, owner)
    return list(sweeps)


def _check_for_strangers(top: Path, names: list[str]) -> None:
    """A sweep guards its own files. Where there is none, these came from somewhere else."""
    for path in (top / PAGE, top / VERDICT, *figure_files(top, names)):
        if path.exists() and not (top / WORK).is_dir():
            raise ValueError(
                f"{path} was not made by a run kept in that folder, and will not be "
                "overwritten. Use another folder, or move that file away."
            )


def _find_work(sweeps: Sequence[Sweep], top: Path) -> list[Path | None]:
    """For each sweep, the folder that it can resume from, if there is one."""
    settings = [_settings(sweep) for sweep in sweeps]
    held = [path for path in (top, *sorted(top.glob(f"{MODELS}/*"))) if _holds_work(path)]
    if top in held and _owner(top) is None:  # not placed by a report, so not for one to move
        Folder(top, settings[0]).check()

    homes = [sweep.options["out"] for sweep in sweeps]
    sources: list[Path | None] = [None] * len(sweeps)
    # Each model claims the work under its own name first, in case two have the same settings.
    names = [_folder_name(sweep) for sweep in sweeps]
    owner = _owner(top) or names[0]
    named = [(i, top if name == owner else top / MODELS / name) for i, name in enumerate(names)]
    for i, path in [*named, *itertools.product(range(len(sweeps)), held)]:
        is_free = sources[i] is None and path in held and path not in sources
        if not is_free or _refusal(path, settings[i]):
            continue
        if (i, path) in named or _comes_out_again(sweeps[i], Folder(path, settings[i])):
            sources[i] = path

    for i, home in enumerate(homes):
        is_namesake = i or owner == names[0]
        if home not in sources and (
            not (home / WORK).is_dir() or (sources[i] is None and is_namesake)
        ):
            Folder(home, settings[i]).check()  # a changed model, or someone else's profile.nc
            sources[i] = sources[i] or home
    if top in held and top not in sources:
        _check_same_draws(sweeps[0], top)
    return sources


def _check_same_draws(sweep: Sweep, top: Path) -> None:
    """Only a sweep with the same data and seed gives way to another model."""
    saved = Folder(top, {})._saved_settings()
    assert isinstance(saved, dict)
    forms = [False, True] if getattr(sweep.task, "row_numbers", None) else [False]
    stand_in = sweep._replace(procedure=from_function(print))
    refusals = []
    for raw in forms:
        wanted = _settings(stand_in._replace(raw=raw))
        model = {name: saved[name] for name in saved if name.startswith("procedure")}
        draws = {name: wanted[name] for name in wanted if not name.startswith("procedure")}
        refusals.append(_refusal(top, model | draws))
    if refusals[0] and refusals[-1]:
        raise min(filter(None, refusals), key=lambda error: len(str(error)))


def _study(sweep: Sweep) -> Study:
    grid = {name: value for name, value in sweep.options.items() if name != "out"}
    return prepare(*sweep.learner_and_task, **grid, metrics=None, noise_model=None)[0]


def _settings(sweep: Sweep) -> Settings:
    with jax.enable_x64(True):
        return settings_of(_study(sweep))


def _comes_out_again(sweep: Sweep, folder: Folder) -> bool:
    """Settings alone do not tell two functions of one name apart."""
    with jax.enable_x64(True), contextlib.suppress(ValueError):
        study = _study(sweep)
        check_saved(study, folder, list(folder.saved()), ThisProcess(study, None))
        return True
    return False


def _holds_work(path: Path) -> bool:
    saved = Folder(path, {})._saved_settings() if (path / WORK).is_dir() else None
    return saved is not None and Folder(path, saved)._holds_work()


def _refusal(path: Path, settings: Settings) -> ValueError | None:
    try:
        Folder(path, settings).check()
    except ValueError as error:
        return error
    return None


def _folder_name(sweep: Sweep) -> str:
    return model_folder(Path(), 1, sweep.name).name


def _owner(top: Path) -> str | None:
    return Path(json.loads(path.read_bytes())).name if (path := top / _OWNER).is_file() else None


def _spare_folder(top: Path, name: str | None, taken: list[Path]) -> Path:
    path = top / MODELS / (name or "earlier")
    is_free = path not in taken and not (path / WORK).exists()
    return path if is_free else path.with_name(f"{path.name}-{uuid.uuid4().hex[:8]}")


def _renames(top: Path, moves: dict[Path, Path]) -> list[list[str]]:
    """Every sweep steps aside before any takes its new place, so that two can swap."""
    aside, back = [], []
    for old, new in moves.items():
        stop = top / MODELS / f"moving-{uuid.uuid4().hex[:8]}"
        remedies = [work.parent.relative_to(old) for work in old.glob(f"{REMEDIES}/*/{WORK}")]
        for part in (*remedies, Path("profile.nc"), Path(WORK)):
            aside.append((old / part, stop / part))
            back.append((stop / part, new / part))
    return [[path.relative_to(top).as_posix() for path in pair] for pair in aside + back]


def _follow_journal(top: Path) -> None:
    """Strike off each rename once it is made, so that the next run can finish after a crash."""
    renames = json.loads((top / _JOURNAL).read_bytes())
    if any(Path(path).anchor or ".." in Path(path).parts for pair in renames for path in pair):
        raise ValueError(f"{top / _JOURNAL} names files outside its folder. Delete it.")
    while renames:
        old, new = (top / path for path in renames.pop(0))
        if old.exists() and not new.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
        with contextlib.suppress(OSError):
            os.removedirs(old.parent)  # only while they are empty, which the top never is
        _write(top / _JOURNAL, renames)
    (top / _JOURNAL).unlink()


@contextlib.contextmanager
def _locked(top: Path) -> Iterator[None]:
    homes = [top, *top.glob(f"{MODELS}/*")]
    with contextlib.ExitStack() as locks:
        for home, within in itertools.product(homes, ("", f"{REMEDIES}/*/")):
            for lock in home.glob(f"{within}{WORK}/lock"):
                try:
                    locks.enter_context(filelock.FileLock(lock, timeout=0))
                except filelock.Timeout:
                    raise BlockingIOError(
                        f"Another process is running a sweep in {top}. Wait for it to end, or use "
                        "another folder."
                    ) from None
        if os.name == "nt":  # which cannot rename a folder that holds an open file
            locks.close()
        yield


def _write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(json.dumps(content).encode())
