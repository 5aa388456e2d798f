"""From a request's body to what `Model.predict` takes."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from ans_tune.errors import InputError, named
from ans_tune.inference.description import Interface
from ans_tune.service.uploads import Upload, unpack
from ans_tune.sources.images import SUFFIXES

FILE_NAMES = {
    "text/csv": "upload.csv",
    "text/tab-separated-values": "upload.tsv",
    "application/x-ndjson": "upload.jsonl",
    "application/vnd.apache.parquet": "upload.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "upload.xlsx",
    **{f"image/{kind}": f"upload.{kind}" for kind in ("png", "jpeg", "webp", "gif", "bmp", "tiff")},
}
"""For a file that is the whole body, by its Content-Type."""


def read_json(body: bytes, interface: Interface) -> Any:
    """Records for a model of a table, and otherwise an array."""
    try:
        rows = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InputError(
            f"The body is no JSON ({error}). Send a file as the form field `data`, or with its Content-Type."
        ) from None
    if interface.columns:
        return _records([rows] if isinstance(rows, dict) else rows, [one.name for one in interface.columns])
    try:
        return np.array(rows)
    except ValueError:
        raise InputError(
            f"Send a list of rows, each of the shape {interface.shape}. These differ in length."
        ) from None


@contextlib.contextmanager
def on_disk(uploads: list[Upload]) -> Iterator[tuple[Path, str]]:
    """The file, or the folder of several images; and the part of its path that its sender does not know."""
    if not uploads:
        raise InputError("The form holds no file. Send one, as with `curl -F data=@rows.csv`.")
    with tempfile.TemporaryDirectory(prefix="ans-tune-") as scratch:
        folder = Path(scratch, "0")
        paths = [folder / unpack(uploads[0], folder).data]
        for index, upload in enumerate(uploads[1:], 1):
            file = (own := Path(scratch, str(index))) / unpack(upload, own).data
            if (folder / file.name).exists():
                raise InputError(f"Two files are named {file.name!r:.100}. Rename one.")
            paths.append(file.rename(folder / file.name))
        if len(paths) > 1 and (
            others := [path.name for path in paths if path.suffix.lower() not in SUFFIXES]
        ):
            raise InputError(f"Only images can be sent together. Send {named(others)} one at a time.")
        yield paths[0] if len(paths) == 1 else folder, str(folder)


def _records(rows: Any, columns: list[str]) -> list[dict[str, Any]]:
    """pandas would take a key that is misspelt in one record for an empty cell."""
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"Send a list of records, each with the keys {named(columns)}.")
    wanted = set(columns)
    by_fold = {name.casefold(): name for name in columns}
    for number, row in enumerate(rows, 1):
        for key in row.keys() - wanted if wanted - row.keys() else ():
            if (name := by_fold.get(key.strip().casefold())) and name not in row:
                row[name] = row[key]
        if missing := [name for name in columns if name not in row]:
            raise InputError(
                f"Record {number:,} lacks the column{'s' * (len(missing) > 1)} {named(missing)}. For an empty cell, "
                "send null."
            )
    return rows
