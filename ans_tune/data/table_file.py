"""Reads the cells of a CSV, TSV or Parquet file, as people really save them."""

import csv
import itertools
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.csv
import pyarrow.parquet

from ans_tune.data.limits import MOST_COLUMNS, MOST_ROWS, check_limit, check_size
from ans_tune.errors import InputError, suggest

# In a tie the first wins: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 2**23


@dataclass(frozen=True)
class Table:
    """`cells` are text, or typed if the file was. `separator` tells what a comma in a number means."""

    cells: pd.DataFrame
    label: str
    separator: str = ""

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


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """`expected` are names of columns, which tell the header from a title above it."""
    try:
        check_size(path.stat().st_size, path, "Use a part of it.")
        if path.suffix.lower() in (".parquet", ".pq"):
            return table_of(_read_parquet(path), str(path))
        return _read_text(path, expected)
    except UnicodeError:
        raise _not_utf8(path) from None
    except (OSError, csv.Error, pyarrow.ArrowException) as error:
        if "invalid UTF8" in str(error):
            raise _not_utf8(path) from None
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error!s:.300}") from None


def table_of(frame: pd.DataFrame, label: str, separator: str = "") -> Table:
    names = [str(name).strip() or f"column {index}" for index, name in enumerate(frame.columns, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label} has two columns named '{twice[0]}'. Rename one.")
    if frame.empty:
        raise InputError(f"{label} has no rows.")
    return Table(frame.set_axis(names, axis=1).reset_index(drop=True), label, separator)


def _read_parquet(path: Path) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(path)
    check_limit(file.metadata.num_rows, MOST_ROWS, "rows", path)
    check_limit(file.metadata.num_columns, MOST_COLUMNS, "columns", path)
    check_size(8 * file.metadata.num_rows * file.metadata.num_columns, path, "Use a part of it.")
    if nested := [field.name for field in file.schema_arrow if field.type.num_fields]:
        raise InputError(
            f"The column '{nested[0]}' of {path} holds lists or records. Give each value a column."
        )
    frame = file.read().to_pandas(ignore_metadata=True)
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def _read_text(path: Path, expected: Collection[str]) -> Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(_SAMPLE_CHARACTERS)[:_SAMPLE_LINES]
    if any("\0" in line for line in lines):
        raise _not_utf8(path)
    separator = max(_SEPARATORS, key=lambda one: _evenness(lines, one))
    names, skipped = _header(lines, separator, expected, path)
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
        raise InputError(
            f"A row of {path} has {uneven[0].actual_columns} cells, and its header {len(names)}: "
            f"{uneven[0].text!r:.120}. Mend or remove that row."
        ) from None
    check_limit(cells.num_rows, MOST_ROWS, "rows", path)
    frame = cells.to_pandas().apply(lambda column: column.str.strip())
    filled = frame != ""
    wanted = filled.any().to_numpy() | [bool(name.strip()) for name in names]
    return table_of(frame.set_axis(names, axis=1).loc[filled.any(axis=1), wanted], str(path), separator)


def _widths(lines: list[str], separator: str) -> Counter[int]:
    return Counter(len(row) for row in csv.reader(lines, delimiter=separator) if "".join(row).strip())


def _evenness(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells. Leaving most of them whole counts least."""
    for width, count in _widths(lines, separator).most_common(2):
        if width > 1 and (count > 1 or len(lines) <= 2):
            return count
    return int(separator == ",")


def _header(lines: list[str], separator: str, expected: Collection[str], path: Path) -> tuple[list[str], int]:
    """The names, and the number of lines up to the first row."""
    widths = _widths(lines, separator)
    width = max(widths, key=lambda one: (one > 1 and widths[one] > 1, widths[one], one), default=0)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader if "".join(row).strip()]
    if len(rows) < 2:
        raise InputError(f"{path} has no rows. It needs a header that names the columns, and rows below it.")
    wanted = {name.strip().casefold() for name in expected}
    # A spreadsheet pads a title with empty cells, so a header is told by being mostly filled.
    full = [(row, line) for row, line in rows if len(row) == width and 2 * sum(map(bool, row)) > width]
    named = (
        entry for entry in rows if len(entry[0]) > 1 and wanted & {c.strip().casefold() for c in entry[0]}
    )
    names, line = next(itertools.chain(named, full, rows))
    numbers = pd.to_numeric(pd.Series(names).str.replace(",", "."), errors="coerce")
    if numbers.notna().all() and not wanted & set(names) and numbers.tolist() != list(range(len(names))):
        raise InputError(
            f"{path} has no header: its first full row holds only numbers. Name the columns above it."
        )
    return names, line


def _not_utf8(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet.")
