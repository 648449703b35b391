import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from tempered_jax.data.image_folders import decode

RGB = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)
GREY = RGB[..., 0]


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file.getvalue()


def decoded(*files, size=None):
    images, faults = decode(files, size)
    assert not faults
    return images


def test_colour_formats_give_the_same_pixels():
    files = [encoded(RGB, format) for format in ("PNG", "BMP", "TIFF", "PPM", "GIF")]
    files += [
        encoded(RGB, "WEBP", lossless=True),
        encoded(Image.fromarray(RGB).quantize()),
        encoded(Image.fromarray(RGB).convert("RGBA")),
        encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
    ]
    np.testing.assert_array_equal(decoded(*files), [RGB] * len(files))


def test_greys_of_any_depth_give_the_same_pixels_in_one_channel():
    deep = GREY.astype(np.uint16) * 257
    files = [encoded(GREY), encoded(Image.fromarray(GREY).convert("LA"))]
    files += [encoded(deep), encoded(deep, "PPM"), encoded(deep.astype(">u2"), "TIFF")]
    files += [encoded(GREY / np.float32(255), "TIFF")]
    np.testing.assert_array_equal(decoded(*files), [GREY[..., None]] * len(files))


def test_one_colour_image_makes_all_of_them_colour():
    images = decoded(encoded(GREY), encoded(RGB), encoded(GREY > 127))
    np.testing.assert_array_equal(images[0], np.dstack([GREY] * 3))
    np.testing.assert_array_equal(images[2], np.dstack([255 * (GREY > 127)] * 3))


def test_transparent_parts_are_white():
    ink = np.zeros((6, 4, 4), np.uint8)
    ink[..., 3] = GREY
    np.testing.assert_array_equal(decoded(encoded(ink))[0, ..., 0], 255 - GREY)
    keyed = encoded(Image.new("P", (4, 6), 0), transparency=0)
    assert (decoded(keyed) == 255).all()


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_rotation_is_applied(tmp_path, format, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"quality": 100} if format == "JPEG" else {}
    file = encoded(np.rot90(GREY, turns), format, exif=exif, **options)
    (tmp_path / "photo").write_bytes(file)
    np.testing.assert_allclose(decoded(file, tmp_path / "photo")[..., 0], [GREY, GREY], atol=2)


@pytest.mark.parametrize(
    ("sizes", "chosen"),
    [
        ([(96, 128)] * 2, (96, 128)),
        ([(300, 400)] * 2, (48, 64)),
        ([(28, 28), (28, 28), (500, 90)], (28, 28)),
        ([(1, 1000)], (1, 64)),
    ],
)
def test_the_default_size(sizes, chosen):
    files = [encoded(np.zeros(size, np.uint8), "JPEG") for size in sizes]
    assert decoded(*files).shape[1:3] == chosen


def test_images_are_cropped_about_the_centre_and_not_squashed():
    wide = np.zeros((40, 120), np.uint8)
    wide[:, 25:95] = 200
    np.testing.assert_array_equal(decoded(encoded(wide), size=(8, 8)), np.full((1, 8, 8, 1), 200))


def test_unreadable_files_are_reported_with_reasons():
    good, out_of_range = encoded(RGB), encoded(GREY - np.float32(1000), "TIFF")
    images, faults = decode([b"", good, good[:-40], b"<html>", out_of_range])
    np.testing.assert_array_equal(images[1], RGB)
    assert set(faults) == {0, 2, 3, 4}
    assert "truncated" in faults[2]
    assert "not 0 to 1" in faults[4]


def test_too_many_pixels_are_refused():
    with pytest.raises(ValueError, match="the limit is 8 GiB"):
        decode([encoded(RGB)] * 30, size=(10_000, 10_000))
