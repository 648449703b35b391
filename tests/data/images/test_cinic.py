import hashlib
import importlib.util
import itertools
import re
import tarfile

import numpy as np
import pytest
from PIL import Image

from tempered_jax import tasks
from tempered_jax.data import named

SPLITS = ("valid", "test", "train")
CLASSES = ("airplane", "automobile", "bird")
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 3, 32, 32, 3), np.uint8)
PIXELS[:, 0] = PIXELS[:, 0, ..., :1]

needs_pooch = pytest.mark.skipif(
    not importlib.util.find_spec("pooch"), reason="needs the datasets extra"
)


@pytest.fixture
def archive(server, tmp_path, monkeypatch):
    """A small archive in the official layout, served in place of the real one."""
    path, png = server.folder / "CINIC-10.tar.gz", tmp_path / "image.png"
    with tarfile.open(path, "w:gz") as tar:
        for split, label in itertools.product(range(3), (2, 0, 1)):
            image = Image.fromarray(PIXELS[split, label])
            (image if label else image.convert("L")).save(png)
            tar.add(png, f"{SPLITS[split]}/{CLASSES[label]}/n02690373_{split}.png")
        tar.add(__file__, "README.md")
    monkeypatch.setattr(named, "CINIC_URL", server.url + path.name)
    monkeypatch.setattr(named, "CINIC_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    return path


@pytest.fixture
def by_hand(tmp_path):
    path = tmp_path / "data" / "downloads" / "cinic10" / "CINIC-10.tar.gz"
    path.parent.mkdir(parents=True)
    return path


def assert_loads(folder):
    assert tasks.load("cinic10", folder).n_classes == 3
    expected = {"x_train": PIXELS[2], "y_train": range(3), "x_test": PIXELS[1], "y_test": range(3)}
    with np.load(folder / "cinic10.npz") as saved:
        np.testing.assert_equal(dict(saved), expected)


@needs_pooch
def test_it_is_downloaded_once(archive, server, tmp_path):
    assert_loads(tmp_path / "new")
    (tmp_path / "new" / "downloads" / "cinic10" / archive.name).unlink()
    assert_loads(tmp_path / "new")
    assert server.requests == ["/CINIC-10.tar.gz"]


def test_an_archive_placed_by_hand_is_used(archive, by_hand, tmp_path):
    archive.rename(by_hand)
    assert_loads(tmp_path / "data")


def test_a_damaged_archive_is_named_and_left_alone(archive, by_hand, tmp_path):
    by_hand.write_bytes(b"half")
    with pytest.raises(ValueError, match=r"CINIC-10\.tar\.gz is damaged"):
        tasks.load("cinic10", tmp_path / "data")
    assert by_hand.read_bytes() == b"half"


@needs_pooch
def test_a_download_with_the_wrong_checksum_is_not_kept(archive, by_hand, tmp_path):
    archive.write_bytes(b"<html>Moved</html>")
    with pytest.raises(ConnectionError, match="SHA256"):
        tasks.load("cinic10", tmp_path / "data")
    assert not any(path.is_file() for path in (tmp_path / "data").rglob("*"))


@needs_pooch
def test_offline_the_error_says_which_file_to_put_where(by_hand, tmp_path):
    with pytest.raises(
        ConnectionError, match=re.escape(f"save {named.CINIC_URL}\n    as {by_hand}")
    ):
        tasks.load("cinic10", tmp_path / "data")
