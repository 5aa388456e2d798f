"""Turns the data that a user wants predictions for into what the model was trained on."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.inference.description import Interface
from ans_tune.inference.featuriser import Featuriser
from ans_tune.limits import check_size
from ans_tune.sources.arrays import as_inputs, read_npz
from ans_tune.sources.image_kinds import SPELLED as IMAGE_KINDS
from ans_tune.sources.image_kinds import is_image
from ans_tune.sources.images import decoded_size, image_files, read_images
from ans_tune.sources.in_memory import as_array
from ans_tune.sources.pixel_scale import WHITE, PixelScale
from ans_tune.sources.pixels import is_deep, opened
from ans_tune.sources.reading import is_table
from ans_tune.tables.columns import encode
from ans_tune.tables.features import Unreadable
from ans_tune.tables.files.file_kinds import SPELLED
from ans_tune.tables.files.table_file import read_table
from ans_tune.tables.frames import as_frame
from ans_tune.tables.number_features import is_far_outside
from ans_tune.tables.table import Table, exact_frame, table_of

_BRIGHTER_THAN_ONE = 2


class Inputs(NamedTuple):
    """The rows came from images, which `files` name, or from a `table`, or from an array."""

    values: NDArray[Any]
    files: list[str] | None = None
    table: Table | None = None


def read_inputs(
    data: Any,
    interface: Interface,
    tell: Callable[[str], None],
    also: Sequence[str] = (),
    featuriser: Featuriser | None = None,
    unreadable: Unreadable = "refuse",
) -> Inputs:
    """A table's columns named in `also` are read too, if it has them."""
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path and not os.access(path, os.R_OK):
        raise InputError(f"There is no readable file or folder {path}.")
    if interface.columns:
        table = _table(data, path, interface, also)
        features, notes = encode(table, interface.encoding, unreadable)
        notes += featuriser.fill_texts(features, table, interface) if featuriser else []
        for note in (*table.notes, *notes):
            tell(note)
        return Inputs(features, table=table)
    if not path:
        return _checked(as_array(data), "the data", interface, tell, featuriser)
    if path.suffix.lower() == ".npz":
        arrays = {split: array for (split, role), array in read_npz(path).items() if role == "x"}
        if len(arrays) != 1:
            raise InputError(f"{path} must hold just one array of inputs, named x; it has {len(arrays)}.")
        return _checked(arrays.popitem()[1], path, interface, tell, featuriser)
    takes_files = len(interface.shape) == 3 and interface.shape[0] in (1, 3)
    if not featuriser and not (takes_files and (path.is_dir() or is_image(path))):
        kinds = "images or an .npz file" if len(interface.shape) == 3 else "an .npz file"
        raise InputError(
            f"The model takes arrays of {_spell(interface.shape)}, and cannot read {path}. Give {kinds}."
        )
    paths, root = (image_files(path), path) if path.is_dir() else ([path], path.parent)
    if not paths:
        raise InputError(f"{path} holds no images ({IMAGE_KINDS}).")
    names = [file.relative_to(root).as_posix() for file in paths]
    if featuriser:
        return Inputs(featuriser.of_images(paths), names)
    pixels = _pixels_of_files(paths, path, interface)
    return Inputs(_on_the_training_scale(pixels, path, interface, tell), names)


def _table(data: Any, path: Path | None, interface: Interface, also: Sequence[str]) -> Table:
    names = [*(column.name for column in interface.columns), *also]
    if path and is_table(path):
        return read_table(path, names, only=True, reading=interface.reading)
    if (frame := as_frame(data)) is not None:
        return table_of(frame, "The DataFrame", wanted=names, reading=interface.reading)
    return table_of(_frame_of(data), "The input", wanted=names, reading=interface.reading)


def _frame_of(data: Any) -> pd.DataFrame:
    """From one row as a dict or a Series, a list of such, or a dict of columns."""
    if isinstance(data, Mapping) and data and all(map(pd.api.types.is_list_like, data.values())):
        try:
            return exact_frame(dict(data))
        except (TypeError, ValueError) as error:
            raise InputError(f"A dict must hold one row, or columns of one length ({error}).") from None
    rows = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(row, Mapping | pd.Series) for row in rows):
        raise InputError(
            f"The model was trained on a table. Give a {SPELLED} file, a DataFrame, a dict or a list of dicts."
        )
    return exact_frame([dict(row) for row in rows])


def _checked(
    array: NDArray[Any],
    holder: object,
    interface: Interface,
    tell: Callable[[str], None],
    featuriser: Featuriser | None,
) -> Inputs:
    values = as_inputs(array, holder)
    if featuriser and values.ndim != 4:
        raise InputError(f"The model takes images, not rows of {_spell(values.shape[1:])} ({holder}).")
    if featuriser:
        return Inputs(featuriser.of_images(list(values)))
    if list(values.shape[1:]) != interface.shape:
        raise InputError(
            f"The model takes rows of {_spell(interface.shape)}, not {_spell(values.shape[1:])} ({holder})."
        )
    if scale := interface.pixel_scale:
        values = np.stack([scale.apply(image, f"row {row} of {holder}") for row, image in enumerate(values)])
    if len(interface.shape) == 3 and min(interface.mean) > _BRIGHTER_THAN_ONE and 0 < values.max() <= 1:
        tell("These pixels are all 1 or less, and the model was trained on larger ones, such as 0 to 255.")
    return Inputs(_on_the_training_scale(values, holder, interface, tell))


def _on_the_training_scale(
    values: NDArray[Any], holder: object, interface: Interface, tell: Callable[[str], None]
) -> NDArray[Any]:
    """Bytes are rescaled for a model of pixels from 0 to 1, and refused by one of another small range."""
    low, high = interface.range or (-np.inf, np.inf)
    least, most, are_images = float(values.min()), float(values.max()), len(interface.shape) == 3
    if not is_far_outside(least, most, low, high):
        return values
    ranges = f"Values in {holder} run from {least:g} to {most:g}, and the model's from about {low:.3g} to {high:.3g}"
    are_bytes = values.dtype == np.uint8 or (
        are_images and least >= 0 and most <= WHITE and not (values % 1).any()
    )
    if are_bytes and are_images and 0 <= low < 0.5 < high <= 1:
        tell(f"{ranges}, so they are divided by {WHITE}.")
        return values.astype(np.float32) / WHITE
    if are_bytes and (are_images or high <= 1):
        raise InputError(
            f"{ranges}. Scale them as the training data were, and give an array or an .npz file."
        )
    tell(f"{ranges}. Check their scale.")
    return values


def _spell(shape: Any) -> str:
    return "×".join(map(str, shape))


def _pixels_of_files(files: Sequence[Path], holder: object, interface: Interface) -> NDArray[Any]:
    of_arrays = None if interface.pixel_scale else _scale_of_training_arrays(files[0], interface)
    scale = interface.pixel_scale or of_arrays
    check_size(decoded_size(len(files), interface.shape, scale), f"Decoded, {holder}", "Give a part of it.")
    pixels, _ = read_images(files, interface.shape, scale, interface.reading)
    return of_arrays.low + pixels * ((of_arrays.high - of_arrays.low) / WHITE) if of_arrays else pixels


def _scale_of_training_arrays(file: Path, interface: Interface) -> PixelScale | None:
    """A model of arrays with values such as this file's takes the file's values as they are."""
    if not interface.rules.all_images or not interface.range:
        return None
    low, high = interface.range
    with opened(file) as image:
        are_alike = (low < 0 or high > WHITE or (image.mode == "F" and high <= 1)) and is_deep(image)
    return PixelScale(low, high) if are_alike and low < high else None
