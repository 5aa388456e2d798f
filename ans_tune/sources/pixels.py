"""From one image file or array to pixels of a given shape, from 0 to 255."""

import io
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ans_tune.errors import InputError
from ans_tune.limits import MOST_PIXELS, check_limit
from ans_tune.sources.image_kinds import SPELLED, require_decoder
from ans_tune.sources.pixel_scale import WHITE, PixelScale
from ans_tune.tables.reading_version import rules_of

_FORMATS = (
    "JPEG",
    "PNG",
    "BMP",
    "GIF",
    "TIFF",
    "WEBP",
    "PPM",
    "AVIF",
    "JPEG2000",
    "QOI",
    "PCX",
    "DIB",
    "TGA",
)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Of 16 bits, a smaller span leaves at most three greys in 8.
_SMALLEST_SPAN = 512


def file_content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error}. Replace or remove it.") from None


@contextmanager
def opened(file: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    """Nothing is decoded yet. The `content` is given for a file that may be on another machine."""
    require_decoder(file)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Our own limit is lower.
    try:
        with _open(file_content(file) if content is None else content) as image:
            check_limit(image.width * image.height, MOST_PIXELS, "pixels", file, "Scale it down.")
            yield image
    except Image.DecompressionBombError:
        raise InputError(
            f"{file} has too many pixels; the limit is {MOST_PIXELS:,}. Scale it down."
        ) from None
    except ImportError as error:
        raise InputError(
            f"Cannot read {file} without its decoder ({error}): pip install pillow-heif."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError) as error:
        is_unknown = isinstance(error, UnidentifiedImageError)
        cause = f"it is not an image of a kind that is read ({SPELLED})" if is_unknown else error
        raise InputError(f"Cannot read {file}: {cause}. Replace or remove it.") from None


def _open(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp" and not re.search(b"avi[fs]", content[8:32]):
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(content))
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits a channel. Ask before it is decoded."""
    return image.mode.startswith(("I", "F")) or bool(_tiles_of_lower_bytes(image))


def is_deep_file(file: Path) -> bool:
    with opened(file) as image:
        return is_deep(image)


def deep_values(image: Image.Image, content: bytes) -> NDArray[Any]:
    """Channels × height × width, upright and as stored. Where it is transparent they are infinite, and so white."""
    tiles = _tiles_of_lower_bytes(image)
    values = _upright(image)
    if not tiles:
        return values
    with _open(content) as again:
        vars(again)["tile"] = tiles
        values = 256 * values.astype(np.float32) + _upright(again)
    return np.where(values[3:].all(0), values[:3], np.inf)


def _upright(image: Image.Image) -> NDArray[Any]:
    ImageOps.exif_transpose(image, in_place=True)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def _tiles_of_lower_bytes(image: Image.Image) -> list[Any]:
    """Of 16-bit colour Pillow keeps the upper bytes. Told the other byte order, it gives the lower ones."""
    tiles = []
    for tile in getattr(image, "tile", ()) if image.format in ("PNG", "TIFF") else ():
        layout, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        if found := re.fullmatch("(RGB[AX]?;16)([BLN])", layout):
            is_big = found[2] == "B" or (found[2] == "N" and sys.byteorder == "big")
            tiles.append(tile._replace(args=(found[1] + ("L" if is_big else "B"), *rest)))
    return tiles


def _has_deep_planes(image: Image.Image) -> bool:
    tags = getattr(image, "tag_v2", {})
    is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and image.mode.startswith("RGB")
    return is_planar and 16 in tags[ExifTags.Base.BitsPerSample]


def file_pixels(
    file: Path, content: bytes, shape: Sequence[int], scale: PixelScale | None, reading: int
) -> NDArray[Any]:
    """Cropped to channels × height × width about its centre. With no `scale`, 16 bits keep their upper 8."""
    with opened(file, content) as image:
        if rules_of(reading).all_images and _has_deep_planes(image):
            raise InputError(
                f"{file} stores 16-bit colours in separate planes, which cannot be decoded in full. Save it "
                "interleaved, or as PNG."
            )
        if not is_deep(image):
            if scale and not scale.takes_bytes:
                raise InputError(
                    f"{file} has pixels of 8 bits, and the training images' run from {scale}. Give it with its "
                    "original values, as they were."
                )
            return _fitted(image, shape)
        if scale:
            return _fitted_values(scale.apply(deep_values(image, content), file), shape)
        if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
            raise InputError(
                f"{file} has 32-bit or signed pixels, unlike the training images, so its range is unknown. "
                "Convert it to 8 bits."
            )
        if (
            rules_of(reading).all_images
            and 0 < np.ptp(np.nan_to_num(deep_values(image, content))) < _SMALLEST_SPAN
        ):
            raise InputError(
                f"{file} uses so little of its 16 bits that it would be one flat grey on the training images' "
                "scale. Convert it to 8 bits, as they were."
            )
        return _fitted(image, shape)


def array_pixels(image: NDArray[Any], side: int, scale: PixelScale | None) -> NDArray[Any]:
    """A square in colour, from channels × height × width."""
    shape = 3, side, side
    if scale and len(image) in (1, 3) and not (scale.takes_bytes and image.dtype == np.uint8):
        return _fitted_values(scale.apply(image, "an image"), shape)
    if image.dtype != np.uint8:
        least, most = image.min(), image.max()
        if least < 0 or most > WHITE or (most > 1 and (image % 1).any()):
            raise InputError(
                f"Here the encoder takes pixels from 0 to 1, or whole numbers up to 255, and an image has {least:g} "
                f"to {most:g}. Convert them."
            )
        image = (image if most > 1 else image * WHITE).round().astype(np.uint8)
    return _fitted(Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0)), shape)


def _fitted(image: Image.Image, shape: Sequence[int]) -> NDArray[np.uint8]:
    channels, height, width = shape
    image.draft(None, (2 * max(height, width),) * 2)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # Pillow would clip 16 bits at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height))
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def _fitted_values(values: NDArray[np.float32], shape: Sequence[int]) -> NDArray[np.float32]:
    """They are not rounded, since what matters may be fainter than a 255th of the range."""
    channels, height, width = shape
    if len(values) > channels:
        values = np.tensordot(_LUMA, values, 1)[None]
    planes = [np.asarray(ImageOps.fit(Image.fromarray(plane), (width, height))) for plane in values]
    return np.broadcast_to(np.stack(planes).clip(0, WHITE), tuple(shape))
