"""Folders of images: one folder for each class, or `train/`, `val/` and `test/` of such."""

import hashlib
import math
import os
import re
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags

from ans_tune.errors import InputError, named
from ans_tune.limits import MOST_CLASSES, MOST_ROWS, check_limit, check_size
from ans_tune.sources.dataset import Origin, Split
from ans_tune.sources.image_kinds import COMMON_SUFFIXES, SUFFIXES, has_decoder, is_image, require_decoder
from ans_tune.sources.pixel_scale import WHITE_OF_16_BITS, PixelScale, extremes, scale_of
from ans_tune.sources.pixels import deep_values, file_content, file_pixels, is_deep, is_deep_file, opened
from ans_tune.sources.source import SPLIT_NAMES, Source, by_split
from ans_tune.tables.reading_version import READING, rules_of
from ans_tune.tables.spelling import usual_form

_COMMON_GREY_MODES = ("1", "L", "LA", "I", "I;16")
_GREY_MODES = (*_COMMON_GREY_MODES, "I;16B", "I;16L", "F")
_LARGEST_DEFAULT_SIDE = 64
_SAMPLE = 256
# Below this many bytes a file, decoding is mostly Python, and threads would only get in each other's way.
_BYTES_WORTH_THREADS = 20_000
# Two files show one photo if, at this shape, they differ by under this share of its own contrast.
_SHAPE_COMPARED, _MOST_DIFFERENCE = (1, 32, 32), 0.1

_Result = TypeVar("_Result")


def read_image_folder(
    folder: Path, side: int | None, reading: int = READING, *, on_disk: bool = False
) -> Source:
    """Images that stay `on_disk` are for an encoder, which reads a few at a time."""
    splits_at = _split_folders(folder)
    found = {split: _by_class(path, reading) for split, path in splits_at.items()}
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
    if rules_of(reading).all_images:
        notes += _without_a_class(splits_at, found) + _drop_conversions(found)
    for split, own in found.items():
        if unknown := own.keys() - names:
            raise InputError(
                f"The {split} images of {folder} have classes that train/ lacks: {named(sorted(unknown))}."
            )
    files = {
        split: [file for own in found[split].values() for file in own] for split in found if found[split]
    }
    channels, height, width = _typical_shape(files["train"], reading)
    rows = sum(map(len, files.values()))
    check_limit(rows, MOST_ROWS, "images", folder)
    labels = {
        split: np.repeat(list(map(names.index, own)), list(map(len, own.values()))).astype(np.int64)
        for split, own in found.items()
    }
    pixel_scale = _pixel_scale(found["train"]) if rules_of(reading).all_images else None
    if pixel_scale:
        notes.append(f"Pixels of more than 8 bits are read from {pixel_scale}, for black to white.")
    origin = Origin([*names], notes=notes, reading=reading, pixel_scale=pixel_scale)
    paths = {split: Split(np.array(files[split], object), labels[split]) for split in sorted(files)}
    source = Source(paths, origin, image_shape=(channels, height, width))
    if on_disk:
        notes.append(f"{rows:,} images are of {len(names):,} classes: {named(names)}.")
        return source
    scale = (side or min(max(width, height), _LARGEST_DEFAULT_SIDE)) / max(width, height)
    shape = channels, max(1, round(height * scale)), max(1, round(width * scale))
    colours = "grey" if shape[0] == 1 else "colour"
    notes.append(f"{rows:,} images of {len(names):,} classes are read in {colours} at {shape[1]}×{shape[2]}.")
    notes.append(f"The classes are {named(names)}.")
    return _decoded(source, shape, folder, "a `data.encoder`")


def in_memory(source: Source, side: int) -> Source:
    """Images that were left on disk, as squares of `side` pixels, or of their own size if they are small."""
    if not source.image_shape:
        return source
    if max(source.image_shape[1:]) < _LARGEST_DEFAULT_SIDE:
        side = min(side, *source.image_shape[1:])
    return _decoded(source, (3, side, side), "the images", "a frozen `data.encoder`")


def _decoded(source: Source, shape: Sequence[int], holder: object, instead: str) -> Source:
    origin, splits, digest = source.origin, {}, hashlib.sha256()
    size = decoded_size(sum(split.rows for split in source.splits.values()), shape, origin.pixel_scale)
    check_size(size, f"Decoded, {holder}", f"Set a smaller `data.image_size`, or name {instead}.")
    for part, (files, labels) in source.splits.items():
        images, checksum = read_images(list(files), shape, origin.pixel_scale, origin.reading)
        splits[part] = Split(images, labels)
        digest.update(checksum)
    return Source(splits, replace(origin, checksum=digest.digest()))


def image_files(folder: Path, reading: int = READING) -> list[Path]:
    """The images at any depth, in a fixed order, without the files that other programs leave behind."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_junk(name))
        files += _images_among([Path(parent, name) for name in sorted(names) if not _is_junk(name)], reading)
    return files


def _images_among(files: list[Path], reading: int) -> list[Path]:
    """A camera's raw file is passed over beside its JPEG. Alone, it is refused."""
    if not rules_of(reading).all_images:
        return [file for file in files if file.name.lower().endswith(COMMON_SUFFIXES)]
    images = list(filter(is_image, files))
    readable = list(filter(has_decoder, images))
    stems = set(map(_stem, readable)) if len(readable) < len(images) else set()
    for file in images:
        if not stems or _stem(file) not in stems:
            require_decoder(file)
    return readable


def _stem(file: Path) -> Path:
    """Also of a backup such as a.jpg.bak."""
    bare = file.with_suffix("")
    return bare.with_suffix("") if bare.suffix.lower() in SUFFIXES else bare


