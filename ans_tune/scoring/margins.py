"""95% margins from the luck of the scored rows, by leaving out each of ten parts in turn."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARTS = 10
TOO_FEW_UNITS = f"The score has no margin, since its rows are of under {PARTS} groups or times."
_T = 2.262  # Student's, for so many parts.


def parts_of(rows: int, count: int, units: NDArray[Any] | None, *, ordered: bool) -> NDArray[np.intp]:
    """Each row's part, of `count`. Rows of one of the `units` err alike, so they share a part.

    So do rows that are near in time: if they are `ordered`, by their units or else as they come, a part is a period.
    """
    own = np.arange(rows) if units is None else np.unique(units, return_inverse=True)[1]
    total = int(own.max(initial=0)) + 1
    places = np.arange(total) if ordered else np.random.default_rng(0).permutation(total)
    return places[own] * count // total


def rests_of(rows: int, units: NDArray[Any] | None, *, ordered: bool) -> list[NDArray[np.bool_]]:
    """The rows that are left without each part. Too few units for the parts give none."""
    parts = parts_of(rows, PARTS, units, ordered=ordered)
    return [parts != part for part in range(PARTS)] if len(np.unique(parts)) == PARTS else []


def are_too_few(units: NDArray[Any] | None) -> bool:
    return units is not None and len(np.unique(units)) < min(PARTS, len(units))


def margin_of(scores: ArrayLike) -> float:
    """From the score on each of the `rests_of` the rows."""
    return _T * math.sqrt(PARTS - 1) * float(np.std(np.asarray(scores)))
