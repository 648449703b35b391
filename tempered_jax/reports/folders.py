"""Where a report's files lie, and each model's saved sweep, whatever its name and place before.

A sweep's folder carries a label, by which a later run finds it wherever it is. So one rename moves
it, and a crash between two renames loses nothing.
"""

import contextlib
import json
import re
import uuid
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from .._files import atomic_file
from ..profiles.folder import WORK, Folder, exclusive
from ..profiles.settings import Settings, digest, settings_of
from ..profiles.study import Study, prepare
from ..profiles.workers import ThisProcess, check_saved
from ..tasks.arrays import Pool
from .sweeps import Sweep

PAGE, VERDICT = "report.html", "verdict.json"
_PROFILE, _MODELS, _REMEDIES = "profile.nc", "models", "remedies"
ROW_LISTS = ("rows-to-check.csv", "rows-to-audit.csv")
_ROW_LIST = re.compile(rb"row(,line)?(,score)?\n[\d.,e+\n-]*")
_FIGURES = ("noise-profile", "learning-curves", "gains")
_LABEL = Path(WORK, "model.json")


class Label(NamedTuple):
    """A model's name, a digest of its sweep's settings, and one of its data and seed alone."""

    name: str = ""
    settings: str = ""
    draws: str = ""


class Place(NamedTuple):
    """A model's label, and the folder that holds its work, if any does."""

    label: Label
    folder: Path | None


def model_folders(top: Path, names: Sequence[str]) -> list[Path]:
    """The first model's files lie in the folder itself, where they would if it were alone."""
    return [top, *(_own_folder(top, name) for name in names[1:])]


def _own_folder(top: Path, name: str) -> Path:
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    # Names that differ only in what a file name cannot hold must still get folders of their own.
    unique = plain if plain == name else f"{plain[-48:]}-{zlib.crc32(ascii(name).encode()):08x}"
    return top / _MODELS / unique


def remedy_folder(top: Path, remedy: Sweep) -> Path:
    """It is named for its settings, so it stays put when its model moves."""
    return top / _REMEDIES / f"n{remedy.grid['sizes'][0]}-{digest(_settings(remedy))[:8]}"


def advice_file(top: Path, sweep: Sweep, pool: Pool, asked: object) -> Path:
    """It is named for all that decides it."""
    rows = (zlib.crc32(each.tobytes()) for each in (pool.audited, *pool.places.values()))
    content = [_settings(sweep), list(sweep.metrics), *rows, repr(asked), __version__]
    return top / "advice" / f"{digest(content)[:16]}.json"


def _figure_files(top: Path, names: Sequence[str]) -> list[Path]:
    stems = [home / figure for home in model_folders(top, names) for figure in _FIGURES]
    stems += [top / "comparison"] * (len(names) > 1)
    return [stem.with_suffix(suffix) for stem in stems for suffix in (".png", ".pdf")]


def remove_report(folder: Path) -> None:
    """Delete the report that was last saved here. Its verdict.json tells which figures it has."""
    try:
        models = json.loads((folder / VERDICT).read_bytes())["models"]
        names = [str(each["model"]) for each in models]
    except (OSError, ValueError, LookupError, TypeError):
        return
    for path in _figure_files(folder, names):
        with contextlib.suppress(OSError):
            if b"Matplotlib" in path.read_bytes():  # or else the user has put a file in its place
                path.unlink()
    for path in (home / name for home in model_folders(folder, names) for name in ROW_LISTS):
        with contextlib.suppress(OSError):
            if _ROW_LIST.fullmatch(path.read_bytes()):  # or else the user has written in it
                path.unlink()
    for name in (PAGE, VERDICT):
        (folder / name).unlink(missing_ok=True)


def locate(sweeps: Sequence[Sweep], top: Path) -> list[Place]:
    """Find each sweep's saved work, or refuse the folder. It changes nothing."""
    _check_for_strangers(top, [sweep.name for sweep in sweeps])
    wanted, free = list(map(_label_for, sweeps)), _labels_in(top)
    sources: dict[int, Path] = {}

    def claim(i: int, path: Path) -> None:
        sources[i] = path
        del free[path]

    # A sweep of other data, or one that no report put there, gives way to no model.
    if top in free and free[top].draws != wanted[0].draws:
        _check_resumable(sweeps[0], top)
        claim(0, top)
    # Each step is taken for all the models before the next, in case two have the same settings.
    for step in ("unchanged", "renamed", "changed"):
        for i, label in enumerate(wanted):
            for path, saved in list(free.items()):
                if i in sources:
                    break
                if step == "unchanged" and saved == label:
                    claim(i, path)
                elif step == "renamed" and saved.settings in (label.settings, ""):
                    with contextlib.suppress(ValueError):  # another function of the same name
                        _check_resumable(sweeps[i], path)
                        claim(i, path)
                elif step == "changed" and saved.name == label.name:
                    _check_resumable(sweeps[i], path)  # which passes if it holds no work
                    claim(i, path)
    return [Place(label, sources.get(i)) for i, label in enumerate(wanted)]


