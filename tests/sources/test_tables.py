import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig.samples import customers

from ans_tune import InputError
from ans_tune.sources.loading import load_dataset
from ans_tune.tables.files import table_file
from ans_tune.tables.numbers import numbers
from ans_tune.tables.table import Table


def load(path, target="plan", **options):
    return load_dataset(name=None, path=str(path), target=target, **options)


def saved(folder, content, name="t.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def as_csv(**options):
    return customers().to_csv(index=False, **options)


SAVED_AS = {
    "semicolons": lambda: as_csv(sep=";"),
    "decimal commas": lambda: as_csv(sep=";", decimal=","),
    "tabs": lambda: as_csv(sep="\t"),
    "a byte-order mark": lambda: "\ufeff" + as_csv(),
    "Windows line ends": lambda: as_csv(lineterminator="\r\n"),
    "empty rows": lambda: "\n" + as_csv().replace("\n", "\n\n,,,,,,\n", 5) + "\n\n",
    "a title": lambda: "Customers, by region\n\n" + as_csv(),
    "a padded title": lambda: "Customers;;;;;;\r\n;;;;;;\r\n" + as_csv(sep=";", lineterminator="\r\n"),
    "quotes everywhere": lambda: as_csv(quoting=1),
    "spaces after commas": lambda: as_csv().replace(",", ", "),
    "an upper-case header": lambda: as_csv(header=[name.upper() for name in customers()]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_as_users_save_it_gives_the_same_data(tmp_path, way):
    clean = load(saved(tmp_path, as_csv(), "clean.csv"))
    assert load(saved(tmp_path, SAVED_AS[way]())).summarise() == clean.summarise()


def test_parquet_gives_the_same_data_as_csv(tmp_path):
    customers().to_parquet(tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").summarise() == load(saved(tmp_path, as_csv())).summarise()


def test_a_messy_table_is_read_and_every_decision_is_told(tmp_path):
    table = customers()
    table.loc[[3, 4], "plan"], table.loc[5, "plan"] = "legacy", None
    dataset = load(saved(tmp_path, table.to_csv(index=False)))
    notes = "\n".join(dataset.origin.notes)
    assert [column["name"] for column in dataset.origin.columns] == ["age", "income", "region", "joined"]
    assert dataset.origin.class_names == ["basic", "legacy", "plus", "pro"]
    assert dataset.train.rows + dataset.validation.rows + dataset.test.rows == len(table) - 1
    assert 1 in dataset.train.labels
    assert np.isfinite(dataset.train.inputs).all()
    for told in (
        "classification of 'plan', into 4 classes",
        "Rows with no 'plan' are left out: 1",
        "say little of them: 'legacy'",
        "identifiers or free text: 'id', 'comment'",
        "mean and a flag: 'income'",
        "read as categories: 'region'",
        "read as days: 'joined'",
    ):
        assert told in notes


def test_statistics_come_from_training_rows_only(tmp_path):
    table = customers()
    table.iloc[:200].to_csv(tmp_path / "train.csv", index=False)
    for name, rows in (("val", table.iloc[200:250]), ("test", table.iloc[250:])):
        rows.assign(age=rows["age"] + 1000, region="moon").to_csv(tmp_path / f"{name}.csv", index=False)
    age, _, region, _ = load(tmp_path).origin.columns
    assert age["mean"] == pytest.approx(table["age"][:200].mean())
    assert "moon" not in region["categories"]

    table["twin"] = np.arange(len(table)) ** 1.5
    dataset = load(saved(tmp_path, table.to_csv(index=False)), "twin")
    assert dataset.target_mean == pytest.approx(dataset.train.labels.mean())
    assert dataset.target_mean != pytest.approx(table["twin"].mean())


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        (np.arange(300) % 6 + 3, None, [3, 4, 5, 6, 7, 8]),
        (np.arange(300) % 6 + 3, "regression", []),
        (np.arange(300) % 50, None, []),
        (np.arange(300) % 50, "classification", list(range(50))),
        (np.arange(300) % 6 / 4, None, []),
        (np.arange(300) % 2 == 0, None, [False, True]),
    ],
)
def test_the_task_follows_from_the_target_unless_it_is_given(tmp_path, values, task, classes):
    dataset = load(saved(tmp_path, customers().assign(plan=values).to_csv(index=False)), task=task)
    assert dataset.origin.class_names == classes
    assert f"The task is {'classification' if classes else 'regression'}" in dataset.origin.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,plan\n", "no rows"),
        ("a,plans\n1,2\n3,4\n", "Did you mean 'plans'"),
        ("a,a,plan\n1,2,3\n4,5,6\n", "two columns named 'a'"),
        ("a,plan\n1,x\n2,y\n3,x,9\n4,y\n", "has 3 cells"),
        ("1,2,3\n4,5,6\n7,8,9\n", "no header"),
        ("a,plan\n1,é\n2,y\n".encode("latin-1"), "not UTF-8"),
        ("a,plan\n1,x\n2,y\n".encode("utf-16"), "not UTF-8"),
        ("a,plan\n" + "".join(f"{i},x\n" for i in range(30)), "all of one class"),
        ("a,plan\n" + "".join(f"1,{i % 2}\n" for i in range(30)), "no column to learn from"),
        ("a,plan\n" + "".join(f"{i},{i}.5\n" for i in range(30)) + "1,oops\n", "'oops', which is no number"),
        ("a\tplan\n" + "".join(f"1,{100 + i}\t{i % 2}\n" for i in range(30)), "decimals or thousands"),
    ],
)
def test_a_table_that_cannot_be_used_gets_its_cause_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(saved(tmp_path, content))


