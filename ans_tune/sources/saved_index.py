"""A DataFrame's index is no feature, but it may hold the dates or the people by which rows are held out."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow.parquet

from ans_tune.tables.files.file_kinds import PARQUET, table_suffix

_UNNAMED = "index"


def write_parquet(frame: pd.DataFrame, file: Path | IO[bytes]) -> None:
    levels = _telling_levels(frame.index)
    frame.set_axis(pd.MultiIndex.from_arrays(levels) if levels else frame.index).to_parquet(
        file, index=bool(levels)
    )


def saved_index(files: Sequence[Path]) -> pd.DataFrame | None:
    """The telling levels, as columns, of Parquet files that follow one another."""
    if any(table_suffix(file) not in PARQUET for file in files):
        return None
    parts = []
    for file in files:
        saved = (pyarrow.parquet.read_schema(file).pandas_metadata or {}).get("index_columns", [])
        # A range is saved as its bounds, in place of a column's name.
        if not saved or not all(isinstance(name, str) for name in saved):
            return None
        try:
            levels = _telling_levels(pd.read_parquet(file, columns=[]).index)
        except (LookupError, TypeError, ValueError, pyarrow.ArrowException):
            # Another program may have changed the columns, and left pandas' description of them.
            return None
        parts.append(pd.DataFrame({str(level.name or _UNNAMED): _as_cells(level) for level in levels}))
    whole = pd.concat(parts, ignore_index=True)
    return None if whole.empty else whole


def _telling_levels(index: pd.Index) -> list[pd.Index]:
    """Those of times, and those of whole numbers or text that have a name."""
    return [
        level
        for level in map(index.get_level_values, range(index.nlevels))
        if level.inferred_type in ("datetime64", "date", "period")
        or (isinstance(level.name, str) and level.inferred_type in ("integer", "string"))
    ]


def _as_cells(level: pd.Index) -> Any:
    return (level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level).astype("str").fillna("")
