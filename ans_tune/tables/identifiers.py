"""Columns that only name or number the rows. Where a file is sorted by its target, they give the target away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.tables import cells
from ans_tune.tables.column_names import COUNTER_NAME, ID_NAME, RANK_NAME, TIME_NAME
from ans_tune.tables.features import Column
from ans_tune.tables.numbers import PLAIN, numbers
from ans_tune.tables.table import Table

_FIRST_CELLS, _LEAST_ROWS, _MOSTLY = 50, 10, 0.9
# So many equal pairs would be expected among as many measurements in as narrow a range.
_MISSING_TIES = 5


def counts_the_rows(own: pd.Series, table: Table) -> bool:
    """Whether whole numbers rise or fall by one step, or with gaps and never a tie. A time does more than count."""
    if own.name == table.ordered_by or TIME_NAME.fullmatch(str(own.name)) or len(own) < _LEAST_ROWS:
        return False
    first = own.iloc[:_FIRST_CELLS]
    if not cells.is_numeric(own) and cells.words(first).str.fullmatch(PLAIN).mean() < _MOSTLY:
        return False
    if (numbers(first, table) % 1 > 0).any():
        return False
    values = numbers(own, table)
    values = values[~np.isnan(values)]
    if len(values) < _MOSTLY * len(own) or (values % 1).any():
        return False
    if np.ptp(values) == len(values) - 1 == len(np.unique(values)) - 1 and not RANK_NAME.match(str(own.name)):
        return True  # Rows that were shuffled later keep the numbers of their first order.
    steps = np.diff(values)
    if (step := np.median(steps)) and (steps == step).mean() >= _MOSTLY:
        # The files of three splits may each count anew. A cycle comes round more often.
        return bool((steps * step < 0).sum() <= 2)
    return bool((steps * step > 0).all() and len(values) ** 2 > 2 * _MISSING_TIES * np.ptp(values))


def compared_columns(table: Table) -> Iterator[NDArray[np.intp]]:
    """The cells, as codes, by which rows are told apart. A copy of a row may have an identifier of its own."""
    for name, own in table.cells.items():
        codes, different = pd.factorize(own)
        is_identifier = len(different) == len(own) and (
            ID_NAME.fullmatch(name)
            or COUNTER_NAME.fullmatch(name)
            or (table.rules.column_conventions and table.cells.shape[1] > 1 and counts_the_rows(own, table))
        )
        if not is_identifier:
            yield codes


def is_serial_number(own: pd.Series, rows: NDArray[np.intp], table: Table, column: Column) -> bool:
    """Whether it is named like one, starts by counting, and repeats no number in the training `rows`."""
    if not COUNTER_NAME.fullmatch(str(own.name)):
        return False
    first = numbers(own if cells.is_numeric(own) else own.iloc[:_FIRST_CELLS], table, column)[:_FIRST_CELLS]
    return bool((np.diff(first) == 1).all() and own.iloc[rows].is_unique)
