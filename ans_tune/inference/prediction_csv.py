"""Predictions as CSV, a block of rows at a time. With many classes, spelling the numbers is most of the work."""

import csv
import itertools
import json
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pandas as pd
from pydantic_core import to_json

from ans_tune.reports.output import csv_text, kept_as_text

_CELLS_A_BLOCK = 2**16


def as_csv(frame: pd.DataFrame) -> str:
    return "".join(csv_blocks(frame))


def csv_blocks(frame: pd.DataFrame) -> Iterator[str]:
    """Numbers are written in full. A set is a JSON list, since a class's name may hold any separator."""
    yield csv_text(list(frame.columns), [])
    runs, start = [], 0
    for are_floats, kinds in itertools.groupby(frame.dtypes, lambda kind: kind == np.float64):
        runs.append((are_floats, frame.iloc[:, start : (start := start + len(list(kinds)))]))
    step = max(1, _CELLS_A_BLOCK // max(frame.shape[1], 1))
    for first in range(0, len(frame), step):
        parts = [
            (_numbers if are_floats else _fields)(run.iloc[first : first + step]) for are_floats, run in runs
        ]
        yield "\n".join(map(",".join, zip(*parts, strict=True))) + "\n"


def _numbers(block: pd.DataFrame) -> list[str]:
    """JSON's writer gives the shortest digits that read back the same, as Python's does, in a tenth of the time."""
    if not np.isfinite(values := block.to_numpy()).all():
        return _fields(block)
    return to_json(values.tolist())[2:-2].decode().split("],[")


def _fields(block: pd.DataFrame) -> list[str]:
    fields = block.astype(object).where(block.notna(), None)
    if "set" in fields and isinstance(fields["set"].iloc[0], list):
        fields["set"] = fields["set"].map(json.JSONEncoder(ensure_ascii=False).encode)
    lines: list[str] = []
    # The field at the end keeps a lone empty one from being quoted.
    rows = ([*map(kept_as_text, row), ""] for row in fields.to_numpy().tolist())
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n").writerows(rows)
    return [line.removesuffix(",\n") for line in lines]
