"""Finds which of a column's categories each cell is, also after pandas or a spreadsheet has retyped it."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.numbers import PLAIN
from ans_tune.tables.reading_version import FIRST_READING
from ans_tune.tables.table import Table

_PLAIN = re.compile(PLAIN, re.ASCII)


def category_indices(own: pd.Series, categories: list[str], table: Table) -> NDArray[np.intp]:
    """-1 for a cell that is none of them. Letter case counts only where it tells two apart."""
    places, spellings = pd.factorize(cells.words(own))
    exact = {category: index for index, category in enumerate(categories)}
    folded = {_folded(category, table): index for category, index in reversed(exact.items())}
    retyped: dict[object, list[int]] = defaultdict(list)
    # A column that still has its zeros was not retyped, so there 7 is not 007.
    if table.reading > FIRST_READING and not spellings.str.fullmatch(r"0\d+").any():
        for category, index in exact.items():
            retyped[_value(category, table)].append(index)

    def index_of(word: str) -> int:
        alike = retyped.get(_value(word, table), []) if retyped else []
        if len(alike) > 1 and word and cells.is_numeric(own):
            raise InputError(
                f"In the column '{own.name}' of {table.label}, the number {word} may be the code "
                f"{categories[alike[0]]} or {categories[alike[1]]}. Give the column as text, as with dtype=str."
            )
        return exact.get(word, folded.get(_folded(word, table), alike[0] if len(alike) == 1 else -1))

    return np.array([index_of(word) for word in spellings], np.intp)[places]


def _folded(word: str, table: Table) -> str:
    """macOS, for one, stores an accent apart from its letter."""
    return (unicodedata.normalize("NFKC", word) if table.reading > FIRST_READING else word).casefold()


def _value(word: str, table: Table) -> object:
    """What is left of a word that was read with a type: 7 of 007, and nothing of NA."""
    if _PLAIN.fullmatch(word) and "e" not in word.lower():
        return Decimal(word)
    return (
        "" if not table.separator and word.lower() in ("na", "n/a", "#n/a", "nan", "null", "none") else word
    )
