"""What an encoder is given for a row: a text, an image file or an image's pixels."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.sources.pixels import file_content


class ImageFile(NamedTuple):
    """With its bytes, for a node that does not have the file."""

    path: Path
    content: bytes


Item = str | Path | NDArray[Any]
Portable = str | ImageFile | NDArray[Any]


def portable(item: Item) -> Portable:
    return ImageFile(item, file_content(item)) if isinstance(item, Path) else item


def key_of(item: Item) -> bytes:
    """Of the content, so that neither a new name nor another split costs an encoding."""
    if isinstance(item, np.ndarray):
        content = f"{item.dtype.str}{item.shape}".encode() + item.tobytes()
    else:
        content = file_content(item) if isinstance(item, Path) else item.encode(errors="replace")
    return hashlib.sha256(content).digest()[:16]
