import jax
import numpy as np
import pytest
from PIL import Image

from tempered_jax import tasks

KEY = jax.random.key(0)
SHADES = {"train/dog/b.PNG": 20, "train/cat/a.Bmp": 10, "train/émeu/c d.JPG": 30}
SHADES |= {"train/dog/more/d.tiff": 21, "test/dog/e.png": 22, "test/cat/f.png": 11}


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / ".hidden above" / "pets"
    for name, shade in SHADES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 6), shade).save(root / name)
    return root


def classes_by_shade(task):
    drawn = task.draw(KEY, task.max_size)
    return [
        sorted(zip(np.rint(255 * x[:, 0, 0, 0]), y, strict=True)) for x, y in (drawn[:2], drawn[2:])
    ]


EXPECTED = [[(10, 0), (20, 1), (21, 1), (30, 2)], [(11, 0), (22, 1)]]


def test_each_image_keeps_its_class_and_split_whatever_lies_beside_it(folder):
    litter = [".DS_Store", "train/cat/._a.Bmp", "train/cat/Thumbs.db", "train/dog/notes.txt"]
    litter += ["__MACOSX/train/cat/a.png", "train/.ipynb_checkpoints/a.png", "train/empty/x.ini"]
    for name in litter:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\0\5\26\7")
    task = tasks.from_image_folder(str(folder), normalise=False)
    assert (task.name, task.n_classes) == ("pets", 3)
    assert classes_by_shade(task) == EXPECTED


def test_links_are_followed_but_not_round_in_circles(folder, tmp_path):
    (folder / "train/cat").rename(tmp_path / "elsewhere")
    (folder / "train/cat").symlink_to(tmp_path / "elsewhere")
    (folder / "train/dog/up").symlink_to(folder)
    assert classes_by_shade(tasks.from_image_folder(folder, normalise=False)) == EXPECTED


def test_without_a_test_folder_some_images_are_held_out(folder):
    task = tasks.from_image_folder(folder / "train", normalise=False)
    train, test = classes_by_shade(task)
    assert (len(test), sorted(train + test)) == (1, EXPECTED[0])


@pytest.mark.parametrize(("size", "shape"), [(None, (6, 4)), (8, (8, 8)), ((2, 3), (2, 3))])
def test_size(folder, size, shape):
    drawn = tasks.from_image_folder(folder, size).draw(KEY, 4)
    assert drawn.x.shape == (4, *shape, 1)
    assert drawn.x.std() == pytest.approx(1)


def test_unreadable_files_are_named_or_skipped(folder):
    (folder / "train/cat/broken.jpg").touch()
    (folder / "test/cat/phone.HEIC").touch()
    with pytest.raises(ValueError, match=r"(?s)2 of the 8 images.*broken\.jpg.*phone\.HEIC"):
        tasks.from_image_folder(folder)
    task = tasks.from_image_folder(folder, normalise=False, skip_unreadable=True)
    assert classes_by_shade(task) == EXPECTED


@pytest.mark.parametrize("size", [0, 2.5, (1, 2, 3)])
def test_a_bad_size_is_refused(folder, size):
    with pytest.raises(ValueError, match="size must be"):
        tasks.from_image_folder(folder, size)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no folder at"):
        tasks.from_image_folder(tmp_path / "absent")
