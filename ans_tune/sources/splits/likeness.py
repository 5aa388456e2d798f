"""How much more alike some pairs of rows are than any two."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TELLING, _IN_BLOCKS = 0.3, 0.9


def likeness(values: NDArray[Any], first: NDArray[np.intp], second: NDArray[np.intp]) -> float:
    """Of numbers or codes at these places: 1 if they are equal, and about 0 if no closer than any two."""
    if values.dtype.kind == "f":
        ranks = pd.Series(values).rank(na_option="top").to_numpy()
        apart, usually = (ranks[first] - ranks[second]) ** 2, 2 * ranks.var()
    else:
        apart, usually = values[first] != values[second], 1 - ((np.bincount(values) / len(values)) ** 2).sum()
    return float(1 - apart.mean() / usually) if usually and len(first) else 0.0


def likeness_by(labels: NDArray[Any], keys: NDArray[Any], *, ordered: bool) -> float:
    """Of the targets of rows with one key, or with neighbouring `ordered` keys, however the file is sorted."""
    order = np.lexsort((np.random.RandomState(0).permutation(len(keys)), keys))
    pairs = (keys[order][1:] == keys[order][:-1]) | ordered
    return likeness(labels, order[:-1][pairs], order[1:][pairs])


def is_sorted_by(labels: NDArray[Any], values: NDArray[np.float64]) -> bool:
    """Whether the numbers follow the target as they do in a file that was sorted by it."""
    in_order = labels[np.argsort(values, kind="stable")]
    steps = np.diff(in_order)
    if labels.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(
        np.count_nonzero(steps) < len(np.unique(labels))
        or likeness_by(labels, values, ordered=True) >= _IN_BLOCKS
    )


def beyond_chance(rows: int) -> float:
    """A likeness or a correlation that so many unrelated rows hardly ever reach."""
    return float(3 / rows**0.5)
