"""Turns a table's columns into features. The encoding is fitted on training rows, and is plain JSON."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError, named
from ans_tune.limits import check_size
from ans_tune.tables import cells
from ans_tune.tables.calendar import calendar_features, calendar_parts
from ans_tune.tables.categories import category_indices
from ans_tune.tables.dates import SHORT_YEAR, YEAR_LAST, date_style, days
from ans_tune.tables.features import FEATURES_A_CYCLE, width_of
from ans_tune.tables.numbers import are_grades, number_style, numbers, plain_numbers
from ans_tune.tables.reading_version import FIRST_READING, THIRD_READING
from ans_tune.tables.table import Table
from ans_tune.tables.texts import encode_text, fit_text

Column = dict[str, Any]

MOST_CATEGORIES = 64
# Where categories may be coded, a column of more than the first number is, and keeps at most the second.
MOST_FLAGS, MOST_CODES = 8, 10_000
_LEAST_SHARE_OF_NUMBERS = 0.9
_COUNTED_ROWS = 50
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|idx|index|key)|column 1|unnamed: 0|row|no\.?|#)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"(?i:.*(id|number|num|no|nr))")
# Standardised numbers are bent softly to stay within this, so that an outlier cannot swamp the other features.
_BOUND = 6.0
# How many times the width of its training range a value may lie outside it, before a note says so.
_FAR = 10
_TELLING_ROWS = 20
_EMPTY = "Empty in every row"
UNREAD_CELLS = "Cells that are no "


def fit_and_encode(
    table: Table,
    rows: NDArray[np.intp],
    categorical: Collection[str] = (),
    coded: bool = False,
    texts: Collection[str] = (),
    embedding: int = 0,
    only: NDArray[np.intp] | None = None,
) -> tuple[list[Column], NDArray[np.float32], list[str]]:
    """The encoding of each column that is of use, the features of all rows or `only` some, and notes on the columns.

    Each of the `texts` leaves room for an encoder's `embedding` features.
    """
    columns, used, told = [], [], defaultdict(list)
    for name, written in table.cells.items():
        if name in texts:
            whole, (column, remarks) = written, _fit_text(written.iloc[rows], embedding, coded)
        elif name in categorical:
            whole, (column, remarks) = written, _fit_named_categories(written.iloc[rows], coded)
        else:
            whole, style = _parsed(written, rows, table)
            column, remarks = _fit(whole, rows, table, style, coded)
        if column and column["kind"] == "number" and _counts_the_rows(whole, rows, table, column):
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
        if column:
            columns.append({"name": name} | column)
            used.append(whole if only is None else whole.iloc[only].reset_index(drop=True))
        for remark in remarks:
            told[remark].append(name)
    notes = [f"{remark}: {named(names)}." for remark, names in told.items()]
    if not columns:
        raise InputError(" ".join([f"{table.label} has no column to learn from beside the target.", *notes]))
    features, unknown = _encode(used, table, columns)
    return columns, features, notes + unknown


def encode(table: Table, columns: list[Column]) -> tuple[NDArray[np.float32], list[str]]:
    """Rows × features, and notes on the cells that the encoding does not know."""
    if missing := [column["name"] for column in columns if table.find(column["name"]) is None]:
        raise InputError(f"{table.label} lacks the column{'s' * (len(missing) > 1)} {named(missing)}.")
    return _encode([table.cells[table.require(column["name"])] for column in columns], table, columns)


def _encode(
    used: list[pd.Series], table: Table, columns: list[Column]
) -> tuple[NDArray[np.float32], list[str]]:
    rows, width = len(used[0]), sum(map(width_of, columns))
    check_size(4 * rows * width, f"Encoded, {table.label}", "Use fewer rows or columns.")
    features, start, remarks = np.zeros((rows, width), np.float32), 0, {}
    for own, column in zip(used, columns, strict=True):
        remarks[column["name"]] = encode_column(
            own, table, column, features[:, start : start + width_of(column)]
        )
        start += width_of(column)
    return features, notes_of(remarks)


def encode_column(own: pd.Series, table: Table, column: Column, block: NDArray[np.float32]) -> list[str]:
    """Fills the column's features, and returns remarks on its cells."""
    write = {"category": _encode_categories, "text": _encode_text}.get(column["kind"], _encode_numbers)
    return write(own, table, column, block)


def notes_of(remarks: dict[str, list[str]]) -> list[str]:
    """From each column's remarks, a note for each remark."""
    told = defaultdict(list)
    for name, own in remarks.items():
        for remark in own:
            told[remark].append(name)
    return [f"{remark}: {named(names)}." for remark, names in told.items()]


