"""A column's categories, and which of them each cell is, also after pandas or a spreadsheet has retyped it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.features import EMPTY, Column
from ans_tune.tables.numbers import PLAIN
from ans_tune.tables.spelling import hashed, usual_form
from ans_tune.tables.table import Table

_PLAIN = re.compile(PLAIN, re.ASCII)
MOST_CATEGORIES = 64
# Where categories may be coded, a column of more than the first number is, and keeps at most the second.
MOST_FLAGS, MOST_CODES = 8, 10_000
# A value of fewer rows may be one person's name or address.
_LEAST_ROWS_NAMED = 5
_EMPTIED_BY_PANDAS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


def fit_categories(counts: pd.Series, table: Table, coded: bool) -> tuple[Column, list[str]]:
    """`counts` are of the training rows, from the commonest value."""
    common = counts[counts > 1]
    coded = coded and len(common) > MOST_FLAGS
    kept = common[common.index != ""].iloc[:MOST_CODES] if coded else common.iloc[:MOST_CATEGORIES]
    column: Column = {"kind": "category", "categories": kept.index.tolist()} | (
        {"coded": True} if coded else {}
    )
    if table.rules.hashed_values:
        is_named = (kept >= _LEAST_ROWS_NAMED) | (kept.index == "")
        column["categories"] = kept.index[is_named].tolist()
        taken = {_folded(word, table) for word in column["categories"]}
        rare = (word for word in kept.index[~is_named] if _folded(word, table) not in taken)
        column["rare"] = list(dict.fromkeys(_rare_key(word, table) for word in rare))
    return column, ["Empty cells are a category of their own"] * ("" in kept.index)


def encode_categories(own: pd.Series, table: Table, column: Column, block: NDArray[np.float32]) -> list[str]:
    """Returns remarks on the cells."""
    indices = category_indices(own, column["categories"], table, column.get("rare", ()))
    write_categories(indices, column, block)
    empty = np.asarray(cells.words(own) == "")
    known = (indices >= 0) | (empty & bool(column.get("coded")))
    if empty.all():
        return [EMPTY]
    return ["Rare or unseen categories count as none of the known ones"] * (not known.all())


def write_categories(indices: NDArray[np.intp], column: Column, block: NDArray[np.float32]) -> None:
    """-1 is none of the column's categories."""
    if column.get("coded"):
        block[:, 0] = indices + 1
    else:
        known = np.flatnonzero(indices >= 0)
        block[known, indices[known]] = 1


def category_indices(
    own: pd.Series, categories: list[str], table: Table, rare: Sequence[str] = ()
) -> NDArray[np.intp]:
    """-1 for a cell that is none of them. Letter case counts only where it tells two apart. The `rare` follow."""
    places, spellings = pd.factorize(cells.words(own))
    exact = {category: index for index, category in enumerate(categories)}
    forms = {usual_form(word): index for word, index in exact.items() if table.rules.spellings}
    hashes = {key: index for index, key in enumerate(rare, len(categories))}
    folded = {_folded(category, table): index for category, index in reversed(exact.items())}
    retyped: dict[object, list[int]] = defaultdict(list)
    # A column that still has its zeros was not retyped, so there 7 is not 007.
    if table.rules.typed_files and not spellings.str.fullmatch(r"0\d+").any():
        for category, index in exact.items():
            retyped[_value(category, table)].append(index)

    def index_of(word: str) -> int:
        alike = retyped.get(_value(word, table), []) if retyped else []
        if len(alike) > 1 and word and cells.is_numeric(own):
            raise InputError(
                f"In the column '{own.name}' of {table.label}, the number {word} may be the code "
                f"{categories[alike[0]]} or {categories[alike[1]]}. Give the column as text, as with dtype=str."
            )
        index = exact.get(word, forms.get(usual_form(word), folded.get(_folded(word, table), -1)))
        if index < 0 and hashes:
            index = hashes.get(_rare_key(word, table), -1)
        return alike[0] if index < 0 and len(alike) == 1 else index

    return np.array([index_of(word) for word in spellings], np.intp)[places]


def _folded(word: str, table: Table) -> str:
    """macOS, for one, stores an accent apart from its letter."""
    return (unicodedata.normalize("NFKC", word) if table.rules.typed_files else word).casefold()


def _rare_key(word: str, table: Table) -> str:
    """One for all the spellings that retyping may give."""
    value = _value(folded := _folded(word, table), table)
    return hashed(str(value.normalize()) if isinstance(value, Decimal) else folded)


def _value(word: str, table: Table) -> object:
    """What is left of a word that was read with a type: 7 of 007, and nothing of NA."""
    if _PLAIN.fullmatch(word) and "e" not in word.lower():
        return Decimal(word)
    is_emptied = word in _EMPTIED_BY_PANDAS or (
        not table.rules.spellings and word.lower() in map(str.lower, _EMPTIED_BY_PANDAS)
    )
    return "" if is_emptied and not table.separator else word
