"""Data given from Python. They are saved as a file, so that a study of them resumes and exports like any other."""

import hashlib
import io
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.sources.cache import cache_folder, reserve
from ans_tune.sources.source import SPLIT_NAMES
from ans_tune.tables.frames import as_frame

_FOLDER = "given"


def is_in_memory(data: object) -> bool:
    if isinstance(data, Mapping):
        return is_in_memory(data.get("train"))
    if isinstance(data, list | tuple):
        return any(hasattr(part, "shape") or isinstance(part, list | tuple) for part in data)
    return not isinstance(data, str | os.PathLike) and (
        hasattr(data, "__getitem__") or hasattr(data, "__iter__")
    )


def save_in_cache(data: Any) -> dict[str, Any]:
    """Returns `data` as a study file would give it.

    It may be a pair of inputs and targets, a torch Dataset, a DataFrame, or a mapping with one of those under
    `train`. Beside that, the mapping may hold other splits and the usual keys of `data`.
    """
    given = dict(data) if isinstance(data, Mapping) else {"train": data}
    parts = {key: given.pop(key) for key in list(given) if key in SPLIT_NAMES and is_in_memory(given[key])}
    content = io.BytesIO()
    try:
        parts = {split: _with_frames(part) for split, part in parts.items()}
        if any(map(_is_frame_and_targets, parts.values())):
            parts["train"], given["target"] = _joined(*parts["train"])
        is_table = hasattr(parts["train"], "to_parquet")
        if not is_table:
            pairs = {split: _pair(part) for split, part in parts.items()}
            arrays = {f"{role}_{s}": array for s in pairs for role, array in zip("xy", pairs[s], strict=True)}
            np.savez(content, allow_pickle=False, **arrays)
        elif len(parts) > 1:
            raise ValueError("a DataFrame is split by the study; for given splits, use a folder of tables")
        else:
            from ans_tune.sources.saved_index import write_parquet

            write_parquet(storable(parts["train"].rename(columns=str)), content)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"Cannot use these data ({error}). Give (inputs, targets), a Dataset of such pairs, or a DataFrame."
        ) from None
    name = f"data-{hashlib.sha256(content.getbuffer()).hexdigest()[:16]}"
    path = cache_folder() / _FOLDER / f"{name}.{'parquet' if is_table else 'npz'}"
    _write_once(path, content)
    return given | {"path": str(path)}


def is_saved_copy(path: Path) -> bool:
    return path.match(f"{_FOLDER}/data-{'[0-9a-f]' * 16}.*")


def as_array(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    array = np.asarray(values)
    if array.dtype == object and array.ndim == 1:
        return np.array(["" if one is None or str(one) in ("nan", "<NA>") else str(one) for one in array])
    return array


def storable(frame: Any) -> Any:
    """Parquet has no sparse columns, and no categories that are intervals, as `pd.cut` makes them."""
    for place, kind in enumerate(frame.dtypes):
        if str(kind).startswith("Sparse"):
            frame.isetitem(place, frame.iloc[:, place].sparse.to_dense())
        elif str(kind) == "category" and str(kind.categories.dtype).startswith("interval"):
            frame.isetitem(place, frame.iloc[:, place].cat.rename_categories(str))
    return frame


def _with_frames(part: Any) -> Any:
    """Another library's table becomes a DataFrame, alone or as the inputs, so that its columns keep their names."""
    if isinstance(part, tuple | list):
        frame = as_frame(part[0]) if len(part) == 2 else None
        return part if frame is None else (frame, part[1])
    return part if (frame := as_frame(part)) is None else frame


def _is_frame_and_targets(part: Any) -> bool:
    return isinstance(part, tuple | list) and len(part) == 2 and hasattr(part[0], "to_parquet")


def _joined(frame: Any, targets: Any) -> tuple[Any, str]:
    """One table, so that the columns keep their names, and the name of its target."""
    name = str(getattr(targets, "name", None) or "target")
    if name in frame:
        raise ValueError(f"the inputs have a column '{name}', as the target is named")
    are_categories = str(getattr(targets, "dtype", "")) == "category"
    values = getattr(targets, "array", targets) if are_categories else as_array(targets).reshape(len(frame))
    return frame.assign(**{name: values}), name


def _pair(part: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    if isinstance(part, tuple | list) and len(part) == 2:
        return as_array(part[0]), as_array(part[1])
    indexed = hasattr(part, "__len__") and not hasattr(part, "__iter__")
    inputs, targets = zip(*((part[index] for index in range(len(part))) if indexed else part), strict=True)
    return np.stack(list(map(as_array, inputs))), np.stack(list(map(as_array, targets)))


def _write_once(path: Path, content: io.BytesIO) -> None:
    try:
        reserve(path, is_only_copy=True)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                (partial := Path(scratch, path.name)).write_bytes(content.getbuffer())
                partial.replace(path)
        path.chmod(0o600)
    except OSError as error:
        raise InputError(
            f"Cannot save the data in {path.parent}: {error.strerror}. Set ANS_TUNE_DATA."
        ) from None
