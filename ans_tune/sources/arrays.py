"""NumPy's npz files. Nothing in them is unpickled."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, named
from ans_tune.limits import LARGEST_SIDE, MOST_CHANNELS, MOST_COLUMNS, MOST_ROWS, check_limit, check_size
from ans_tune.sources.dataset import Origin, Split
from ans_tune.sources.source import SPLIT_NAMES, Source
from ans_tune.tables.table import table_of
from ans_tune.tables.targets import read_targets

_ROLES = dict.fromkeys(("x", "inputs", "features", "images", "data"), "x") | dict.fromkeys(
    ("y", "targets", "target", "labels", "label"), "y"
)
_UNNAMED = {"arr_0": ("train", "x"), "arr_1": ("train", "y")}


def read_arrays(path: Path, task: Task | None, reading: int) -> Source:
    arrays = read_npz(path)
    splits = [split for split in ("train", "validation", "test") if (split, "x") in arrays]
    if "train" not in splits or arrays.keys() != {(split, role) for split in splits for role in "xy"}:
        raise InputError(
            f"{path} needs the arrays x and y, or x_train and y_train with such pairs for val and test if you like."
        )
    inputs = {split: as_inputs(arrays[split, "x"], path) for split in splits}
    if len({array.shape[1:] for array in inputs.values()}) > 1:
        raise InputError(f"The splits in {path} hold inputs of different shapes. They must all have one.")
    targets = [_as_targets(arrays[split, "y"], len(inputs[split]), path) for split in splits]
    table = table_of(pd.DataFrame({"y": np.concatenate(targets)}), str(path), reading=reading)
    labels, labelled, names, notes = read_targets(
        table, "y", task, may_be_indices=targets[0].dtype.kind in "iu"
    )
    ends = np.cumsum(list(map(len, targets)))[:-1]
    parts = zip(splits, np.split(labels, ends), np.split(labelled, ends), strict=True)
    return Source(
        {split: Split(inputs[split], own).take(np.flatnonzero(keep)) for split, own, keep in parts},
        Origin(names, notes=notes),
    )


def read_npz(path: Path) -> dict[tuple[str, str], NDArray[Any]]:
    """The arrays whose names are understood, by split and by role: x or y."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), path, "Use a part of it.")
        with np.load(path, allow_pickle=False) as file:
            places = {name: place for name in file.files if (place := _place(name))}
            if len(set(places.values())) < len(places):
                raise InputError(f"{path} has two arrays for one purpose among {named(places)}. Keep one.")
            return {place: np.asarray(file[name]) for name, place in places.items()}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
        raise InputError(f"Cannot read {path}: {cause}. Save plain arrays with numpy.savez.") from None


def as_inputs(array: NDArray[Any], holder: object) -> NDArray[Any]:
    """Rows × features, or rows × channels × height × width. Bytes stay bytes, and the rest becomes float32."""
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or not array.size:
        raise InputError(
            f"The inputs in {holder} are {array.dtype} of shape {array.shape}. They must be numbers: "
            "rows × features, or rows of images. For text columns, use a table."
        )
    if array.ndim in (1, 3):
        array = array[:, None]
    elif array.ndim == 4 and array.shape[3] <= MOST_CHANNELS < array.shape[1]:
        array = array.transpose(0, 3, 1, 2)
    check_limit(len(array), MOST_ROWS, "rows", holder)
    check_limit(array.shape[1], MOST_COLUMNS, "features", holder)
    check_limit(max(array.shape[2:], default=0), LARGEST_SIDE, "pixels a side", holder)
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)
    if not (finite := np.isfinite(array).reshape(len(array), -1).all(1)).all():
        raise InputError(
            f"Row {finite.argmin()} of the inputs in {holder} holds NaN or infinity. Mend it, or use a table, "
            "which may have empty cells."
        )
    return array


def _as_targets(array: NDArray[Any], rows: int, path: Path) -> NDArray[Any]:
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "biufUS":
        raise InputError(
            f"The targets in {path} are {array.dtype} of shape {array.shape}, for {rows:,} rows of inputs. "
            "Give one class or number for each row."
        )
    return array.ravel().astype(str) if array.dtype.kind == "S" else array.ravel()


def _place(name: str) -> tuple[str, str] | None:
    parts = re.split("[_ -]|(?<=^[xy])(?=[tv])", name.lower())
    roles = [_ROLES[part] for part in parts if part in _ROLES]
    splits = [SPLIT_NAMES[part] for part in parts if part in SPLIT_NAMES]
    if len(roles) == 1 and len(parts) == 1 + len(splits[:1]):
        return (splits or ["train"])[0], roles[0]
    return _UNNAMED.get(name)
