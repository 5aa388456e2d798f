"""The cells of an Excel workbook, as text."""

import functools
import itertools
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl  # type: ignore[import-untyped]
import pandas as pd
import pyarrow
from openpyxl.utils import range_boundaries  # type: ignore[import-untyped]

from ans_tune.errors import InputError, named
from ans_tune.limits import check_size
from ans_tune.tables.files.table_layout import SAMPLE_ROWS, find_header
from ans_tune.tables.files.text_file import tidied
from ans_tune.tables.number_marks import EITHER_WAY
from ans_tune.tables.reading_version import rules_of
from ans_tune.tables.table import among

_EITHER_WAY = re.compile(EITHER_WAY)
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# In a number format, [$€-407] names a currency and a language, and [$-407] only a language.
_CURRENCY = re.compile(r"\[\$([^]-]*)[^]]*\]|(?<![_*])([$€£¥₹₩])")
Rows = dict[int, list[str]]


def read_workbook(
    path: Path, expected: Collection[str], reading: int, *, keep_empty: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The visible sheet that names most `expected` columns or else is longest, and a note on the others."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # Of styles and extensions, which are not read.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tops = {
                s.title: [row for _, row in itertools.islice(_rows(s, reading), SAMPLE_ROWS)] for s in visible
            }
            filled = [title for title, top in tops.items() if top]
            title = max(filled, key=lambda one: _fitness(tops[one], expected), default=book.sheetnames[0])
            rows = dict(_rows(book[title], reading))
            merged = _merged_ranges(book[title]) if rules_of(reading).sheet_layout else []
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"{path} is no Excel workbook, or is damaged or has a password ({error!s:.200}). Save it again as .xlsx."
        ) from None
    width, last = max(map(len, rows.values()), default=0), max(rows, default=0)
    check_size(8 * (last if keep_empty or merged else len(rows)) * width, path, "Use a part of it.")
    for row in rows.values():
        row += [""] * (width - len(row))
    used = [place for place in range(width) if any(row[place] for row in rows.values())]
    top = {number: [rows[number][place] for place in used] for number in itertools.islice(rows, SAMPLE_ROWS)}
    header = find_header(top, expected, path, reading)
    _fill(rows, [one for one in merged if one[1] > header])
    numbers = range(header + 1, last + 1) if keep_empty else sorted(n for n in rows if n > header)
    empty = [""] * width
    body = [rows.get(number, empty) for number in numbers]
    cells = [pyarrow.chunked_array([[row[place] for row in body]], pyarrow.large_string()) for place in used]
    others = named(one for one in filled if one != title)
    note = f"The sheet '{title}' of {path.name} is read, and not {others}."
    return tidied(cells, top[header], keep_empty=keep_empty), [note] if others else []


def _fitness(top: list[list[str]], expected: Collection[str]) -> tuple[int, int]:
    return max(len(among(row, expected)) for row in top), len(top)


def _rows(sheet: Any, reading: int) -> Iterator[tuple[int, list[str]]]:
    """Those that hold something, with their numbers."""
    sheet.reset_dimensions()  # Some programs state too small a size.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = [
            _currency(cell.number_format) + _text(cell.value)
            if rules_of(reading).units and type(cell.value) in (int, float)
            else _text(cell.value)
            for cell in cells
        ]
        if any(row):
            yield number, row


def _merged_ranges(sheet: Any) -> list[tuple[int, int, int, int]]:
    """Each as its left, top, right and bottom, from 1. openpyxl gives them only of a sheet that it holds whole."""
    with sheet._get_source() as source:
        return [range_boundaries(one.decode()) for one in set(_MERGED.findall(source.read()))]


def _fill(rows: Rows, merged: list[tuple[int, int, int, int]]) -> None:
    """Gives each cell of a merged range its value. A heading or a footnote across the table stays one cell."""
    last = max(rows)
    for left, top, right, bottom in sorted(merged):
        first = rows.get(top, [])
        if len(first) < left or not first[left - 1] or (right > left and sum(map(bool, first)) == 1):
            continue
        width = min(right, len(first)) - left + 1
        for number in range(top, min(bottom, last) + 1):
            rows.setdefault(number, [""] * len(first))[left - 1 : right] = [first[left - 1]] * width


@functools.lru_cache
def _currency(number_format: str) -> str:
    return next(filter(None, map("".join, _CURRENCY.findall(number_format))), "")


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # A fourth decimal keeps the point of a true number from being taken for a mark between thousands.
    return text + "0" if isinstance(value, float) and _EITHER_WAY.fullmatch(text) else text
