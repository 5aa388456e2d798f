"""Rows of a text table that leave off their last, empty cells, as some programs write them."""

import csv
import io
import itertools
from collections.abc import Iterable

from ans_tune.errors import InputError
from ans_tune.tables.files.table_layout import NUMBER

_COMPARED_ROWS, _RARE = 1000, 0.05
_ANY_NUMBER = "0"


def filled_up(lines: Iterable[str], separator: str, width: int, label: object) -> bytes:
    """The lines again, with `width` cells in each row. A row that is longer, or has lost an inner cell, is refused."""
    text, full, short, count = io.StringIO(), list[list[str]](), list[list[str]](), 0
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    for row in csv.reader(lines, delimiter=separator):
        if not "".join(row).strip():
            writer.writerows([[""] * width] * (len(row) > 1))
            continue
        if len(row) > width:
            raise _uneven(row, separator, width, label)
        count += 1
        if len(row) < width:
            short.append(row)
        elif len(full) < _COMPARED_ROWS:
            full.append(row)
        writer.writerow(itertools.chain(row, [""] * (width - len(row))))
    is_rare = len(short) <= _RARE * count
    # Many short rows are a habit of the program that wrote them. A few may be damage.
    if full and (is_rare or len(short) == 1):
        seen = [set(map(_kind, column)) for column in zip(*full, strict=True)]
        for row in short:
            kind, own, following = _kind(row[-1]), seen[len(row) - 1], seen[len(row)]
            is_misplaced = kind and kind not in own and (kind in following or own - {""} == {_ANY_NUMBER})
            if is_misplaced or (is_rare and kind in following and "" not in seen[-1]):
                raise _uneven(row, separator, width, label)
    return text.getvalue().encode()


def _kind(cell: str) -> str:
    return _ANY_NUMBER if NUMBER.fullmatch(cell) else cell.strip()


def _uneven(row: list[str], separator: str, width: int, label: object) -> InputError:
    return InputError(
        f"A row of {label} has {len(row)} cells, and its header {width}: {separator.join(row)!r:.120}. "
        "Mend that row or the header."
    )
