"""Finds the rows that are copies of one another, so that none is scored by a model that was trained on its copy."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Rows of a few common values are alike by chance, and new rows will be so too. These are told from copies by how
# many like them the table would hold if its columns were independent, or by their being very many.
_MOST_BY_CHANCE = 0.05
_MOST_SHARE, _ALWAYS_FEW = 0.02, 10
_LEAST_DIFFERENT_IMAGES = 40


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


def copies_among_arrays(inputs: NDArray[Any]) -> NDArray[np.intp] | None:
    return copies_among(inputs.T, len(inputs)) if inputs.ndim == 2 else _copies_among_images(inputs)


def _copies_among_images(images: NDArray[Any]) -> NDArray[np.intp] | None:
    """Of pixels or of the paths of files. A few different images are too few to hold any out."""
    if images.ndim > 1:
        keys = [hashlib.sha256(image.tobytes()).hexdigest() for image in images]
    else:
        # Only files of equal size need be read.
        sizes = [path.stat().st_size if os.access(path, os.R_OK) else -1 for path in images]
        counts = Counter(sizes)
        keys = [
            _digest(path) if counts[size] > 1 else str(size) for path, size in zip(images, sizes, strict=True)
        ]
    _, first, kinds, counted = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    copied = (counted[kinds] > 1) & (counted[kinds] <= max(_ALWAYS_FEW, _MOST_SHARE * len(images)))
    if len(first) < _LEAST_DIFFERENT_IMAGES or not copied.any():
        return None
    return np.where(copied, first[kinds], np.arange(len(images)))


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:  # Whoever decodes it says what is wrong.
        return str(path)
