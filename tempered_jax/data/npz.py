"""Examples as named arrays, and the `.npz` files that hold them."""

import math
import os
import zipfile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from .._checks import check_choice
from .._files import atomic_file
from ..tasks.arrays import from_arrays
from ..tasks.labels import infer_kind
from ..tasks.task import KINDS, Task
from .messages import RefusalError, naming, parsing
from .standardising import are_images, image_task

MAX_BYTES = 8 * 2**30
_LAYOUTS = (
    ("x_train", "y_train", "x_test", "y_test"),
    ("x", "y", "x_test", "y_test"),
    ("x_train", "y_train"),
    ("x", "y"),
)


class Examples(NamedTuple):
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray | None = None
    y_test: np.ndarray | None = None

    @classmethod
    def split(cls, x: np.ndarray, y: np.ndarray, n_train: int) -> Self:
        """The first `n_train` rows for training, and any others for testing."""
        if n_train == len(x):
            return cls(x, y)
        return cls(x[:n_train], y[:n_train], x[n_train:], y[n_train:])


def from_npz(
    path: str | os.PathLike[str], kind: str | None = None, *, normalise: bool = True
) -> Task:
    """A task from a file that `np.savez` wrote, of at most 8 GiB once unpacked.

    It holds `x` and `y`, or `x_train` and `y_train`, and perhaps `x_test` and `y_test`, in any
    letter case. Inputs of type uint8 with three or four axes are images, and are treated as `load`
    treats them. Any other inputs are used as given.

    Args:
        kind: "regression" or "classification". Left out, it is classification if the labels are
            text, booleans, one-hot rows or a few whole numbers that are not counts.
        normalise: For images, as in `load`.
    """
    if kind is not None:
        check_choice("kind", kind, KINDS)
    path = Path(path).expanduser()
    examples = read_npz(path)
    labels = {"y_train": examples.y_train, "y_test": examples.y_test}
    if kind != "regression" and all(_is_one_hot(y) for y in labels.values() if y is not None):
        numbers = {name: y.argmax(axis=1) for name, y in labels.items() if y is not None}
        examples, kind = examples._replace(**numbers), "classification"
    kind = kind or infer_kind(examples.y_train)
    with naming(path):
        if are_images(examples.x_train):
            return image_task(examples, path.stem, normalise, kind)
        return from_arrays(*examples, kind, name=path.stem)


def _is_one_hot(y: np.ndarray) -> bool:
    if y.ndim != 2 or y.shape[1] < 2 or y.dtype.kind not in "biuf":
        return False
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def check_size(what: object, size: int, advice: str) -> None:
    """Refuse `size` bytes of examples if that is over the limit."""
    if size > MAX_BYTES:
        raise RefusalError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB. {advice}"
        )


def read_npz(path: Path) -> Examples:
    """The examples in a file. Arrays with other names are not read, and nothing is unpickled."""
    if not path.is_file():
        raise ValueError(f"There is no file at {path}.")
    with parsing("an .npz file", path), zipfile.ZipFile(path) as archive:
        members = _example_members(path, archive.namelist())
        size = sum(_declared_size(path, archive, member) for member in members)
        check_size(path, size, "Save a random sample of the rows.")
        return Examples(*(_read_array(archive, member) for member in members))


def write_npz(path: Path, examples: Examples) -> None:
    """Write the file whole or not at all, however many processes try at once."""
    arrays = {name: array for name, array in examples._asdict().items() if array is not None}
    with atomic_file(path) as file:
        np.savez(file, **arrays)


def _example_members(path: Path, members: list[str]) -> list[str]:
    names = [member.removesuffix(".npy") for member in members]
    lowered = [name.lower() for name in names]
    found = sorted(name for name in lowered if any(name in layout for layout in _LAYOUTS))
    for layout in _LAYOUTS:
        if found == sorted(layout):
            return [members[lowered.index(name)] for name in layout]
    raise RefusalError(
        f"{path} must hold either x and y or x_train and y_train, with both x_test and y_test or "
        f"neither, but its arrays are: {', '.join(names) or 'none'}. "
        "Name them when you save: np.savez(path, x=inputs, y=labels)."
    )


def _declared_size(path: Path, archive: zipfile.ZipFile, member: str) -> int:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise RefusalError(
            f"{member.removesuffix('.npy')} in {path} holds pickled Python objects, which are "
            "unsafe to read. Save it again after .astype(float), or .astype(str) for text labels."
        )
    return math.prod(shape) * dtype.itemsize


def _read_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    with archive.open(member) as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        # zipfile compares the checksum only on reaching the end.
        if file.read(1):
            raise ValueError(f"{member} is longer than its header says")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
