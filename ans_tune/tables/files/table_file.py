"""Reads a table from a file of any kind."""

import csv
import json
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from ans_tune.errors import InputError, named
from ans_tune.limits import MOST_BYTES, MOST_COLUMNS, MOST_LINE_BYTES, MOST_ROWS, check_limit, check_size
from ans_tune.tables.files.file_kinds import PARQUET, table_suffix
from ans_tune.tables.files.table_layout import is_row_of_units
from ans_tune.tables.files.text_file import is_of_a_long_row, opened, read_text
from ans_tune.tables.files.unpacked_size import unpacked_size
from ans_tune.tables.reading_version import READING, rules_of
from ans_tune.tables.table import Table, among, exact_frame, table_of, unfit_column


def read_table(
    path: Path, expected: Collection[str] = (), *, only: bool = False, reading: int = READING
) -> Table:
    """`expected` are names of columns, which tell the header from a title above it.

    `only` is for predicting: it ignores all other columns, and keeps empty rows in their places.
    """
    wanted, suffix, separator = expected if only else None, table_suffix(path), ""
    notes: list[str] = []
    try:
        check_size(path.stat().st_size, path, "Use a part of it.")
        if unpacked_size(path, MOST_BYTES) > MOST_BYTES:
            raise InputError(
                f"{path} is too large once unpacked; the limit is {MOST_BYTES >> 30} GiB. Use a part of it."
            )
        if suffix in PARQUET:
            frame, notes = _read_parquet(path, expected, wanted, reading)
        elif suffix == ".xlsx":
            from ans_tune.tables.files.workbook import read_workbook

            frame, notes = read_workbook(path, expected, reading, keep_empty=only)
        elif "json" in suffix:
            frame = _read_json_lines(path)
        else:
            frame, separator = read_text(path, expected, reading, keep_empty=only)
    except (OSError, EOFError, UnicodeError, zlib.error, csv.Error, pyarrow.ArrowException) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet.") from None
        if is_of_a_long_row(error):
            raise InputError(
                f"A row of {path} is longer than the limit of {MOST_LINE_BYTES >> 20} MiB, or a quote in it is never "
                "closed. Shorten the row, or close the quote."
            ) from None
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error!s:.300}") from None
    _check_shape(len(frame), len(frame.columns), path)
    has_header = bool(separator) or suffix == ".xlsx"
    if has_header and not only and rules_of(reading).sheet_layout and is_row_of_units(frame):
        notes.append(
            f"The row below the header is left out, as units or more names: {list(frame.iloc[0])!r:.60}."
        )
        frame = frame.iloc[1:]
    table = replace(table_of(frame, str(path), separator, wanted, reading), notes=tuple(notes))
    # A workbook's cells come as text, whatever their type.
    return replace(table, typed_as_text=frozenset()) if suffix == ".xlsx" else table


def _check_shape(rows: int, columns: int, path: Path) -> None:
    check_limit(rows, MOST_ROWS, "rows", path)
    check_limit(columns, MOST_COLUMNS, "columns", path)


def _read_parquet(
    path: Path, expected: Collection[str], wanted: Collection[str] | None, reading: int
) -> tuple[pd.DataFrame, list[str]]:
    file = pyarrow.parquet.ParquetFile(path)
    _check_shape(file.metadata.num_rows, file.metadata.num_columns, path)
    schema = file.schema_arrow
    saved = (schema.pandas_metadata or {}) if rules_of(reading).typed_files else {}
    unnamed = [name for name in schema.names if name.startswith("__index_level_")]
    index = [
        name
        for name in saved.get("index_columns", [])
        if name in schema.names and name not in unnamed and not among([name], expected)
    ]
    unfit = [field.name for field in schema if field.type.num_fields or "binary" in str(field.type)]
    if refused := among([name for name in unfit if name not in index], wanted):
        raise unfit_column(refused[0], path)
    # As floats, which they would be beside a gap, large whole numbers merge.
    exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
    kept = file.read().drop_columns(list({*unfit, *index, *unnamed}))
    frame = kept.to_pandas(
        ignore_metadata=True, types_mapper=exact.get if rules_of(reading).typed_files else None
    )
    for column in saved.get("columns", []):
        # Parquet keeps the type of categories only for text. pandas notes the rest beside it.
        name, kind = column.get("field_name"), str(column.get("numpy_type"))
        if name in frame and column.get("pandas_type") == "categorical":
            frame[name] = frame[name].astype("category")
        elif name in frame and kind.startswith("period") and frame[name].dtype.kind in "if":
            frame[name] = pd.PeriodIndex.from_ordinals(
                frame[name].astype("Int64").to_numpy("int64", na_value=pd.NaT.value), freq=kind[7:-1]
            )
    return frame, [f"The saved index is no column: {named(index)}."] if index and wanted is None else []


def _read_json_lines(path: Path) -> pd.DataFrame:
    records = []
    with opened(path) as file:
        for number, line in enumerate(file, 1):
            try:
                records += [{**json.loads(line)}] if line.strip() else []
            except (ValueError, TypeError, RecursionError):
                raise InputError(
                    f"Line {number:,} of {path} is no JSON object: {line.strip()!r:.80}. Give one row a line, as in "
                    '{"age": 31, "plan": "pro"}.'
                ) from None
    names = dict.fromkeys(name for record in records for name in record)
    _check_shape(len(records), len(names), path)
    check_size(8 * len(records) * len(names), path, "Use a part of it.")
    return exact_frame(records)
