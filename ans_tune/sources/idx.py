"""IDX files, the format of MNIST and its relatives, plain or gzipped."""

import gzip
import math
import re
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.limits import MOST_BYTES, MOST_CHANNELS
from ans_tune.sources.dataset import Split

_UNSIGNED_BYTES = b"\x00\x00\x08"
_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 2**24
_SPLITS = {"train": "train", "val": "validation", "validation": "validation", "t10k": "test", "test": "test"}
_FILE_NAME = re.compile(rf"(?!\.)(?:.*[-_])?({'|'.join(_SPLITS)})[-_](images|labels)[-_.]idx\d-ubyte(\.gz)?")


def read_idx_folder(folder: Path) -> dict[str, Split]:
    """The splits in a folder, by the names train, validation and test. Only the first must be there."""
    try:
        files = idx_files(folder)
    except OSError as error:
        raise InputError(f"Cannot read the data folder {folder}: {error.strerror}.") from None
    if not any(split == "train" for split, _ in files):
        raise InputError(
            f"{folder} holds no training data. It needs train-images-idx3-ubyte and "
            "train-labels-idx1-ubyte, plain or as .gz."
        )
    splits = {name: _read_split(folder, name, files) for name in sorted({split for split, _ in files})}
    if len({split.inputs.shape[1:] for split in splits.values()}) > 1:
        raise InputError(f"The splits in {folder} hold images of different sizes. They must all have one.")
    return splits


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    files: dict[tuple[str, str], Path] = {}
    # A .gz sorts after its unpacked twin and so replaces it. It is the safer one: it has a checksum.
    for path in sorted(folder.iterdir()):
        if path.is_file() and (match := _FILE_NAME.fullmatch(path.name.lower())):
            key = (_SPLITS[match[1]], match[2])
            if key in files and files[key].name != path.stem:
                raise InputError(f"{folder} holds both {files[key].name} and {path.name}. Keep one of them.")
            files[key] = path
    return files


def _read_split(folder: Path, name: str, files: dict[tuple[str, str], Path]) -> Split:
    for part in ("images", "labels"):
        if (name, part) not in files:
            raise InputError(f"The {name} {part} are missing from {folder}. Add their IDX file.")
    images, labels = read_idx(files[name, "images"]), read_idx(files[name, "labels"])
    if images.ndim not in (3, 4) or not images.size or labels.shape != images.shape[:1]:
        raise InputError(
            f"The {name} files in {folder} do not belong together: the images have the shape {images.shape} "
            f"and the labels {labels.shape}. There must be one label for each image."
        )
    if images.ndim == 4 and images.shape[3] > MOST_CHANNELS:
        raise InputError(
            f"The {name} images in {folder} have the shape {images.shape}. "
            f"Store them as rows × height × width × channels, with at most {MOST_CHANNELS} channels."
        )
    channels_first = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    return Split(channels_first, labels.astype(np.int64))


def read_idx(path: Path) -> NDArray[np.uint8]:
    try:
        with path.open("rb") as file:
            # Some browsers unpack a download and keep its name, so the content decides.
            return _read_array(gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file, path)
    except (EOFError, ValueError, gzip.BadGzipFile, struct.error, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Fetch it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _read_array(file: BufferedIOBase, path: Path) -> NDArray[np.uint8]:
    kind, dimensions = struct.unpack(">3sB", file.read(4))
    if kind != _UNSIGNED_BYTES:
        raise InputError(f"{path} is not an IDX file of unsigned bytes. Fetch or write it again.")
    shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
    size = math.prod(shape)
    if size > MOST_BYTES:
        raise InputError(f"{path} declares the shape {shape}; the limit is {MOST_BYTES >> 30} GiB.")
    # Read in chunks, so that a damaged header cannot claim memory for data that are not there.
    content = bytearray()
    while len(content) <= size and (chunk := file.read(_CHUNK_BYTES)):
        content += chunk
    return np.frombuffer(content, np.uint8).reshape(shape)
