"""Finds the header among the first rows of a text table or a sheet."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from ans_tune.errors import InputError
from ans_tune.tables.reading_version import rules_of
from ans_tune.tables.table import among

SAMPLE_ROWS = 100
_MOSTLY, _TELLING_VALUES = 0.9, 10
NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*")
_WORD = re.compile(r"(?!\s*(na|nan|null|none|n/a|#n/a|-?inf)\s*$).*[^\W\d]", re.IGNORECASE)


def find_header(
    numbered: dict[int, list[str]], expected: Collection[str], label: object, reading: int
) -> int:
    """The number of the row that names an `expected` column or else of the first full one. No row is empty."""
    if len(numbered) < 2:
        raise InputError(f"{label} has no rows. It needs a header that names the columns, and rows below it.")
    widths = Counter(map(len, numbered.values()))
    width = max(widths, key=lambda one: (one > 1 and widths[one] > 1, widths[one], one))
    # A spreadsheet pads a title with empty cells, so a header is told by being mostly filled.
    filled = {n: row for n, row in numbered.items() if len(row) >= width and 2 * sum(map(bool, row)) > width}
    tells_data = rules_of(reading).sheet_layout
    for number, row in sorted(numbered.items(), key=lambda entry: len(entry[1]) != width):
        if (
            expected
            and len(row) > 1
            and among(row, expected)
            and not (tells_data and _is_data(number, numbered, filled))
        ):
            return number
    full = {n: row for n, row in filled.items() if len(row) == width}
    first = min(full or numbered)
    if tells_data and _is_data(first, numbered, filled):
        # Where most rows leave off a last cell, the header is wider than they are.
        if wider := {n: row for n, row in filled.items() if n < first}:
            return next(n for n, row in wider.items() if len(row) == len(wider[max(wider)]))
        _check_header(list((full or numbered).values()), numbered[min(numbered)], label)
        raise InputError(
            f"{label} has no header: its first full row, {numbered[first]!r:.60}, is like those below it. "
            "Name the columns above it."
        )
    _check_header(list((full or numbered).values()), numbered[min(numbered)], label)
    return first


def _is_data(number: int, numbered: dict[int, list[str]], filled: dict[int, list[str]]) -> bool:
    """Whether a row is like those below it. The first full row has to be so in both its numbers and its words."""
    row, above = numbered[number], [row for n, row in filled.items() if n < number]
    below = (other for n, other in numbered.items() if n > number and _trimmed(other) != _trimmed(row))
    columns = [set(_trimmed(column)) - {""} for column in itertools.zip_longest(*below, fillvalue="")]

    def repeats_a_word(cells: list[str]) -> bool:
        return any(
            cell in column and not NUMBER.fullmatch(cell)
            for cell, column in zip(_trimmed(cells), columns, strict=False)
        )

    # A row below another row of data is data, even with a stray word or an outlier.
    if _names_numbers(row, columns) and (len(above) < 2 or _names_numbers(above[-1], columns)):
        return False
    numbers = [cell for cell in _trimmed(row) if NUMBER.fullmatch(cell)]
    steps = {b - a for a, b in itertools.pairwise(map(_value, numbers))}
    # Years, wavelengths or 0, 1, 2 name columns.
    are_names = (steps == {1} or (len(numbers) > 3 and min(steps) > 0)) and not (
        above and any(map(NUMBER.fullmatch, above[-1]))
    )
    has_numbers = bool(numbers) and not are_names
    if not above:
        return has_numbers and repeats_a_word(row)
    return has_numbers or any(map(repeats_a_word, [*above[1:], row]))


def _names_numbers(row: list[str], columns: list[set[str]]) -> bool:
    """Whether it has a word above a column of numbers, or numbers that are all far from those below them."""
    are_far = []
    for cell, column in zip(_trimmed(row), columns, strict=False):
        values = [_value(one) for one in column if NUMBER.fullmatch(one)]
        if len(values) < 2 or len(values) < _MOSTLY * len(column) or cell in column:
            are_far += [False] * bool(NUMBER.fullmatch(cell))
        elif NUMBER.fullmatch(cell):
            low, high = min(values), max(values)
            are_far.append(
                len(values) >= _TELLING_VALUES and not 2 * low - high <= _value(cell) <= 2 * high - low
            )
        elif _WORD.match(cell):
            return True
    return bool(are_far) and all(are_far)


def is_row_of_units(cells: pd.DataFrame) -> bool:
    """Whether the first row has no number, no cell that comes again below it, and a word above numbers."""
    if len(cells) <= _TELLING_VALUES or any(NUMBER.fullmatch(cell) for cell in cells.iloc[0, :SAMPLE_ROWS]):
        return False
    filled = [own for _, own in cells.iloc[:, :SAMPLE_ROWS].items() if own.iloc[0]]
    return any(
        _WORD.match(own.iloc[0]) and all(map(NUMBER.fullmatch, own.iloc[1:SAMPLE_ROWS])) for own in filled
    ) and not any((own.iloc[1:] == own.iloc[0]).any() for own in filled)


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def _trimmed(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _check_header(full: list[list[str]], first: list[str], label: object) -> None:
    names, width = full[0], len(full[0])
    numbers = [name.strip() for name in names if NUMBER.fullmatch(name)]
    fractions = any(re.search("[.,]", number) for number in numbers)
    counted = numbers == list(map(str, range(width)))
    if (len(numbers) == width and not counted) or (fractions and 2 * len(numbers) >= width):
        raise InputError(
            f"The rows of {label} have {width} cells, and its header {len(first)}. Name every column, or remove "
            "the separator that ends each row."
            if len(first) == width - 1 > 1
            else f"{label} has no header: its first full row holds numbers. Name the columns above it. "
            "If those are the names, give --target."
        )
    columns = zip(*(row for row in full[2:] if len(row) == width), strict=True)
    is_second_header = full[2:] and all(_WORD.match(cell) and not NUMBER.fullmatch(cell) for cell in full[1])
    if is_second_header and any(all(map(NUMBER.fullmatch, column)) for column in columns):
        raise InputError(
            f"{label} has two rows that could be its header, {names!r:.60} and {full[1]!r:.60}. "
            "Remove one, or give --target."
        )
