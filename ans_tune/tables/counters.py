"""Columns that only number the rows. Where a file is sorted by its target, they give the target away."""

import re

import numpy as np
import pandas as pd

from ans_tune.tables import cells
from ans_tune.tables.numbers import PLAIN, numbers
from ans_tune.tables.table import Table

TIME_NAME = re.compile(
    r"(?i)t|(.*[ _.-])?(ts|date|datetime|time|timestamp|timestep|yr|period|"
    r"(year|quarter|month|week|day|hour|minute|second)s?)([ _.-].*)?"
)
_RANK_NAME = re.compile(r"(?i).*(rank|position|place).*")
_FIRST_CELLS, _LEAST_ROWS, _MOSTLY = 50, 10, 0.9
# So many equal pairs would be expected among as many measurements in as narrow a range.
_MISSING_TIES = 5


def counts_the_rows(own: pd.Series, table: Table) -> bool:
    """Whether whole numbers rise or fall by one step, or with gaps and never a tie. A time does more than count."""
    if own.name == table.ordered_by or TIME_NAME.fullmatch(str(own.name)) or len(own) < _LEAST_ROWS:
        return False
    first = own.iloc[:_FIRST_CELLS]
    if not cells.is_numeric(own) and cells.words(first).str.fullmatch(PLAIN).mean() < _MOSTLY:
        return False
    if (numbers(first, table) % 1 > 0).any():
        return False
    values = numbers(own, table)
    values = values[~np.isnan(values)]
    if len(values) < _MOSTLY * len(own) or (values % 1).any():
        return False
    if np.ptp(values) == len(values) - 1 == len(np.unique(values)) - 1 and not _RANK_NAME.match(
        str(own.name)
    ):
        return True  # Rows that were shuffled later keep the numbers of their first order.
    steps = np.diff(values)
    if (step := np.median(steps)) and (steps == step).mean() >= _MOSTLY:
        # The files of three splits may each count anew. A cycle comes round more often.
        return bool((steps * step < 0).sum() <= 2)
    return bool((steps * step > 0).all() and len(values) ** 2 > 2 * _MISSING_TIES * np.ptp(values))
