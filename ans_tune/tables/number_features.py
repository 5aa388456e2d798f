"""From a column of numbers or dates to its features, and what becomes of a cell that holds neither."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.amounts import Amounts, amounts
from ans_tune.tables.dates import calendar_features, days
from ans_tune.tables.features import BOUND, EMPTY, FEATURES_A_CYCLE, Column, Unreadable, flagged_units
from ans_tune.tables.spelling import hashed
from ans_tune.tables.table import Table

# How many times the width of its training range a value may lie outside it, before a note says so.
_FAR = 10
_TELLING_ROWS, _MOST_STAND_INS = 20, 10_000
_LEAST_ROWS_FLAGGED, _MOST_WORDS_FLAGGED = 5, 16
_NO_CELLS = pd.Series([], dtype="str")


def stand_ins(whole: pd.Series, table: Table, column: Column) -> list[str]:
    """Hashes of what the column holds in place of a value, such as 'unknown'."""
    if whole.dtype.kind == "M" or not len(unread := _unread(whole, _read(whole, table, column).values)):
        return []
    return sorted(set(map(_key, unread.str.casefold().value_counts().index[:_MOST_STAND_INS])))


def flagged_words(own: pd.Series, values: NDArray[np.float64]) -> list[str]:
    """Hashes of the frequent words among the numbers, as Basement and Penthouse. For one alone, the empty flag does."""
    if not (strays := cells.strays(own, values)):
        return []
    counts = cells.counts(pd.Series(strays, dtype="str").str.casefold())
    frequent, has_gaps = counts[counts >= _LEAST_ROWS_FLAGGED], counts.sum() < np.isnan(values).sum()
    return list(map(_key, frequent.index[:_MOST_WORDS_FLAGGED])) if len(frequent) + has_gaps > 1 else []


def _key(word: str) -> str:
    """Infinity of either sign is the same stand-in."""
    return hashed("inf" if word.casefold() == "-inf" else word.casefold())


def encode_numbers(
    own: pd.Series, table: Table, column: Column, block: NDArray[np.float32], unreadable: Unreadable
) -> list[str]:
    """Returns remarks on the cells."""
    values, flags = _read(own, table, column)
    if len(new := (unread := _unread(own, values))):
        new = unread[unread.isin([word for word in unread.unique() if not _is_stand_in(word, column)])]
    if len(new) and unreadable == "refuse":
        raise _refusal(new, table, column)
    if words := column.get("words"):
        keys = unread.map({word: _key(word) for word in unread.unique()})
        flags = flags + [np.isin(np.arange(len(own)), keys.index[keys == word]) for word in words]
        unread = unread[~keys.isin(words)]
    for place, flag in enumerate(flags, block.shape[1] - len(flags)):
        block[:, place] = flag
    example = f", such as {new.iloc[0]!r:.40}," if len(new) else ""
    remarks = [f"Cells that are no {column['kind']}{example} count as empty"] * bool(len(unread))
    return remarks + write_numbers(values, column, block)


def _read(own: pd.Series, table: Table, column: Column) -> Amounts:
    return (
        amounts(own, table, column) if column["kind"] == "number" else Amounts(days(own, table, column), [])
    )


def _unread(own: pd.Series, values: NDArray[np.float64]) -> pd.Series:
    """The cells that are not empty and gave no value, by their row. Infinity is one."""
    unread = np.isnan(values)
    if cells.is_numeric(own):
        unread &= ~np.isnan(own.to_numpy(np.float64, na_value=np.nan))
    if not len(rows := np.flatnonzero(unread)):
        return _NO_CELLS
    text = cells.words(own.iloc[rows]).set_axis(rows)
    return text[~cells.blank(text) | text.str.fullmatch("(?i)-?inf")]


def _is_stand_in(word: str, column: Column) -> bool:
    if column["stand_ins"] is None:
        # It is known only that some training cells gave no value. A number with a unit is the least likely.
        return bool(column["flag_empty"]) and not (
            any(map(str.isdigit, word)) and any(map(str.isalpha, word))
        )
    return _key(word) in column["stand_ins"]


def _refusal(unread: pd.Series, table: Table, column: Column) -> InputError:
    units = [unit for unit in column.get("units", ()) if unit]
    wanted = f"numbers in {' or '.join(units)}" if units else "numbers"
    if column["kind"] == "date":
        wanted = "dates with the whole year, as 2024-01-31"
    elif flagged_units(column):
        wanted += ", each with its unit"
    elif column.get("percent"):
        wanted = "percentages, as 90% or 0.9, from about {:.3g}% to {:.3g}%".format(
            *(100 * end for end in column["range"])
        )
    more = f", and {len(unread) - 1:,} more cannot be read" * (len(unread) > 1)
    return InputError(
        f"The column '{column['name']}' should hold {wanted}. Row {unread.index[0] + 1:,} of {table.label} holds "
        f"{unread.iloc[0]!r:.60}{more}. Mend or empty such cells, or give --unreadable empty."
    )


def write_numbers(values: NDArray[np.float64], column: Column, block: NDArray[np.float32]) -> list[str]:
    """Of numbers or days, with NaN for an empty cell. Returns remarks on them."""
    empty = np.isnan(values)
    with np.errstate(over="ignore"):
        standard = np.where(empty, 0, (values - column["mean"]) / column["std"])
    block[:, 0] = bent(standard)
    start = 1 + column["flag_empty"]
    block[:, 1:start] = empty[:, None]
    for index, part in enumerate(column.get("calendar") or ()):
        block[:, start + index * FEATURES_A_CYCLE :][:, :FEATURES_A_CYCLE] = calendar_features(values, part)
    if not len(known := values[~empty]):
        return [EMPTY]
    is_far = column["range"] and (
        is_far_outside(known.min(), known.max(), *column["range"])
        or (column["kind"] == "number" and _are_far_smaller(known, column))
    )
    return ["Values lie far outside those of the training rows; check their unit"] if is_far else []


def bent(standard: NDArray[np.float64]) -> NDArray[np.float64]:
    standard = standard.clip(-1e100, 1e100)
    return standard / np.sqrt(1 + (standard / BOUND) ** 2)


def unbent(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """The standardised numbers again, up to the thousands that 32 bits can tell apart near the bound."""
    return features / np.sqrt(np.maximum(1 - (features / BOUND) ** 2, 1e-7))


def _are_far_smaller(values: NDArray[np.float64], column: Column) -> bool:
    """A range that reaches zero allows any small value, so there only many of them tell."""
    sizes, (low, high) = _FAR * np.abs(values[values != 0]), column["range"]
    if len(sizes) >= _TELLING_ROWS and sizes.max() < abs(column["mean"]):
        return True
    return bool(2 * (sizes < max(low, -high)).sum() > len(sizes))


def is_far_outside(least: float, most: float, low: float, high: float) -> bool:
    """Whether values from `least` to `most` reach far beyond a training range from `low` to `high`."""
    return max(low - least, most - high) > _FAR * ((high - low) or abs(high) or 1)


def exact_moments(values: NDArray[np.float64], name: str) -> tuple[float, float]:
    """The mean and the standard deviation, or 1 in place of 0. Exact sums are the same on any machine."""
    if np.abs(values).max() > 1e100:
        raise InputError(
            f"'{name}' holds {np.abs(values).max():g}, too large to compute with. Rescale or remove it."
        )
    mean = math.fsum(np.ascontiguousarray(values).data) / len(values)
    return mean, math.sqrt(math.fsum(((values - mean) ** 2).data) / len(values)) or 1.0
