"""What a column's cells are read as in training, and that prediction reads them the same way."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from ans_tune import InputError


def days(*dates):
    return [(pd.Timestamp(date) - pd.Timestamp(0)) / pd.Timedelta(days=1) for date in dates]


@pytest.mark.parametrize(
    ("cells", "sep", "new", "new_sep", "beside", "value"),
    [
        (["1,250", "2,500"], ";", "1,250", ",", "0.5", 1.25),
        (["1,25", "2,5"], ";", "1,250", ",", "1", 1.25),
        (["1,25", "2,5"], ";", "1.250", ",", "1", 1.25),
        (["1,250", "2,500"], ",", "1,250", ";", "1", 1250),
        (["1.250,5", "2.500"], ";", "1.250", ",", "1", 1250),
        (["1.250,5", "2.500"], ";", "1.250", ";", "0,5", 1250),
        (["1.250,5", "2.500"], ";", "2.1250", ",", "0.5", 2.125),
        (["1.250,5", "2.500"], ";", "1250.5", ",", "1", 1250.5),
        (["1.25", "2.5"], ",", "1,250", ";", "1", 1.25),
        (["1250.5", "2500"], ",", "1.250", ";", "0,5", 1250),
    ],
)
def test_a_mark_means_at_prediction_what_it_did_in_training(
    trained, column_file, cells, sep, new, new_sep, beside, value
):
    model = trained(column_file(cells, 15, sep))
    assert model.values(column_file([new], 1, new_sep, beside)) == pytest.approx([value], abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "sep", "new", "new_sep", "beside"),
    [
        (["1.250,5", "2,5"], ";", "2.125", ",", "0.5"),
        (["1,250.5", "2.5"], ",", "2,125", ";", "0,5"),
        (["1,250.5", "2.5"], ",", "2.125", ";", "0,5"),
    ],
)
def test_a_cell_is_refused_if_its_file_contradicts_the_trained_mark(
    trained, column_file, cells, sep, new, new_sep, beside
):
    model = trained(column_file(cells, 15, sep))
    with pytest.raises(InputError, match=f"'a'.*{new} may have decimals or thousands"):
        model.encode(column_file([new], 1, new_sep, beside))


@pytest.mark.parametrize("names", [["1", "1-", "2", "2-"], ["0-", "10-", "20-"], ["(1)", "(2)", "1"]])
def test_grades_keep_their_names(trained, tmp_path, names):
    pd.DataFrame({"a": names * 15, "y": names * 15}).to_csv(tmp_path / "t.csv", index=False)
    model = trained(tmp_path / "t.csv")
    assert model.interface.classes == sorted(model.columns["a"]["categories"]) == sorted(names)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ([dt.time(1, 30), dt.time(9, 15, 0, 500_000)], [5400, 33_300.5]),
        ([dt.timedelta(hours=-1), dt.timedelta(hours=30)], [-3600, 108_000]),
        ([dt.timedelta(1), dt.timedelta(2)], [86_400, 172_800]),
    ],
)
def test_times_and_durations_are_seconds_by_every_route(trained, tmp_path, cells, seconds):
    frame = pd.DataFrame({"a": cells * 15, "y": ["p", "q", "q"] * 10})
    frame.to_csv(text := tmp_path / "t.csv", index=False)
    frame.to_parquet(typed := tmp_path / "t.parquet")
    for model in map(trained, (text, typed)):
        for data in (text, typed, frame, frame.astype("category"), {"a": list(map(str, cells))}):
            assert model.values(data)[:2] == pytest.approx(seconds, abs=0.1)


def test_large_whole_numbers_stay_apart_beside_a_gap(trained, column_file, tmp_path):
    codes = [10**17 + 1, 10**17 + 2, None]
    frame = pd.DataFrame({"a": [1, 2, 3] * 15, "y": pd.array(codes * 15)})
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.jsonl", "t.parquet"):
        assert trained(tmp_path / name).interface.classes == list(map(str, codes[:2]))
    model = trained(column_file([*codes[:2], "A"], 15))
    for data in ({"a": codes}, [{"a": codes[0]}, {"a": codes[1]}, {}]):
        assert model.encode(data).sum(1).tolist() == [1, 1, 0]


def test_marks_are_kept_for_a_dataframe_of_text(trained, column_file):
    model = trained(column_file(["1,250", "2,500"], 15, ";"))
    assert model.values(pd.DataFrame({"a": ["1,250", " 2,500"]})) == pytest.approx([1.25, 2.5])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["-$5.50", "$-5.50", "+$2", "$3.25"], [-5.5, -5.5, 2, 3.25]),
        (["(1.25)", "($1,200.50)", "$(3)", "4"], [-1.25, -1200.5, -3, 4]),
        (["1.25-", "2.5"], [-1.25, 2.5]),
        (["1,25- €", "(2,5 %)", "−1 200,5", "3"], [-1.25, -2.5, -1200.5, 3]),
    ],
)
def test_negative_amounts_are_numbers(trained, column_file, cells, values):
    model = trained(column_file(cells, 15))
    assert model.values(column_file(cells)) == pytest.approx(values, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["2023/3/7", "2023.12.1"], ["2023-03-07", "2023-12-01"]),
        (["27/12/2021", "1/2/2022"], ["2021-12-27", "2022-02-01"]),
        (["12/27/21", "1/2/22"], ["2021-12-27", "2022-01-02"]),
        (["27.12.99", "24.03.07"], ["1999-12-27", "2007-03-24"]),
        (["27.12.2021 6:00", "28.12.2021 18:00:30"], ["2021-12-27 06:00", "2021-12-28 18:00:30"]),
        (["12/27/2021 12:30 AM", "12/27/2021 1:30:00 pm"], ["2021-12-27 00:30", "2021-12-27 13:30"]),
        (["2021-12-27 10:00:00 UTC", "2021-12-27 10:00 GMT+02"], ["2021-12-27 10:00", "2021-12-27 08:00"]),
        (["27 Dec 2021", "1-FEB-22", "March 7, 2022"], ["2021-12-27", "2022-02-01", "2022-03-07"]),
    ],
)
def test_dates_are_read_however_they_are_written(trained, column_file, cells, dates):
    model = trained(column_file(cells, 15))
    assert model.values(column_file(cells)) == pytest.approx(days(*dates), abs=1e-4)
    assert model.values(pd.DataFrame({"a": pd.to_datetime(dates, format="ISO8601")})) == pytest.approx(
        days(*dates), abs=1e-4
    )


def test_one_date_settles_the_order_for_the_column_and_for_prediction(trained, column_file):
    for place in range(3):
        model = trained(column_file(np.roll(["27/12/2021", *["1/2/2021", "3/4/2021"] * 15], place)))
        assert model.values(column_file(["2/3/2021"])) == pytest.approx(days("2021-03-02"), abs=1e-3)


@pytest.mark.parametrize("cells", [["1/2/2021", "3/4/2021"], ["27/12/2021", "12/27/2021"]])
def test_dates_whose_order_is_open_are_never_guessed(trained, column_file, cells):
    assert "could be either" in trained(column_file(cells, 15, beside=range(30))).training_notes
    with pytest.raises(InputError, match=f"'a'.*{cells[0]} could be either"):
        trained(column_file(["2021-01-02", "2021-03-04"], 15)).encode(column_file(cells))


@pytest.mark.parametrize(
    "cells",
    [["24/03/07", "23/11/25"], ["27/12/68", "27/12/69"], ["1-Feb-68", "1-Feb-69"], ["10.14.06", "10.15.07"]],
)
def test_short_years_that_leave_the_date_open_are_never_guessed(trained, column_file, cells):
    model = trained(column_file(cells, 15, beside=range(30)))
    assert "a" not in model.columns
    assert "two-digit years" in model.training_notes
    with pytest.raises(InputError, match=r"'a'.*2024-01-31"):
        trained(column_file(["2021-01-02", "2021-03-04"], 15)).encode(column_file(cells[:1]))


def test_versions_are_no_dates(trained, column_file):
    assert "a" not in trained(column_file(["13.2.10", "14.1.11"], 15, beside=range(30))).columns


@pytest.mark.parametrize("codes", [["007", "010", "120"], ["007", "010", ""], ["NA", "EU", "AS"]])
def test_codes_are_the_same_after_pandas_has_retyped_them(trained, column_file, codes):
    model = trained(path := column_file(codes, 15))
    np.testing.assert_array_equal(model.encode(pd.read_csv(path)), model.encode(path))
    assert (model.encode(pd.read_csv(path)).sum(1) == 1).all()
    assert not model.notes


def test_an_accent_is_the_same_however_it_is_stored(trained, column_file):
    model = trained(column_file(["c\u00f4te", "nord"], 15))
    np.testing.assert_array_equal(model.encode({"a": "co\u0302te"}), model.encode({"a": "c\u00f4te"}))


def test_codes_that_only_their_zeros_tell_apart_must_be_text(trained, column_file):
    model = trained(path := column_file(["007", "07", "7"], 15))
    assert len(np.unique(model.encode(path), axis=0)) == 3
    with pytest.raises(InputError, match=r"'a'.*dtype=str"):
        model.encode(pd.read_csv(path))


@pytest.mark.parametrize(
    ("cells", "new", "note"),
    [
        (["18", "80"], ["", ""], "Empty in every row: 'a'."),
        (["x", "y"], ["", ""], "Empty in every row: 'a'."),
        (["18", "80"], ["1800", "8000"], "far outside those of the training rows; check their unit: 'a'."),
        (["18", "80"], ["0", "120"], None),
        (["1250", "2500"], ["1.25"], "check their unit: 'a'."),
        (["5%", "40%"], ["0.05", "0.12"], None),
        (["0", "90"], ["0.05", "0.9"] * 10, "check their unit: 'a'."),
        (["0", "90"], ["0.05"], None),
    ],
)
def test_an_empty_or_far_column_is_named_at_prediction(trained, column_file, cells, new, note):
    model = trained(column_file(cells, 15))
    model.encode(column_file(new))
    assert [told.endswith(note) for told in model.notes] == [True] * bool(note)


def test_dicts_are_rows(trained, column_file):
    model = trained(column_file(["18", "80"], 15, beside=["x", "y", "z"] * 10))
    rows = [{"a": 20, "b": "x"}, {"b": "z", "a": 70.5, "other": [1]}]
    expected = model.encode(pd.DataFrame(rows))
    for data in (rows, {"a": [20, 70.5], "b": ["x", "z"]}, rows[0], pd.Series(rows[0])):
        np.testing.assert_array_equal(encoded := model.encode(data), expected[: len(encoded)])
    np.testing.assert_array_equal(model.encode(rows[1]), expected[1:])
    for data, cause in (
        ({"a": 1}, "lacks the column 'b'"),
        ({"c": 1}, "lacks"),
        ([], "no rows"),
        ([1], "dicts"),
    ):
        with pytest.raises(InputError, match=cause):
            model.encode(data)
