"""Tables of other libraries as DataFrames. pandas is imported only once one is met."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def as_frame(data: Any) -> "pd.DataFrame | None":
    """A table of pandas, Arrow or polars, or a NumPy record array, with its names and types. Otherwise None."""
    is_records = bool(getattr(getattr(data, "dtype", None), "names", None))
    # A single column has such a stream too, and neither columns nor a schema.
    is_stream = hasattr(data, "__arrow_c_stream__") and (hasattr(data, "columns") or hasattr(data, "schema"))
    if not (is_records or is_stream):
        return None
    import pandas as pd
    import pyarrow

    if isinstance(data, pd.DataFrame):
        return data
    if is_records:
        return pd.DataFrame(data)
    table = pyarrow.table(data)
    frame: pd.DataFrame = table.to_pandas()
    for place, name in enumerate(frame.columns):
        # As floats, which they would be beside a gap, large whole numbers merge.
        is_unique = table.column_names.count(name) == 1
        if is_unique and table[name].null_count and table[name].type in ("int64", "uint64"):
            frame.isetitem(place, pd.array(table[name].to_pylist()))
    return frame
