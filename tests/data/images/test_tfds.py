"""The real TFDS builders, run on small files in the official formats."""

import gzip
import importlib
import importlib.util
import io
import os
import re
import struct
import sys
import tarfile
from unittest import mock

import numpy as np
import pytest
import scipy.io
from PIL import Image

from tempered_jax import tasks

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow_datasets"), reason="needs the datasets extra"
)

COLOUR = np.random.default_rng(0).integers(0, 256, (30, 32, 32, 3), np.uint8)
GREY = COLOUR[:, :28, :28, :1]
LABELS = (np.arange(30) % 10).astype(np.uint8)
TRAIN, TEST = slice(20), slice(20, 30)


@pytest.fixture
def tfds(monkeypatch):
    """TFDS, made to fail the test if it so much as asks whether a cloud file exists."""
    tfds = importlib.import_module("tensorflow_datasets")
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "exists", lambda path: pytest.fail(str(path)))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", False)
    return tfds


@pytest.fixture
def publish(tfds, server, monkeypatch):
    """Make the served files a builder's official ones, checksums and all."""

    def publish(name):
        compute = tfds.core.download.checksums.compute_url_info
        infos = {server.url + path.name: compute(path) for path in server.folder.iterdir()}
        builder = tfds.builder_cls(name)
        monkeypatch.setattr(builder, "url_infos", infos)
        return builder, sys.modules[builder.__module__]

    return publish


@pytest.fixture
def mnist(server, publish, monkeypatch):
    for split, rows in [("train", TRAIN), ("t10k", TEST)]:
        for kind, array in [("images", GREY[rows, ..., 0]), ("labels", LABELS[rows])]:
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            path = server.folder / f"{split}-{kind}-idx{array.ndim}-ubyte.gz"
            path.write_bytes(gzip.compress(header + array.tobytes()))
    builder, module = publish("mnist")
    monkeypatch.setattr(builder, "URL", server.url)
    monkeypatch.setattr(module, "_TRAIN_EXAMPLES", 20)
    monkeypatch.setattr(module, "_TEST_EXAMPLES", 10)


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))


def assert_saved(path, images):
    """The file holds exactly these images with their labels, in whatever order."""
    with np.load(path) as saved:
        for split, rows in [("train", TRAIN), ("test", TEST)]:
            x, y = saved[f"x_{split}"], saved[f"y_{split}"]
            assert (x.shape, x.dtype) == (images[rows].shape, np.uint8)
            expected = zip(map(np.ndarray.tobytes, images[rows]), LABELS[rows], strict=True)
            assert set(zip(map(np.ndarray.tobytes, x), y, strict=True)) == set(expected)


def test_mnist_is_downloaded_once_with_the_gpus_hidden(mnist, server, tmp_path, monkeypatch):
    seen = []
    hide = mock.Mock(side_effect=lambda *_: seen.append(os.environ["NO_GCE_CHECK"]))
    monkeypatch.setattr("tensorflow.config.set_visible_devices", hide)
    assert tasks.load("mnist-binary", tmp_path / "data").max_size == 20
    assert_saved(tmp_path / "data" / "mnist.npz", GREY)
    hide.assert_called_once_with([], "GPU")
    assert seen == ["true"]

    server.requests.clear()
    assert tasks.load("mnist", tmp_path / "data").n_classes == 10
    assert not server.requests
    assert [path.name for path in (tmp_path / "data").rglob("*") if path.is_file()] == ["mnist.npz"]


def test_cifar10(server, publish, tmp_path, monkeypatch):
    records = np.column_stack([LABELS, COLOUR.transpose(0, 3, 1, 2).reshape(30, -1)])
    files = {f"data_batch_{i + 1}.bin": records[4 * i : 4 * i + 4].tobytes() for i in range(5)}
    files["test_batch.bin"] = records[TEST].tobytes()
    files["batches.meta.txt"] = "\n".join("abcdefghij").encode()
    archive = server.folder / "cifar-10-binary.tar.gz"
    write_tar(archive, {f"cifar-10-batches-bin/{name}": files[name] for name in files})
    builder, _ = publish("cifar10")
    official = builder._cifar_info.fget(builder)
    monkeypatch.setattr(builder, "_cifar_info", official._replace(url=server.url + archive.name))
    assert tasks.load("cifar10-binary", tmp_path).max_size == 16
    assert_saved(tmp_path / "cifar10.npz", COLOUR)


