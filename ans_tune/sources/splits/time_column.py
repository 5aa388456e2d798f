"""Finds the column of dates or times by which a table is sorted."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.column_names import BIRTH_NAME, TIME_NAME, words_of
from ans_tune.tables.dates import YEAR_LAST, date_style, days, period_ranks
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.table import Table

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LIKE_A_DATE = re.compile(rf"\d[./ -](?!day)\w+\.?,?[./ -]\d|\d,? \d{{4}}|\d月|^\d\d?(?i:{_MONTHS})\d{{4}}")
_PERIOD = r"(19|20)\d\d([-/ ]?[QqWwMm]|[-/])\d\d?"
_MONTH = rf"([A-Za-z]{{3,9}}[ -]|\d\d?/)(19|20)\d\d|(?i:{_MONTHS})-\d\d"
_PARTS_OF_A_YEAR = {"quarter": 4, "month": 12, "week": 53, "day": 31}
# A number is a time under a name that has a word of the first kind, or that is only of the second and its company.
# So `order_year` is one, and `cook_time` and `day_of_week` are not.
_CALENDAR = {"date", "datetime", "timestamp", "year", "yr", "yearmonth"}
_CLOCK = {
    "t",
    "time",
    "ts",
    "timestep",
    "step",
    "frame",
    "period",
    "second",
    "seconds",
    "minute",
    "hour",
    *_PARTS_OF_A_YEAR,
}
_COMPANY = {"unix", "epoch", "event", "utc", "stamp", "index", "id", "no", "number", "ms", "s"}
_LEAST_YEAR, _LEAST_UNIX_TIME = 1800, 1e8
_CELLS_LOOKED_AT, _LEAST_FILLED, _LEAST_TIMES = 20, 0.9, 5
_LEAST_CORRELATION, _LEAST_LEAD, _LEAST_ROWS = 0.95, 0.6, 30
_COLUMNS_LOOKED_AT, _MOST_SERIES_A_RESTART = 50, 2


class TimeColumn(NamedTuple):
    """`times` has an entry for each row of the table, and minus infinity where it has no time."""

    name: str
    times: NDArray[np.float64]


def sorting_time(table: Table, rows: NDArray[np.intp]) -> TimeColumn | None:
    """Of several by which the `rows` come, rising or falling, the one that they follow most closely."""
    found = []
    for name, own in table.cells.items():
        if BIRTH_NAME.search(name) or (times := _times_if_meant(own, table)) is None:
            continue
        dated = rows[~np.isnan(times[rows])]
        known, count = times[dated], len(np.unique(times[dated]))
        if len(dated) < _LEAST_FILLED * len(rows) or count < _LEAST_TIMES:
            continue
        steps = np.sign(np.diff(known))
        lead = _lead(known)
        correlation = abs(np.corrcoef(pd.Series(known).rank(), np.arange(len(known)))[0, 1])
        # A count of weeks starts again too, and is no order.
        may_restart = lead > _LEAST_LEAD and (_is_written_as_date(own) or known.min() >= _LEAST_YEAR)
        if lead == 1 or (
            len(dated) >= _LEAST_ROWS
            and (correlation > _LEAST_CORRELATION or (may_restart and _are_series(table, dated, steps)))
        ):
            found.append(((lead, count), TimeColumn(name, np.where(np.isnan(times), -np.inf, times))))
    return max(found, key=lambda entry: entry[0])[1] if found else None


def _lead(times: NDArray[np.float64]) -> float:
    """The share of the steps by which those in one direction outnumber the others."""
    steps = np.sign(np.diff(times[~np.isnan(times)]))
    return float(abs(steps.sum()) / max(np.abs(steps).sum(), 1))


def _are_series(table: Table, rows: NDArray[np.intp], steps: NDArray[np.float64]) -> bool:
    """Whether time starts again only where some column, such as a shop's name, goes on to its next value."""
    restarts = steps * steps.sum() < 0
    for _, own in table.cells.iloc[rows, :_COLUMNS_LOOKED_AT].items():
        changes = np.diff(pd.factorize(own)[0]) != 0
        if changes[restarts].all() and changes.sum() <= _MOST_SERIES_A_RESTART * restarts.sum():
            return True
    return False


def _some_words(own: pd.Series) -> list[str]:
    return [] if cells.is_numeric(own) else list(cells.words(own.iloc[:: 1 + len(own) // _CELLS_LOOKED_AT]))


def _is_written_as_date(own: pd.Series) -> bool:
    return any(map(_LIKE_A_DATE.search, _some_words(own))) or _is_written_as_period(own)


def _is_written_as_period(own: pd.Series) -> bool:
    return any(re.fullmatch(rf"{_PERIOD}|{_MONTH}", cell) for cell in _some_words(own))


def holds_dates(own: pd.Series, table: Table) -> bool:
    return _is_written_as_date(own) and times_of(own, table) is not None


def times_of(own: pd.Series, table: Table) -> NDArray[np.float64] | None:
    """Of dates, periods or numbers, with NaN for a cell that holds none. None if no cell does."""
    try:
        if not _is_written_as_date(own):
            values = numbers(own, table, number_style(own, table))
        elif _is_written_as_period(own):
            values = period_ranks(own)
        else:
            # Where day and month could be either, as on the first of each month, the order of the rows tells.
            styles = [date_style(own, table)]
            if not styles[0] and any(re.fullmatch(YEAR_LAST, cell) for cell in _some_words(own)):
                styles = [{"day_first": True}, {"day_first": False}]
            values = max((days(own, table, style or None) for style in styles), key=_lead)
    except InputError:
        return None
    if np.isnan(values).all():
        return None
    return _with_parts_of_the_year(values, table) if str(own.name).casefold() in ("year", "yr") else values


def _times_if_meant(own: pd.Series, table: Table) -> NDArray[np.float64] | None:
    words = set(words_of(str(own.name)))
    if _is_written_as_date(own):
        return times_of(own, table)
    # A counter under such a name stays a feature, so it must order the rows.
    may_count = TIME_NAME.fullmatch(str(own.name))
    if not (may_count or words & (_CALENDAR | _CLOCK | {"at"})) or (values := times_of(own, table)) is None:
        return None
    if may_count and len(set(np.diff(values))) == 1:
        return values
    least = np.nanmin(values)
    is_named = words <= _CALENDAR | _CLOCK | _COMPANY or (words & _CALENDAR and least >= _LEAST_YEAR)
    return values if is_named or least >= _LEAST_UNIX_TIME else None


def _with_parts_of_the_year(years: NDArray[np.float64], table: Table) -> NDArray[np.float64]:
    """Finer times, by each column of months or days that the rows are sorted by too."""
    times = years
    for name, most in _PARTS_OF_A_YEAR.items():
        if (found := table.find(name)) and (part := times_of(table.cells[found], table)) is not None:
            finer = times * (most + 1) + part
            times = finer if np.nanmax(part) <= most and _lead(finer) == 1 else times
    return times
