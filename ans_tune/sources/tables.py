"""A table, or one for each split, as a source."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError, about, named
from ans_tune.sources.dataset import Origin, Split
from ans_tune.sources.regression_sets import listed_test_rows
from ans_tune.sources.saved_index import saved_index
from ans_tune.sources.source import Source
from ans_tune.tables import cells
from ans_tune.tables.files.table_file import read_table
from ans_tune.tables.reading_version import rules_of
from ans_tune.tables.table import Table
from ans_tune.tables.targets import default_target, read_targets


def read_tables(
    files: dict[str, Path], target: str | None, task: Task | None, standard_split: int | None, reading: int
) -> Source:
    """`files` are by split. Without a `target`, it is the `default_target`."""
    first = read_table(files["train"], [target] if target else [], reading=reading)
    with about("data", "target"):
        name = _named_target(first, target) if target else default_target(first)
    others = {
        split: read_table(file, [name], reading=reading) for split, file in files.items() if split != "train"
    }
    # A test file with no labels, as competitions hand out, is no split.
    unlabelled = others.pop("test") if "test" in others and not others["test"].find(name) else None
    parts = {"train": first.cells} | {split: _aligned(table, first) for split, table in others.items()}
    table = replace(first, cells=_stacked(list(parts.values()), reading)) if others else first

    with about("data", "target"):
        labels, labelled, class_names, notes = read_targets(table, name, task)
    notes += [note for one in (first, *others.values()) for note in one.notes]
    if not target:
        which = "last column," if name == first.cells.columns[-1] else "column named"
        notes.insert(0, f"The target is the {which} '{name}'. --target names another.")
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
        Origin(class_names, name, notes=notes, index=saved_index([files[split] for split in parts])),
        replace(table, cells=table.cells.drop(columns=name)),
    )


def _named_target(table: Table, target: str) -> str:
    if not table.find(target):
        for name, own in table.cells.items():
            if cells.words(own).str.casefold().eq(target.strip().casefold()).any():
                raise InputError(
                    f"{table.label} has no column '{target}', which is a value of '{name}'. To predict that column, "
                    f"give --target {shlex.quote(name)} (`data.target`)."
                )
    return table.require(target)


def _stacked(parts: list[pd.DataFrame], reading: int) -> pd.DataFrame:
    """Files that differ in their types meet as text. What the first has as categories stays so."""
    if len({tuple(part.dtypes) for part in parts}) == 1:
        return pd.concat(parts, ignore_index=True)
    whole = pd.concat([part.apply(cells.words) for part in parts], ignore_index=True)
    categories = parts[0].select_dtypes("category") if rules_of(reading).typed_files else ()
    return whole.astype(dict.fromkeys(categories, "category"))


def _aligned(table: Table, first: Table) -> pd.DataFrame:
    return table.cells[[table.require(name) for name in first.cells]].set_axis(first.cells.columns, axis=1)
