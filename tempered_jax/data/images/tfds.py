"""Image classification sets from TensorFlow Datasets (TFDS)."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pooch
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError

from ..._checks import check_choice
from ..storage import Examples, check_size
from .decoding import decode
from .downloads import TIMEOUT, Download, check_intact, download_error

# TensorFlow's native code is not to ask a cloud metadata server for credentials, nor to chatter.
_ENVIRONMENT = {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "2"}
_BATCH = 1024


def names() -> list[str]:
    return tfds.list_builders(with_community_datasets=False)


def fetch(name: str, downloads: Path) -> Examples:
    """Prepare a data set, from any originals in `downloads` and by fetching the others."""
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
    gcs = tfds.core.utils.gcs_utils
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
    features = builder.info.features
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
    listed = builder.url_infos or {}
    originals = [
        Download(url, by_hand / info.filename, info.checksum)
        for url, info in listed.items()
        if info.filename
    ]
    missing = [original for original in originals if not original.path.exists()]
    for original in set(originals) - set(missing):
        check_intact(original)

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
    try:
        if missing and (needs_all or missing == originals):
            _knock(missing[0].url)
        builder.download_and_prepare(download_config=config)
    except (OSError, tfds.download.DownloadError, NonMatchingChecksumError) as error:
        if not missing:
            raise
        raise download_error(builder.name, missing, error) from error


def _knock(url: str) -> None:
    """Raise if the server is out of reach. TFDS would go on trying for minutes."""
    if url.startswith("http"):
        pooch.HTTPDownloader(timeout=TIMEOUT)(url, None, None, check_only=True)


def _examples(builder: Any, image: str, label: str) -> Examples:
    def labelled(split: str) -> list[tuple[bytes, int]]:
        if split not in builder.info.splits:
            return []
        rows = builder.as_dataset(split, decoders={image: tfds.decode.SkipDecoding()})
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
