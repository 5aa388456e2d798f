"""Every type of column that pandas or Parquet can hold is used as what it is, or refused by name."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ans_tune import InputError
from ans_tune.sources.in_memory import save_in_cache

START = dt.datetime(2021, 12, 27)
MAKERS = {
    "whole": int,
    "real": lambda n: n / 4,
    "decimal": lambda n: Decimal(n) / 8,
    "span": lambda n: dt.timedelta(hours=n),
    "time": lambda n: dt.time(n // 60, n % 60),
    "moment": lambda n: START + dt.timedelta(hours=n),
    "day": lambda n: START.date() + dt.timedelta(n),
    "period": lambda n: pd.Period(START, "D") + n,
    "word": lambda n: f"w{n}",
    "flag": lambda n: n % 2 == 0,
    "uuid": lambda n: uuid.UUID(int=n),
    "bytes": lambda n: bytes([n]),
    "list": lambda n: [n],
    "record": lambda n: {"n": n},
    "interval": lambda n: pd.Interval(n, n + 1),
    "complex": lambda n: n + 1j,
}
PANDAS_TYPES = {
    "whole": ["int8", "uint64", "Int32", "Sparse[float]", object, "category"],
    "real": ["float16", "float32", "Float64", "category"],
    "span": ["timedelta64[ns]", "timedelta64[s]"],
    "moment": ["datetime64[ns]", "datetime64[s]", "datetime64[us, Asia/Tokyo]", "category"],
    "period": ["period[D]"],
    "word": ["str", "string[python]", "category"],
    "flag": ["bool", "boolean", "category"],
    "interval": ["interval", "category"],
    "complex": ["complex128"],
}
ARROW_TYPES = {
    "whole": [pa.uint8(), pa.int64()],
    "real": [pa.float32()],
    "decimal": [pa.decimal128(9, 3), pa.decimal256(50, 9)],
    "span": [pa.duration("ms")],
    "time": [pa.time32("s"), pa.time64("ns")],
    "moment": [pa.timestamp("ms"), pa.timestamp("ns", "UTC")],
    "day": [pa.date32(), pa.date64()],
    "word": [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())],
    "flag": [pa.bool_()],
    "bytes": [pa.binary(), pa.binary(1)],
    "list": [pa.list_(pa.int8()), pa.list_(pa.int8(), 1)],
    "record": [pa.struct({"n": pa.int8()})],
}
KINDS = (
    dict.fromkeys(["whole", "real", "decimal", "span", "time"], "number")
    | dict.fromkeys(["moment", "day", "period"], "date")
    | dict.fromkeys(["word", "flag", "uuid"], "category")
)
TYPES = [(maker, kind) for maker in MAKERS for kind in (object, *PANDAS_TYPES.get(maker, ()))] + [
    (maker, pd.ArrowDtype(kind)) for maker, kinds in ARROW_TYPES.items() for kind in kinds
]


@pytest.mark.parametrize(("maker", "dtype"), dict.fromkeys(TYPES), ids=str)
@settings(derandomize=True, max_examples=2, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sets(st.integers(0, 60), min_size=1, max_size=4), st.booleans(), st.booleans())
def test_a_column_is_used_as_what_it_is_or_refused_by_name(
    trained, tmp_path, monkeypatch, maker, dtype, levels, has_gap, bare_parquet
):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path))
    counts = np.resize([*levels, 61, 62], 60)
    cells = [MAKERS[maker](int(count)) for count in counts]
    cells += [None] * (has_gap and dtype not in ("int8", "uint64", "bool"))
    frame = pd.DataFrame({"odd": pd.Series(cells, dtype=dtype), "y": np.resize(["p", "q"], len(cells))})

    def train():
        if bare_parquet and isinstance(dtype, pd.ArrowDtype):
            pyarrow.parquet.write_table(pa.table(frame).replace_schema_metadata(), tmp_path / "t.parquet")
            return tmp_path / "t.parquet", trained(tmp_path / "t.parquet")
        return (path := save_in_cache(frame)["path"]), trained(path)

    kind = "category" if dtype == "category" and maker != "moment" else KINDS.get(maker)
    if not kind or (maker == "period" and dtype is object):
        with pytest.raises(InputError, match="odd"):
            train()
        return
    path, model = train()
    assert model.columns["odd"]["kind"] == kind
    encoded = model.encode(frame)
    np.testing.assert_array_equal(encoded, model.encode(path))
    if kind == "category":
        assert (encoded[:60].sum(1) == 1).all()
        assert encoded[:60].argmax(1).tolist() == [encoded[cells.index(cell)].argmax() for cell in cells[:60]]
        assert len(np.unique(encoded[:60], axis=0)) == len(set(cells[:60]))
    else:
        assert np.corrcoef(model.values(frame)[:60], counts)[0, 1] == pytest.approx(1)


def test_a_target_of_numbered_categories_holds_classes(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path))
    inputs, targets = (
        pd.DataFrame({"a": np.arange(200) % 7}),
        pd.Series(np.arange(200) % 25, dtype="category"),
    )
    assert trained(**save_in_cache((inputs, targets))).interface.classes == list(range(25))
