"""Examples as named arrays, and the `.npz` files that hold them."""

import contextlib
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from .._files import atomic_file

MAX_BYTES = 8 * 2**30
_LAYOUTS = (
    ("x_train", "y_train", "x_test", "y_test"),
    ("x", "y", "x_test", "y_test"),
    ("x_train", "y_train"),
    ("x", "y"),
)
# What zipfile and NumPy raise for bytes that they cannot make sense of.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
    *(EOFError, OSError, RuntimeError, SyntaxError, ValueError),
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


def check_size(what: object, size: int, mend: str) -> None:
    """Refuse `size` bytes of examples if that is over the limit."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES / 2**30:g} GiB. {mend}"
        )


def read_npz(path: Path) -> Examples:
    """The examples in a file. Arrays with other names are not read, and nothing is unpickled."""
    if not path.is_file():
        raise ValueError(f"There is no file at {path}.")
    with _parsing(path):
        archive = zipfile.ZipFile(path)
    with archive:
        members = _example_members(path, archive.namelist())
        size = sum(_declared_size(path, archive, member) for member in members)
        check_size(path, size, "Save a random sample of the rows.")
        with _parsing(path):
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
    raise ValueError(
        f"{path} must hold either x and y or x_train and y_train, with both x_test and y_test or "
        f"neither, but its arrays are: {', '.join(names) or 'none'}. "
        "Name them when you save: np.savez(path, x=inputs, y=labels)."
    )


@contextlib.contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not an .npz file ({error}).") from error


def _declared_size(path: Path, archive: zipfile.ZipFile, member: str) -> int:
    with _parsing(path), archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError(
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
