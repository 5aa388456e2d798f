"""Decides whether a target holds classes or a quantity, and turns it into labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Label, Task
from ans_tune.errors import InputError, named
from ans_tune.limits import MOST_CLASSES, check_limit
from ans_tune.tables import cells
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.reading_version import FIRST_READING
from ans_tune.tables.table import Table

_MOST_NUMBERED_CLASSES = 20
_LEAST_ROWS_A_CLASS = 5


class Targets(NamedTuple):
    """`labels` are class indices or real numbers, and mean nothing where a row is not `labelled`."""

    labels: NDArray[Any]
    labelled: NDArray[np.bool_]
    class_names: list[Label]
    notes: list[str]


def read_targets(table: Table, name: str, task: Task | None, *, may_be_indices: bool = False) -> Targets:
    """`may_be_indices` takes the whole numbers 0, 1, 2, … for classes, however many they are."""
    own = table.cells[name]
    values, text = numbers(own, table, number_style(own, table)), cells.words(own)
    stray = text[np.isnan(values) & ~cells.blank(own)]
    labelled = (text != "").to_numpy() if len(stray) else ~np.isnan(values)
    distinct = np.unique(values[~np.isnan(values)])
    indices = may_be_indices and np.array_equal(distinct, np.arange(len(distinct)))
    countable = len(distinct) <= 2 or (
        not (distinct % 1).any()
        and len(distinct) <= (len(own) / _LEAST_ROWS_A_CLASS if indices else _MOST_NUMBERED_CLASSES)
    )
    countable |= table.reading > FIRST_READING and isinstance(own.dtype, pd.CategoricalDtype)
    if not labelled.any():
        raise InputError(f"The target '{name}' of {table.label} is empty in every row.")
    if len(stray) and (
        task == "regression" or (not task and not countable and len(stray) < labelled.sum() / 10)
    ):
        raise InputError(
            f"The target '{name}' of {table.label} holds {stray.iloc[0]!r:.60}, which is no number. Mend or empty "
            "such cells, or give --task classification."
        )
    notes = [f"Rows with no '{name}' are left out: {count:,}."] if (count := (~labelled).sum()) else []
    if (task or ("classification" if len(stray) or countable else "regression")) == "regression":
        hint = "" if task else " --task classification overrides that."
        notes.insert(
            0, f"The task is regression on '{name}', which has {len(distinct):,} different values.{hint}"
        )
        return Targets(values, labelled, [], notes)

    # As numbers, 007, 2-, (2) and 8:00:00 would be renamed, and 1.10 merged with 1.1.
    spellings = pd.Series(text[labelled].unique()).str.replace(r"[.,]0+$", "", regex=True).drop_duplicates()
    as_text = len(stray) or len(spellings) > len(distinct) or spellings.str.fullmatch(r"0\d+|\d{16,}").any()
    as_text = as_text or spellings.str.contains(r"[):]|\d ?-\W*$|day").any()
    codes, found = pd.factorize(text.where(labelled) if as_text else pd.Series(values), sort=True)
    cure = "Name another target, or give --task regression."
    check_limit(len(found), MOST_CLASSES, "classes", f"The target '{name}'", cure)
    if len(found) > max(2, labelled.sum() / 2):
        raise InputError(
            f"Most rows of {table.label} have a '{name}' of their own, so it holds no classes. {cure}"
        )
    names: list[Label] = [int(one) if not as_text and not one % 1 else one for one in found.tolist()]
    if names == ["False", "True"] or (
        table.reading > FIRST_READING and [str(one).lower() for one in names] == ["false", "true"]
    ):
        names = [False, True]
    hint = "" if task or len(stray) or len(found) <= 2 else " --task regression overrides that."
    notes.insert(0, f"The task is classification of '{name}', into {len(found):,} classes.{hint}")
    return Targets(codes.astype(np.int64), labelled, names, notes + _doubtful_classes(names))


def _doubtful_classes(names: list[Label]) -> list[str]:
    words = pd.Series([str(name) for name in names])
    doubts = {
        "These classes differ only in letter case, and are kept apart": words.str.casefold().duplicated(
            False
        ),
        "These are read as classes, and not as missing; empty the cells if they are": cells.blank(words),
    }
    return [f"{doubt}: {named(words[which])}." for doubt, which in doubts.items() if which.any()]
