"""What every download shares: checksums, and saying how to do it by hand."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

TIMEOUT = 10  # seconds of silence from a server


class Download(NamedTuple):
    url: str
    path: Path  # where a copy fetched by hand belongs
    sha256: str


def check_intact(download: Download) -> None:
    with download.path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != download.sha256:
        raise ValueError(
            f"{download.path} is damaged or is another file: its SHA-256 is {found}, not "
            f"{download.sha256}. Delete it, or replace it with {download.url}."
        )


def download_error(name: str, missing: Iterable[Download], cause: Exception) -> ConnectionError:
    steps = "".join(f"\n  save {download.url}\n    as {download.path}" for download in missing)
    return ConnectionError(
        f"Could not download {name}: {cause}\nCopy its .npz file into the data folder from a "
        f"machine that has it, or fetch the originals by hand and try again:{steps}"
    )
