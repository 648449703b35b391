"""Images kept one folder a class, on disk or in a tar archive, and decoded into one array."""

import io
import os
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps
from tqdm import tqdm

from .._checks import check_count
from ..tasks.task import Task
from .messages import naming
from .npz import Examples, check_size
from .standardising import image_task

type Encoded = Path | bytes
type Size = tuple[int, int]  # height, width
type Labelled = dict[PurePath, str]  # the name of each image's class
type _Tree = dict[PurePath, tuple[str, ...]]  # the folders from the one in hand to each image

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
# Pillow's readers raise all of these for damaged files.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
_FAULTS_SHOWN = 10
_LONGEST_KEPT_SIDE = 128
_LONGEST_CHOSEN_SIDE = 64
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


def from_image_folder(
    path: str | os.PathLike[str],
    size: int | tuple[int, int] | None = None,
    *,
    normalise: bool = True,
    skip_unreadable: bool = False,
) -> Task:
    """A classification task from `<class>/<image>` or `{train,test}/<class>/<image>` files.

    Classes are numbered in the sorted order of their names. The images are held in memory at a
    byte a pixel and channel, up to 8 GiB, and are drawn as `load` draws them.

    Args:
        size: A side, or (height, width). Each image is scaled to cover it and cropped about its
            centre. By default, images that share one size of at most 128 pixels a side keep it,
            and others get their median size, shrunk to at most 64 pixels a side.
        normalise: As in `load`.
        skip_unreadable: Leave out files that cannot be decoded, instead of stopping to name them.
    """
    shape = None if size is None else _checked_size(size)
    root = Path(path).expanduser()
    if not root.is_dir():
        raise ValueError(f"path must be a folder of images, but there is no folder at {root}.")
    files = {PurePath(file.relative_to(root)): file for file in _visible_files(root)}
    with naming(root):
        examples = _examples(files, shape, skip_unreadable)
        return image_task(examples, root.resolve().name, normalise)


def read_archive(path: Path) -> Examples:
    """The examples in a tar archive. It is read in one pass, and nothing is unpacked to disk."""
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                files[PurePath(member.name)] = file.read()
    x, y, x_test, y_test = _examples(files, size=None, skip_unreadable=False)
    names = np.unique(y if y_test is None else [*y, *y_test])
    numbers = None if y_test is None else names.searchsorted(y_test)
    return Examples(x, names.searchsorted(y), x_test, numbers)


def _checked_size(size: int | tuple[int, int]) -> Size:
    if np.shape(size) not in [(), (2,)]:
        raise ValueError(f"size must be one side or (height, width), but got {size}.")
    height, width = (check_count("size", side) for side in np.broadcast_to(size, 2).tolist())
    return height, width


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file below a folder. Links are followed, except back to a folder on the way here."""
    trail = (*above, folder.resolve())
    for entry in folder.iterdir():
        if _is_hidden(entry.name):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in trail:
            yield from _visible_files(entry, trail)


def _examples(
    files: Mapping[PurePath, Encoded], size: Size | None, skip_unreadable: bool
) -> Examples:
    train, test = label_images(filter(_is_image, files))
    labelled = train | test
    paths = list(labelled)
    x, faults = decode([files[path] for path in paths], size)
    n_train = len(train) - sum(index < len(train) for index in faults)
    if faults and not (skip_unreadable and n_train):
        skip = ", or pass skip_unreadable=True" if n_train else ""
        shown = "".join(f"\n  {paths[i]}: {faults[i]}" for i in sorted(faults)[:_FAULTS_SHOWN])
        raise ValueError(
            f"{len(faults):,} of the {len(paths):,} images cannot be read. "
            f"Repair or remove them{skip}.{shown}"
        )
    y = np.array(list(labelled.values()))
    if faults:
        x, y = np.delete(x, list(faults), axis=0), np.delete(y, list(faults))
    return Examples.split(x, y, n_train)


def _is_hidden(name: str) -> bool:
    """Whether a file or folder is one that an operating system or a file server leaves behind."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _is_image(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES and not any(map(_is_hidden, path.parts))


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


def decode(
    files: Sequence[Encoded], size: Size | None = None
) -> tuple[UInt8[np.ndarray, "n h w c"], dict[int, str]]:
    """The images, and for each that could not be read, its index and the reason.

    There is one channel if every image is grey, and otherwise three. The headers are read first,
    so that too much data is refused before any is decoded.
    """
    faults: dict[int, str] = {}

    def each[T](doing: str, read: Callable[[Image.Image], T]) -> Iterator[tuple[int, T]]:
        sound = [index for index in range(len(files)) if index not in faults]
        for index in tqdm(sound, doing, unit=" images", delay=2, leave=False, disable=None):
            file = files[index]
            try:
                # Given a path, Pillow maps the file into memory, which scrambles a rotated TIFF.
                with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
                    yield index, read(Image.open(stream))
            except Image.UnidentifiedImageError:
                faults[index] = "damaged, or in a format that Pillow does not read"
            except _DAMAGE as error:
                faults[index] = str(error)

    headers = [header for _, header in each("Measuring images", _header)]
    mode = "L" if all(is_grey for _, is_grey in headers) else "RGB"
    height, width = size or _usual_size([size for size, _ in headers] or [(1, 1)])
    check_size(
        f"{len(files):,} images of {height}×{width}",
        len(files) * height * width * len(mode),
        "Use fewer images, or smaller ones.",
    )
    images = np.zeros((len(files), height, width, len(mode)), np.uint8)
    for index, image in each("Decoding images", lambda image: _fitted(image, mode, height, width)):
        images[index] = image
    return images, faults


def _header(image: Image.Image) -> tuple[Size, bool]:
    """An image's size once it is upright, and whether it is grey."""
    width, height = image.size
    # Pillow turns a TIFF itself. Asking a PNG for its EXIF decodes it, which a square is spared.
    may_turn = image.format != "TIFF" and width != height
    if may_turn and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
        width, height = height, width
    return (height, width), Image.getmodebase(image.mode) == "L"


def _usual_size(sizes: list[Size]) -> Size:
    """The size that small images share, or else the median size, shrunk to suit a sweep."""
    if len(set(sizes)) == 1 and max(sizes[0]) <= _LONGEST_KEPT_SIDE:
        return sizes[0]
    median = np.median(sizes, axis=0)
    height, width = median * min(1, _LONGEST_CHOSEN_SIDE / median.max())
    return max(1, round(height)), max(1, round(width))


def _fitted(image: Image.Image, mode: str, height: int, width: int) -> np.ndarray:
    """The image as a viewer shows it, scaled to cover the size and cropped about its centre."""
    # A JPEG decodes far faster at a fraction of its size.
    image.draft(None, (2 * max(height, width),) * 2)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert(mode)
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height))
    return np.atleast_3d(np.asarray(image))


def _eight_bit(grey: np.ndarray) -> np.ndarray:
    """Scale deep greys down. Pillow's own conversion would clip them at 255."""
    white = 1 if grey.dtype.kind == "f" else 2**16 - 1
    if not (grey.min() >= 0 and grey.max() <= white):
        raise ValueError(f"its pixels run from {grey.min():g} to {grey.max():g}, not 0 to {white}")
    return np.rint(grey * (255 / white)).astype(np.uint8)
