"""A table, or one for each split, as a source."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ans_tune.catalog.tasks import Task
from ans_tune.errors import named
from ans_tune.sources.dataset import Origin, Split
from ans_tune.sources.regression_sets import listed_test_rows
from ans_tune.sources.source import Source
from ans_tune.tables import cells
from ans_tune.tables.table_file import Table, read_table
from ans_tune.tables.targets import read_targets


def read_tables(
    files: dict[str, Path], target: str | None, task: Task | None, standard_split: int | None
) -> Source:
    """`files` are by split. Without a `target`, it is the last column."""
    first = read_table(files["train"], [target] if target else [])
    name = first.require(target) if target else first.cells.columns[-1]
    others = {split: read_table(file, [name]) for split, file in files.items() if split != "train"}
    # A test file with no labels, as competitions hand out, is no split.
    unlabelled = others.pop("test") if "test" in others and not others["test"].find(name) else None
    parts = {"train": first.cells} | {split: _aligned(table, first) for split, table in others.items()}
    if len({tuple(part.dtypes) for part in parts.values()}) > 1:
        parts = {split: part.apply(cells.words) for split, part in parts.items()}
    table = replace(first, cells=pd.concat(parts.values(), ignore_index=True))

    labels, labelled, class_names, notes = read_targets(table, name, task)
    if not target:
        notes.insert(0, f"The target is the last column, '{name}'. --target names another.")
    if unlabelled:
        notes.append(f"{files['test'].name} has no column '{name}', and is left out.")
    owner = np.repeat(list(range(len(parts))), [len(part) for part in parts.values()])
    rows = {split: np.flatnonzero(labelled & (owner == index)) for index, split in enumerate(parts)}
    if standard_split is not None:
        is_test = listed_test_rows(files["train"], standard_split, len(labelled))
        rows = {"train": np.flatnonzero(labelled & ~is_test), "test": np.flatnonzero(labelled & is_test)}
    if class_names and (unseen := np.setdiff1d(labels[labelled], labels[rows["train"]])).size:
        notes.append(f"No training row has these classes: {named(str(class_names[one]) for one in unseen)}.")
    return Source(
        {split: Split(own, labels[own]) for split, own in rows.items() if len(own) or split == "train"},
        Origin(class_names, name, notes=notes),
        replace(table, cells=table.cells.drop(columns=name)),
    )


def _aligned(table: Table, first: Table) -> pd.DataFrame:
    return table.cells[[table.require(name) for name in first.cells]].set_axis(first.cells.columns, axis=1)
