"""Finds the header among the first rows of a text table or a sheet."""

import re
from collections import Counter
from collections.abc import Collection

from ans_tune.errors import InputError
from ans_tune.tables.table import among

SAMPLE_ROWS = 100
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*")
_WORD = re.compile(r"(?!\s*(na|nan|null|none|n/a|#n/a|-?inf)\s*$).*[^\W\d]", re.IGNORECASE)


def find_header(numbered: dict[int, list[str]], expected: Collection[str], label: object) -> int:
    """The number of the row that names an `expected` column or else of the first full one. No row is empty."""
    if len(numbered) < 2:
        raise InputError(f"{label} has no rows. It needs a header that names the columns, and rows below it.")
    widths = Counter(map(len, numbered.values()))
    width = max(widths, key=lambda one: (one > 1 and widths[one] > 1, widths[one], one))
    for number, row in sorted(numbered.items(), key=lambda entry: len(entry[1]) != width):
        if expected and len(row) > 1 and among(row, expected):
            return number
    # A spreadsheet pads a title with empty cells, so a header is told by being mostly filled.
    full = {n: row for n, row in numbered.items() if len(row) == width and 2 * sum(map(bool, row)) > width}
    _check_header(list((full or numbered).values()), numbered[min(numbered)], label)
    return min(full or numbered)


def _check_header(full: list[list[str]], first: list[str], label: object) -> None:
    names, width = full[0], len(full[0])
    numbers = [name.strip() for name in names if _NUMBER.fullmatch(name)]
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
    is_second_header = full[2:] and all(_WORD.match(cell) and not _NUMBER.fullmatch(cell) for cell in full[1])
    if is_second_header and any(all(map(_NUMBER.fullmatch, column)) for column in columns):
        raise InputError(
            f"{label} has two rows that could be its header, {names!r:.60} and {full[1]!r:.60}. "
            "Remove one, or give --target."
        )
