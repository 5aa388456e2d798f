"""How `auto` understands a table's columns, for one who has yet to start it."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ans_tune.automl.study import read_data
from ans_tune.errors import InputError
from ans_tune.sources.reading import is_table
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.tables import cells
from ans_tune.tables.columns import fit_and_encode
from ans_tune.tables.files.file_kinds import SPELLED, bare_name
from ans_tune.tables.files.table_file import read_table
from ans_tune.tables.table import Table
from ans_tune.tables.targets import default_target, read_targets
from ans_tune.tables.texts import is_text

_EXAMPLES, _LONGEST_EXAMPLE = 3, 40
# Of a large table, as many rows are read as so short a run would use.
_SECONDS = 30


def describe_columns(path: Path, target: str | None) -> dict[str, Any]:
    """As plain JSON. The `notes` are those of `auto`'s own reading, with this `target` or else the likely one."""
    if not is_table(path):
        raise InputError(f"{path} is no table. Give a {SPELLED} file; for other data, write a study file.")
    table = read_table(path)
    if target is None or target not in table.cells:
        target = _likely_target(table)
    try:
        # The encoder is left out, since it changes no column's kind and may have to be downloaded.
        asked = AutoRequest.read(str(path), target=target, encoder="none", time=_SECONDS)
        origin = read_data(asked.study, None, asked.seconds)[0].dataset.origin
        kinds = {one["name"]: one["kind"] for one in origin.columns} | _kinds_alone(table, [target])
        notes = origin.notes
    except InputError as error:
        kinds, notes = _kinds_alone(table, list(table.cells)), [*table.notes, str(error)]
    columns = [_described(table, name, kinds.get(name)) for name in table.cells]
    return {
        "name": bare_name(path),
        "rows": len(table.cells),
        "target": target,
        "columns": columns,
        "notes": notes,
    }


def _likely_target(table: Table) -> str:
    try:
        return default_target(table)
    except InputError:
        return str(table.cells.columns[-1])


def _kinds_alone(table: Table, names: list[str]) -> dict[str, str]:
    """Of columns that `auto` has not read as features: the target, or all if that is of no use."""
    kinds = {name: "text" for name in names if is_text(table.cells[name])}
    others = replace(table, cells=table.cells[[name for name in names if name not in kinds]])
    with contextlib.suppress(InputError):
        kinds |= {
            one["name"]: one["kind"]
            for one in fit_and_encode(others, np.arange(len(table.cells)), coded=True)[0]
        }
    return kinds


def _described(table: Table, name: str, kind: str | None) -> dict[str, Any]:
    own = table.cells[name]
    blank = cells.blank(own) if kind in ("number", "date") else np.asarray(cells.words(own) == "")
    values = own[~blank].unique()
    try:
        classes = read_targets(replace(table, cells=table.cells[[name]]), name, None).class_names
        task = "classification" if classes else "regression"
        as_target = f"Classification into {len(classes):,} classes." if classes else "Regression."
    except InputError as error:
        classes, task, as_target = [], "", str(error)
    return {
        "name": name,
        "kind": kind,
        "empty": int(blank.sum()),
        "distinct": len(values),
        "examples": [str(value)[:_LONGEST_EXAMPLE] for value in values[:_EXAMPLES]],
        "task": task,
        "as_target": as_target,
        "two_classes": list(map(str, classes)) if len(classes) == 2 else [],
    }
