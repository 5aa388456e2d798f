"""Percentages, currencies, units and bounds, and cells that hold no number."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ans_tune import InputError
from ans_tune.inference.few_records import FewRecords
from ans_tune.inference.inputs import read_inputs

MEASURED = [f"{value}.5" for value in range(10, 80, 2)]


def test_a_percentage_is_its_fraction(trained, column_file):
    model = trained(column_file(["5%", "40 %", "98%"], 15))
    for data in ({"a": ["90%", "10 \uff05"]}, {"a": [0.9, 0.1]}, column_file(["0.9", "10%"])):
        assert model.values(data) == pytest.approx([0.9, 0.1], abs=1e-4)
    for points in (90, 5, "90"):
        with pytest.raises(InputError, match=f"'a' should hold percentages.*'{points}'"):
            model.encode({"a": points})
    assert FewRecords(model.interface).read([{"a": 90}], print, ()) is None


@pytest.mark.parametrize(
    ("cells", "value"),
    [(["0.1", "0.95"], 0.9), (["10", "95"], 90), (["10%", "0.95"], 0.9), (["10%", "95"], 90)],
)
def test_bare_training_numbers_say_what_a_percentage_stands_for(trained, column_file, cells, value):
    model = trained(column_file(cells, 15))
    assert model.values({"a": ["90%", str(value)]}) == pytest.approx([value, value], abs=1e-3)


def test_each_currency_has_a_feature(trained, column_file):
    model = trained(column_file(["$80", "¥80", "$1,200.50", "90 USD"], 15))
    encoded = model.encode({"a": ["$80", "80 JPY", "USD 80", None]})
    assert encoded[:, 1:].tolist() == [[1, 0], [0, 1], [1, 0], [0, 0]]
    assert model.values({"a": ["$80", "¥80"]}) == pytest.approx([80, 80], abs=1e-2)
    for cell in ("€80", 80):
        with pytest.raises(InputError, match=f"numbers in \\$ or ¥.*'{cell}'"):
            model.encode({"a": cell})


def test_a_sole_currency_may_be_left_off_but_not_changed(trained, column_file):
    model = trained(column_file(["$80", "$20"], 15))
    assert model.values({"a": ["$50", "50"]}) == pytest.approx([50, 50])
    with pytest.raises(InputError, match="'£50'"):
        model.encode({"a": "£50"})
    model = trained(column_file(["80", "20"], 15))
    assert model.values({"a": "$50"}) == pytest.approx([50])
    with pytest.raises(InputError, match="'\\$50'"):
        model.encode({"a": ["$50", "¥50"]})


def test_a_workbook_shows_its_currencies_only_in_its_formats(trained, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(("a", "y"))
    for row, form in enumerate(['"$"#,##0.00', "#,##0 [$€-407]", "[$-409]0.0"] * 10, 2):
        book.active.append((row % 7, "pq"[row % 2]))
        book.active.cell(row, 1).number_format = form
    book.save(tmp_path / "t.xlsx")
    assert trained(tmp_path / "t.xlsx").columns["a"]["units"] == ["", "$", "€"]


@pytest.mark.parametrize("ceiling", [">120", "> 120", "≥120", "120+"])
def test_a_bound_keeps_its_number_and_gives_a_flag(trained, column_file, ceiling):
    model = trained(column_file([*MEASURED, *[ceiling] * 15, *["<0.5"] * 5]))
    new = {"a": ["50", "120", ">120", "<=1"]}
    assert model.values(new) == pytest.approx([50, 120, 120, 1], abs=1e-3)
    assert model.encode(new)[:, 1:].tolist() == [[0, 0], [0, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("names", [["<30", ">30"], ["<0", "0<=X<200", ">=200"], ["3g", "4g", "5g"]])
def test_bands_and_names_stay_categories(trained, column_file, names):
    assert sorted(trained(column_file(names, 15)).columns["a"]["categories"]) == sorted(names)


def test_a_column_in_one_unit_is_numbers(trained, column_file):
    model = trained(column_file([f"{value.replace('.', ',')} kg" for value in MEASURED], sep=";"))
    assert model.values({"a": ["30,5kg", "31"]}) == pytest.approx([30.5, 31], abs=1e-3)
    with pytest.raises(InputError, match=r"numbers in kg.*'30 lb'"):
        model.encode({"a": "30 lb"})


def test_stand_ins_cost_no_numbers_and_are_known_later(trained, column_file):
    model = trained(path := column_file([*MEASURED, *["not done"] * 15, "haemolysed"]))
    assert model.values({"a": "31"}) == pytest.approx([31], abs=1e-3)
    assert model.encode(path)[:, 1].sum() == 16
    assert model.encode({"a": "Not Done"}).tolist() == model.encode({"a": None}).tolist()
    assert "haemolysed" not in model.interface.model_dump_json() + model.training_notes


def test_each_frequent_word_among_numbers_has_a_flag(trained, column_file):
    model = trained(column_file([*MEASURED, *["Basement"] * 30, *["Penthouse"] * 20, "Attic"]))
    encoded = model.encode({"a": ["31", "basement", "Penthouse", "Attic", None]})
    assert encoded[:, 1:].tolist() == [[0, 0, 0], [1, 1, 0], [1, 0, 1], [1, 0, 0], [1, 0, 0]]
    assert model.encode({"a": 31}).tolist() == encoded[:1].tolist()


def test_infinity_in_training_allows_it_with_either_sign(trained, column_file):
    model = trained(column_file([*MEASURED, *["inf"] * 5]))
    assert model.encode({"a": [np.inf, -np.inf]}).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("cell", ["2.5 kg", "old", ">120", "inf", "1e999", np.inf])
def test_an_unreadable_cell_is_refused_unless_it_is_to_be_empty(trained, column_file, cell):
    model, notes = trained(column_file(["1", "4", ""], 15)), []
    with pytest.raises(InputError, match=f"'a' should hold numbers. Row 2 .* '{cell}'.*--unreadable empty"):
        model.encode({"a": [2, cell, 3]})
    imputed = read_inputs({"a": [2, cell]}, model.interface, notes.append, unreadable="empty").values
    assert imputed.tolist() == model.encode({"a": [2, None]}).tolist()
    assert str(cell) in notes[0]


def test_a_model_without_stand_ins_allows_words_only_where_it_had_gaps(trained, column_file):
    model = trained(column_file(["1", "4", ""], 15))
    column = model.interface.columns[0].model_copy(update={"stand_ins": None})
    model.interface = model.interface.model_copy(update={"columns": [column]})
    assert model.encode({"a": "unknown"}).tolist() == [[0, 1]]
    with pytest.raises(InputError, match=r"'2\.5 kg'"):
        model.encode({"a": "2.5 kg"})


@pytest.mark.parametrize(("cells", "values"), [(["5%", "40%"], [5, 40]), (["$5", "¥40"], [5, 40])])
def test_the_third_reading_drops_the_signs(trained, column_file, cells, values):
    model = trained(column_file(cells, 15), reading=3)
    assert model.dataset.shape == (1,)
    assert model.values(pd.DataFrame({"a": cells})) == pytest.approx(values, abs=1e-3)
