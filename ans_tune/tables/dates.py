"""Reads a column's cells as dates, with or without a time of day, and as parts of the calendar in UTC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.table import Table

YEAR_LAST = r"\d\d?[./-]\d\d?[./-]\d\d(\d\d)?( .*)?"
SHORT_YEAR = r"\d\d?[./ -](\d\d?|[A-Za-z]{3,9})[./ -]\d\d( .*)?"
_ISO = r"\d{4}-\d\d-\d\d([T ].*)?"
# Between points, a short year needs a padded day and then a month: 1.2.10 and 10.14.06 are versions.
_NUMBERED = r"\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.(?:0\d|1[0-2])\.\d\d"
# Such a year is as likely a birth in one century as a due date in the next.
_OPEN_CENTURY = r".*\D([45]\d|6[0-8])"
_NAMED = r"\d\d?\.?[ /-][a-z]{3,9}\.?,?[ /-]\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?,? \d{4}"
_DATE = (
    rf"(?i)^(?:(?P<numbered>{_NUMBERED})|(?P<clear>\d{{4}}[./-]\d\d?[./-]\d\d?|{_NAMED}))"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?$"
)
_CLEAR_FORMATS = ("%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%d-%B-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
# Fri, 01 Jan 2021, 01Jan2021 and 2021年1月1日.
_OTHER_SPELLINGS = {
    r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*\.?,? ": "",
    r"^(\d\d?)([A-Za-z]{3})(\d{4}):?\s*(.*)": r"\1-\2-\3 \4",
    r"^(\d{4})年(\d\d?)月(\d\d?)日": r"\1-\2-\3",
}
# 2024-03, 2024Q1, 2024-W07 and Mar 2024 are no dates.
_PERIOD, _MONTH_FORMATS = r"\d{4}[-/ ]?[A-Za-z]?\d\d?", ("%b %Y", "%B %Y", "%b-%Y", "%m/%Y", "%b-%y")
_SECONDS_A_DAY = 86_400
# A few cells in the other order are slips. More make the order unknown.
_MOST_SLIPS = 0.1
_CYCLES = {"weekday": 7, "month": 12, "hour": 24}
# A part says something beside the date itself only once its cycle has come round again.
_DAYS_OF_CYCLE = {"weekday": 7, "month": 366, "hour": 1}
_THURSDAY = 3


def days(own: pd.Series, table: Table, style: Mapping[str, Any] | None = None) -> NDArray[np.float64]:
    """Days since 1970, or NaN for each cell that holds no date. `style` is the column's `date_style` in training."""
    places, text = _different(own)
    if not text.str.contains(r"\d").any():
        return np.full(len(own), np.nan)
    if table.rules.spellings:
        for written, usual in _OTHER_SPELLINGS.items():
            text = text.str.replace(written, usual, regex=True)
    dashed = text.str.replace("/", "-")
    values = _iso_days(dashed.where(dashed.str.fullmatch(_ISO)))
    if table.rules.local_notation and len(parts := _parts(text[np.isnan(values)])):
        day_first = (_order(parts["numbered"]) or style or {}).get("day_first")
        if style is not None and day_first is None and len(open_ := parts["numbered"].dropna()):
            raise InputError(
                f"In the column '{own.name}' of {table.label}, the day, month and year of {open_.iloc[0]} "
                "could be either way round. Write dates as 2024-01-31."
            )
        values[parts.index] = _iso_days(_as_iso(parts, day_first))
    return values[places]


def date_style(own: pd.Series, table: Table) -> dict[str, bool]:
    """`day_first`, if the column has dates such as 27/12/2021 that settle it."""
    if not table.rules.local_notation:
        return {}
    _, text = _different(own)
    year_last = text[text.str.match(_NUMBERED)]
    return _order(_parts(year_last)["numbered"]) if len(year_last) else {}


def period_ranks(own: pd.Series) -> NDArray[np.float64]:
    """The place in time of each cell's month, quarter or week, or NaN."""
    places, text = _different(own)
    sortable = text.where(text.str.fullmatch(_PERIOD)).str.replace(r"(\D)(\d)$", r"\g<1>0\2", regex=True)
    for spelling in _MONTH_FORMATS:
        months = pd.to_datetime(text, format=spelling, errors="coerce")
        sortable = sortable.fillna(months.dt.strftime("%Y-%m"))
    return np.asarray(sortable.rank(method="dense").to_numpy(np.float64, na_value=np.nan)[places])


