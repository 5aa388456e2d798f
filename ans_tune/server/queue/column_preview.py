"""How a table's columns are understood, for one who has yet to choose its target."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ans_tune.errors import InputError
from ans_tune.sources.reading import is_table
from ans_tune.tables import cells
from ans_tune.tables.columns import fit_and_encode
from ans_tune.tables.files.file_kinds import SPELLED, bare_name
from ans_tune.tables.files.table_file import read_table
from ans_tune.tables.table import Table
from ans_tune.tables.targets import default_target, read_targets
from ans_tune.tables.texts import is_text

_EXAMPLES, _LONGEST_EXAMPLE = 3, 40


def describe_columns(path: Path) -> dict[str, Any]:
    """As plain JSON. A study fits its encoding on the training rows alone, and this on all."""
    if not is_table(path):
        raise InputError(f"{path} is no table. Give a {SPELLED} file; for other data, write a study file.")
    table = read_table(path)
    texts = [name for name, own in table.cells.items() if is_text(own)]  # Their n-grams would take long.
    others = replace(table, cells=table.cells.drop(columns=texts))
    try:
        fitted, _, notes = fit_and_encode(others, np.arange(len(table.cells)), coded=True)
    except InputError as error:
        fitted, notes = [], [] if texts else [str(error)]
    kinds = {column["name"]: column["kind"] for column in fitted} | dict.fromkeys(texts, "text")
    columns = [_described(table, name, kinds.get(name)) for name in table.cells]
    try:
        target = default_target(table)
    except InputError:
        target = columns[-1]["name"]
    return {
        "name": bare_name(path),
        "rows": len(table.cells),
        "target": target,
        "columns": columns,
        "notes": [*table.notes, *notes],
    }


def _described(table: Table, name: str, kind: str | None) -> dict[str, Any]:
    own = table.cells[name]
    blank = cells.blank(own) if kind in ("number", "date") else np.asarray(cells.words(own) == "")
    values = own[~blank].unique()
    try:
        classes = read_targets(replace(table, cells=table.cells[[name]]), name, None).class_names
        task = "classification" if classes else "regression"
        as_target = f"Classification into {len(classes):,} classes." if classes else "Regression."
    except InputError as error:
        task, as_target = "", str(error)
    return {
        "name": name,
        "kind": kind,
        "empty": int(blank.sum()),
        "distinct": len(values),
        "examples": [str(value)[:_LONGEST_EXAMPLE] for value in values[:_EXAMPLES]],
        "task": task,
        "as_target": as_target,
    }
