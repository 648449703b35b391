"""Image data sets by name. Each is fetched once, and kept as one `.npz` file in the data folder."""

import contextlib
import difflib
import hashlib
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from .._checks import check_choice
from ..tasks.labels import checked_classes, checked_examples
from ..tasks.task import Task
from .npz import Examples, check_size, read_npz, write_npz
from .standardising import image_task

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

# CINIC-10 (Darlow et al., 2018) is not in TensorFlow Datasets (TFDS).
CINIC_URL = "https://datashare.is.ed.ac.uk/bitstream/handle/10283/3192/CINIC-10.tar.gz"
CINIC_SHA256 = "31b095acf6d75e25a9e028bae82a07a0f94ff6b00671be2802d34ac4efa81a9e"
_TIMEOUT = 10  # seconds of silence from a server
# TensorFlow's native code is not to ask a cloud metadata server for credentials, nor to chatter.
_ENVIRONMENT = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "2"}
_BATCH = 1024


class Download(NamedTuple):
    url: str
    path: Path  # where a copy fetched by hand belongs
    sha256: str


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
        others, hint = _tfds().list_builders(with_community_datasets=False), ""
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
            return _fetch_cinic(downloads)
        return _fetch_tfds(_TFDS_NAMES.get(source, source), downloads)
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


@contextlib.contextmanager
def _downloading(
    name: str, originals: list[Download], failures: tuple[type[Exception], ...]
) -> Iterator[list[Download]]:
    """Check the originals that are here, and give the others. On a failure, say where they go."""
    missing = [original for original in originals if not original.path.exists()]
    for url, path, sha256 in set(originals) - set(missing):
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != sha256:
            raise ValueError(
                f"{path} is damaged or is another file: its SHA-256 is {found}, not {sha256}. "
                f"Delete it, or replace it with {url}."
            )
    try:
        yield missing
    except Exception as error:
        if not (missing and isinstance(error, failures)):
            raise
        steps = "".join(f"\n  save {url}\n    as {path}" for url, path, _ in missing)
        raise ConnectionError(
            f"Could not download {name}: {error}\nCopy its .npz file into the data folder from a "
            f"machine that has it, or fetch the originals by hand and try again:{steps}"
        ) from error


def _fetch_cinic(downloads: Path) -> Examples:
    from .image_folders import read_archive

    path = downloads / "cinic10" / "CINIC-10.tar.gz"
    archive = Download(CINIC_URL, path, CINIC_SHA256)
    # pooch raises ValueError for a wrong checksum. It would replace such a file of the user's.
    with _downloading("cinic10", [archive], (OSError, ValueError)) as missing:
        if missing:
            import pooch

            fetch = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=_TIMEOUT)
            pooch.retrieve(CINIC_URL, CINIC_SHA256, path.name, path.parent, downloader=fetch)
    return read_archive(path)


def _tfds() -> Any:
    """An extra, and slow to import. A saved file needs none of it."""
    return importlib.import_module("tensorflow_datasets")


def _fetch_tfds(name: str, downloads: Path) -> Examples:
    """Prepare a data set, from any originals in `downloads` and by fetching the others."""
    tfds = _tfds()
    base, _, configuration = name.partition("/")
    by_hand = downloads / base
    by_hand.mkdir(parents=True, exist_ok=True)
    with (
        _off_the_cloud(),
        tempfile.TemporaryDirectory(dir=downloads, prefix=".partial-") as scratch,
    ):
        _hide_gpus()
        if configuration:
            check_choice("configuration", configuration, tfds.builder_cls(base).builder_configs)
        builder = tfds.builder(name, data_dir=scratch)
        keys = _image_and_label_keys(builder)
        _prepare(builder, by_hand)
        return _examples(builder, *keys)


@contextlib.contextmanager
def _off_the_cloud() -> Iterator[None]:
    gcs = _tfds().core.utils.gcs_utils
    was_disabled = gcs._is_gcs_disabled
    before = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
    gcs._is_gcs_disabled = True
    os.environ.update(_ENVIRONMENT)
    try:
        yield
    finally:
        gcs._is_gcs_disabled = was_disabled
        for name in _ENVIRONMENT:
            del os.environ[name]
        os.environ.update(before)


def _hide_gpus() -> None:
    import tensorflow as tf

    # This fails only if the caller's own TensorFlow code has taken the GPUs already.
    with contextlib.suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")


def _image_and_label_keys(builder: Any) -> tuple[str, str]:
    features, tfds = builder.info.features, _tfds()
    for keys in (builder.info.supervised_keys, ("image", "label")):
        if keys and all(isinstance(key, str) and key in features for key in keys[:2]):
            image, label = keys[:2]
            is_image = isinstance(features[image], tfds.features.Image)
            if is_image and isinstance(features[label], tfds.features.ClassLabel):
                return image, label
    raise ValueError(
        f"{builder.name} is not an image classification set: it has no image with one class. "
        f"Its features are: {', '.join(features.keys())}."
    )


def _prepare(builder: Any, by_hand: Path) -> None:
    listed, tfds = builder.url_infos or {}, _tfds()
    originals = [
        Download(url, by_hand / info.filename, info.checksum)
        for url, info in listed.items()
        if info.filename
    ]
    # TFDS lists the files of all configurations together, and any one of them may be enough.
    needs_all = not builder.BUILDER_CONFIGS
    sizes = [int(info.size) for info in listed.values()] or [0]
    check_size(
        f"The files of {builder.name}",
        sum(sizes) if needs_all else min(sizes),
        "Save a sample of it as a folder of images, and use from_image_folder.",
    )
    if builder.MANUAL_DOWNLOAD_INSTRUCTIONS and not any(by_hand.iterdir()):
        raise ValueError(
            f"{builder.name} must be fetched by hand. Its manual_dir is {by_hand}.\n"
            + tfds.core.utils.dedent(builder.MANUAL_DOWNLOAD_INSTRUCTIONS)
        )

    config = tfds.download.DownloadConfig(manual_dir=by_hand, try_download_gcs=False)
    mismatch = tfds.core.download.download_manager.NonMatchingChecksumError
    failures = OSError, tfds.download.DownloadError, mismatch
    with _downloading(builder.name, originals, failures) as missing:
        if missing and (needs_all or missing == originals):
            _knock(missing[0].url)
        builder.download_and_prepare(download_config=config)


def _knock(url: str) -> None:
    """Raise if the server is out of reach. TFDS would go on trying for minutes."""
    import pooch

    if url.startswith("http"):
        pooch.HTTPDownloader(timeout=_TIMEOUT)(url, None, None, check_only=True)


def _examples(builder: Any, image: str, label: str) -> Examples:
    from .image_folders import decode

    def labelled(split: str) -> list[tuple[bytes, int]]:
        if split not in builder.info.splits:
            return []
        rows = builder.as_dataset(split, decoders={image: _tfds().decode.SkipDecoding()})
        batches = rows.map(lambda row: (row[image], row[label])).batch(_BATCH).as_numpy_iterator()
        # A label that is kept secret is -1.
        return [pair for batch in batches for pair in zip(*batch, strict=True) if pair[1] >= 0]

    if "train" in builder.info.splits:
        train = labelled("train") + labelled("extra")
        test = labelled("test") or labelled("validation")
    else:
        train, test = [pair for split in builder.info.splits for pair in labelled(split)], []
    files, labels = zip(*train, *test, strict=True)
    size = builder.info.features[image].shape[:2]
    x, faults = decode(files, None if None in size else size)
    if faults:
        raise ValueError(f"{len(faults)} images of {builder.name} cannot be read: {faults}.")
    return Examples.split(x, np.array(labels), len(train))
