"""What the cells of one column hold: numbers, dates or words."""

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.tables.number_marks import EITHER_WAY, decimal_marks, respelled
from ans_tune.tables.table_file import Table

_NO_NUMBER = ["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"]
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_UNIT = r"^[$€£¥]\s?|\s?[%$€£¥]$"
_SPACE = "[ \u00a0\u202f']"
_SPACED = rf"[-+]?\d{{1,3}}({_SPACE}\d{{3}})+([.,]\d+)?"
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_SECONDS_A_DAY = 86_400


def words(cells: pd.Series) -> pd.Series:
    """The cells as text, with '' for an empty one. 3.0 is 3, which pandas makes of it beside an empty cell."""
    text = cells.astype("str").fillna("").str.strip()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(cells) else text


def blank(cells: pd.Series) -> NDArray[np.bool_]:
    """Which cells are empty, or hold a usual stand-in for a missing number."""
    if _is_numeric(cells):
        return ~np.isfinite(cells.to_numpy(np.float64, na_value=np.nan))
    return words(cells).str.lower().isin(_NO_NUMBER).to_numpy()


def numbers(cells: pd.Series, table: Table) -> NDArray[np.float64]:
    """NaN for each cell that holds no finite number."""
    if _is_numeric(cells):
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        text = _plainly_spelled(words(cells), table)
        # Arrow rounds correctly, where pandas' own parser may miss the last bit.
        plain = pyarrow.array(text.where(text.str.fullmatch(_PLAIN)), pyarrow.large_string())
        values = pyarrow.compute.cast(plain, pyarrow.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def days(cells: pd.Series) -> NDArray[np.float64]:
    """Days since 1970, or NaN for each cell that holds no ISO date."""
    text = words(cells).str.replace("/", "-")
    dates = pd.to_datetime(
        text.where(text.str.fullmatch(_ISO_DATE)), format="ISO8601", utc=True, errors="coerce"
    )
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(
        np.float64
    ) / _SECONDS_A_DAY


def are_codes(cells: pd.Series) -> bool:
    """Whether cells that look like numbers are names: categories by their type, or digits behind a zero."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    return not _is_numeric(cells) and bool(words(cells).str.fullmatch(r"0\d+").any())


def _is_numeric(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)


def _plainly_spelled(text: pd.Series, table: Table) -> pd.Series:
    """Without currency and percent signs, decimal commas, and marks between thousands."""
    if text.str.contains(r"[^-+.\deE]").any():
        text = text.str.replace("−", "-").str.replace(_UNIT, "", regex=True)
        if (spaced := text.str.fullmatch(_SPACED)).any():
            text = text.mask(spaced, text.str.replace(_SPACE, "", regex=True))
    has_commas = text.str.contains(",", regex=False).any()
    if not has_commas and table.separator in (",", ""):
        return text
    either = text[text.str.fullmatch(EITHER_WAY)]
    return respelled(text, _decimal_mark(text, either, table) if len(either) else ".")


def _decimal_mark(text: pd.Series, either: pd.Series, table: Table) -> str:
    """By the column's other cells, else by the other columns, else by the separator."""
    marks = decimal_marks(text) or table.decimal_marks
    doubtful = either[either.str.contains(",", regex=False)]
    if len(marks) == 1:
        return min(marks)
    if doubtful.empty or (not marks and table.separator == ","):
        return "."
    if not marks and table.separator == ";":
        return ","
    raise InputError(
        f"In the column '{text.name}' of {table.label}, the comma of {doubtful.iloc[0]} may mark decimals or "
        "thousands. Write the numbers with a decimal point and no other mark."
    )
