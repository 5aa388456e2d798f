"""Reads rows with their labels, as a model knows them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError, named
from ans_tune.inference.description import Interface
from ans_tune.inference.ensemble import Ensemble
from ans_tune.inference.inputs import Inputs, read_inputs
from ans_tune.sources.arrays import read_npz
from ans_tune.sources.in_memory import as_array
from ans_tune.sources.reading import is_table
from ans_tune.sources.source import by_split
from ans_tune.tables import cells
from ans_tune.tables.amounts import amount_style, amounts, is_nearer_in_points
from ans_tune.tables.categories import category_indices
from ans_tune.tables.features import Unreadable, flagged_units
from ans_tune.tables.number_features import exact_moments
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.reading_version import READING
from ans_tune.tables.roles import read_roles
from ans_tune.tables.table import Table, table_of
from ans_tune.tables.targets import are_missing

Tell = Callable[[str], None]


class LabelledInputs(NamedTuple):
    """The rows that have a label, which are those at `places` among all.

    Classes that are `unseen` by the model are numbered on from its own.
    `table` has these rows' cells, if they came from one.
    """

    values: NDArray[Any]
    labels: NDArray[Any]
    weights: NDArray[np.float64]
    unlabelled: int
    unseen: dict[str, int]
    table: Table | None
    places: NDArray[np.intp]
    files: list[str] | None


class Unlabelled(NamedTuple):
    """`lack` says, as a sentence, where labels were looked for."""

    inputs: Inputs
    lack: str


def read_labelled(
    data: Any,
    ensemble: Ensemble,
    target: str | None,
    tell: Tell,
    unreadable: Unreadable = "refuse",
    wanted: Sequence[str] = (),
) -> LabelledInputs | Unlabelled:
    """A table's `wanted` columns are read too, if it has them."""
    interface, facts = ensemble.description.interface, ensemble.description.facts
    weighed_by = facts and facts.weights
    also = [name for name in (facts.weights, facts.group, facts.order_by) if name] if facts else []
    found = _with_labels(data, ensemble, target, [*also, *wanted], tell, unreadable)
    if isinstance(found, Unlabelled):
        return found
    inputs, table, name = found
    own, table = table.cells[name], replace(table, reading=READING)
    labels, known = (_classes if interface.classes else _quantities)(own, table, interface)
    text, are_names = table.names_in(own), any(isinstance(one, str) for one in interface.classes)
    blank = ~known & (are_missing(text) if are_names else cells.blank(own))
    unseen = text[~known & ~blank].value_counts()
    if blank.all():
        return Unlabelled(inputs, f"No row of {table.label} can be scored by '{name}': it is empty.")
    if not known.any():
        cause = f"it holds {named(unseen.index)}, and the model's classes are {named(map(str, interface.classes))}"
        raise InputError(f"No row of {table.label} can be scored by '{name}': {cause}.")
    if blank.any():
        tell(f"Rows with no '{name}' are left out: {blank.sum():,}.")
    labels[~known & ~blank] = len(interface.classes) + pd.factorize(text[~known & ~blank])[0]
    rows, weights = np.flatnonzero(~blank), None
    if weighed_by and inputs.table and inputs.table.find(weighed_by):
        weights = read_roles(inputs.table, name, rows, weights=weighed_by).weights
        tell(f"Scores weigh the rows by '{weighed_by}', as in training.")
    elif weighed_by:
        tell(f"There is no column '{weighed_by}', which weighed the training rows, so all rows count alike.")
    return LabelledInputs(
        inputs.values[rows],
        labels[rows],
        np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean(),
        int(blank.sum()),
        unseen.to_dict(),
        inputs.table and replace(inputs.table, cells=inputs.table.cells.iloc[rows]),
        rows,
        inputs.files and [inputs.files[row] for row in rows],
    )


