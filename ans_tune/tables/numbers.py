"""Reads a column's cells as numbers, however people write them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as arrow
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables import cells
from ans_tune.tables.number_marks import EITHER_WAY, OTHER_MARK, decimal_marks, respelled
from ans_tune.tables.table import Table

PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_UNIT = r"^[$€£¥]\s?|\s?[%$€£¥]$"
_SPACE = "[ \u00a0\u202f']"
_SPACED = rf"[-+]?\d{{1,3}}({_SPACE}\d{{3}})+([.,]\d+)?"
_USUAL_GAPS = pyarrow.array(["", "?", "NA", "N/A", "null", "NULL"])
_FIRST_CELLS = 50
_CLOCK = r"\d+:[0-5]\d:[0-5]\d(\.\d+)?"
_DURATION = rf"-?\d+ days?(,? \+?{_CLOCK})?|-?{_CLOCK}"
_MOST_GRADES = 20


def numbers(own: pd.Series, table: Table, style: Mapping[str, Any] | None = None) -> NDArray[np.float64]:
    """NaN for each cell that holds no finite number. `style` is the column's `number_style` in training."""
    if cells.is_numeric(own):
        values = own.to_numpy(np.float64, na_value=np.nan)
    elif (plain := plain_numbers(text := cells.words(own), table, style or {})) is not None:
        values = plain
    else:
        places, spellings = _spellings(text, table)
        if _may_have_marks(spellings, table, style or {}):
            spellings = respelled(spellings, _decimal_mark(spellings, table, style or {}))
        are_plain, are_spans = spellings.str.fullmatch(PLAIN), spellings.str.fullmatch(_DURATION)
        if table.rules.local_notation and are_spans.sum() > are_plain.sum():
            values = _seconds(spellings.where(are_spans))[places]
        else:
            values = _cast(cells.as_arrow(spellings.where(are_plain)))[places]
    return np.where(np.isfinite(values), values, np.nan)


def are_grades(own: pd.Series, table: Table) -> bool:
    """Whether a few whole numbers such as 2- or (2) are names, and no negative amounts."""
    if cells.is_numeric(own) or not table.rules.local_notation:
        return False
    names = pd.Series(cells.words(own).unique())
    whole = names.str.fullmatch(r"\d+[-+]?|\(\d+\)") | cells.blank(names)
    return bool(len(names) <= _MOST_GRADES and whole.all() and names.str.contains(r"\d[-)]").any())


def number_style(own: pd.Series, table: Table) -> dict[str, str]:
    """The column's `decimal_mark` and `thousands_mark`, each if it is used. Plain numbers have no style."""
    if cells.is_numeric(own) or not table.rules.local_notation:
        return {}
    text = cells.words(own)
    if not _may_have_marks(text, table, {}):
        return {}
    if _has_only_decimal_commas(text):
        return {"decimal_mark": ","}
    if not cells.holds(text, ",") and "," not in table.decimal_marks:
        return {}
    _, spellings = _spellings(text, table)
    proven = decimal_marks(spellings)
    mark = min(proven) if len(proven) == 1 else _decimal_mark(spellings, table, {})
    roles = {"decimal_mark": mark, "thousands_mark": OTHER_MARK[mark]}
    return {role: one for role, one in roles.items() if len(proven) < 2 and cells.holds(spellings, one)}


def plain_numbers(text: pd.Series, table: Table, style: Mapping[str, Any]) -> NDArray[np.float64] | None:
    """The values of a column that Arrow can read as it stands, which is many times quicker. Otherwise None."""
    plain = cells.as_arrow(text)
    if style.get("decimal_mark") == "," and _has_only_decimal_commas(text):
        plain = arrow.replace_substring(plain, ",", ".")
    elif _points_may_group(table, style) and cells.holds(text, ".") and not _starts_with_proof(text, "."):
        return None
    if arrow.any(gaps := arrow.is_in(plain, _USUAL_GAPS)).as_py():
        plain = arrow.if_else(gaps, None, plain)
    try:
        _cast(plain[:_FIRST_CELLS])  # Arrow is slow to give up on a long column of words.
        return _cast(plain)
    except pyarrow.ArrowInvalid:
        return None


