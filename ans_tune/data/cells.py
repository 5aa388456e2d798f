"""What the cells of one column hold: numbers, dates or words."""

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from ans_tune.data.table_file import Table
from ans_tune.errors import InputError

_NO_NUMBER = ["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"]
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_DECIMAL_COMMA = r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"
_THOUSANDS_COMMA = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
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
        text = _without_commas(words(cells), table).str.replace("−", "-")
        # Arrow rounds correctly, where pandas' own parser may miss the last bit.
        plain = pyarrow.array(text.where(text.str.fullmatch(_PLAIN)), pyarrow.large_string())
        values = pyarrow.compute.cast(plain, pyarrow.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def days(cells: pd.Series) -> NDArray[np.float64]:
    """Days since 1970, or NaN for each cell that holds no ISO date."""
    text = words(cells)
    dates = pd.to_datetime(
        text.where(text.str.fullmatch(_ISO_DATE)), format="ISO8601", utc=True, errors="coerce"
    )
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(
        np.float64
    ) / _SECONDS_A_DAY


def _is_numeric(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)


def _without_commas(text: pd.Series, table: Table) -> pd.Series:
    if not text.str.contains(",", regex=False).any():
        return text
    decimal, thousands = text.str.fullmatch(_DECIMAL_COMMA), text.str.fullmatch(_THOUSANDS_COMMA)
    surely_decimal, surely_thousands = (decimal & ~thousands).any(), (thousands & ~decimal).any()
    if surely_decimal == surely_thousands and (decimal & thousands).any():
        if surely_decimal or table.separator not in (",", ";"):
            raise InputError(
                f"In the column '{text.name}' of {table.label}, the comma of {text[decimal & thousands].iloc[0]} may "
                "mark decimals or thousands. Write the numbers with a decimal point and no other mark."
            )
        surely_decimal = table.separator == ";"
    if surely_decimal:
        return text.mask(decimal, text.str.replace(".", "").str.replace(",", "."))
    return text.mask(thousands, text.str.replace(",", ""))
