"""Encodes a few records without pandas, whose cost for each column would be most of a prediction's."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.inference.description import Interface
from ans_tune.inference.inputs import Inputs
from ans_tune.tables.categories import write_categories
from ans_tune.tables.columns import encode_column, notes_of
from ans_tune.tables.features import Column, Layout, flagged_units
from ans_tune.tables.number_features import write_numbers
from ans_tune.tables.table import Table, exact_frame, table_of

_MOST_RECORDS = 64
_EXACT = 2**53
# Years that every resolution of pandas holds.
_DAY = re.compile(r"(19|20)\d\d-\d\d-\d\d", re.ASCII)
_FIRST_DAY = datetime.date(1970, 1, 1)


class FewRecords:
    """It gives what `read_inputs` does. Columns with a cell that needs any reading are left to that one's code."""

    def __init__(self, interface: Interface) -> None:
        self._columns, self._reading, self._width = interface.encoding, interface.reading, interface.shape[0]
        self._places = {
            name: slice(own.start, own.stop) for name, own in Layout.of(self._columns).columns.items()
        }
        self._indices = {
            column["name"]: {word: index for index, word in enumerate(column["categories"]) if word}
            for column in self._columns
            if column["kind"] == "category"
        }
        self._applies = bool(self._columns) and all(
            column["kind"] in ("number", "date", "category") for column in self._columns
        )

    def read(self, data: Any, tell: Callable[[str], None], also: Sequence[str]) -> Inputs | None:
        """None for data of any other kind. The table has only the columns named in `also`."""
        if not (self._applies and isinstance(data, list) and 0 < len(data) <= _MOST_RECORDS):
            return None
        names = {*self._places, *also}
        if not all(isinstance(row, dict) and names <= row.keys() for row in data):
            return None
        features, remarks, others = np.zeros((len(data), self._width), np.float32), {}, []
        for column in self._columns:
            name = column["name"]
            cells, block = [row[name] for row in data], features[:, self._places[name]]
            if column["kind"] == "category":
                indices = [self._indices[name].get(cell, -1) if type(cell) is str else -1 for cell in cells]
                if min(indices) < 0:
                    others.append(column)
                else:
                    write_categories(np.array(indices), column, block)
            elif (values := _values(cells, column)) is not None:
                remarks[name] = write_numbers(values, column, block)
            else:  # How a number is written may be told from the other columns.
                return None
        if others:
            table = self._table(data, [column["name"] for column in others])
            for column in others:
                name = column["name"]
                remarks[name] = encode_column(
                    table.cells[name], table, column, features[:, self._places[name]]
                )
        for note in notes_of({name: remarks.get(name, []) for name in self._places}):
            tell(note)
        return Inputs(features, table=self._table(data, also) if also else None)

    def _table(self, rows: list[dict[str, Any]], names: Sequence[str]) -> Table:
        frame = exact_frame([{name: row[name] for name in names} for row in rows])
        return table_of(frame, "The input", reading=self._reading)


def _values(cells: list[Any], column: Column) -> NDArray[np.float64] | None:
    """Of cells that are None, or else Python's numbers, or else days as 2024-01-31."""
    if column["percent"] or flagged_units(column):  # There a bare number may be refused.
        return None
    if column["kind"] == "number":
        are_plain = all(cell is None or (type(cell) in (int, float) and abs(cell) < _EXACT) for cell in cells)
        return np.array(cells, np.float64) if are_plain else None
    if not all(cell is None or (type(cell) is str and _DAY.fullmatch(cell)) for cell in cells):
        return None
    try:
        return np.array(
            [cell and (datetime.date.fromisoformat(cell) - _FIRST_DAY).days for cell in cells], np.float64
        )
    except ValueError:
        return None
