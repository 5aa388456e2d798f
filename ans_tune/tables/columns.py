"""Turns a table's columns into features. The encoding is fitted on training rows, and is plain JSON."""

import math
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError, named
from ans_tune.limits import check_size
from ans_tune.tables import cells
from ans_tune.tables.table_file import Table

Column = dict[str, Any]

MOST_CATEGORIES = 64
_LEAST_SHARE_OF_NUMBERS = 0.9
_COUNTED_ROWS = 50
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|idx|index|key)|column 1|unnamed: 0|row|no\.?|#)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i:.*(id|number|num|no|nr))")
_LOCAL_DATE = r"\d\d?[./-]\d\d?[./-]\d\d(\d\d)?( .*)?"
# Standardised numbers are bent softly to stay within this, so that an outlier cannot swamp the other features.
_BOUND = 6.0


def fit_columns(table: Table, rows: NDArray[np.intp]) -> tuple[list[Column], list[str]]:
    """The encoding of each column that is of use, and notes on what was done with which."""
    columns, told = [], defaultdict(list)
    for name in table.cells:
        column, remarks = _fit(table.cells[name].iloc[rows], table)
        if column and column["kind"] == "number" and _counts_the_rows(table.cells[name], rows, table):
            column, remarks = (
                (None, ["Left out, as identifiers or free text"])
                if _COUNTER_NAME.fullmatch(name)
                else (
                    column,
                    [
                        "Kept, though they only count the rows. If the file is sorted by the target, remove them"
                    ],
                )
            )
        columns += [{"name": name} | column] if column else []
        for remark in remarks:
            told[remark].append(name)
    notes = [f"{remark}: {named(names)}." for remark, names in told.items()]
    if not columns:
        raise InputError(" ".join([f"{table.label} has no column to learn from beside the target.", *notes]))
    return columns, notes


def encode(table: Table, columns: list[Column]) -> tuple[NDArray[np.float32], list[str]]:
    """Rows × features, and notes on the cells that the encoding does not know."""
    if missing := [column["name"] for column in columns if table.find(column["name"]) is None]:
        raise InputError(f"{table.label} lacks the column{'s' * (len(missing) > 1)} {named(missing)}.")
    rows, width = len(table.cells), sum(map(width_of, columns))
    check_size(4 * rows * width, f"Encoded, {table.label}", "Use fewer rows or columns.")
    features, start, told = np.zeros((rows, width), np.float32), 0, defaultdict(list)
    for column in columns:
        own, block = table.cells[table.require(column["name"])], features[:, start : start + width_of(column)]
        start += width_of(column)
        if column["kind"] == "category":
            if _encode_categories(own, column["categories"], block):
                told["Rare or unseen categories count as none of the known ones"].append(column["name"])
        elif stray := _encode_numbers(own, table, column, block):
            told[f"Cells that are no {column['kind']}, such as {stray!r:.40}, count as empty"].append(
                column["name"]
            )
    return features, [f"{remark}: {named(names)}." for remark, names in told.items()]


def width_of(column: Column) -> int:
    return len(column["categories"]) if column["kind"] == "category" else 1 + column["flag_empty"]


def _fit(own: pd.Series, table: Table) -> tuple[Column | None, list[str]]:
    filled = int((~cells.blank(own)).sum())
    for kind in () if cells.are_codes(own) else ("number", "date"):
        values = cells.numbers(own, table) if kind == "number" else cells.days(own)
        known = values[~np.isnan(values)]
        if filled and len(known) >= _LEAST_SHARE_OF_NUMBERS * filled:
            return _fit_numbers(str(own.name), kind, known, gaps=len(known) < len(values))
    counts = cells.words(own).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if len(counts) < 2:
        return None, ["Left out, as the same in every training row"]
    common = counts[counts > 1].index[:MOST_CATEGORIES].tolist()
    if 2 * counts[counts.index.str.fullmatch(_LOCAL_DATE)].sum() > filled:
        return None, ["Left out, as dates whose day and month could be either. Write them as 2024-01-31"]
    if 2 * (counts == 1).sum() > filled:
        return None, ["Left out, as identifiers or free text"]
    remarks = ["Text is read as categories"] + ["Empty cells are a category of their own"] * ("" in common)
    return {"kind": "category", "categories": common}, remarks


def _counts_the_rows(own: pd.Series, rows: NDArray[np.intp], table: Table) -> bool:
    return (np.diff(cells.numbers(own.head(_COUNTED_ROWS), table)) == 1).all() and own.iloc[rows].is_unique


def _fit_numbers(
    name: str, kind: str, known: NDArray[np.float64], gaps: bool
) -> tuple[Column | None, list[str]]:
    distinct = len(np.unique(known))
    if distinct == 1 and not gaps:
        return None, ["Left out, as the same in every training row"]
    if distinct == len(known) and _ID_NAME.fullmatch(name) and not (known % 1).any():
        return None, ["Left out, as identifiers or free text"]
    mean, std = exact_moments(known, name)
    remarks = ["Dates are read as days"] * (kind == "date")
    remarks += ["Empty cells get the training mean and a flag"] * gaps
    return {"kind": kind, "mean": mean, "std": std, "flag_empty": gaps}, remarks


def exact_moments(values: NDArray[np.float64], name: str) -> tuple[float, float]:
    """The mean and the standard deviation, or 1 in place of 0. Exact sums are the same on any machine."""
    if np.abs(values).max() > 1e100:
        raise InputError(
            f"'{name}' holds {np.abs(values).max():g}, too large to compute with. Rescale or remove it."
        )
    mean = math.fsum(values) / len(values)
    return mean, math.sqrt(math.fsum((values - mean) ** 2) / len(values)) or 1.0


def _encode_numbers(own: pd.Series, table: Table, column: Column, block: NDArray[np.float32]) -> str | None:
    """Returns a cell that could not be read, if there is one."""
    values = cells.numbers(own, table) if column["kind"] == "number" else cells.days(own)
    empty = np.isnan(values)
    standard = np.where(empty, 0, (values - column["mean"]) / column["std"]).clip(-1e100, 1e100)
    block[:, 0] = standard / np.sqrt(1 + (standard / _BOUND) ** 2)
    block[:, 1:] = empty[:, None]
    stray = own[empty][~cells.blank(own[empty])]
    if len(stray) > (~empty).sum():
        raise InputError(
            f"The column '{own.name}' of {table.label} should hold {column['kind']}s, not {stray.iloc[0]!r:.60}."
        )
    return str(stray.iloc[0]) if len(stray) else None


def _encode_categories(own: pd.Series, categories: list[str], block: NDArray[np.float32]) -> bool:
    """Returns whether some cell is none of the categories. Letter case counts only where it tells two apart."""
    codes, spellings = pd.factorize(cells.words(own))
    exact = {category: index for index, category in enumerate(categories)}
    folded = {category.casefold(): index for category, index in reversed(exact.items())}
    indices = np.array([exact.get(word, folded.get(word.casefold(), -1)) for word in spellings])[codes]
    known = np.flatnonzero(indices >= 0)
    block[known, indices[known]] = 1
    return len(known) < len(own)
