"""Images for a model that takes pixels, on the scale that it was trained on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.inference.description import Interface
from ans_tune.limits import check_size
from ans_tune.sources.images import decoded_size, read_images
from ans_tune.sources.pixel_scale import WHITE, PixelScale
from ans_tune.sources.pixels import file_content, is_deep, opened
from ans_tune.tables.reading_version import FOURTH_READING


def pixels_of_files(files: Sequence[Path], holder: object, interface: Interface) -> NDArray[Any]:
    of_arrays = None if interface.pixel_scale else _scale_of_training_arrays(files[0], interface)
    scale = interface.pixel_scale or of_arrays
    check_size(decoded_size(len(files), interface.shape, scale), f"Decoded, {holder}", "Give a part of it.")
    pixels, _ = read_images(files, interface.shape, scale, interface.reading)
    return of_arrays.low + pixels * ((of_arrays.high - of_arrays.low) / WHITE) if of_arrays else pixels


def pixels_of_arrays(images: NDArray[Any], holder: object, interface: Interface) -> NDArray[Any]:
    if not (scale := interface.pixel_scale):
        return images
    return np.stack([scale.apply(image, f"row {row} of {holder}") for row, image in enumerate(images)])


def _scale_of_training_arrays(file: Path, interface: Interface) -> PixelScale | None:
    """A model of arrays with values such as this file's takes the file's values as they are."""
    if interface.reading < FOURTH_READING or not interface.range:
        return None
    low, high = interface.range
    with opened(file, file_content(file)) as image:
        are_alike = (low < 0 or high > WHITE or (image.mode == "F" and high <= 1)) and is_deep(image)
    return PixelScale(low, high) if are_alike and low < high else None
