"""The cells of a CSV or TSV file, which may be gzipped."""

import csv
import gzip
import itertools
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as arrow
import pyarrow.csv

from ans_tune.errors import InputError
from ans_tune.limits import MOST_COLUMNS, MOST_LINE_BYTES, check_limit
from ans_tune.tables.cells import holds, trimmed
from ans_tune.tables.table import among
from ans_tune.tables.table_layout import SAMPLE_ROWS, find_header

# In a tie the first wins: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 2**23
_TEXT = pd.StringDtype("pyarrow", np.nan)


def opened(path: Path, mode: str = "rt") -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **({"encoding": "utf-8-sig", "newline": ""} if mode == "rt" else {}))


def read_text(path: Path, expected: Collection[str]) -> tuple[pd.DataFrame, str]:
    """The cells, and their separator."""
    # Under the wrong separator, a whole line is one field.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    with opened(path) as file:
        lines = file.readlines(_SAMPLE_CHARACTERS)[:SAMPLE_ROWS]
    if any("\0" in line for line in lines):
        raise UnicodeError
    separator = max(_SEPARATORS, key=lambda one: _evenness(lines, one))
    rows = _rows(lines, separator)
    line, names = next(iter(_rows(lines, ",").items()), (0, []))
    # Nothing tells the separator of a file of one column, whose texts may hold any, or be empty.
    is_lone = len(lines) > line and len(names) == 1 and among(names, expected)
    if is_lone and not any(len(row) > 1 and among(row, expected) for row in rows.values()):
        return tidied(_parse(path, ",", line, 1), names, keep_empty=True), ","
    header = find_header(rows, expected, path)
    check_limit(len(rows[header]), MOST_COLUMNS, "columns", path)
    return tidied(_parse(path, separator, header, len(rows[header])), rows[header]), separator


def tidied(
    columns: list[pyarrow.ChunkedArray], names: list[str], *, keep_empty: bool = False
) -> pd.DataFrame:
    """Trimmed, without empty rows, columns with no name or cell, or the headers of files joined end to end."""
    columns = [trimmed(column) for column in columns]
    names = [name.strip() for name in names]
    idle = _rows_equal_to(names, columns)
    if not keep_empty:
        idle = np.union1d(idle, _rows_equal_to([""] * len(names), columns))
    if len(idle):
        kept = pyarrow.array(np.delete(np.arange(len(columns[0])), idle))
        columns = [column.take(kept) for column in columns]
    used = [
        bool(name or arrow.max(arrow.binary_length(column)).as_py())
        for name, column in zip(names, columns, strict=True)
    ]
    cells = {
        index: pd.arrays.ArrowStringArray(column, dtype=_TEXT)
        for index, column in enumerate(itertools.compress(columns, used))
    }
    return pd.DataFrame(cells, copy=False).set_axis(list(itertools.compress(names, used)), axis=1)


def _rows_equal_to(cells: list[str], columns: list[pyarrow.ChunkedArray]) -> Any:
    rows = np.arange(len(columns[0]))
    for cell, column in zip(cells, columns, strict=True):
        if len(rows):
            rows = rows[np.asarray(arrow.equal(column.take(rows), cell))]
    return rows


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold something, by the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator)
    return {reader.line_num: row for row in reader if "".join(row).strip()}  # noqa: B035


def _evenness(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells. Leaving most of them whole counts least."""
    if any(separator in line for line in lines):
        for width, count in Counter(map(len, _rows(lines, separator).values())).most_common(2):
            if width > 1 and (count > 1 or len(lines) <= 2):
                return count
    return int(separator == ",")


def _parse(path: Path, separator: str, skipped: int, width: int) -> list[pyarrow.ChunkedArray]:
    uneven = []

    def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' "\t{separator}'):
            return "skip"
        uneven.append(row)
        return "error"

    keys = list(map(str, range(width)))
    try:
        with pyarrow.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as file:
            columns = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=MOST_LINE_BYTES, skip_rows=skipped, column_names=keys
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.large_string())),
            ).columns
    except pyarrow.ArrowInvalid:
        if not uneven:
            raise
        _check_quotes(path, separator)
        raise InputError(
            f"A row of {path} has {uneven[0].actual_columns} cells, and its header {width}: "
            f"{uneven[0].text!r:.120}. Mend that row or the header."
        ) from None
    if any(holds(column, "\n") for column in columns):
        _check_quotes(path, separator)
    return columns


def _check_quotes(path: Path, separator: str) -> None:
    """A quote that is never closed makes one cell of all the rows below it."""
    with opened(path) as file:
        reader, line = csv.reader(file, delimiter=separator, strict=True), 0
        try:
            for _ in reader:
                line = reader.line_num
        except csv.Error:
            raise InputError(
                f"A quote in line {line + 1:,} of {path} is not closed at the end of its cell. Close or remove it."
            ) from None
