"""Every row of a file is read, in its place."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest

from ans_tune import InputError, limits
from ans_tune.tables.files import text_file
from ans_tune.tables.files.table_file import read_table
from ans_tune.tables.files.unpacked_size import unpacked_size
from ans_tune.tables.frames import as_frame


def cells_of(folder, text, *expected, only=False):
    (folder / "t.csv").write_bytes(text.encode())
    return read_table(folder / "t.csv", expected, only=only).cells


@pytest.mark.parametrize("expected", [(), ("y",)])
@pytest.mark.parametrize("whole", [0, 5, 39])
def test_rows_may_leave_off_their_last_empty_cells(tmp_path, expected, whole):
    rows = [[f"{row}.5", "pq"[row % 2], "a;\nb" * (row < whole)] for row in range(40)]
    text = "".join(f"{x};{y}" + f';"{note}"' * bool(note) + "\r\n" for x, y, note in rows)
    assert cells_of(tmp_path, f"x;y;note\r\n{text}", *expected).to_numpy().tolist() == rows


@pytest.mark.parametrize("damaged", ["1.5,p", "1.5", "Total: 40 rows", "p"])
def test_a_row_that_has_lost_an_inner_cell_is_refused(tmp_path, damaged):
    with pytest.raises(InputError, match=f"its header 3: '{damaged}'"):
        cells_of(tmp_path, "x,z,y\n" + "1.5,2,p\n" * 40 + damaged, "y")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x,z\n,\n1,0\n,\n\n2,0\n,\n,\n", ["", "1", "", "2"]),
        ("x,z,w\n1,0,0\n,\n2,0,0\n", ["1", "", "2"]),
        ("x\n1\n\n2\n\n\n", ["1", "", "2"]),
        ('x\n1\n""\nx\n""\n', ["1", "", "x", ""]),
        ("x\r\r\n1\r\r\n2\r\r\n", ["1", "2"]),
    ],
)
def test_an_empty_row_keeps_its_place_for_predicting(tmp_path, text, values):
    assert cells_of(tmp_path, text, "x", only=True)["x"].tolist() == values


@pytest.mark.parametrize("names", [["x"], ["x", "z"]])
def test_so_does_a_workbooks(tmp_path, names):
    pd.DataFrame(dict.fromkeys(names, (1, None, 2, None))).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx", names, only=True).cells["x"].tolist() == ["1", "", "2"]
    assert read_table(tmp_path / "t.xlsx", names).cells["x"].tolist() == ["1", "2"]


def test_merged_cells_are_filled_but_for_a_footnote(tmp_path):
    table = pd.DataFrame({"region": np.repeat(["north", "south"], 3), "size": range(6), "y": list("pq") * 3})
    table.set_index(["region", "size"]).to_excel(path := tmp_path / "t.xlsx", startrow=1)
    book = openpyxl.load_workbook(path)
    for row, words in ((1, "Sales"), (9, "Estimated")):
        book.active.cell(row, 1, words)
        book.active.merge_cells(f"A{row}:C{row}")
    book.save(path)
    assert read_table(path).cells.to_numpy().tolist() == [
        *table.astype(str).to_numpy().tolist(),
        ["Estimated", "", ""],
    ]
    assert read_table(path, reading=3).cells["region"].tolist()[:3] == ["north", "", ""]


def test_an_arrow_table_is_read_by_name_and_type(trained, column_file):
    model = trained(column_file(["18", "80"], 15, beside=["x", "y", "z"] * 10))
    frame = pd.DataFrame({"b": ["z", "x"], "a": [20, 70]})
    for data in (pyarrow.table(frame), pyarrow.record_batch(frame), frame.to_records(index=False)):
        np.testing.assert_array_equal(model.encode(data), model.encode(frame))
    assert as_frame(pyarrow.table({"n": [2**60 + 1, None]}))["n"][0] == 2**60 + 1
    assert as_frame(pyarrow.chunked_array([[1]])) is as_frame(frame["a"]) is as_frame(np.eye(2)) is None


def test_a_file_is_measured_as_it_unpacks(tmp_path):
    table = pd.DataFrame({"text": ["long " * 200] * 2000})
    table.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode()))
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 10**5 < unpacked_size(path, 10**5)
        assert unpacked_size(path, 10**7) == pytest.approx(2e6, rel=0.02)


def test_a_limit_is_named_with_what_passes_it(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="1 byte too many; the limit is 16 GiB"):
        limits.check_size(2**34 + 1, "It", "")
    monkeypatch.setattr(text_file, "MOST_LINE_BYTES", 1000)
    with pytest.raises(InputError, match=r"A row of .* is longer than the limit"):
        cells_of(tmp_path, "x,y\n1,p\n2,q\n" + "3," + "p" * 5000 + "\n4,q\n")
