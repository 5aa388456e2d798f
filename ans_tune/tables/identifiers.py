"""Columns that only name or number the rows. Where a file is sorted by its target, they give the target away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.tables import cells
from ans_tune.tables.column_names import COUNTER_NAME, ID_NAME, ROW_NUMBER_NAME
from ans_tune.tables.features import Column
from ans_tune.tables.numbers import PLAIN, numbers
from ans_tune.tables.table import Table

_FIRST_CELLS, _LEAST_ROWS, _MOSTLY = 50, 10, 0.9


def counts_the_rows(own: pd.Series, table: Table) -> bool:
    """Whether it is one of the table's `counters`, or is named like one and goes by steps of one."""
    if own.name == table.ordered_by or own.name in table.counters:
        return own.name != table.ordered_by
    if not ROW_NUMBER_NAME.fullmatch(str(own.name)) or len(own) < _LEAST_ROWS:
        return False
    if cells.words(own.iloc[:_FIRST_CELLS]).str.fullmatch(PLAIN).mean() < _MOSTLY:
        return False
    steps = np.diff(numbers(own, table))
    # The files of three splits may each count anew. A cycle comes round more often.
    return any((steps == step).mean() >= _MOSTLY and (steps * step < 0).sum() <= 2 for step in (1, -1))


def compared_columns(table: Table) -> Iterator[NDArray[np.intp]]:
    """The cells, as codes, by which rows are told apart. A copy of a row may have an identifier of its own."""
    for name, own in table.cells.items():
        codes, different = pd.factorize(own)
        is_identifier = len(different) == len(own) and bool(
            ID_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(name)
        )
        if table.rules.column_conventions and table.cells.shape[1] > 1:
            is_identifier = is_identifier or counts_the_rows(own, table)
        if not is_identifier:
            yield codes


def is_serial_number(own: pd.Series, rows: NDArray[np.intp], table: Table, column: Column) -> bool:
    """Whether it is named like one, starts by counting, and repeats no number in the training `rows`."""
    if not COUNTER_NAME.fullmatch(str(own.name)):
        return False
    first = numbers(own if cells.is_numeric(own) else own.iloc[:_FIRST_CELLS], table, column)[:_FIRST_CELLS]
    return bool((np.diff(first) == 1).all() and own.iloc[rows].is_unique)
