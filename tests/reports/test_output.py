import csv
import io

import pytest

from ans_tune.errors import InputError
from ans_tune.reports.output import csv_text, write_text


def read(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", " =1+1"])
def test_formulas_stay_text_in_headers_and_rows(formula):
    assert read(csv_text([formula], [[formula]])) == [[f"'{formula}"], [f"'{formula}"]]


def test_numbers_and_plain_text_are_unchanged():
    row = [-0.1234567890123, -3, None, True, 'a, "b"\nc', "<script>", "α"]
    assert read(csv_text("abcdefg", [row]))[1] == ["-0.1234567890123", "-3", "", "True", *row[4:]]


def test_a_carriage_return_starts_no_row():
    assert read(csv_text(["reason"], [["one\r=1+1"]])) == [["reason"], ["one\n=1+1"]]


def test_a_path_that_cannot_be_written_is_explained(tmp_path):
    with pytest.raises(InputError, match="there is no folder"):
        write_text(tmp_path / "missing" / "map.csv", "")
    with pytest.raises(InputError, match="Give another path"):
        write_text(tmp_path, "")
