"""Image files of any format and size, decoded into one array."""

import contextlib
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import UInt8

from ..storage import check_size

if TYPE_CHECKING:
    from PIL.Image import Image

type Encoded = Path | bytes
type Size = tuple[int, int]  # height, width

_LONGEST_KEPT_SIDE = 128
_LONGEST_CHOSEN_SIDE = 64
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


def decode(
    files: Sequence[Encoded], size: Size | None = None
) -> tuple[UInt8[np.ndarray, "n h w c"], dict[int, str]]:
    """The images, and for each that could not be read, its index and the reason.

    There is one channel if every image is grey, and otherwise three. The headers are read first,
    so that too much data is refused before any is decoded.
    """
    from PIL import Image

    # Pillow's readers raise all of these for damaged files.
    damage = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
    sizes, mode, faults = {}, "L", {}
    for index in _progress(range(len(files)), "Measuring images"):
        try:
            with _open(files[index]) as image:
                sizes[index] = _upright_size(image)
                mode = mode if Image.getmodebase(image.mode) == "L" else "RGB"
        except Image.UnidentifiedImageError:
            faults[index] = "damaged, or in a format that Pillow does not read"
        except damage as error:
            faults[index] = str(error)

    height, width = size or _usual_size(list(sizes.values()) or [(1, 1)])
    check_size(
        f"{len(files):,} images of {height}×{width}",
        len(files) * height * width * len(mode),
        "Use fewer images, or smaller ones.",
    )
    images = np.zeros((len(files), height, width, len(mode)), np.uint8)
    for index in _progress(sizes, "Decoding images"):
        try:
            with _open(files[index]) as image:
                images[index] = np.atleast_3d(np.asarray(_fitted(image, mode, height, width)))
        except damage as error:
            faults[index] = str(error)
    return images, faults


def _progress(indices: Iterable[int], doing: str) -> Iterable[int]:
    from tqdm import tqdm

    return tqdm(indices, doing, unit=" images", delay=2, leave=False, disable=None)


@contextlib.contextmanager
def _open(file: Encoded) -> Iterator["Image"]:
    from PIL import Image

    # Given a path, Pillow maps the file into memory, which scrambles a rotated TIFF.
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
        yield Image.open(stream)


def _upright_size(image: "Image") -> Size:
    from PIL.ExifTags import Base

    width, height = image.size
    # Pillow turns a TIFF itself. Asking a PNG for its EXIF decodes it, which a square is spared.
    if image.format == "TIFF" or width == height:
        return height, width
    is_turned = image.getexif().get(Base.Orientation) in _QUARTER_TURNS
    return (width, height) if is_turned else (height, width)


def _usual_size(sizes: list[Size]) -> Size:
    """The size that small images share, or else the median size, shrunk to suit a sweep."""
    if len(set(sizes)) == 1 and max(sizes[0]) <= _LONGEST_KEPT_SIDE:
        return sizes[0]
    median = np.median(sizes, axis=0)
    height, width = median * min(1, _LONGEST_CHOSEN_SIDE / median.max())
    return max(1, round(height)), max(1, round(width))


def _fitted(image: "Image", mode: str, height: int, width: int) -> "Image":
    """The image as a viewer shows it, scaled to cover the size and cropped about its centre."""
    from PIL import Image, ImageOps

    # A JPEG decodes far faster at a fraction of its size.
    image.draft(None, (2 * max(height, width),) * 2)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert(mode)
    return image if image.size == (width, height) else ImageOps.fit(image, (width, height))


def _eight_bit(grey: np.ndarray) -> np.ndarray:
    """Scale deep greys down. Pillow's own conversion would clip them at 255."""
    white = 1 if grey.dtype.kind == "f" else 2**16 - 1
    if not (grey.min() >= 0 and grey.max() <= white):
        raise ValueError(f"its pixels run from {grey.min():g} to {grey.max():g}, not 0 to {white}")
    return np.rint(grey * (255 / white)).astype(np.uint8)