def _with_labels(
    data: Any, ensemble: Ensemble, target: str | None, also: list[str], tell: Tell, unreadable: Unreadable
) -> tuple[Inputs, Table, str] | Unlabelled:
    """The inputs, and a table with the name of its column of labels."""
    interface, featuriser = ensemble.description.interface, ensemble.featuriser
    if isinstance(data, str | os.PathLike):
        data = _held_out_part(Path(data).expanduser(), bool(interface.columns), tell)
    is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[1], dict)
    if target and (is_pair or not interface.columns):
        raise InputError("--target names a column of a table, and these labels are in none. Leave it out.")
    if is_pair:
        inputs, labels = read_inputs(data[0], interface, tell, also, featuriser, unreadable), data[1]
    elif interface.columns:
        name = target or interface.target or ""
        inputs = read_inputs(data, interface, tell, [name, *also], featuriser, unreadable)
        if inputs.table and (found := inputs.table.find(name)):
            return inputs, inputs.table, found
        lack = f"The data have no column '{name}' with the true values. Add it, or name it with --target."
        if target:
            raise InputError(lack)
        return Unlabelled(inputs, lack)
    elif isinstance(data, Path) and data.is_dir():
        inputs = read_inputs(data, interface, tell, (), featuriser)
        labels = [file.partition("/")[0] if "/" in file else "" for file in inputs.files or ()]
        if not any(labels):
            return Unlabelled(
                inputs, f"The images of {data} have no labels. Put them in a folder for each class."
            )
    else:
        return Unlabelled(
            read_inputs(data, interface, tell, (), featuriser),
            "The data have no labels. For those, give an .npz file with x and y, a folder with a folder of images for "
            "each class or, from Python, a pair of inputs and labels.",
        )
    labels = labels if isinstance(labels, pd.Series | list) else as_array(labels)
    if np.shape(labels) not in ((rows := len(inputs.values),), (rows, 1)):
        raise InputError(
            f"The labels are of shape {np.shape(labels)}, for {rows:,} rows. Give one for each row."
        )
    if isinstance(labels, np.ndarray):
        labels = labels.ravel().astype(str) if labels.dtype.kind == "S" else labels.ravel()
    return inputs, table_of(pd.DataFrame({"label": labels}), "the data"), "label"


def _held_out_part(path: Path, of_tables: bool, tell: Tell) -> Any:
    """Of data that come in splits, the test split or else the validation one. An npz file gives a pair."""
    found: dict[str, Any] = {}
    if path.is_file() and path.suffix.lower() == ".npz" and not of_tables:
        arrays = read_npz(path)
        labelled = (split for split, role in arrays if role == "x" and (split, "y") in arrays)
        found = {split: (arrays[split, "x"], arrays[split, "y"]) for split in labelled}
    elif path.is_dir() and os.access(path, os.R_OK):
        # A class may be named train or test. Then its folder holds no folders.
        fit = is_table if of_tables else lambda one: one.is_dir() and any(map(Path.is_dir, one.iterdir()))
        found = by_split(sorted(filter(fit, path.iterdir())))
    if not found:
        return path
    split = next(split for split in ("test", "validation", "train") if split in found)
    if len(found) > 1:
        tell(f"Of the splits in {path}, the {split} rows are scored.")
    return found[split]


def _classes(own: pd.Series, table: Table, interface: Interface) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    labels = category_indices(own, [str(name) for name in interface.classes], table)
    if not any(isinstance(name, str) for name in interface.classes):
        values = numbers(own, table, number_style(own, table))
        by_value = pd.Index(np.array(interface.classes, float)).get_indexer(values)
        labels = np.where(labels < 0, by_value, labels)
    return labels.astype(np.int64), labels >= 0


def _quantities(own: pd.Series, table: Table, interface: Interface) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    style: dict[str, Any] = amount_style(own, table) | {"bounds": []}
    if units := flagged_units(style):
        raise InputError(
            f"The target '{own.name}' of {table.label} mixes {named(units)}. Convert its values to one."
        )
    values = amounts(own, table, style).values
    typical = np.hypot([interface.target_mean], interface.target_std)
    if style.get("percent") and (not interface.rules.units or is_nearer_in_points(100 * values, typical)):
        values = 100 * values  # The model learned 90, not 0.9.
    if strays := cells.strays(own, values):
        raise InputError(
            f"The target '{own.name}' of {table.label} holds {strays[0]!r:.60}, which is no number. Mend or "
            "empty such cells."
        )
    if (known := ~np.isnan(values)).any():
        exact_moments(values[known], str(own.name))  # It refuses what is too large to square.
    return values, known
