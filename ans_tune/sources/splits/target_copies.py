"""Finds the columns that are the target once more, which no row that needs a prediction can have."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.sources.source import Source
from ans_tune.sources.splits.column_names import words_of
from ans_tune.tables import cells

_LEAST_ROWS = 50


def copies_of_target(source: Source, names: Iterable[str]) -> list[str]:
    """Those that are named after it and match it value for value, as `churn_flag` or `price_usd` may.

    Without the name, such a column may be an honest cause.
    """
    (rows, labels), target = source.splits["train"], set(words_of(source.origin.target or ""))
    if not source.table or not target or len(rows) < _LEAST_ROWS:
        return []
    return [
        name
        for name in names
        if target <= set(words_of(name)) and _matches(source.table.cells[name].iloc[rows], labels)
    ]


def _matches(own: pd.Series, labels: NDArray[Any]) -> bool:
    if labels.dtype.kind == "f":
        values = pd.to_numeric(cells.words(own), errors="coerce").to_numpy(np.float64, na_value=np.nan)
        places = [np.unique(one, return_inverse=True)[1] for one in (labels, values, -values)]
        return any(np.array_equal(places[0], one) for one in places[1:])
    return np.array_equal(pd.factorize(cells.words(own))[0], pd.factorize(labels)[0])
