"""Reads the cells of a CSV, TSV or Parquet file, as people really save them."""

import csv
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from ans_tune.errors import InputError, suggest
from ans_tune.limits import MOST_COLUMNS, MOST_ROWS, check_limit, check_size
from ans_tune.tables.number_marks import decimal_marks
from ans_tune.tables.table_layout import find_header, find_separator

_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 2**23
_SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class Table:
    """`cells` are text, or typed if the file was. `separator` tells what a comma in a number means."""

    cells: pd.DataFrame
    label: str
    separator: str = ""

    @cached_property
    def decimal_marks(self) -> set[str]:
        sample = self.cells.head(_SAMPLE_ROWS).select_dtypes("str")
        return {mark for name in sample for mark in decimal_marks(sample[name].fillna(""))}

    def find(self, name: str) -> str | None:
        """The column of this name or, failing that, the only one that differs from it just in letter case."""
        if name in self.cells:
            return name
        close = [own for own in self.cells if own.casefold() == name.strip().casefold()]
        return close[0] if len(close) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.label} has no column '{name}'. {suggest(name, self.cells.columns[:200])}"
            )
        return found


def read_table(path: Path, expected: Collection[str] = (), *, only: bool = False) -> Table:
    """`expected` are names of columns, which tell the header from a title above it. `only` ignores all others."""
    try:
        check_size(path.stat().st_size, path, "Use a part of it.")
        wanted = expected if only else None
        if path.suffix.lower() in (".parquet", ".pq"):
            return table_of(_read_parquet(path, wanted), str(path))
        frame, separator = _read_text(path, expected)
        return table_of(frame, str(path), separator, wanted)
    except UnicodeError:
        raise _not_utf8(path) from None
    except (OSError, csv.Error, pyarrow.ArrowException) as error:
        if "invalid UTF8" in str(error):
            raise _not_utf8(path) from None
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error!s:.300}") from None


def table_of(
    frame: pd.DataFrame, label: str, separator: str = "", wanted: Collection[str] | None = None
) -> Table:
    names = [str(name).strip() or f"column {index}" for index, name in enumerate(frame.columns, 1)]
    if twice := _among([name for name, count in Counter(names).items() if count > 1], wanted):
        raise InputError(f"{label} has two columns named '{twice[0]}'. Rename one.")
    if frame.empty:
        raise InputError(f"{label} has no rows.")
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    return Table(frame.loc[:, ~frame.columns.duplicated()], label, separator)


def _among(names: list[str], wanted: Collection[str] | None) -> list[str]:
    folded = {name.casefold() for name in wanted or ()}
    return [name for name in names if wanted is None or name.strip().casefold() in folded]


def _read_parquet(path: Path, wanted: Collection[str] | None) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(path)
    check_limit(file.metadata.num_rows, MOST_ROWS, "rows", path)
    check_limit(file.metadata.num_columns, MOST_COLUMNS, "columns", path)
    check_size(8 * file.metadata.num_rows * file.metadata.num_columns, path, "Use a part of it.")
    unfit = [
        field.name for field in file.schema_arrow if field.type.num_fields or "binary" in str(field.type)
    ]
    if refused := _among(unfit, wanted):
        raise InputError(
            f"The column '{refused[0]}' of {path} holds lists, records or bytes. Split it or remove it."
        )
    frame = file.read().drop_columns(unfit).to_pandas(ignore_metadata=True)
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def _read_text(path: Path, expected: Collection[str]) -> tuple[pd.DataFrame, str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]
    if any("\0" in line for line in lines):
        raise _not_utf8(path)
    separator = find_separator(lines)
    names, skipped = find_header(lines, separator, expected, path)
    check_limit(len(names), MOST_COLUMNS, "columns", path)
    uneven = []

    def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' "\t{separator}'):
            return "skip"
        uneven.append(row)
        return "error"

    keys = list(map(str, range(len(names))))
    try:
        cells = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2**24, skip_rows=skipped, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        if not uneven:
            raise
        _check_quotes(path, separator)
        raise InputError(
            f"A row of {path} has {uneven[0].actual_columns} cells, and its header {len(names)}: "
            f"{uneven[0].text!r:.120}. Mend that row or the header."
        ) from None
    check_limit(cells.num_rows, MOST_ROWS, "rows", path)
    if any(pyarrow.compute.any(pyarrow.compute.match_substring(one, "\n")).as_py() for one in cells.columns):
        _check_quotes(path, separator)
    frame = cells.to_pandas().apply(lambda column: column.str.strip())
    # Files that were joined end to end repeat their header.
    frame = frame[(frame != [name.strip() for name in names]).any(axis=1)]
    filled = frame != ""
    wanted = filled.any().to_numpy() | [bool(name.strip()) for name in names]
    return frame.set_axis(names, axis=1).loc[filled.any(axis=1), wanted], separator


def _check_quotes(path: Path, separator: str) -> None:
    """A quote that is never closed makes one cell of all the rows below it."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader, line = csv.reader(file, delimiter=separator, strict=True), 0
        try:
            for _ in reader:
                line = reader.line_num
        except csv.Error:
            raise InputError(
                f"A quote in line {line + 1:,} of {path} is not closed at the end of its cell. Close or remove it."
            ) from None


def _not_utf8(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet.")
