"""Images kept one folder a class, on disk or in a tar archive."""

import os
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

import numpy as np

from ..._checks import check_count
from ...tasks.task import Task
from ..storage import Examples
from .decoding import Encoded, Size, decode
from .layout import is_hidden, is_image, label_images
from .pixels import image_task

_FAULTS_SHOWN = 10


def from_image_folder(
    path: str | os.PathLike[str],
    size: int | tuple[int, int] | None = None,
    *,
    normalise: bool = True,
    skip_unreadable: bool = False,
) -> Task:
    """A classification task from `<class>/<image>` or `{train,test}/<class>/<image>` files.

    Classes are numbered in the sorted order of their names. The images are held in memory at a
    byte a pixel and channel, up to 8 GiB, and are drawn as `load` draws them.

    Args:
        size: A side, or (height, width). Each image is scaled to cover it and cropped about its
            centre. By default, images that share one size of at most 128 pixels a side keep it,
            and others get their median size, shrunk to at most 64 pixels a side.
        normalise: As in `load`.
        skip_unreadable: Leave out files that cannot be decoded, instead of stopping to name them.
    """
    shape = None if size is None else _checked_size(size)
    root = Path(path).expanduser()
    if not root.is_dir():
        raise ValueError(f"path must be a folder of images, but there is no folder at {root}.")
    files = {PurePath(file.relative_to(root)): file for file in _visible_files(root)}
    try:
        examples = _examples(files, shape, skip_unreadable)
        return image_task(examples, root.resolve().name, normalise)
    except ValueError as error:
        raise ValueError(f"In {root}: {error}") from error


def read_archive(path: Path) -> Examples:
    """The examples in a tar archive. It is read in one pass, and nothing is unpacked to disk."""
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                files[PurePath(member.name)] = file.read()
    x, y, x_test, y_test = _examples(files, size=None, skip_unreadable=False)
    names = np.unique(y if y_test is None else [*y, *y_test])
    numbers = None if y_test is None else names.searchsorted(y_test)
    return Examples(x, names.searchsorted(y), x_test, numbers)


def _checked_size(size: int | tuple[int, int]) -> Size:
    if np.shape(size) not in [(), (2,)]:
        raise ValueError(f"size must be one side or (height, width), but got {size}.")
    height, width = (check_count("size", side) for side in np.broadcast_to(size, 2).tolist())
    return height, width


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file below a folder. Links are followed, except back to a folder on the way here."""
    trail = (*above, folder.resolve())
    for entry in folder.iterdir():
        if is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in trail:
            yield from _visible_files(entry, trail)


def _examples(
    files: Mapping[PurePath, Encoded], size: Size | None, skip_unreadable: bool
) -> Examples:
    train, test = label_images(filter(is_image, files))
    labelled = train | test
    paths = list(labelled)
    x, faults = decode([files[path] for path in paths], size)
    n_train = len(train) - sum(index < len(train) for index in faults)
    if faults and not (skip_unreadable and n_train):
        skip = ", or pass skip_unreadable=True" if n_train else ""
        shown = "".join(f"\n  {paths[i]}: {faults[i]}" for i in sorted(faults)[:_FAULTS_SHOWN])
        raise ValueError(
            f"{len(faults):,} of the {len(paths):,} images cannot be read. "
            f"Repair or remove them{skip}.{shown}"
        )
    y = np.array(list(labelled.values()))
    if faults:
        x, y = np.delete(x, list(faults), axis=0), np.delete(y, list(faults))
    return Examples.split(x, y, n_train)
