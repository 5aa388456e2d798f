"""Images for a model that takes pixels, on the scale that it was trained on."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ans_tune.inference.description import Interface
from ans_tune.limits import check_size
from ans_tune.sources.images import read_images


def pixels_of_files(files: Sequence[Path], holder: object, interface: Interface) -> NDArray[Any]:
    check_size(len(files) * math.prod(interface.shape), f"Decoded, {holder}", "Give a part of it.")
    return read_images(files, interface.shape)[0]


def pixels_of_arrays(images: NDArray[Any], holder: object, interface: Interface) -> NDArray[Any]:
    return images