def is_far_outside(least: float, most: float, low: float, high: float) -> bool:
    """Whether values from `least` to `most` reach far beyond a training range from `low` to `high`."""
    return max(low - least, most - high) > _FAR * ((high - low) or abs(high) or 1)


def _parsed(own: pd.Series, rows: NDArray[np.intp], table: Table) -> tuple[pd.Series, Column]:
    """The column with its plain numbers parsed once for all that follows, and how numbers are written in it."""
    if not isinstance(own.dtype, pd.StringDtype) or cells.are_codes(own):
        return own, {}
    style = number_style(own, table)
    values = plain_numbers(own, table, style)
    if values is None or np.isinf(values).any() or np.isnan(values[rows]).all():
        return own, style
    return pd.Series(values, own.index, name=own.name, copy=False), style


def _fit(
    whole: pd.Series, rows: NDArray[np.intp], table: Table, marks: Column, coded: bool
) -> tuple[Column | None, list[str]]:
    """How cells are written is told from the `whole` column. All else comes from the training `rows`."""
    own = pd.Series(whole.array.take(rows), name=whole.name, copy=False)
    has_digits = cells.may_be_values(own, wide=table.reading >= THIRD_READING)
    for kind in ("number", "date") if has_digits and not are_grades(whole, table) else ():
        style: Column = marks if kind == "number" else date_style(whole, table)
        values = numbers(own, table, style) if kind == "number" else days(own, table, style or None)
        known = values[~np.isnan(values)]
        if len(known) and len(known) >= _LEAST_SHARE_OF_NUMBERS * (
            len(known) + len(cells.strays(own, values))
        ):
            column, remarks = _fit_numbers(str(own.name), kind, known, gaps=len(known) < len(values))
            if (
                column
                and kind == "date"
                and table.reading >= THIRD_READING
                and (parts := calendar_parts(known))
            ):
                column["calendar"] = parts
                remarks.append(f"Dates also give their {', '.join(parts)}")
            if "day_first" in style:
                remarks.append(f"Dates have the {'day' if style['day_first'] else 'month'} first")
            return column and column | style, remarks
    filled = int((~cells.blank(own)).sum())
    counts = _counts(own)
    if len(counts) < 2:
        return None, ["Left out, as the same in every training row"]
    if table.reading > FIRST_READING and 2 * counts[counts.index.str.fullmatch(SHORT_YEAR)].sum() > filled:
        return None, [
            "Left out, as versions, or dates whose two-digit years leave the order or the century open. Write dates "
            "as 2024-01-31"
        ]
    if 2 * counts[counts.index.str.fullmatch(YEAR_LAST)].sum() > filled:
        return None, ["Left out, as dates whose day and month could be either. Write them as 2024-01-31"]
    if 2 * (counts == 1).sum() > filled:
        return None, ["Left out, as identifiers or free text"]
    column, remarks = _fit_categories(counts, coded)
    return column, ["Text is read as categories", *remarks]


def _fit_text(own: pd.Series, embedding: int, coded: bool) -> tuple[Column | None, list[str]]:
    column = fit_text(own, embedding=embedding, with_slots=coded)
    if not column["terms"] and not embedding:
        return None, ["Left out, as no word or run of letters is in two training rows"]
    ways = ["the encoder"] * bool(embedding) + ["its word and character n-grams"] * bool(column["terms"])
    return column, [f"Free text is read by {' and by '.join(ways)}"]


def _encode_text(own: pd.Series, _: Table, column: Column, block: NDArray[np.float32]) -> list[str]:
    return encode_text(own, column, block) + [_EMPTY] * bool((cells.words(own) == "").all())


def _counts(own: pd.Series) -> pd.Series:
    return cells.words(own).value_counts(sort=False).sort_values(ascending=False, kind="stable")


def _fit_named_categories(own: pd.Series, coded: bool) -> tuple[Column | None, list[str]]:
    counts = _counts(own)
    if len(counts) < 2:
        return None, ["Left out, as the same in every training row"]
    if counts.iloc[0] < 2:
        return None, ["Left out, as no category is in two training rows"]
    return _fit_categories(counts, coded)


def _fit_categories(counts: pd.Series, coded: bool) -> tuple[Column, list[str]]:
    common = counts[counts > 1].index
    if coded and len(common) > MOST_FLAGS:
        return {
            "kind": "category",
            "categories": common[common != ""][:MOST_CODES].tolist(),
            "coded": True,
        }, []
    kept = common[:MOST_CATEGORIES].tolist()
    return {"kind": "category", "categories": kept}, ["Empty cells are a category of their own"] * (
        "" in kept
    )


def compared_columns(table: Table) -> Iterator[NDArray[np.intp]]:
    """The cells, as codes, by which rows are told apart. A copy of a row may have an identifier of its own."""
    for name, own in table.cells.items():
        codes, different = pd.factorize(own)
        if len(different) < len(own) or not (_ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name)):
            yield codes


