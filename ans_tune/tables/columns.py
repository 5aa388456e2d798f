"""Turns a table's columns into features. The encoding is fitted on training rows, and is plain JSON."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError, named
from ans_tune.limits import check_size
from ans_tune.tables import cells
from ans_tune.tables.amounts import amount_style, amounts
from ans_tune.tables.categories import MOST_CATEGORIES, MOST_CODES, encode_categories, fit_categories
from ans_tune.tables.column_names import ID_NAME
from ans_tune.tables.dates import SHORT_YEAR, YEAR_LAST, calendar_parts, date_style, days
from ans_tune.tables.features import EMPTY, Column, Unreadable, flagged_units, width_of
from ans_tune.tables.identifiers import counts_the_rows, is_serial_number
from ans_tune.tables.number_features import encode_numbers, exact_moments, flagged_words, stand_ins
from ans_tune.tables.numbers import are_grades, number_style, plain_numbers
from ans_tune.tables.table import Table
from ans_tune.tables.texts import encode_text, fit_text

_LEAST_SHARE_OF_NUMBERS = 0.9
# Beside so few different words, more than so many different numbers are measurements, whatever their share.
_FEW_WORDS, _MANY_NUMBERS = 5, 20
_LEAST_SHARE_OF_CODES = 0.98
_CONSTANT = "Left out, as the same in every training row"
_IDENTIFIERS = "Left out, as identifiers or free text"
_COUNTERS = "Left out, as they only count the rows. --order-by keeps one that is a time"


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
    columns, used, told, counters = [], [], {}, []
    for name, written in table.cells.items():
        if name in texts:
            whole, (column, told[name]) = written, _fit_text(written.iloc[rows], table, embedding, coded)
        elif name in categorical or _are_typed_codes(written, rows, table, coded):
            whole, (column, told[name]) = written, _fit_named_categories(written.iloc[rows], table, coded)
        else:
            whole, style = _parsed(written, rows, table)
            column, told[name] = _fit(whole, rows, table, style, coded)
        if column and column["kind"] == "number":
            if is_serial_number(whole, rows, table, column):
                column, told[name] = None, [_IDENTIFIERS]
            elif table.rules.column_conventions and counts_the_rows(whole, table):
                counters.append(name)
        if column:
            columns.append({"name": name} | column)
            used.append(whole if only is None else whole.iloc[only].reset_index(drop=True))
    if len(counters) < len(columns):
        used = [own for own, column in zip(used, columns, strict=True) if column["name"] not in counters]
        columns = [column for column in columns if column["name"] not in counters]
        told |= {name: [_COUNTERS] for name in counters}
    notes = notes_of(told)
    if not columns:
        raise InputError(" ".join([f"{table.label} has no column to learn from beside the target.", *notes]))
    features, unknown = _encode(used, table, columns, "empty")
    return columns, features, notes + unknown


def encode(
    table: Table, columns: list[Column], unreadable: Unreadable = "refuse"
) -> tuple[NDArray[np.float32], list[str]]:
    """Rows × features, and notes on the cells that the encoding does not know."""
    if missing := [column["name"] for column in columns if table.find(column["name"]) is None]:
        raise InputError(f"{table.label} lacks the column{'s' * (len(missing) > 1)} {named(missing)}.")
    return _encode(
        [table.cells[table.require(column["name"])] for column in columns], table, columns, unreadable
    )


def _encode(
    used: list[pd.Series], table: Table, columns: list[Column], unreadable: Unreadable
) -> tuple[NDArray[np.float32], list[str]]:
    rows, width = len(used[0]), sum(map(width_of, columns))
    check_size(4 * rows * width, f"Encoded, {table.label}", "Use fewer rows or columns.")
    features, start, remarks = np.zeros((rows, width), np.float32), 0, {}
    for own, column in zip(used, columns, strict=True):
        remarks[column["name"]] = encode_column(
            own, table, column, features[:, start : start + width_of(column)], unreadable
        )
        start += width_of(column)
    return features, notes_of(remarks)


def encode_column(
    own: pd.Series,
    table: Table,
    column: Column,
    block: NDArray[np.float32],
    unreadable: Unreadable = "refuse",
) -> list[str]:
    """Fills the column's features, and returns remarks on its cells."""
    if column["kind"] == "text":
        return encode_text(own, column, block) + [EMPTY] * bool((cells.words(own) == "").all())
    if column["kind"] == "category":
        return encode_categories(own, table, column, block)
    return encode_numbers(own, table, column, block, unreadable)


def notes_of(remarks: dict[str, list[str]]) -> list[str]:
    """From each column's remarks, a note for each remark."""
    told = defaultdict(list)
    for name, own in remarks.items():
        for remark in own:
            told[remark].append(name)
    return [f"{remark}: {named(names)}." for remark, names in told.items()]


def _parsed(own: pd.Series, rows: NDArray[np.intp], table: Table) -> tuple[pd.Series, Column]:
    """The column with its plain numbers parsed once for all that follows, and how numbers are written in it."""
    if not isinstance(own.dtype, pd.StringDtype) or cells.are_codes(own):
        return own, {}
    style = number_style(own, table)
    values = plain_numbers(own, table, style)
    if values is None:
        return own, amount_style(own, table)
    if np.isinf(values).any() or np.isnan(values[rows]).all():
        return own, style
    return pd.Series(values, own.index, name=own.name, copy=False), style


