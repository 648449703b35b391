"""Which files make up a saved report, and where they lie."""

import contextlib
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

PAGE = "report.html"
VERDICT = "verdict.json"
MODELS = "models"
REMEDIES = "remedies"


def model_folder(folder: Path, place: int, name: str) -> Path:
    """The first model's files lie in the folder itself, where they would if it were alone."""
    if not place:
        return folder
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    # Names that differ only in what a file name cannot hold must still get folders of their own.
    unique = plain if plain == name else f"{plain[-48:]}-{zlib.crc32(ascii(name).encode()):08x}"
    return folder / MODELS / unique


def figure_stems(folder: Path, names: Sequence[str]) -> list[Path]:
    """Each model's noise profile, then each one's learning curves, then any comparison."""
    homes = [model_folder(folder, place, name) for place, name in enumerate(names)]
    stems = [home / figure for figure in ("noise-profile", "learning-curves") for home in homes]
    return stems + [folder / "comparison"] * (len(names) > 1)


def figure_files(folder: Path, names: Sequence[str]) -> list[Path]:
    return [stem.with_suffix(x) for stem in figure_stems(folder, names) for x in (".png", ".pdf")]


def remove_report(folder: Path) -> None:
    """Delete the report that was last saved here. Its verdict.json tells which figures it has."""
    try:
        names = [
            str(each["model"]) for each in json.loads((folder / VERDICT).read_bytes())["models"]
        ]
    except (OSError, ValueError, LookupError, TypeError):
        return
    for path in figure_files(folder, names):
        with contextlib.suppress(OSError):
            if b"Matplotlib" in path.read_bytes():  # or else the user has put a file in its place
                path.unlink()
    for name in (PAGE, VERDICT):
        (folder / name).unlink(missing_ok=True)
