"""Folders of images: one folder for each class, or `train/`, `val/` and `test/` of such."""

import hashlib
import io
import os
import re
import statistics
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ans_tune.errors import InputError, named
from ans_tune.limits import MOST_CLASSES, MOST_PIXELS, MOST_ROWS, check_limit, check_size
from ans_tune.sources.dataset import Origin, Split
from ans_tune.sources.source import SPLIT_NAMES, Source, by_split

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
SPELLED = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, JPEG 2000, BMP, GIF, TGA or PPM"
_GREY_MODES = ("1", "L", "LA", "I", "I;16")
_LARGEST_DEFAULT_SIDE = 64
_SAMPLE = 256
_BRIGHTEST_BYTE = 255
# Below this many bytes a file, decoding is mostly Python, and threads would only get in each other's way.
_BYTES_WORTH_THREADS = 20_000


def read_image_folder(folder: Path, side: int | None, *, on_disk: bool = False) -> Source:
    """Images that stay `on_disk` are for an encoder, which reads a few at a time."""
    splits_at = _split_folders(folder)
    found = {split: _by_class(path) for split, path in splits_at.items()}
    names = list(found["train"])
    if len(names) < 2:
        raise InputError(
            f"{folder} holds no training data of two classes or more. It needs a folder of images for each class, "
            "a train/ folder of such, train.csv, or the IDX files train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    if all(SPLIT_NAMES.keys() & re.split(r"[\W_]", name.lower()) for name in names):
        raise InputError(
            f"The folders {named(names)} of {folder} look like splits, not classes. Name them train, val and test, "
            "and give each a folder for each class."
        )
    check_limit(len(names), MOST_CLASSES, "classes", folder)
    notes = [
        f"The {split} folder has no classes, and is left out." for split, own in found.items() if not own
    ]
    if splits_at["train"] != folder and (others := set(_subfolders(folder)) - set(splits_at.values())):
        notes.append(
            f"Left out, as not named train, val or test: {named(sorted(one.name for one in others))}."
        )
    for split, own in found.items():
        if unknown := own.keys() - names:
            raise InputError(
                f"The {split} images of {folder} have classes that train/ lacks: {named(sorted(unknown))}."
            )
    files = {
        split: [file for own in found[split].values() for file in own] for split in found if found[split]
    }
    channels, height, width = _typical_shape(files["train"])
    rows = sum(map(len, files.values()))
    check_limit(rows, MOST_ROWS, "images", folder)
    labels = {
        split: np.repeat(list(map(names.index, own)), list(map(len, own.values()))).astype(np.int64)
        for split, own in found.items()
    }
    if on_disk:
        paths = {split: Split(np.array(files[split], object), labels[split]) for split in sorted(files)}
        notes.append(f"{rows:,} images are of {len(names):,} classes: {named(names)}.")
        return Source(paths, Origin([*names], notes=notes), image_shape=(channels, height, width))
    scale = (side or min(max(width, height), _LARGEST_DEFAULT_SIDE)) / max(width, height)
    shape = channels, max(1, round(height * scale)), max(1, round(width * scale))
    cure = "Set a smaller `data.image_size`, or name a `data.encoder`."
    check_size(rows * int(np.prod(shape)), f"Decoded, {folder}", cure)

    splits, digest = {}, hashlib.sha256()
    for split in sorted(files):
        images, checksum = read_images(files[split], shape)
        splits[split] = Split(images, labels[split])
        digest.update(checksum)
    colours = "grey" if shape[0] == 1 else "colour"
    notes.append(f"{rows:,} images of {len(names):,} classes are read in {colours} at {shape[1]}×{shape[2]}.")
    notes.append(f"The classes are {named(names)}.")
    return Source(splits, Origin([*names], checksum=digest.digest(), notes=notes))


def in_memory(source: Source, side: int) -> Source:
    """Images that were left on disk, as squares of `side` pixels, or of their own size if they are small."""
    if not source.image_shape:
        return source
    if max(source.image_shape[1:]) < _LARGEST_DEFAULT_SIDE:
        side = min(side, *source.image_shape[1:])
    size = 3 * side**2 * sum(split.rows for split in source.splits.values())
    check_size(
        size, "Decoded, the images", "Set a smaller `data.image_size`, or name a frozen `data.encoder`."
    )
    read = {part: read_images(list(split.inputs), (3, side, side)) for part, split in source.splits.items()}
    checksum = hashlib.sha256(b"".join(own for _, own in read.values())).digest()
    splits = {part: Split(read[part][0], split.labels) for part, split in source.splits.items()}
    return Source(splits, replace(source.origin, checksum=checksum))


def image_files(folder: Path) -> list[Path]:
    """The images at any depth, in a fixed order, without the files that other programs leave behind."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_junk(name))
        files += [Path(parent, n) for n in sorted(names) if n.lower().endswith(SUFFIXES) and not _is_junk(n)]
    return files


def is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def read_images(files: Sequence[Path], shape: Sequence[int]) -> tuple[NDArray[np.uint8], bytes]:
    """Rows × channels × height × width, each cropped to that shape about its centre, and a checksum of the files."""
    images = np.empty((len(files), *shape), np.uint8)

    def read(index: int) -> bytes:
        with _opened(files[index]) as (image, content):
            images[index] = _pixels(image, shape)
        return hashlib.sha256(content).digest()

    with _opened(files[0]) as (_, content), ThreadPoolExecutor(os.cpu_count()) as pool:
        each = pool.map if len(content) > _BYTES_WORTH_THREADS else map
        return images, hashlib.sha256(b"".join(each(read, range(len(files))))).digest()


def file_content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error}. Replace or remove it.") from None


def file_pixels(file: Path, content: bytes, side: int) -> NDArray[np.uint8]:
    """A square in colour, from the `content` of a file that may be on another machine."""
    with _opened(file, content) as (image, _):
        return _pixels(image, (3, side, side))


def array_pixels(image: NDArray[Any], side: int) -> NDArray[np.uint8]:
    """A square in colour, from channels × height × width."""
    if image.dtype != np.uint8:
        least, most = image.min(), image.max()
        if least < 0 or most > _BRIGHTEST_BYTE or (most > 1 and (image % 1).any()):
            raise InputError(
                f"An encoder takes pixels from 0 to 1, or whole numbers up to 255, and an image has {least:g} to "
                f"{most:g}. Convert them."
            )
        image = (image if most > 1 else image * _BRIGHTEST_BYTE).round().astype(np.uint8)
    return _pixels(
        Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0)), (3, side, side)
    )


def _pixels(image: Image.Image, shape: Sequence[int]) -> NDArray[np.uint8]:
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


def _typical_shape(files: list[Path]) -> tuple[int, int, int]:
    """From a sample: colour unless all are grey, and the median height and width."""
    sizes, grey = [], True
    for file in files[:: max(1, len(files) // _SAMPLE)]:
        with _opened(file) as (image, _):
            on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            sizes.append(image.size[::-1] if on_its_side else image.size)
            grey &= image.mode in _GREY_MODES
    width, height = (statistics.median_low(lengths) for lengths in zip(*sizes, strict=True))
    return 1 if grey else 3, height, width


@contextmanager
def _opened(file: Path, content: bytes | None = None) -> Iterator[tuple[Image.Image, bytes]]:
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Our own limit is lower.
    try:
        content = file_content(file) if content is None else content
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            check_limit(image.width * image.height, MOST_PIXELS, "pixels", file, "Scale it down.")
            if image.mode == "F" or (image.mode, image.format) == ("I", "TIFF"):
                raise InputError(
                    f"{file} has 32-bit or signed pixels, whose range is unknown. Use 8 or 16 bits, or an npz file."
                )
            yield image, content
    except Image.DecompressionBombError:
        raise InputError(
            f"{file} has too many pixels; the limit is {MOST_PIXELS:,}. Scale it down."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read {file}: {cause}. Replace or remove it.") from None


def _split_folders(folder: Path) -> dict[str, Path]:
    splits = by_split(_subfolders(folder))
    # A class may be named train, as in a set of vehicles. Then it holds images, and no folders.
    return splits if "train" in splits and _subfolders(splits["train"]) else {"train": folder}


def _by_class(folder: Path) -> dict[str, list[Path]]:
    return {child.name: files for child in _subfolders(folder) if (files := image_files(child))}


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder, onerror=_refuse))
    return [folder / name for name in sorted(names) if not _is_junk(name)]


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot read the data folder {error.filename}: {error.strerror}.") from None
