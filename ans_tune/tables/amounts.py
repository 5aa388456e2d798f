"""Numbers that come with a currency, a unit, a percent sign or a bound: $80, 2.5 kg, 90%, >120."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as arrow
from numpy.typing import NDArray

from ans_tune.tables import cells
from ans_tune.tables.features import flagged_units
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.spelling import usual_form
from ans_tune.tables.table import Table

_CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|KRW|RUB|TRY|ZAR|"
    r"SGD|HKD|AED|円|元|kr|zł|Kč|Rs"
)
_SAME_CURRENCY = {
    "USD": "$",
    "US$": "$",
    "EUR": "€",
    "GBP": "£",
    "JPY": "¥",
    "円": "¥",
    "INR": "₹",
    "RMB": "CNY",
}
_MEASURE = (
    r"[kmµ]?g|lbs?|oz|[kcm]?m|m[2²]|mi|miles|ft|sq ?ft|in|m?[lL]|cc|k?Wh?|b?hp|[KMGT]B|°[CF]|km/h|mph|m?s|sec|min|h|"
    r"hours|months|years"
)
_MARKED = (
    rf"^(?P<bound>[<>]=?|[≤≥])?\s*(?P<lead>[-+−–(]?)(?P<before>{_CURRENCY})?[\s\pZ]*"
    r"(?P<number>[-+−–(]?[.,]?\d[-+\d.,eE\pZ')]*?)[\s\pZ]*"
    rf"(?P<after>%|{_CURRENCY}|{_MEASURE})?(?P<trail>[-)]?)(?P<plus>\+?)$"
)
_MOST_NAMES = 20


class Amounts(NamedTuple):
    """`values` are NaN for a cell that holds none. `flags` are of the column's `flagged_units`, then its `bounds`."""

    values: NDArray[np.float64]
    flags: list[NDArray[np.bool_]]


class _Parts(NamedTuple):
    """Of each cell: its number as it is written, its unit and the sign of its bound."""

    bare: pd.Series
    units: NDArray[np.str_]
    bounds: NDArray[np.str_]


def amount_style(own: pd.Series, table: Table) -> dict[str, Any]:
    """The column's `number_style`, and its `units`, `bounds` and `percent` if it has them."""
    if (parts := _parts(own, table)) is None:
        return number_style(own, table)
    style: dict[str, Any] = number_style(parts.bare, table)
    values = numbers(parts.bare, table, style)
    read = ~np.isnan(values)
    values, units, bounds = values[read], parts.units[read], parts.bounds[read]
    found = np.unique(units)
    measures = found[_are(found, _MEASURE)]
    # 3g and 4g are names, and a rare 500 g among bare numbers is in no known relation to them.
    if 2 * np.isin(units, measures).sum() < len(units) or len(np.unique(values)) <= _MOST_NAMES:
        found = np.setdiff1d(found, measures)
    # Without one exact number, <30 and >30 are names.
    signs = np.setdiff1d(bounds, [""]) if (bounds == "").any() else bounds[:0]
    marks = {
        "units": found.tolist() if (found != "").any() else [],
        "bounds": signs.tolist(),
        "percent": "%" in found and not is_nearer_in_points(values[units == "%"], values[units == ""]),
    }
    return style | {key: mark for key, mark in marks.items() if mark}


def amounts(own: pd.Series, table: Table, style: Mapping[str, Any]) -> Amounts:
    """`style` is the `amount_style` in training. A cell in a unit or with a bound that it lacks holds no value."""
    parts, known = _parts(own, table), style.get("units") or [""]
    values = numbers(parts.bare if parts else own, table, style)
    if not (parts or style.get("units") or style.get("bounds")):
        return Amounts(values, [])
    none = np.full(len(own), "")
    units, bounds = parts[1:] if parts else (none, none)
    is_known = np.isin(units, known) | ((units == "") & (not flagged_units(style)))
    if style.get("percent"):
        values = np.where(units == "%", values / 100, values)
        is_known &= (units != "") | ~_are_points(values, style)
    elif known == [""] and style.get("range"):
        values, is_understood = _beside_bare_numbers(values, units, max(map(abs, style["range"])))
        is_known |= is_understood
    is_known &= np.isin(bounds, ["", *style.get("bounds", ())]) & ~np.isnan(values)
    flags = [units == unit for unit in flagged_units(style)] + [
        bounds == one for one in style.get("bounds", ())
    ]
    return Amounts(np.where(is_known, values, np.nan), [flag & is_known for flag in flags])


def is_nearer_in_points(percents: NDArray[np.float64], others: NDArray[np.float64]) -> bool:
    """Whether the `others` are more like 90 than like 0.9, where the `percents` are like 90%."""
    sizes = [np.abs(one[np.abs(one) > 0]) for one in (percents, others)]
    return all(map(len, sizes)) and bool(np.median(sizes[1]) > np.median(sizes[0]) / 10)


def _are_points(values: NDArray[np.float64], style: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Which bare numbers are far from a trained range of fractions, and would be nearer with a percent sign."""
    low, high = style.get("range") or (-np.inf, np.inf)
    as_fraction, as_points = (np.abs(one - one.clip(low, high)) for one in (values, values / 100))
    return np.asarray((as_fraction > (high - low) / 2) & (as_points < as_fraction))


def _beside_bare_numbers(
    values: NDArray[np.float64], units: NDArray[np.str_], largest: float
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """After training on bare numbers, one currency may be named, and the `largest` tells what 90% stands for."""
    found, are_percent = np.unique(units), units == "%"
    currencies = found[_are(found, _CURRENCY)]
    is_understood = np.isin(units, currencies) & (len(currencies) == 1)
    if largest <= 1:
        return np.where(are_percent, values / 100, values), is_understood | are_percent
    return values, is_understood | (are_percent & (np.abs(values) <= 2 * largest))


def _are(units: NDArray[np.str_], pattern: str) -> NDArray[np.bool_]:
    return np.asarray(
        arrow.match_substring_regex(cells.as_arrow(pd.Series(units, dtype="str")), f"^({pattern})$")
    )


def _parts(own: pd.Series, table: Table) -> _Parts | None:
    """None if no cell has a unit or a bound."""
    if not table.rules.units or cells.is_numeric(own):
        return None
    text = cells.words(own)
    if not text.str.contains(r"[^-.,\deE]").any():
        return None
    places, different = pd.factorize(text)
    text = pd.Series(different, dtype="str")
    if text.str.contains("[\uff00-\uffef]").any():
        text = text.map(usual_form)
    matches = arrow.extract_regex(cells.as_arrow(text), _MARKED)
    part = {
        field.name: arrow.struct_field(matches, field.name).to_pandas().fillna("") for field in matches.type
    }
    units = (part["before"] + part["after"]).replace(_SAME_CURRENCY)
    bounds = part["bound"].str[:1].replace({"≤": "<", "≥": ">"}).mask(part["plus"] != "", ">")
    if not (is_marked := (units != "") | (bounds != "")).any():
        return None
    bare = text.mask(is_marked, part["lead"] + part["number"] + part["trail"])
    return _Parts(
        pd.Series(bare.array.take(places), own.index, name=own.name),
        units.to_numpy(str)[places],
        bounds.to_numpy(str)[places],
    )
