"""Turns the data that a user wants predictions for into what the model was trained on."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.inference.description import Interface
from ans_tune.limits import check_size
from ans_tune.sources import images
from ans_tune.sources.arrays import as_inputs, read_npz
from ans_tune.sources.in_memory import as_array
from ans_tune.sources.reading import is_table
from ans_tune.tables.columns import encode
from ans_tune.tables.table_file import Table, read_table, table_of

_BRIGHTER_THAN_ONE = 2


class Inputs(NamedTuple):
    """`files` name the images that the rows came from."""

    values: NDArray[Any]
    files: list[str] | None = None


def read_inputs(data: Any, interface: Interface, tell: Callable[[str], None]) -> Inputs:
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if path and not os.access(path, os.R_OK):
        raise InputError(f"There is no readable file or folder {path}.")
    if interface.columns:
        features, notes = encode(_table(data, path, interface), interface.encoding)
        for note in notes:
            tell(note)
        return Inputs(features)
    if not path:
        return _checked(as_array(data), "the data", interface, tell)
    if path.suffix.lower() == ".npz":
        arrays = {split: array for (split, role), array in read_npz(path).items() if role == "x"}
        if len(arrays) != 1:
            raise InputError(f"{path} must hold just one array of inputs, named x; it has {len(arrays)}.")
        return _checked(arrays.popitem()[1], path, interface, tell)
    is_image = path.suffix.lower() in images.SUFFIXES
    if len(interface.shape) < 3 or interface.shape[0] not in (1, 3) or not (path.is_dir() or is_image):
        kinds = "images or an .npz file" if len(interface.shape) == 3 else "an .npz file"
        raise InputError(
            f"The model takes arrays of {_spell(interface.shape)}, and cannot read {path}. Give {kinds}."
        )
    return _images(path, interface)


def _table(data: Any, path: Path | None, interface: Interface) -> Table:
    names = [column.name for column in interface.columns]
    if path and is_table(path):
        return read_table(path, names, only=True)
    if isinstance(data, pd.DataFrame):
        return table_of(data, "The DataFrame", wanted=names)
    raise InputError("The model was trained on a table. Give a .csv, .tsv or .parquet file, or a DataFrame.")


def _images(path: Path, interface: Interface) -> Inputs:
    files, root = (images.image_files(path), path) if path.is_dir() else ([path], path.parent)
    if not files:
        raise InputError(f"{path} holds no images ({', '.join(images.SUFFIXES)}).")
    channels, height, width = interface.shape
    check_size(len(files) * channels * height * width, f"Decoded, {path}", "Give a part of it.")
    return Inputs(
        images.read_images(files, interface.shape)[0], [file.relative_to(root).as_posix() for file in files]
    )


def _checked(
    array: NDArray[Any], holder: object, interface: Interface, tell: Callable[[str], None]
) -> Inputs:
    values = as_inputs(array, holder)
    if list(values.shape[1:]) != interface.shape:
        raise InputError(
            f"The model takes rows of {_spell(interface.shape)}, not {_spell(values.shape[1:])} ({holder})."
        )
    if len(interface.shape) == 3 and min(interface.mean) > _BRIGHTER_THAN_ONE and 0 < values.max() <= 1:
        tell("These pixels are all 1 or less, and the model was trained on larger ones, such as 0 to 255.")
    return Inputs(values)


def _spell(shape: Any) -> str:
    return "×".join(map(str, shape))
