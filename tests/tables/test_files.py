import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rig.samples import customers

from ans_tune import InputError, limits
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.tables.files import table_file
from ans_tune.tables.files.table_file import read_table

WRITERS = {
    "t.csv.gz": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "T.TSV.GZ": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda table, path: table.astype({"joined": "datetime64[s]"}).to_excel(
        path, index=False, startrow=2, startcol=9
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_data(trained, tmp_path, name):
    customers().to_csv(tmp_path / "plain.csv", index=False)
    WRITERS[name](customers(), tmp_path / name)
    plain = trained(tmp_path / "plain.csv")
    assert trained(tmp_path / name).dataset.summarise() == plain.dataset.summarise()
    np.testing.assert_array_equal(plain.encode(tmp_path / name), plain.encode(tmp_path / "plain.csv"))
    assert AutoRequest.read(str(tmp_path / name), time=60).study.name == name[0]


def test_a_folder_may_mix_kinds_and_keep_the_workbook_beside_its_csv(trained, tmp_path):
    table = customers()
    table[:200].to_csv(tmp_path / "train.csv", index=False)
    table[:9].to_excel(tmp_path / "train.xlsx", index=False)
    table[200:].to_csv(tmp_path / "test.csv.gz", index=False)
    dataset = trained(tmp_path).dataset
    assert (dataset.train.rows, dataset.test.rows) == (160, 100)


@pytest.mark.parametrize("target", ["plan", None])
def test_the_sheet_with_the_rows_is_read_and_named(trained, tmp_path, target):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"column": ["plan"], "is": ["sold"]}).to_excel(book, sheet_name="Notes", index=False)
        customers(60).to_excel(book, sheet_name="Rows", index=False, startrow=1)
        book.sheets["Rows"]["A1"] = "Customers"
    assert (
        "'Rows' of t.xlsx is read, and not 'Notes'"
        in trained(tmp_path / "t.xlsx", target=target).training_notes
    )


def test_a_workbooks_true_numbers_stay_so_beside_text_with_decimal_commas(trained, tmp_path):
    book = openpyxl.Workbook()
    for row in [("a", "y"), *[(1.125, "p"), ("2,5", "q")] * 15]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert trained(tmp_path / "t.xlsx").columns["a"]["range"] == [1.125, 2.5]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.xlsx", b"a,b\n1,2\n", "no Excel workbook"),
        ("t.csv.gz", b"a,b\n1,2\n", "Not a gzipped file"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-9], "ended before"),
        ("t.jsonl", b'{"a": 1}\n\n{"a": \n', "Line 3 .* no JSON object"),
        ("t.jsonl", b'[{"a": 1}]', "Line 1 .* no JSON object"),
        ("t.jsonl", b'{"a": 1, "b": {"c": 2}}', "'b' .* records"),
        ("t.jsonl", b"", "no rows"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_gets_its_cause_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name)


def test_a_gzipped_file_is_measured_unpacked(tmp_path, monkeypatch):
    for holder in (table_file, limits):
        monkeypatch.setattr(holder, "MOST_BYTES", 999)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 999))
    with pytest.raises(InputError, match="the limit is"):
        read_table(tmp_path / "t.csv.gz")


def test_lines_of_thousands_of_floats_are_read(tmp_path):
    row = ",".join(["0.12345678901234567"] * 7_499) + ",a|b\n"
    (tmp_path / "t.csv").write_text(",".join(f"x{n}" for n in range(7_500)) + "\n" + row * 3)
    assert read_table(tmp_path / "t.csv").cells.shape == (3, 7_500)


def test_parquets_saved_index_is_no_column_unless_it_is_the_target(trained, tmp_path):
    customers().set_index("age").to_parquet(tmp_path / "t.parquet")
    model = trained(tmp_path / "t.parquet")
    assert (model.interface.target, list(model.columns)) == ("plan", ["income", "region", "joined"])
    assert "index is no column: 'age'" in model.training_notes
    assert trained(tmp_path / "t.parquet", target="age").interface.target == "age"
