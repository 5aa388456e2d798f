"""The columns that have a purpose: to order, group or weigh the rows, to drop, or to read as names or as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError, about, suggest
from ans_tune.tables import cells
from ans_tune.tables.amounts import amount_style, amounts
from ans_tune.tables.dates import date_style, days, period_ranks
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.table import Table
from ans_tune.tables.texts import is_text


@dataclass(frozen=True)
class Roles:
    """`table` has only the columns to learn from. The arrays have an entry for each of its rows."""

    table: Table
    categorical: frozenset[str] = frozenset()
    times: NDArray[np.float64] | None = None
    groups: NDArray[np.intp] | None = None
    weights: NDArray[np.float64] | None = None
    notes: list[str] = field(default_factory=list)
    texts: frozenset[str] = frozenset()


def read_roles(
    table: Table,
    target: str,
    rows: NDArray[np.intp],
    *,
    order_by: str | None = None,
    group: str | None = None,
    weights: str | None = None,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    text: Sequence[str] | None = None,
) -> Roles:
    """Only the `rows` that have a target need be in order."""

    def column(name: str, key: str) -> str:
        if found := table.find(name):
            return found
        option = f"--{key.replace('_', '-')} (`data.{key}`)"
        with about("data", key):
            if name.strip().casefold() == target.casefold():
                raise InputError(f"{option} names '{target}', which is the target. --target names another.")
            raise InputError(
                f"{option} names '{name}', and {table.label} has no such column. "
                + suggest(name, table.cells.columns[:200])
            )

    def columns(written: Sequence[str] | None, key: str) -> set[str]:
        """Commas part names, unless a column has them in its own."""
        names = ([one] if table.find(one) else filter(str.strip, one.split(",")) for one in written or ())
        return {column(name, key) for several in names for name in several}

    order_by, group, weights = (
        name and column(name, key)
        for key, name in {"order_by": order_by, "group": group, "weights": weights}.items()
    )
    unused = columns(drop, "drop") | {name for name in (group, weights) if name}
    as_names = frozenset(columns(categorical, "categorical"))
    if both := sorted(as_names & unused):
        raise InputError(
            f"'{both[0]}' is named as categorical, but is no feature: it is dropped, or holds groups or weights. "
            "Name it once."
        )
    texts = columns(text, "text")
    if both := sorted(texts & (unused | as_names)):
        raise InputError(f"'{both[0]}' is named as text, and also for another purpose. Name it once.")
    if table.rules.derived_features:
        named = {*unused, *as_names, order_by}
        texts |= {name for name, own in table.cells.items() if name not in named and is_text(own)}
    times = _times(table.cells[order_by], table, rows) if order_by else None
    undated = 0 if times is None else np.isinf(times[rows]).sum()
    kept = table.cells.drop(columns=list(unused)) if unused else table.cells
    return Roles(
        replace(table, cells=kept, ordered_by=order_by),
        as_names,
        times,
        groups_in(table.cells[group], table) if group else None,
        _weights(table.cells[weights], table, rows) if weights else None,
        [f"Rows with no '{order_by}' count as the earliest: {undated:,}."] if undated else [],
        frozenset(texts),
    )


def _times(own: pd.Series, table: Table, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """Minus infinity for an empty cell."""
    values = numbers(own, table, number_style(own, table))
    if np.isnan(values[rows]).all():
        values = days(own, table, date_style(own, table))
    if np.isnan(values[rows]).all():
        values = period_ranks(own)
    if (strays := cells.strays(own.iloc[rows], values[rows])) or np.isnan(values[rows]).all():
        raise InputError(
            f"The rows cannot be ordered by '{own.name}', which "
            + (f"holds {strays[0]!r:.60}" if strays else "is empty")
            + ". It must hold numbers, or dates such as 2024-01-31."
        )
    return np.where(np.isnan(values), -np.inf, values)


def groups_in(own: pd.Series, table: Table) -> NDArray[np.intp]:
    """A row with an empty cell is a group of its own."""
    codes, names = pd.factorize((text := table.names_in(own)).where(text != ""))
    return np.where(codes < 0, len(names) + np.arange(len(codes)), codes)


def _weights(own: pd.Series, table: Table, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    values = amounts(own, table, amount_style(own, table) | {"bounds": []}).values
    if len(unfit := rows[~(values[rows] >= 0)]):
        cell = cells.words(own).iloc[unfit[0]]
        raise InputError(
            f"The weights in '{own.name}' must be numbers of 0 or more, and row {unfit[0] + 1:,} of {table.label} "
            + (f"holds {cell!r:.60}." if cell else "has none.")
        )
    if not values[rows].any():
        raise InputError(f"The weights in '{own.name}' are all 0, so no row counts.")
    return values
