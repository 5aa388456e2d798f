"""The cells of an Excel workbook, as text."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl  # type: ignore[import-untyped]
import pandas as pd
import pyarrow

from ans_tune.errors import InputError, named
from ans_tune.limits import check_size
from ans_tune.tables.number_marks import EITHER_WAY
from ans_tune.tables.table import among
from ans_tune.tables.table_layout import SAMPLE_ROWS, find_header
from ans_tune.tables.text_file import tidied

_EITHER_WAY = re.compile(EITHER_WAY)


def read_workbook(path: Path, expected: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """The visible sheet that names most `expected` columns or else is longest, and a note on the others."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), path, "Use a part of it.")
        with (
            warnings.catch_warnings(action="ignore"),  # Of styles and extensions, which are not read.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            tops = {s.title: _rows(s, SAMPLE_ROWS) for s in book.worksheets if s.sheet_state == "visible"}
            filled = [title for title, top in tops.items() if top]
            title = max(filled, key=lambda one: _fitness(tops[one], expected), default=book.sheetnames[0])
            rows = _rows(book[title])
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"{path} is no Excel workbook, or is damaged or has a password ({error!s:.200}). Save it again as .xlsx."
        ) from None
    check_size(8 * len(rows) * max(map(len, rows), default=0), path, "Use a part of it.")
    columns = list(itertools.zip_longest(*rows, fillvalue=""))
    columns = [column for column in columns if any(column)]
    top = {number: [column[number] for column in columns] for number in range(min(len(rows), SAMPLE_ROWS))}
    header = find_header(top, expected, path)
    cells = [pyarrow.chunked_array([column[header + 1 :]], pyarrow.large_string()) for column in columns]
    others = named(one for one in filled if one != title)
    note = f"The sheet '{title}' of {path.name} is read, and not {others}."
    return tidied(cells, top[header]), [note] if others else []


def _fitness(top: list[list[str]], expected: Collection[str]) -> tuple[int, int]:
    return max(len(among(row, expected)) for row in top), len(top)


def _rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state too small a size.
    rows = (list(map(_text, row)) for row in sheet.iter_rows(values_only=True))
    return list(itertools.islice(filter(any, rows), most))


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # A fourth decimal keeps the point of a true number from being taken for a mark between thousands.
    return text + "0" if isinstance(value, float) and _EITHER_WAY.fullmatch(text) else text