@pytest.mark.parametrize(("limit", "word"), [("MOST_ROWS", "rows"), ("MOST_COLUMNS", "columns")])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, word):
    monkeypatch.setattr(table_file, limit, 5)
    customers().to_parquet(tmp_path / "t.parquet")
    for path in (saved(tmp_path, as_csv()), tmp_path / "t.parquet"):
        with pytest.raises(InputError, match=f"{word}; the limit is 5"):
            load(path)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8), st.booleans())
def test_any_number_is_read_back_to_the_bit(values, decimal_comma):
    text = pd.Series([repr(value).replace(".", "," if decimal_comma else ".") for value in values])
    table = Table(text.to_frame(), "t", ";" if decimal_comma else ",")
    assert numbers(text, table).tolist() == values


def column(tmp_path, separator, own, beside="1"):
    rows = "".join(f"{cell}{separator}{beside}\n" for cell in own)
    table = table_file.read_table(saved(tmp_path, f"a{separator}b\n{rows}"), ["a"])
    return numbers(table.cells["a"], table).tolist()


@pytest.mark.parametrize(
    ("separator", "own", "beside", "values"),
    [
        (";", ["7.500", "950", "1.234,5"], "1", [7500, 950, 1234.5]),
        (";", ["7.500", "950"], "0,1", [7500, 950]),
        (";", ["7.500", "950"], "1", [7.5, 950]),
        (";", ["7,500", "950"], "0.1", [7500, 950]),
        (";", ["7,500", "950"], "1", [7.5, 950]),
        (";", ["1.234.567", "7.500"], "0.1", [1234567, 7500]),
        (",", ['"$1,234.50"', "45%", "12 345", "7.500"], "1", [1234.5, 45, 12345, 7.5]),
    ],
)
def test_marks_in_numbers_are_read_as_the_table_uses_them(tmp_path, separator, own, beside, values):
    assert column(tmp_path, separator, own, beside) == values


ROWS = "".join(f"{row % 7}.5,{'xy'[row % 2]}\n" for row in range(40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'a,plan\n{ROWS}1,"big\n{ROWS}', "quote in line 42"),
        (f'a,plan\n{ROWS}"1,x\n{ROWS}"2,y\n{ROWS}', "quote in line 42"),
        (ROWS, "no header"),
        (f"Customers, March\na,plan\n{ROWS}", "two rows that could be its header"),
        ("a,plan\n" + ROWS.replace(".5,", ".5,2.5,"), "have 3 cells, and its header 2"),
    ],
    ids=range(5),
)
def test_rows_are_never_swallowed_or_taken_for_the_header(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(saved(tmp_path, content), None)


def test_files_joined_end_to_end_and_cells_of_several_lines_are_read(tmp_path):
    assert load(saved(tmp_path, f"a,plan\n{ROWS}" * 2)).origin.class_names == ["x", "y"]
    assert "x\ny" in load(saved(tmp_path, f"a,plan\n{ROWS}".replace("x", '"x\ny"'))).origin.class_names


@pytest.mark.parametrize(
    "labels", [["007", "010"], ["1.1", "1.10"], ["9007199254740992", "9007199254740993"]]
)
def test_classes_that_look_like_numbers_keep_their_names(tmp_path, labels):
    content = "a,plan\n" + ROWS.replace("x", labels[0]).replace("y", labels[1])
    assert load(saved(tmp_path, content)).origin.class_names == labels


def test_doubtful_columns_and_classes_are_named(tmp_path):
    rows = np.arange(60)
    columns = {"RowNumber": rows, "n": rows, "zip": np.where(rows % 3, "01234", "94110"), "day": "03.01.2024"}
    table = pd.DataFrame(columns | {"plan": np.array(["yes", "Yes", "NA", "maybe"])[rows % 4]})
    table.loc[::2, "day"] = "01.02.2024"
    table.to_csv(tmp_path / "train.csv", index=False)
    table.assign(plan="no").to_csv(tmp_path / "val.csv", index=False)
    table.drop(columns="plan").to_csv(tmp_path / "test.csv", index=False)
    notes = "\n".join(load(tmp_path).origin.notes)
    for told in (
        "free text: 'RowNumber'",
        "is a time: 'n'",
        "read as categories: 'zip'",
        "2024-01-31: 'day'",
        "only in letter case: 'Yes'",
        "Rows with no 'plan' are left out: 15",
        "No training row has these classes: 'no'",
        "test.csv has no column 'plan'",
    ):
        assert told in notes
    saved(tmp_path, "stray", "train.txt")
    with pytest.raises(InputError, match="could be the train data"):
        load(tmp_path)


def test_unfit_columns_matter_only_where_they_are_used(tmp_path):
    customers().assign(blob=b"\xff\xfe").to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"'blob'.*bytes"):
        load(tmp_path / "t.parquet")
    for path in (tmp_path / "t.parquet", saved(tmp_path, "age,note,note\n1,a,b\n")):
        assert table_file.read_table(path, ["age"], only=True).find("age")