def arrange(places: Sequence[Place], top: Path) -> list[Place]:
    """Move the work that `locate` found to each model's own folder, and return the new places."""
    labels, sources = zip(*places, strict=True)
    homes = model_folders(top, [label.name for label in labels])
    saved = _labels_in(top)
    if list(sources) == homes and tuple(map(saved.get, homes)) == labels:
        return list(places)
    for path in saved:
        with exclusive(path):  # nothing moves under a running sweep
            pass
    moves = {old: new for old, new in zip(sources, homes, strict=True) if old and old != new}
    for home in saved.keys() & set(homes) - set(sources):  # held by a model that is not in this run
        own = _own_folder(top, saved[home].name or "earlier")
        moves[home] = _spare(top) if own in homes or own in saved else own
    if moves:
        remove_report(top)
    # Every sweep steps aside before any takes its new place, so that two can swap.
    for aside, new in [(_move(old, _spare(top)), new) for old, new in moves.items()]:
        _move(aside, new)
    for home, label in zip(homes, labels, strict=True):
        (home / WORK).mkdir(parents=True, exist_ok=True)
        with atomic_file(home / _LABEL) as file:
            file.write(json.dumps(label).encode())
    return list(map(Place, labels, homes))


def _check_for_strangers(top: Path, names: list[str]) -> None:
    """A sweep guards its own files. Where there is none, these came from somewhere else."""
    if top.exists() and not top.is_dir():
        raise ValueError(f"out must be a folder, but {top} is a file.")
    homes = model_folders(top, names)
    unguarded = [home / _PROFILE for home in homes if not (home / WORK).is_dir()]
    if not (top / WORK).is_dir():
        unguarded += [top / PAGE, top / VERDICT, *_figure_files(top, names)]
    for path in filter(Path.exists, unguarded):
        raise ValueError(
            f"{path} was not made by a run kept in that folder, and will not be overwritten. "
            "Use another folder, or move that file away."
        )


def _labels_in(top: Path) -> dict[Path, Label]:
    """A label that is missing or damaged is blank."""
    labels = {}
    for path in (top, *sorted(top.glob(f"{_MODELS}/*"))):
        if (path / WORK).is_dir():
            labels[path] = Label()
            with contextlib.suppress(OSError, ValueError, TypeError):
                labels[path] = Label(*map(str, json.loads((path / _LABEL).read_bytes())))
    return labels


def _label_for(sweep: Sweep) -> Label:
    plain = _settings(sweep._replace(raw=False))
    draws = {name: value for name, value in plain.items() if not name.startswith("procedure")}
    return Label(sweep.name, digest(_settings(sweep) if sweep.raw else plain), digest(draws))


def _spare(top: Path) -> Path:
    return top / _MODELS / f"earlier-{uuid.uuid4().hex[:8]}"


def _move(old: Path, new: Path) -> Path:
    """profile.nc travels inside the sweep's folder, so that a crash cannot strand it."""
    with contextlib.suppress(FileNotFoundError):
        (old / _PROFILE).replace(old / WORK / _PROFILE)
    new.mkdir(parents=True, exist_ok=True)
    (old / WORK).rename(new / WORK)
    if (new / WORK / _PROFILE).exists() and not (new / _PROFILE).exists():
        (new / WORK / _PROFILE).rename(new / _PROFILE)
    with contextlib.suppress(OSError):
        old.rmdir()  # only if it is empty
    return new


def _study(sweep: Sweep) -> Study:
    return prepare(*sweep.learner_and_task, **sweep.grid)[0]


def _settings(sweep: Sweep) -> Settings:
    return settings_of(_study(sweep))


def _check_resumable(sweep: Sweep, path: Path) -> None:
    """Raise the `ValueError` with which the sweep itself would refuse the folder."""
    folder = Folder(path, settings_of(study := _study(sweep)))
    folder.check()
    check_saved(study, folder, list(folder.saved()), ThisProcess(study, None))
