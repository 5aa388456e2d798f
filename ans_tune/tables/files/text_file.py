"""The cells of a CSV or TSV file, which may be gzipped."""

import csv
import gzip
import io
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
from ans_tune.tables.files.short_rows import filled_up
from ans_tune.tables.files.table_layout import SAMPLE_ROWS, find_header
from ans_tune.tables.table import among

# In a tie the first wins: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 2**23
_TEXT = pd.StringDtype("pyarrow", np.nan)


def opened(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file: IO[str] = opener(path, "rt", encoding="utf-8-sig", newline="")
    return file


def read_text(
    path: Path, expected: Collection[str], reading: int, *, keep_empty: bool
) -> tuple[pd.DataFrame, str]:
    """The cells, and their separator. `keep_empty` keeps each empty row that has a filled one below it."""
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
        # Line ends that were converted twice put a blank line below each row.
        has_blank_rows = keep_empty and not (lines[line - 1].endswith("\r") and lines[line] == "\r\n")
        (column,) = _parse(path, ",", line, 1, has_blank_rows=has_blank_rows)
        written = np.flatnonzero(np.asarray(column.is_valid()))
        column = trimmed(column[: written.max(initial=-1) + 1].fill_null(""))
        column = column if keep_empty else column.filter(arrow.not_equal(column, names[0].strip()))
        return _frame([column], [names[0].strip()]), ","
    header = find_header(rows, expected, path, reading)
    check_limit(len(rows[header]), MOST_COLUMNS, "columns", path)
    columns = _parse(path, separator, header, len(rows[header]))
    return tidied(columns, rows[header], keep_empty=keep_empty), separator


def is_of_a_long_row(error: Exception) -> bool:
    """Neither Python's reader nor Arrow's has a type of error for it."""
    return "field larger than" in str(error) or "block size" in str(error) or "block_size" in str(error)


def tidied(
    columns: list[pyarrow.ChunkedArray], names: list[str], *, keep_empty: bool = False
) -> pd.DataFrame:
    """Trimmed, without empty rows, columns with no name or cell, or the headers of files joined end to end.

    With `keep_empty`, only the empty rows at the end go.
    """
    columns = [trimmed(column) for column in columns]
    names = [name.strip() for name in names]
    empty = _rows_equal_to([""] * len(names), columns)
    if keep_empty:
        empty = empty[empty == np.arange(len(columns[0]) - len(empty), len(columns[0]))]
    if len(idle := np.union1d(_rows_equal_to(names, columns), empty)):
        kept = pyarrow.array(np.delete(np.arange(len(columns[0])), idle))
        columns = [column.take(kept) for column in columns]
    used = [
        bool(name or arrow.max(arrow.binary_length(column)).as_py())
        for name, column in zip(names, columns, strict=True)
    ]
    return _frame(list(itertools.compress(columns, used)), list(itertools.compress(names, used)))


def _frame(columns: list[pyarrow.ChunkedArray], names: list[str]) -> pd.DataFrame:
    cells = {index: pd.arrays.ArrowStringArray(column, dtype=_TEXT) for index, column in enumerate(columns)}
    return pd.DataFrame(cells, copy=False).set_axis(names, axis=1)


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


def _parse(
    path: Path, separator: str, skipped: int, width: int, *, has_blank_rows: bool = False
) -> list[pyarrow.ChunkedArray]:
    """With `has_blank_rows`, a blank line is a null. Otherwise it is no row."""
    uneven, keys = [], list(map(str, range(width)))

    def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.actual_columns == 1 and not row.text.strip(' "\t'):
            return "skip"
        uneven.append(row)
        return "error"

    def read(file: Any, skip_rows: int) -> list[pyarrow.ChunkedArray]:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=MOST_LINE_BYTES, skip_rows=skip_rows, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not has_blank_rows,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pyarrow.large_string()),
                null_values=[""],
                strings_can_be_null=has_blank_rows,
                quoted_strings_can_be_null=False,
            ),
        )
        return list(table.columns)

    try:
        with pyarrow.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as file:
            columns = read(file, skipped)
    except pyarrow.ArrowInvalid:
        if not uneven:
            raise
        _check_quotes(path, separator)
        with opened(path) as file:
            return read(
                io.BytesIO(filled_up(itertools.islice(file, skipped, None), separator, width, path)), 0
            )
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
        except csv.Error as error:
            if is_of_a_long_row(error):
                raise
            raise InputError(
                f"A quote in line {line + 1:,} of {path} is not closed at the end of its cell. Close or remove it."
            ) from None