def _fit(
    whole: pd.Series, rows: NDArray[np.intp], table: Table, marks: Column, coded: bool
) -> tuple[Column | None, list[str]]:
    """How cells are written is told from the `whole` column. All else comes from the training `rows`."""
    own = pd.Series(whole.array.take(rows), name=whole.name, copy=False)
    has_digits = cells.may_be_values(own, wide=table.rules.wide_digits)
    for kind in ("number", "date") if has_digits and not are_grades(whole, table) else ():
        style: Column = marks if kind == "number" else date_style(whole, table)
        values = amounts(own, table, style).values if kind == "number" else days(own, table, style or None)
        known = values[~np.isnan(values)]
        if len(known) and _are_enough(known, cells.strays(own, values), table):
            column, remarks = _fit_numbers(str(own.name), kind, known, style, gaps=len(known) < len(values))
            parts = calendar_parts(known) if kind == "date" and table.rules.derived_features else []
            if column and parts:
                column["calendar"] = parts
                remarks.append(f"Dates also give their {', '.join(parts)}")
            if column and kind == "number" and table.rules.units and (words := flagged_words(own, values)):
                column["words"] = words
                remarks.append("Each frequent word among the numbers has a flag")
            if "day_first" in style:
                remarks.append(f"Dates have the {'day' if style['day_first'] else 'month'} first")
            return column and column | {"stand_ins": stand_ins(whole, table, column)}, remarks
    filled = int((~cells.blank(own)).sum())
    counts = _counts(own, table)
    if len(counts) < 2:
        return None, [_CONSTANT]
    if table.rules.local_notation and 2 * counts[counts.index.str.fullmatch(SHORT_YEAR)].sum() > filled:
        return None, [
            "Left out, as versions, or dates whose two-digit years leave the order or the century open. Write dates "
            "as 2024-01-31"
        ]
    if 2 * counts[counts.index.str.fullmatch(YEAR_LAST)].sum() > filled:
        return None, ["Left out, as dates whose day and month could be either. Write them as 2024-01-31"]
    if 2 * (counts == 1).sum() > filled:
        return None, [_IDENTIFIERS]
    column, remarks = fit_categories(counts, table, coded)
    return column, ["Text is read as categories", *remarks]


def _are_enough(known: NDArray[np.float64], strays: list[str], table: Table) -> bool:
    if len(known) >= _LEAST_SHARE_OF_NUMBERS * (len(known) + len(strays)):
        return True
    return table.rules.units and len(set(strays)) <= _FEW_WORDS and len(np.unique(known)) > _MANY_NUMBERS


def _are_typed_codes(own: pd.Series, rows: NDArray[np.intp], table: Table, coded: bool) -> bool:
    """Whether digits that are typed as text repeat enough to lose nothing as categories."""
    if own.name not in table.typed_as_text or not own.str.fullmatch(r"\d*").all():
        return False
    counts = _counts(own.iloc[rows], table).iloc[: MOST_CODES if coded else MOST_CATEGORIES]
    return bool(counts[counts > 1].sum() >= _LEAST_SHARE_OF_CODES * len(rows))


def _fit_text(own: pd.Series, table: Table, embedding: int, coded: bool) -> tuple[Column | None, list[str]]:
    column = fit_text(own, embedding=embedding, with_slots=coded, in_buckets=table.rules.hashed_values)
    if not column["terms"] and not embedding:
        return None, ["Left out, as no word or run of letters is in two training rows"]
    ways = ["the encoder"] * bool(embedding) + ["its word and character n-grams"] * bool(column["terms"])
    return column, [f"Free text is read by {' and by '.join(ways)}"]


def _counts(own: pd.Series, table: Table) -> pd.Series:
    return cells.counts(table.names_in(own))


def _fit_named_categories(own: pd.Series, table: Table, coded: bool) -> tuple[Column | None, list[str]]:
    counts = _counts(own, table)
    if len(counts) < 2:
        return None, [_CONSTANT]
    if counts.iloc[0] < 2:
        return None, ["Left out, as no category is in two training rows"]
    return fit_categories(counts, table, coded)


def _fit_numbers(
    name: str, kind: str, known: NDArray[np.float64], style: Column, gaps: bool
) -> tuple[Column | None, list[str]]:
    low, high = float(known.min()), float(known.max())
    if low == high and not (gaps or style.get("bounds") or flagged_units(style)):
        return None, [_CONSTANT]
    if ID_NAME.fullmatch(name) and len(np.unique(known)) == len(known) and not (known % 1).any():
        return None, [_IDENTIFIERS]
    mean, std = exact_moments(known, name)
    remarks = ["Dates are read as days"] * (kind == "date")
    remarks += ["Empty cells get the training mean and a flag"] * gaps
    remarks += ["Percentages are read as fractions, 90% as 0.9"] * bool(style.get("percent"))
    remarks += ["Each currency or unit is a feature beside the number"] * bool(flagged_units(style))
    remarks += ["A cell such as >120 is read as its bound, with a flag for the sign"] * bool(
        style.get("bounds")
    )
    return {"kind": kind, "mean": mean, "std": std, "flag_empty": gaps, "range": [low, high]} | style, remarks
