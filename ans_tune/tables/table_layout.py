"""Finds the separator and the header in the first lines of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from ans_tune.errors import InputError

# In a tie the first wins: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*")
_WORD = re.compile(r"(?!\s*(na|nan|null|none|n/a|#n/a|-?inf)\s*$).*[^\W\d]", re.IGNORECASE)


def find_separator(lines: list[str]) -> str:
    return max(_SEPARATORS, key=lambda one: _evenness(lines, one))


def find_header(
    lines: list[str], separator: str, expected: Collection[str], path: Path
) -> tuple[list[str], int]:
    """The names, and the number of lines up to the first row."""
    widths = _widths(lines, separator)
    width = max(widths, key=lambda one: (one > 1 and widths[one] > 1, widths[one], one), default=0)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader if "".join(row).strip()]
    if len(rows) < 2:
        raise InputError(f"{path} has no rows. It needs a header that names the columns, and rows below it.")
    wanted = {name.strip().casefold() for name in expected}
    named = [
        (row, line) for row, line in rows if len(row) > 1 and wanted & {c.strip().casefold() for c in row}
    ]
    if named:
        return min(named, key=lambda entry: len(entry[0]) != width)
    # A spreadsheet pads a title with empty cells, so a header is told by being mostly filled.
    full = [
        (row, line) for row, line in rows if len(row) == width and 2 * sum(map(bool, row)) > width
    ] or rows
    _check_header([row for row, _ in full], rows[0][0], path)
    return full[0]


def _check_header(full: list[list[str]], first: list[str], path: Path) -> None:
    names, width = full[0], len(full[0])
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    fractions = any(re.search("[.,]", number) for number in numbers)
    counted = [number.strip() for number in numbers] == list(map(str, range(width)))
    if (len(numbers) == width and not counted) or (fractions and 2 * len(numbers) >= width):
        if len(first) == width - 1 > 1:
            raise InputError(
                f"The rows of {path} have {width} cells, and its header {len(first)}. Name every column, or remove "
                "the separator that ends each row."
            )
        raise InputError(
            f"{path} has no header: its first full row holds numbers. Name the columns above it. "
            "If those are the names, give --target."
        )
    below = [row for row in full[2:] if len(row) == width]
    numeric = [index for index in range(width) if below and all(_NUMBER.fullmatch(r[index]) for r in below)]
    if numeric and all(_WORD.match(cell) and not _NUMBER.fullmatch(cell) for cell in full[1]):
        raise InputError(
            f"{path} has two rows that could be its header, {names!r:.60} and {full[1]!r:.60}. "
            "Remove one, or give --target."
        )


def _widths(lines: list[str], separator: str) -> Counter[int]:
    return Counter(len(row) for row in csv.reader(lines, delimiter=separator) if "".join(row).strip())


def _evenness(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells. Leaving most of them whole counts least."""
    for width, count in _widths(lines, separator).most_common(2):
        if width > 1 and (count > 1 or len(lines) <= 2):
            return count
    return int(separator == ",")
