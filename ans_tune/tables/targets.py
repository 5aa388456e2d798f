"""Decides whether a target holds classes or a quantity, and turns it into labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.catalog.tasks import Label, Task
from ans_tune.errors import InputError, named
from ans_tune.limits import MOST_CLASSES, check_limit
from ans_tune.tables import cells
from ans_tune.tables.amounts import amount_style, amounts
from ans_tune.tables.features import flagged_units
from ans_tune.tables.numbers import PLAIN
from ans_tune.tables.table import Table, among

_MOST_NUMBERED_CLASSES = 20
_LEAST_ROWS_A_CLASS = 5
_FEW_WORDS = 5
_MISSING = [
    "",
    "?",
    "NA",
    "na",
    "<NA>",
    "N/A",
    "n/a",
    "N/a",
    "#N/A",
    "NaN",
    "nan",
    "NAN",
    "null",
    "Null",
    "NULL",
]
# Beside one of these, NA is North America or Namibia.
_CODE = r"[A-Z]{2}|EMEA|APAC|LATAM"
_CONTINENTS = ("europe", "asia", "africa", "oceania", "south america")
_SHORT_WORDS = ("NO", "OK", "ON", "UP")


class Targets(NamedTuple):
    """`labels` are class indices or real numbers, and mean nothing where a row is not `labelled`."""

    labels: NDArray[Any]
    labelled: NDArray[np.bool_]
    class_names: list[Label]
    notes: list[str]


def default_target(table: Table) -> str:
    """A sole column named target or label, or else the last."""
    names: list[str] = list(table.cells)
    likely = among(names, ("target", "label")) if table.rules.column_conventions else []
    # A word of its own in most rows is the row's name.
    likely = [name for name in likely if not _names_the_rows(table.cells[name])]
    if len(likely) > 1 and names[-1] not in likely:
        raise InputError(
            f"Each of {named(likely)} could be the target of {table.label}. Name one with --target."
        )
    return likely[0] if len(likely) == 1 else names[-1]


def read_targets(table: Table, name: str, task: Task | None, *, may_be_indices: bool = False) -> Targets:
    """`may_be_indices` takes the whole numbers 0, 1, 2, … for classes, however many they are."""
    own = table.cells[name]
    style, text = amount_style(own, table), table.names_in(own)
    values = amounts(own, table, style | {"bounds": [], "percent": False}).values
    stray = text[np.isnan(values) & ~cells.blank(own)]
    labelled = _name_classes(text, table) if len(stray) else ~np.isnan(values)
    distinct = np.unique(values[~np.isnan(values)])
    indices = may_be_indices and np.array_equal(distinct, np.arange(len(distinct)))
    countable = len(distinct) <= 2 or (
        not (distinct % 1).any()
        and len(distinct) <= (len(own) / _LEAST_ROWS_A_CLASS if indices else _MOST_NUMBERED_CLASSES)
    )
    countable |= table.rules.typed_files and isinstance(own.dtype, pd.CategoricalDtype)
    are_typed_codes = not (countable or len(stray)) and name in table.typed_as_text and _are_codes(text)
    countable |= are_typed_codes
    if not labelled.any():
        raise InputError(f"The target '{name}' of {table.label} is empty in every row.")
    are_measured = len(stray) < labelled.sum() / 10 or (
        table.rules.units
        and len(distinct) > _MOST_NUMBERED_CLASSES
        and (style.get("bounds") or ((distinct % 1).any() and stray.nunique() <= _FEW_WORDS))
    )
    if len(stray) and (task == "regression" or (not task and not countable and are_measured)):
        raise InputError(
            f"The target '{name}' of {table.label} holds {stray.iloc[0]!r:.60}, which is no number. Mend or empty "
            "such cells, or give --task classification."
        )
    notes = [f"Rows with no '{name}' are left out: {count:,}."] if (count := (~labelled).sum()) else []
    if (task or ("classification" if len(stray) or countable else "regression")) == "regression":
        if units := flagged_units(style):
            raise InputError(
                f"The target '{name}' of {table.label} mixes {named(units)}. Convert its values to one of them."
            )
        if style.get("percent"):
            values = amounts(own, table, style).values
            notes.append(f"The percentages of '{name}' are read and predicted as fractions, 90% as 0.9.")
        hint = "" if task else " --task classification overrides that."
        notes.insert(
            0, f"The task is regression on '{name}', which has {len(distinct):,} different values.{hint}"
        )
        return Targets(values, labelled, [], notes)

    # As numbers, 007, 2-, (2) and 8:00:00 would be renamed, and 1.10 merged with 1.1.
    spellings = pd.Series(text[labelled].unique()).str.replace(r"[.,]0+$", "", regex=True).drop_duplicates()
    as_text = len(stray) or len(spellings) > len(distinct) or spellings.str.fullmatch(r"0\d+|\d{16,}").any()
    as_text = as_text or spellings.str.contains(r"[):]|\d ?-\W*$|day").any()
    as_text = as_text or are_typed_codes or style.get("percent")
    if as_text and table.rules.column_conventions and (respelled := _in_one_case(text[labelled])):
        text = text.replace(respelled)
        notes.append(f"These are read as the class that differs only in letter case: {named(respelled)}.")
    codes, found = pd.factorize(text.where(labelled) if as_text else pd.Series(values), sort=True)
    cure = "Name another target, or give --task regression."
    check_limit(len(found), MOST_CLASSES, "classes", f"The target '{name}'", cure)
    if len(found) > max(2, labelled.sum() / 2):
        raise InputError(
            f"Most rows of {table.label} have a '{name}' of their own, so it holds no classes. {cure}"
        )
    names: list[Label] = [int(one) if not as_text and not one % 1 else one for one in found.tolist()]
    if names == ["False", "True"] or (
        table.rules.typed_files and [str(one).lower() for one in names] == ["false", "true"]
    ):
        names = [False, True]
    hint = "" if task or len(stray) or len(found) <= 2 else " --task regression overrides that."
    notes.insert(0, f"The task is classification of '{name}', into {len(found):,} classes.{hint}")
    return Targets(codes.astype(np.int64), labelled, names, notes + _notes_on_classes(names))


def are_missing(text: pd.Series) -> NDArray[np.bool_]:
    """Which cells of a target say that it is not known."""
    return np.asarray(text.isin(_MISSING))


def _names_the_rows(own: pd.Series) -> bool:
    text = cells.words(own)[~cells.blank(own)]
    return bool(
        2 * text[text.str.contains(r"[A-DF-Za-df-z]")].nunique() > max(len(text), _MOST_NUMBERED_CLASSES)
    )


def _name_classes(text: pd.Series, table: Table) -> NDArray[np.bool_]:
    names = pd.Series(text.unique())
    others = names[~are_missing(names)]
    # Beside a single class, what looks missing is the other one.
    if not table.rules.column_conventions or len(others) < 2:
        return np.asarray(text != "")
    kept, folded = others.tolist(), others.str.casefold()
    if folded.isin(_CONTINENTS).any() and not folded.isin(["north america", "america", "americas"]).any():
        kept.append("NA")
    for spelling, alike in (("NA", others.str.isupper()), ("na", others.str.islower())):
        codes = others[alike].str.upper()
        if 2 * (codes.str.fullmatch(_CODE) & ~codes.isin(_SHORT_WORDS)).sum() >= len(others):
            kept.append(spelling)
    return np.asarray(text.isin(kept))


def _in_one_case(text: pd.Series) -> dict[str, str]:
    """For Yes and YES, the commoner yes. Empty if letter case tells classes apart, as in a and A, or AaBb and AABb."""
    commonest, respelled = dict[str, str](), {}
    for word in cells.counts(text).index:
        if (usual := commonest.setdefault(word.casefold(), word)) != word:
            respelled[word] = usual
    are_words = all(
        word in (word.lower(), word.upper(), word.title(), word.capitalize())
        and (sum(map(str.isalpha, word)) > 2 or word.upper() in _SHORT_WORDS)
        for word in (*respelled, *respelled.values())
    )
    return respelled if are_words and len(commonest) > 1 else {}


def _are_codes(text: pd.Series) -> bool:
    """Whether bare numbers repeat as classes do. Prices repeat too, so fractions must do so more."""
    counts = text[text != ""].value_counts()
    least = 2 if counts.index.str.fullmatch(r"\d+").all() else _LEAST_ROWS_A_CLASS
    return bool(counts.index.str.fullmatch(PLAIN).all() and counts.mean() >= least)


def _notes_on_classes(names: list[Label]) -> list[str]:
    words = pd.Series([str(name) for name in names])
    alike = words.str.casefold().duplicated(False)
    remarks = {
        "These classes differ only in letter case, and are kept apart": alike,
        "These are read as classes, and not as missing; empty the cells if they are": are_missing(words),
    }
    return [f"{remark}: {named(words[which])}." for remark, which in remarks.items() if which.any()]