def _cast(text: pyarrow.Array) -> NDArray[np.float64]:
    """Arrow rounds correctly, where pandas' own parser may miss the last bit."""
    return np.asarray(text.cast(pyarrow.float64()))


def _seconds(spans: pd.Series) -> NDArray[np.float64]:
    # Python writes an hour less than nothing as "-1 day, 23:00:00", where pandas needs a plus.
    signed = spans.str.replace(r"^(-\d+ days?), ", r"\1 +", regex=True)
    return np.asarray(pd.to_timedelta(signed, errors="coerce").dt.total_seconds(), np.float64)


def _spellings(text: pd.Series, table: Table) -> tuple[NDArray[np.intp], pd.Series]:
    """Each cell's place among the different ones, and those without units or spaces, and with any sign in front."""
    places, different = pd.factorize(text)
    text = pd.Series(different, name=text.name)
    if table.rules.wide_digits and text.str.contains(cells.WIDE_DIGIT).any():
        text = text.str.normalize("NFKC")
    if text.str.contains(r"[^-+.,\deE]|\d-$").any() and text.str.contains(r"\d").any():
        text = text.str.replace("−", "-").str.replace(_UNIT, "", regex=True)
        if table.rules.local_notation:
            negative = text.str.fullmatch(r"\(.+\)|[-–].+|.+-")
            amount = text.str.replace(r"^\((.+)\)$|^[-–+](.+)$|^(.+)-$", r"\1\2\3", regex=True).str.strip()
            amount = amount.str.replace(_UNIT, "", regex=True)
            text = amount.mask(negative, "-" + amount)
        text = text.mask(text.str.fullmatch(_SPACED), text.str.replace(_SPACE, "", regex=True))
    return places, text


def _decimal_mark(text: pd.Series, table: Table, style: Mapping[str, Any]) -> str:
    """By the column's other cells, else as in training, else by the other columns, else by the separator."""
    either = text[text.str.fullmatch(EITHER_WAY)]
    if either.empty:
        return "."
    as_trained = {
        mark if role == "decimal_mark" else OTHER_MARK[mark]
        for role in ("decimal_mark", "thousands_mark")
        if (mark := style.get(role)) and cells.holds(either, mark)
    }
    proven = decimal_marks(text)
    # Decimal commas stay so in a file of points, where a program has passed the column on as text.
    passed_on = style.get("decimal_mark") == "," and not cells.holds(either, ".")
    if (
        as_trained
        and not (proven or passed_on)
        and table.decimal_marks
        and not as_trained & table.decimal_marks
    ):
        raise InputError(
            f"In the column '{text.name}' of {table.label}, {either.iloc[0]} may have decimals or thousands: the "
            f"decimal mark was '{min(as_trained)}' in training, and is '{min(table.decimal_marks)}' in other columns "
            "here. Write the column with no mark between thousands, and not with exactly three decimals."
        )
    marks = proven or as_trained or table.decimal_marks
    with_comma = either[either.str.contains(",", regex=False)]
    if len(marks) == 1:
        return min(marks)
    if with_comma.empty or (not marks and table.separator == ","):
        return "."
    if not marks and table.separator == ";":
        return ","
    raise InputError(
        f"In the column '{text.name}' of {table.label}, the comma of {with_comma.iloc[0]} may mark decimals or "
        "thousands. Write the numbers with a decimal point and no other mark."
    )


def _may_have_marks(text: pd.Series, table: Table, style: Mapping[str, Any]) -> bool:
    return cells.holds(text, ",") or (_points_may_group(table, style) and cells.holds(text, "."))


def _points_may_group(table: Table, style: Mapping[str, Any]) -> bool:
    return table.separator not in (",", "") or style.get("thousands_mark") == "."


def _has_only_decimal_commas(text: pd.Series) -> bool:
    return cells.holds(text, ",") and not cells.holds(text, ".") and _starts_with_proof(text, ",")


def _starts_with_proof(text: pd.Series, mark: str) -> bool:
    first = cells.as_arrow(text)[:_FIRST_CELLS]
    proof = rf"^-?(\d+[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)$"
    return bool(arrow.any(arrow.match_substring_regex(first, proof)).as_py())