def _counts_the_rows(own: pd.Series, rows: NDArray[np.intp], table: Table, column: Column) -> bool:
    first = numbers(own if cells.is_numeric(own) else own.iloc[:_COUNTED_ROWS], table, column)[:_COUNTED_ROWS]
    return bool((np.diff(first) == 1).all() and own.iloc[rows].is_unique)


def _fit_numbers(
    name: str, kind: str, known: NDArray[np.float64], gaps: bool
) -> tuple[Column | None, list[str]]:
    low, high = float(known.min()), float(known.max())
    if low == high and not gaps:
        return None, ["Left out, as the same in every training row"]
    if _ID_NAME.fullmatch(name) and len(np.unique(known)) == len(known) and not (known % 1).any():
        return None, ["Left out, as identifiers or free text"]
    mean, std = exact_moments(known, name)
    remarks = ["Dates are read as days"] * (kind == "date")
    remarks += ["Empty cells get the training mean and a flag"] * gaps
    return {"kind": kind, "mean": mean, "std": std, "flag_empty": gaps, "range": [low, high]}, remarks


def exact_moments(values: NDArray[np.float64], name: str) -> tuple[float, float]:
    """The mean and the standard deviation, or 1 in place of 0. Exact sums are the same on any machine."""
    if np.abs(values).max() > 1e100:
        raise InputError(
            f"'{name}' holds {np.abs(values).max():g}, too large to compute with. Rescale or remove it."
        )
    mean = math.fsum(np.ascontiguousarray(values).data) / len(values)
    return mean, math.sqrt(math.fsum(((values - mean) ** 2).data) / len(values)) or 1.0


def _encode_numbers(own: pd.Series, table: Table, column: Column, block: NDArray[np.float32]) -> list[str]:
    """Returns remarks on the cells."""
    values = (numbers if column["kind"] == "number" else days)(own, table, column)
    strays = cells.strays(own, values)
    if len(strays) > (~np.isnan(values)).sum():
        raise InputError(
            f"The column '{own.name}' of {table.label} should hold {column['kind']}s, not {strays[0]!r:.60}."
            + " Write them with the whole year, as 2024-01-31." * (column["kind"] == "date")
        )
    remarks = [f"{UNREAD_CELLS}{column['kind']}, such as {one!r:.40}, count as empty" for one in strays[:1]]
    return remarks + write_numbers(values, column, block)


def write_numbers(values: NDArray[np.float64], column: Column, block: NDArray[np.float32]) -> list[str]:
    """Of numbers or days, with NaN for an empty cell. Returns remarks on them."""
    empty = np.isnan(values)
    with np.errstate(over="ignore"):
        standard = np.where(empty, 0, (values - column["mean"]) / column["std"]).clip(-1e100, 1e100)
    block[:, 0] = standard / np.sqrt(1 + (standard / _BOUND) ** 2)
    start = 1 + column["flag_empty"]
    block[:, 1:start] = empty[:, None]
    for index, part in enumerate(column.get("calendar") or ()):
        block[:, start + index * FEATURES_A_CYCLE :][:, :FEATURES_A_CYCLE] = calendar_features(values, part)
    if not len(known := values[~empty]):
        return [_EMPTY]
    is_far = column.get("range") and (
        is_far_outside(known.min(), known.max(), *column["range"])
        or (column["kind"] == "number" and _are_far_smaller(known, column))
    )
    return ["Values lie far outside those of the training rows; check their unit"] if is_far else []


def _are_far_smaller(values: NDArray[np.float64], column: Column) -> bool:
    """A range that reaches zero allows any small value, so there only many of them tell."""
    sizes, (low, high) = _FAR * np.abs(values[values != 0]), column["range"]
    if len(sizes) >= _TELLING_ROWS and sizes.max() < abs(column["mean"]):
        return True
    return bool(2 * (sizes < max(low, -high)).sum() > len(sizes))


def _encode_categories(own: pd.Series, table: Table, column: Column, block: NDArray[np.float32]) -> list[str]:
    """Returns remarks on the cells."""
    indices = category_indices(own, column["categories"], table)
    write_categories(indices, column, block)
    empty = np.asarray(cells.words(own) == "")
    known = (indices >= 0) | (empty & bool(column.get("coded")))
    if empty.all():
        return [_EMPTY]
    return ["Rare or unseen categories count as none of the known ones"] * (not known.all())


def write_categories(indices: NDArray[np.intp], column: Column, block: NDArray[np.float32]) -> None:
    """-1 is none of the column's categories."""
    if column.get("coded"):
        block[:, 0] = indices + 1
    else:
        known = np.flatnonzero(indices >= 0)
        block[known, indices[known]] = 1
