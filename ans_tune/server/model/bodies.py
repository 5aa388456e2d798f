"""From a request's body to what `Model.predict` takes."""

from typing import Any

import numpy as np

from ans_tune.errors import InputError, named
from ans_tune.inference.description import Interface
from ans_tune.server.http.json_body import BadJsonError, parse_json

_IMAGE_KINDS = ("png", "jpeg", "webp", "gif", "bmp", "tiff", "avif", "heic", "heif", "jp2")
FILE_NAMES = {
    "text/csv": "upload.csv",
    "text/tab-separated-values": "upload.tsv",
    "application/x-ndjson": "upload.jsonl",
    "application/vnd.apache.parquet": "upload.parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "upload.xlsx",
    **{f"image/{kind}": f"upload.{kind}" for kind in _IMAGE_KINDS},
}
"""For a file that is the whole body, by its Content-Type."""


def read_json(body: bytes, interface: Interface) -> Any:
    """Records for a model of a table, and otherwise an array."""
    try:
        rows = parse_json(body)
    except BadJsonError as error:
        if body.lstrip().startswith((b"[", b"{")):
            raise
        raise InputError(f"{error} Send a file as the form field `data`, or with its Content-Type.") from None
    if interface.columns:
        return _records([rows] if isinstance(rows, dict) else rows, [one.name for one in interface.columns])
    try:
        return np.array(rows)
    except ValueError:
        raise InputError(
            f"Send a list of rows, each of the shape {interface.shape}. These differ in length."
        ) from None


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