def _different(own: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    places, different = pd.factorize(cells.words(own))
    return places, pd.Series(different)


def _parts(text: pd.Series) -> pd.DataFrame:
    # Extracting runs in Python, so most cells that are no dates are set aside first.
    return (
        text[text.str.contains(r"\d[./ -]\w+\.?,?[./ -]\d|\d, \d{4}|\d \d{4}|\d\. ")]
        .str.extract(_DATE)
        .dropna(how="all")
    )


def _order(numbered: pd.Series) -> dict[str, bool]:
    day_first, month_first = (_midnights(numbered, _formats(order)).notna() for order in (True, False))
    for_day, for_month = (day_first & ~month_first).sum(), (month_first & ~day_first).sum()
    settled = min(for_day, for_month) < _MOST_SLIPS * (for_day + for_month)
    # 24/03/07 may also have its year first.
    year_first, year_last = _midnights(numbered, ("%y-%m-%d",)).notna(), day_first | month_first
    settled &= (year_last & ~year_first).sum() > (year_first & ~year_last).sum()
    return {"day_first": bool(for_day > for_month)} if settled else {}


def _formats(day_first: bool | None) -> tuple[str, ...]:
    order = "%d-%m" if day_first else "%m-%d"
    return () if day_first is None else (f"{order}-%y", f"{order}-%Y")


def _midnights(dates: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """As ISO dates, each by the first format that fits."""
    places, different = pd.factorize(dates, use_na_sentinel=False)
    dashed = pd.Series(different, dtype="str").str.replace(r"[./ ,-]+", "-", regex=True)
    found = pd.Series(np.nan, dashed.index, "str")
    for one in formats:
        found = found.fillna(pd.to_datetime(dashed, format=one, errors="coerce").dt.strftime("%Y-%m-%d"))
    return found.iloc[places].set_axis(dates.index)


def _as_iso(parts: pd.DataFrame, day_first: bool | None) -> pd.Series:
    date = _midnights(parts["clear"], _CLEAR_FORMATS).fillna(
        _midnights(parts["numbered"], _formats(day_first))
    )
    written = parts["clear"].fillna(parts["numbered"])
    date = date.mask(written.str.fullmatch(_OPEN_CENTURY))
    hour, half = parts["hour"].fillna("0").astype(int), parts["half"].str.lower()
    hour = hour.mask(half.notna(), hour % 12 + 12 * (half == "pm")).astype("str").str.zfill(2)
    return date + "T" + hour + parts["rest"].fillna(":00") + parts["offset"].fillna("Z")


def _iso_days(text: pd.Series) -> NDArray[np.float64]:
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    seconds = (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return seconds.to_numpy(np.float64) / _SECONDS_A_DAY


def calendar_parts(days: NDArray[np.float64]) -> list[str]:
    """Those that differ, and recur, among these days since 1970."""
    span = np.ptp(days)
    return [part for part in _CYCLES if span >= _DAYS_OF_CYCLE[part] and np.ptp(_in_cycle(days, part))]


def calendar_features(days: NDArray[np.float64], part: str) -> NDArray[np.float64]:
    """Rows × 3, each of about unit variance, and 0 for an empty cell."""
    empty = np.isnan(days)
    share = (_in_cycle(np.where(empty, 0, days), part) + 0.5) / _CYCLES[part]
    angle = 2 * np.pi * share
    features = np.stack([(share - 0.5) * 12**0.5, np.sin(angle) * 2**0.5, np.cos(angle) * 2**0.5], 1)
    # Machines differ in a sine's last bit, which must not reach the fingerprint.
    return np.where(empty[:, None], 0, features.round(4))


def _in_cycle(days: NDArray[np.float64], part: str) -> NDArray[np.int64]:
    seconds = np.rint(days * _SECONDS_A_DAY).astype(np.int64)
    if part == "month":
        return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    return seconds // 3600 % 24 if part == "hour" else (seconds // _SECONDS_A_DAY + _THURSDAY) % 7
