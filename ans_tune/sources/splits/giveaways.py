"""Columns that give the target away and say nothing of new rows: its copies, and what only tells the file's order."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.sources.splits.likeness import beyond_chance, is_sorted_by, likeness_by
from ans_tune.tables import cells
from ans_tune.tables.column_names import RANK_NAME, ROW_NUMBER_NAME, TIME_NAME, words_of
from ans_tune.tables.numbers import PLAIN, numbers
from ans_tune.tables.table import Table

_LEAST_ROWS_MATCHED, _LETTERS_OF_A_STEM = 50, 4
_LEAST_ROWS, _FIRST_CELLS, _MOSTLY, _MOST_ROWS_A_NUMBER, _COLUMNS_AT_EACH_END = 10, 50, 0.9, 10, 25
# So many equal pairs would be expected among as many measurements in as narrow a range.
_MISSING_TIES = 5


def target_copies(table: Table, target: str, rows: NDArray[np.intp], labels: NDArray[Any]) -> list[str]:
    """Those are named after the target and match it value for value, as `churned` or `price_usd` may.

    No row that needs a prediction can have them. Without the name, such a column may be an honest cause.
    """
    if not (stems := _stems(target)) or len(rows) < _LEAST_ROWS_MATCHED:
        return []
    return [
        name
        for name in table.cells
        if stems <= _stems(name) and _matches(table.cells[name].iloc[rows], labels)
    ]


def _stems(name: str) -> set[str]:
    return {word[:_LETTERS_OF_A_STEM] for word in words_of(name)}


def _matches(own: pd.Series, labels: NDArray[Any]) -> bool:
    if labels.dtype.kind == "f":
        values = pd.to_numeric(cells.words(own), errors="coerce").to_numpy(np.float64, na_value=np.nan)
        places = [np.unique(one, return_inverse=True)[1] for one in (labels, values, -values)]
        return any(np.array_equal(places[0], one) for one in places[1:])
    return np.array_equal(pd.factorize(cells.words(own))[0], pd.factorize(labels)[0])


def row_counters(
    table: Table, rows: NDArray[np.intp], labels: NDArray[Any], spoken_for: Collection[str]
) -> frozenset[str]:
    """By the `rows`, whose targets are the `labels`. A time does more than count."""
    names = list(table.cells) if len(rows) >= _LEAST_ROWS else []
    at_the_ends = {*names[:_COLUMNS_AT_EACH_END], *names[-_COLUMNS_AT_EACH_END:]}
    return frozenset(
        name
        for name in names
        if (name in at_the_ends or ROW_NUMBER_NAME.fullmatch(name))
        and not (name in spoken_for or TIME_NAME.fullmatch(name))
        and _counts(table.cells[name].iloc[rows[0] : rows[-1] + 1], table, rows - rows[0], labels)
    )


def _counts(own: pd.Series, table: Table, rows: NDArray[np.intp], labels: NDArray[Any]) -> bool:
    """A dose or an age may rise by even steps too. So the name, the numbers and the targets are weighed together."""
    is_named, first = ROW_NUMBER_NAME.fullmatch(str(own.name)), cells.words(own.iloc[:_FIRST_CELLS])
    if first.str.fullmatch(PLAIN if is_named else r"-?\d+(\.0)?").mean() < _MOSTLY:
        return False
    if not is_named and first.nunique() < _MOSTLY * len(first):
        return False
    values = numbers(own, table)
    known, is_known = values[~np.isnan(values)], ~np.isnan(values[rows])
    if is_known.mean() < _MOSTLY:
        return False
    values, labels, steps = values[rows][is_known], labels[is_known], np.diff(known)
    count, is_in_order = len(pd.unique(known)), (steps >= 0).all() or (steps <= 0).all()
    is_complete = count == len(known) == np.ptp(known) + 1 and not (known % 1).any()
    if is_complete and (is_named or (known[0] in (0, 1) and is_in_order)):
        return labels.dtype.kind != "f" or is_sorted_by(labels, values) or not _has_effect(labels, values)
    # Numbers that name rows are never equal. Rows that were shuffled later keep those of their first order.
    are_apart = count == len(known) and not (known % 1).any() and count**2 > 2 * _MISSING_TIES * np.ptp(known)
    if is_named:
        may_count = are_apart or (is_in_order and count >= max(_LEAST_ROWS, len(known) / _MOST_ROWS_A_NUMBER))
    elif is_complete:
        may_count = is_in_order or not RANK_NAME.match(str(own.name))
    else:
        may_count = are_apart and len(set(np.diff(np.sort(known)))) > 1
    return bool(may_count and is_sorted_by(labels, values))


def _has_effect(labels: NDArray[Any], values: NDArray[np.float64]) -> bool:
    trend = abs(pd.Series(labels).rank().corr(pd.Series(values))) if np.ptp(labels) else 0
    return bool(max(trend, likeness_by(labels, values, ordered=True)) >= min(beyond_chance(len(labels)), 0.5))
