"""Image data sets by name, each kept as one `.npz` file in the data folder."""

import difflib
import importlib.util
import os
from pathlib import Path

import numpy as np
import platformdirs

from ...tasks.labels import checked_classes, checked_examples
from ...tasks.task import Task
from ..storage import Examples, read_npz, write_npz
from . import cinic
from .pixels import image_task

# The paper's binary versions (Appendix C.1): the classes that become 0, and those that become 1.
_BINARY = {
    "mnist-binary": ((0, 2, 4, 6, 8), (1, 3, 5, 7, 9)),
    "cifar10-binary": ((2, 3, 4, 5), (0, 1, 8, 9)),  # animals but frog and horse; vehicles
    "svhn-binary": ((0,), (1,)),
}
DATA_SETS = ("mnist", "cifar10", "svhn", "cinic10", *_BINARY)
_TFDS_NAMES = {"svhn": "svhn_cropped"}
_EXTRA = (
    "the datasets extra, under Python 3.14 since TensorFlow has no build for 3.15: add "
    '`--python 3.14 --extra datasets` to `uv run`, or run `pip install ".[datasets]"` in 3.14'
)


def load(name: str, data_dir: str | os.PathLike[str] | None = None, normalise: bool = True) -> Task:
    """An image data set, as a classification task with float32 inputs of shape (N, H, W, C).

    It is read from `<name>.npz` in the data folder. If that file is missing, it is fetched once,
    which needs the `datasets` extra.

    Args:
        name: "mnist", "cifar10" or "svhn", each also with "-binary"; "cinic10"; or any image
            classification set of TensorFlow Datasets, such as "fashion_mnist" or "emnist/letters".
        data_dir: The data folder. By default `$TEMPERED_JAX_DATA`, or else your cache folder.
        normalise: Give each channel mean 0 and variance 1 over the training images. If false,
            pixels run from 0 to 1.
    """
    if not isinstance(name, str):
        raise TypeError(f'name must be text, such as "mnist", not {name!r}.')
    source = name.removesuffix("-binary") if name in _BINARY else name
    path = _data_folder(data_dir) / f"{source.replace('/', '-')}.npz"
    if not path.exists():
        _check_name(name, path.parent)
        write_npz(path, _fetch(source, path))
    try:
        examples = read_npz(path)
        if name in _BINARY:
            examples = _binary(examples, *_BINARY[name])
        return image_task(examples, name, normalise)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot load {name}. {error} Replace {path}, or delete it to have it fetched again."
        ) from error


def _data_folder(data_dir: str | os.PathLike[str] | None) -> Path:
    if data_dir is None:
        cache = platformdirs.user_cache_dir("tempered-jax", appauthor=False)
        data_dir = os.environ.get("TEMPERED_JAX_DATA") or cache
    folder = Path(data_dir).expanduser()
    if folder.is_file():
        raise ValueError(f"data_dir must be a folder, but {folder} is a file.")
    return folder


def _check_name(name: str, folder: Path) -> None:
    if name in DATA_SETS:
        return
    others, hint = [], f", which need {_EXTRA}"
    if importlib.util.find_spec("tensorflow_datasets"):
        from . import tfds

        others, hint = tfds.names(), ""
    if name.partition("/")[0] in others:
        return
    known = {*DATA_SETS, *others, *(path.stem for path in folder.glob("*.npz"))}
    near = " or ".join(map(repr, difflib.get_close_matches(name.lower(), known)))
    raise ValueError(
        f"Unknown data set {name!r}.{f' Did you mean {near}?' if near else ''} The choices are "
        f"{', '.join(DATA_SETS)}, the .npz files in {folder}, and the image classification sets "
        f"of TensorFlow Datasets{hint}."
    )


def _fetch(source: str, path: Path) -> Examples:
    downloads = path.parent / "downloads"
    try:
        if source == "cinic10":
            return cinic.fetch(downloads)
        from . import tfds

        return tfds.fetch(_TFDS_NAMES.get(source, source), downloads)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"There is no {path}, and it cannot be fetched: {error}. Copy it from a machine that "
            f"has it, or install {_EXTRA}."
        ) from error


def _binary(examples: Examples, zeros: tuple[int, ...], ones: tuple[int, ...]) -> Examples:
    def two_classes(x: np.ndarray, y: np.ndarray, suffix: str) -> tuple[np.ndarray, np.ndarray]:
        x, y = checked_examples(x, y, suffix)
        kept = np.isin(checked_classes(f"y{suffix}", y, 10), zeros + ones)
        return x[kept], np.isin(y[kept], ones).astype(int)

    train = two_classes(examples.x_train, examples.y_train, "_train")
    if examples.x_test is None or examples.y_test is None:
        return Examples(*train)
    return Examples(*train, *two_classes(examples.x_test, examples.y_test, "_test"))
