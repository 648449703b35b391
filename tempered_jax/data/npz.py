"""A task from your own `.npz` file."""

import os
from pathlib import Path

import numpy as np

from .._checks import check_choice
from ..tasks.arrays import from_arrays
from ..tasks.labels import infer_kind
from ..tasks.task import KINDS, Task
from .images.pixels import are_images, image_task
from .storage import read_npz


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
    try:
        if are_images(examples.x_train):
            return image_task(examples, path.stem, normalise, kind)
        return from_arrays(*examples, kind, name=path.stem)
    except (TypeError, ValueError) as error:
        raise type(error)(f"In {path}: {error}") from error


def _is_one_hot(y: np.ndarray) -> bool:
    if y.ndim != 2 or y.shape[1] < 2 or y.dtype.kind not in "biuf":
        return False
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())
