"""What the paths in a folder or an archive say about each image's class and split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

type Labelled = dict[PurePath, str]
"""The name of each image's class."""

type _Tree = dict[PurePath, tuple[str, ...]]
"""For each image, the folders that lead to it from the one in hand."""

# Pillow cannot read those on the last line unaided. They count, so that none is lost in silence.
_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
    *(".dcm", ".heic", ".heif", ".jxl"),
)
_SPLITS = {
    "train": r"train(ing)?",
    "test": r"test(ing)?",
    "validation": r"(val|valid|validation|eval|dev)",
}


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that an operating system or a file server leaves behind."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_image(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES and not any(map(is_hidden, path.parts))


def label_images(paths: Iterable[PurePath]) -> tuple[Labelled, Labelled]:
    """The training images and the test images, of which there may be none, in sorted order."""
    ordered = sorted(paths, key=lambda path: path.parts)
    folders = _subfolders({path: path.parent.parts for path in ordered})
    training = _split(folders, "train")
    if not training:
        train, test = _classes(folders), {}
    else:
        train = _classes(training)
        test = _classes(_split(folders, "test") or _split(folders, "validation"))
        if not test and not all(map(_split_named, folders)):
            raise ValueError(
                f"The folders {', '.join(folders)} may be classes or splits. Give the path of the "
                "training folder, or move its images out of their subfolders if it is a class."
            )

    classes = sorted(set(train.values()))
    if len(classes) < 2 or all(map(_split_named, classes)):
        raise ValueError(
            "The images must be in one folder for each of at least two classes, such as "
            "cat/1.png and dog/1.png, or train/cat/1.png and test/cat/2.png. "
            f"Folders with images: {', '.join(classes) or 'none'}."
        )
    if unseen := sorted(set(test.values()) - set(classes)):
        raise ValueError(
            f"The test classes {', '.join(unseen)} are not among the training classes "
            f"{', '.join(classes)}. Spell the folders alike, or remove those."
        )
    return train, test


def _subfolders(tree: _Tree) -> dict[str, _Tree]:
    """The folders that hold images, looking inside a lone one such as unpacking leaves."""
    folders: dict[str, _Tree] = defaultdict(dict)
    for path, parents in tree.items():
        if parents:
            folders[parents[0]][path] = parents[1:]
    inside = _subfolders(*folders.values()) if len(folders) == 1 else None
    return inside or folders


def _split_named(folder: str) -> str | None:
    """The split that a name such as "Train", "test_set" or "val2017" stands for."""
    for split, word in _SPLITS.items():
        if re.search(rf"(?<![a-z]){word}(set|data|images)?(?![a-z])", folder.lower()):
            return split
    return None


def _split(folders: dict[str, _Tree], split: str) -> dict[str, _Tree]:
    """The class folders of a split. Without any, "train" is a vehicle and "test" is unlabelled."""
    named = {name: _subfolders(folders[name]) for name in folders if _split_named(name) == split}
    found = [name for name in named if named[name]]
    if len(found) > 1:
        raise ValueError(f"Each of {', '.join(found)} looks like the {split} set. Keep one.")
    return named[found[0]] if found else {}


def _classes(folders: dict[str, _Tree]) -> Labelled:
    return {path: name for name, tree in folders.items() for path in tree}