def training_files(folder: Path) -> list[Path]:
    """The images that `read_image_folder` reads."""
    by_class = (_by_class(path, READING) for path in _split_folders(folder).values())
    return [file for found in by_class for own in found.values() for file in own]


def decoded_size(rows: int, shape: Sequence[int], scale: PixelScale | None) -> int:
    return rows * math.prod(shape) * (4 if scale else 1)


def read_images(
    files: Sequence[Path], shape: Sequence[int], scale: PixelScale | None = None, reading: int = READING
) -> tuple[NDArray[Any], bytes]:
    """Rows × channels × height × width, as bytes or on a `scale` as floats, and a checksum of the files."""
    images = np.empty((len(files), *shape), np.float32 if scale else np.uint8)

    def read(index: int) -> bytes:
        content = file_content(files[index])
        images[index] = file_pixels(files[index], content, shape, scale, reading)
        return hashlib.sha256(content).digest()

    return images, hashlib.sha256(b"".join(_for_each(read, files))).digest()


def _for_each(work: Callable[[int], _Result], files: Sequence[Path]) -> list[_Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        each = pool.map if len(file_content(files[0])) > _BYTES_WORTH_THREADS else map
        return list(each(work, range(len(files))))


def _pixel_scale(by_class: dict[str, list[Path]]) -> PixelScale | None:
    """From all training images, if a sample of them has one of more than 8 bits."""
    files = [file for own in by_class.values() for file in own]
    if not any(map(is_deep_file, [*_sample(files), *(own[0] for own in by_class.values())])):
        return None

    def measure(index: int) -> tuple[str, list[float]]:
        with opened(files[index], content := file_content(files[index])) as image:
            if not is_deep(image):
                return "bytes", []
            return "floats" if image.mode == "F" else "integers", extremes(deep_values(image, content))

    kinds, ends = zip(*_for_each(measure, files), strict=True)
    if {"floats", "integers"} <= set(kinds):
        floats, integers = (files[kinds.index(kind)] for kind in ("floats", "integers"))
        raise InputError(
            f"{floats} has floating-point pixels and {integers} whole numbers, so they may be on different "
            "scales. Convert the images to one kind."
        )
    scale = scale_of(ends, beside_bytes="bytes" in kinds)
    # Ordinary 16-bit photos among those of 8 bits need no scale, which takes four times the memory.
    is_usual = scale == PixelScale(0, WHITE_OF_16_BITS, takes_bytes=True) and "floats" not in kinds
    return None if is_usual and "bytes" in kinds else scale


def _sample(files: list[Path]) -> list[Path]:
    return files[:: max(1, len(files) // _SAMPLE)]


def _typical_shape(files: list[Path], reading: int) -> tuple[int, int, int]:
    """From a sample: colour unless all are grey, and the median height and width."""
    sizes, grey = [], True
    for file in _sample(files):
        with opened(file) as image:
            on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            sizes.append(image.size[::-1] if on_its_side else image.size)
            grey &= image.mode in (_GREY_MODES if rules_of(reading).all_images else _COMMON_GREY_MODES)
    width, height = (statistics.median_low(lengths) for lengths in zip(*sizes, strict=True))
    return 1 if grey else 3, height, width


def _drop_conversions(found: dict[str, dict[str, list[Path]]]) -> list[str]:
    """a.heic beside an a.jpg of the same photo could be held out while its copy is trained on."""
    dropped: list[Path] = []
    for files in (files for by_class in found.values() for files in by_class.values()):
        if others := {file for file in files if file.suffix.lower() not in COMMON_SUFFIXES}:
            usual = {_stem(file): file for file in files if file not in others}
            copies = {one for one in others if _stem(one) in usual and _look_alike(one, usual[_stem(one)])}
            files[:] = [file for file in files if file not in copies]
            dropped += copies
    names = named(sorted(file.name for file in dropped))
    return [f"Left out, as the same photo is beside them in another format: {names}."] * bool(dropped)


def _look_alike(*files: Path) -> bool:
    if any(map(is_deep_file, files)):
        return False
    first, second = read_images(files, _SHAPE_COMPARED)[0].astype(float)
    return bool(np.abs(first - second).mean() < _MOST_DIFFERENCE * first.std())


def _without_a_class(splits_at: dict[str, Path], found: dict[str, dict[str, list[Path]]]) -> list[str]:
    """Notes on the images that lie beside the classes' folders, and on folders with no images."""
    loose, empty = [], []
    for split in (split for split in splits_at if found[split]):
        _, folders, files = next(os.walk(place := splits_at[split], onerror=_refuse))
        loose += [name for name in sorted(files) if not _is_junk(name) and is_image(place / name)]
        empty += [
            name for name in sorted(folders) if not _is_junk(name) and usual_form(name) not in found[split]
        ]
    causes = {"in no class's folder": loose, "they hold no images": empty}
    return [f"Left out, as {cause}: {named(names)}." for cause, names in causes.items() if names]


def _split_folders(folder: Path) -> dict[str, Path]:
    splits = by_split(_subfolders(folder))
    # A class may be named train, as in a set of vehicles. Then it holds images, and no folders.
    return splits if "train" in splits and _subfolders(splits["train"]) else {"train": folder}


def _by_class(folder: Path, reading: int) -> dict[str, list[Path]]:
    by_class: dict[str, list[Path]] = {}
    for child in _subfolders(folder):
        if files := image_files(child, reading):
            # macOS may store an accent apart from its letter.
            name = usual_form(child.name) if rules_of(reading).spellings else child.name
            by_class.setdefault(name, []).extend(files)
    return by_class


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder, onerror=_refuse))
    return [folder / name for name in sorted(names) if not _is_junk(name)]


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot read the data folder {error.filename}: {error.strerror}.") from None
