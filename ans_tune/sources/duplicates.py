"""Finds the rows that are copies of one another, so that none is scored by a model that was trained on its copy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Rows of a few common values are alike by chance, and new rows will be so too. These are told from copies by how
# many like them the table would hold if its columns were independent, or by their being very many.
_MOST_BY_CHANCE = 0.05
_MOST_SHARE, _ALWAYS_FEW = 0.02, 10


def copies_among(columns: Iterable[NDArray[Any]], rows: int) -> NDArray[np.intp] | None:
    """For each row, the first that it is a copy of, or itself. None if there are no copies.

    Each column splits the rows that are alike so far, so most tables are settled by their first few.
    """
    alike, kinds, log_chance = np.arange(rows), np.zeros(rows, np.int64), np.zeros(rows)
    for column in columns:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        _, kinds, sizes = np.unique(
            kinds * len(counts) + codes[alike], return_inverse=True, return_counts=True
        )
        log_chance += np.log(counts[codes[alike]] / rows)
        several = sizes[kinds] > 1
        alike, kinds, log_chance = alike[several], kinds[several], log_chance[several]
        if not len(alike):
            return None
    _, first, kinds, sizes = np.unique(kinds, return_index=True, return_inverse=True, return_counts=True)
    copied = (rows * np.exp(log_chance) < _MOST_BY_CHANCE * sizes[kinds]) & (
        sizes[kinds] <= max(_ALWAYS_FEW, _MOST_SHARE * rows)
    )
    originals = np.arange(rows)
    originals[alike[copied]] = alike[first[kinds[copied]]]
    return originals if copied.any() else None
