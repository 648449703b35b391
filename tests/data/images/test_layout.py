from pathlib import PurePath

import pytest

from tempered_jax.data.image_folders import label_images


def classes(folders):
    """The classes of the training and test images, given one image in each folder."""
    splits = label_images(PurePath(folder, "1.png") for folder in folders.split())
    return tuple(" ".join(split.values()) for split in splits)


@pytest.mark.parametrize(
    ("folders", "train", "test"),
    [
        ("dog cat .", "cat dog", ""),
        ("cat/2023 cat/2024 dog/2023", "cat cat dog", ""),
        ("pets/pets/cat pets/pets/dog", "cat dog", ""),
        ("bus car train", "bus car train", ""),
        ("strain/a contest/a", "contest strain", ""),
        ("train/cat train/dog", "cat dog", ""),
        ("train/cat train/dog valid/cat test/dog", "cat dog", "dog"),
        ("train/cat train/dog val/cat test", "cat dog", "cat"),
        ("train/cat train/dog test", "cat dog", ""),
        ("Training/cat Training/dog Testing/dog predict", "cat dog", "dog"),
        ("train_set/train_set/cat train_set/train_set/dog TestSet/x/dog", "cat dog", "dog"),
        ("train/bus train/train test/train", "bus train", "train"),
    ],
)
def test_layouts_that_people_use(folders, train, test):
    assert classes(folders) == (train, test)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("", "Folders with images: none"),
        (".", "Folders with images: none"),
        ("cat", "Folders with images: cat"),
        ("train test", "Folders with images: test, train"),
        ("train/cat train/dog unlabelled", "may be classes or splits"),
        ("train/cat train/dog test/Cat", "test classes Cat are not among"),
        ("train/cat train/dog train_old/cat", "Each of train, train_old"),
    ],
)
def test_doubtful_layouts_are_refused(folders, message):
    with pytest.raises(ValueError, match=message):
        classes(folders)