def test_svhn_placed_by_hand_joins_extra_and_reads_ten_as_zero(
    server, publish, tmp_path, monkeypatch
):
    for split, rows in [("train", slice(8)), ("extra", slice(8, 20)), ("test", TEST)]:
        labels = np.where(LABELS[rows] == 0, 10, LABELS[rows])[:, None]
        contents = {"X": np.moveaxis(COLOUR[rows], 0, -1), "y": labels}
        scipy.io.savemat(server.folder / f"{split}_32x32.mat", contents)
    _, module = publish("svhn_cropped")
    monkeypatch.setattr(module, "URL", server.url)
    (tmp_path / "downloads").mkdir()
    server.folder.rename(tmp_path / "downloads" / "svhn_cropped")
    assert tasks.load("svhn-binary", tmp_path).max_size == 4
    assert_saved(tmp_path / "svhn.npz", COLOUR)
    assert not server.requests


def test_another_set_with_a_configuration_differing_sizes_and_no_test_split(
    server, publish, tmp_path, monkeypatch
):
    _, module = publish("imagenette")
    synsets = module.tfds.core.tfds_path(module._LABELS_FNAME).read_text().split()
    files = {}
    for split, label, side in [("train", 0, 8), ("train", 1, 8), ("val", 1, 12)]:
        Image.new("RGB", (side, side), (100 * label,) * 3).save(jpeg := io.BytesIO(), "JPEG")
        files[f"imagenette2-160/{split}/{synsets[label]}/{label}.JPEG"] = jpeg.getvalue()
    write_tar(server.folder / "imagenette2-160.tgz", files)
    publish("imagenette")
    monkeypatch.setattr(module, "_URL_PREFIX", server.url)
    assert tasks.load("imagenette/160px-v2", tmp_path).max_size == 2
    with np.load(tmp_path / "imagenette-160px-v2.npz") as saved:
        np.testing.assert_array_equal(saved["x_test"], np.full((1, 8, 8, 3), 100))
        np.testing.assert_array_equal(saved["x_train"][:, 0, 0, 0], 100 * saved["y_train"])


def test_offline_the_error_says_which_file_to_put_where(tfds, tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", pytest.fail)
    place = tmp_path / "downloads" / "cifar10" / "cifar-10-binary.tar.gz"
    step = f"save https://www.cs.toronto.edu/~kriz/{place.name}\n    as {place}"
    with pytest.raises(ConnectionError, match=re.escape(step)):
        tasks.load("cifar10", tmp_path)


def test_a_damaged_original_is_named_and_left_alone(tfds, tmp_path):
    original = tmp_path / "downloads" / "mnist" / "train-images-idx3-ubyte.gz"
    original.parent.mkdir(parents=True)
    original.write_bytes(b"half")
    with pytest.raises(ValueError, match=f"{original.name} is damaged"):
        tasks.load("mnist", tmp_path)
    assert original.read_bytes() == b"half"


@pytest.mark.parametrize("fault", ["change", "remove"])
def test_a_failed_download_saves_nothing(mnist, server, tmp_path, fault):
    for path in server.folder.iterdir():
        path.write_bytes(b"<html>") if fault == "change" else path.unlink()
    with pytest.raises(ConnectionError, match="by hand"):
        tasks.load("mnist", tmp_path)
    assert not (tmp_path / "mnist.npz").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fashion-mnist", "Did you mean 'fashion_mnist'"),
        ("huggingface:mnist", "Unknown data set"),
        ("emnist/leters", "Did you mean 'letters'"),
        ("iris", "not an image classification set"),
        ("places365_small", "the limit is 8 GiB"),
        ("resisc45", "fetched by hand.*downloads"),
    ],
)
def test_other_names_are_refused_before_any_download(tfds, tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        tasks.load(name, tmp_path)
