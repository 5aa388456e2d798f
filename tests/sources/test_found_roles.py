"""The order and the groups that a table shows by itself."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from ans_tune.errors import InputError
from ans_tune.sources.in_memory import save_in_cache
from ans_tune.sources.loading import load_dataset

ROWS = np.arange(400)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS, "D"))
WHO = ROWS // 8
OF_EACH = np.random.RandomState(1).normal(size=400)


def table(**columns):
    """Unless it is given, the target is each row's number and a half, so that labels say which rows a split has."""
    noise = np.random.RandomState(0).normal(size=(2, 400))
    return pd.DataFrame({"x": noise[0], "z": noise[1], "y": ROWS + 0.5} | columns)


@pytest.fixture
def load(tmp_path):
    def load(frame, test_rows=None, **options):
        path = tmp_path / "train.csv"
        frame.drop(index=[] if test_rows is None else test_rows).to_csv(path, index=False)
        if test_rows is not None:
            frame.loc[test_rows].to_csv(tmp_path / "test.csv", index=False)
        return load_dataset(
            name=None, path=str(path if test_rows is None else tmp_path), target="y", **options
        )

    return load


def by_split(dataset, column):
    return [
        np.asarray(column)[getattr(dataset, one).labels.astype(int)]
        for one in ("train", "validation", "test")
    ]


def found(dataset):
    return dataset.origin.order_by, dataset.origin.group


@pytest.mark.parametrize(
    ("name", "times", "spell"),
    [
        ("date", ROWS, lambda: DAYS),
        ("when", -ROWS, lambda: DAYS[::-1].dt.strftime("%d/%m/%Y").to_numpy()),
        ("logged", ROWS ^ 1, lambda: DAYS[ROWS ^ 1].to_numpy()),
        ("month", DAYS.dt.to_period("M"), lambda: DAYS.dt.strftime("%b %Y")),
        ("period", ROWS // 20, lambda: [f"2020-W{one // 20 + 1}" for one in ROWS]),
        ("date", ROWS // 10, lambda: [f"01/{1 + one % 12:02}/{2020 + one // 12}" for one in ROWS // 10]),
        ("Year", ROWS // 10, lambda: 1980 + ROWS // 10),
        ("t", ROWS, lambda: ROWS / 8),
        ("days_since_start", ROWS, lambda: ROWS),
        ("created_at", ROWS, lambda: 1_600_000_000 + 60 * ROWS),
        ("date", np.where(ROWS == 7, -1, ROWS), lambda: DAYS.astype(str).mask(ROWS == 7, "unknown")),
    ],
)
def test_the_latest_rows_of_a_table_sorted_by_time_are_held_out(load, name, times, spell):
    dataset = load(table(**{name: spell()}))
    assert found(dataset) == (name, None)
    assert name in dataset.layout.columns or name in ("month", "period", "date")
    assert all(earlier.max() < later.min() for earlier, later in pairwise(by_split(dataset, times)))
    assert f"sorted by '{name}', so the latest are held out. --order-by none" in " ".join(
        dataset.origin.notes
    )


@pytest.mark.parametrize(
    "name", ["patient_id", "PatientID", "customerid", "id_client", "subject", "patient_nbr", "id"]
)
@pytest.mark.parametrize("dropped", [False, True])
def test_each_person_is_held_out_whole(load, name, dropped):
    dataset = load(table(**{name: WHO}), drop=[name] * dropped)
    assert found(dataset) == (None, name)
    assert sum(len(set(one)) for one in by_split(dataset, WHO)) == 50
    assert list(dataset.layout.columns) == ["x", "z"]
    assert np.array_equal(dataset.units["test"], by_split(dataset, WHO)[2])
    assert "--categorical" in " ".join(dataset.origin.notes)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": DAYS.sample(frac=1, random_state=0).to_numpy()},
        {"birth_date": DAYS},
        {"joined": DAYS[ROWS % 20].to_numpy()},
        {"date": DAYS[ROWS // 150].to_numpy()},
        {"cook_time": ROWS // 3},
        {"week": ROWS % 52},
        {"closed": DAYS.mask(ROWS % 2 == 0)},
        {"store_id": WHO},
        {"customer_type_id": WHO},
        {"patient_age": WHO},
        {"visit_number": ROWS % 12},
        {"word_freq_email": WHO / 8},
        {"subject": np.array([*"abcdefghijkl"])[ROWS % 12]},
        {"customer": np.array(["new", "old"])[ROWS % 2]},
        {"code": [f"K{one:03}" for one in WHO]},
        {"patient_id": ROWS},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_other_columns_leave_the_split_as_it_was(load, columns):
    dataset = load(table(**columns))
    assert found(dataset) == (None, None)
    assert np.array_equal(dataset.test.labels, load(table(**columns), reading=3).test.labels)


def test_a_few_years_are_told_apart_by_their_months(load):
    dataset = load(table(year=2020 + ROWS // 120, Month=1 + ROWS // 10 % 12, day=1 + ROWS * 7 % 28))
    assert found(dataset) == ("year", None)
    assert set(by_split(dataset, ROWS // 10)[2]) == set(range(32, 40))


def test_series_that_follow_one_another_are_all_cut_at_one_time(load):
    dataset = load(table(store_id=ROWS // 20, sold=DAYS[ROWS % 20].to_numpy()))
    assert found(dataset) == ("sold", None)
    assert set(by_split(dataset, ROWS % 20)[2]) == {16, 17, 18, 19}


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.DatetimeIndex(DAYS).tz_localize("Europe/Paris"), ("index", None)),
        (pd.PeriodIndex(DAYS.dt.to_period("M"), name="month"), ("month", None)),
        (pd.MultiIndex.from_arrays([WHO, ROWS % 8], names=["patient_id", None]), (None, "patient_id")),
        (pd.Index([1, "a"] * 200, name="user_id"), (None, None)),
        (pd.Index(ROWS[::-1]), (None, None)),
    ],
)
def test_a_frames_index_orders_or_groups_the_rows_and_is_no_feature(index, expected):
    dataset = load_dataset(name=None, **save_in_cache(table().set_axis(index)))
    assert (found(dataset), list(dataset.layout.columns)) == (expected, ["x", "z"])


ALIKE = {
    "x": OF_EACH[WHO + 50] + OF_EACH / 10,
    "z": OF_EACH[WHO + 100] + OF_EACH[::-1] / 10,
    "y": OF_EACH[WHO],
}
NUMBERED = 10_000 + np.random.RandomState(2).permutation(9000)[WHO]
HASHES = [f"{one * 40503:08x}" for one in NUMBERED]
WORDS = ["".join("abcdefghij"[int(digit)] for digit in str(one)) for one in NUMBERED]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("plot_id", WHO),
        ("code", [f"K{one:03}" for one in WHO]),
        ("CustomerID", np.where(ROWS == 3, np.nan, NUMBERED)),
        ("patient_study_number", NUMBERED),
        ("session", HASHES),
        ("subject", WORDS),
        ("surname", WORDS),
    ],
)
def test_rows_that_are_alike_in_all_columns_are_held_out_together_whatever_the_name(load, name, values):
    dataset = load(table(**{name: values}, **ALIKE))
    assert (found(dataset), list(dataset.layout.columns)) == ((None, name), ["x", "z"])


def test_a_number_that_groups_the_rows_stays_a_feature_unless_it_was_handed_out_by_class(load):
    dataset = load(table(income=NUMBERED, **ALIKE))
    assert (found(dataset), list(dataset.layout.columns)) == ((None, "income"), ["x", "z", "income"])
    dataset = load(table(RID=WHO, **ALIKE | {"y": WHO < 25}))
    assert (found(dataset), list(dataset.layout.columns)) == ((None, "RID"), ["x", "z"])


@pytest.mark.parametrize(
    ("name", "values"),
    [("participant", ROWS % 8), ("user", WHO), ("patient_id_x", NUMBERED), ("customer_name", WORDS)],
)
def test_a_column_that_plainly_names_people_needs_no_other_evidence(load, name, values):
    assert found(load(table(**{name: values}, y=OF_EACH))) == (None, name)


@pytest.mark.parametrize(
    ("name", "values", "effect"),
    [
        ("guest_num", 1 + ROWS % 8, ROWS % 8),
        ("worker", 1 + ROWS % 16, ROWS % 16),
        ("employee_num", 1 + ROWS * 7 % 50, ROWS * 7 % 50),
        ("neighborhood_id", WHO, OF_EACH[WHO]),
        ("account_code", 4000 + ROWS % 12, OF_EACH[ROWS % 12]),
        ("client", np.array([*"abcdefghijkl"])[ROWS % 12], OF_EACH[ROWS % 12]),
    ],
)
def test_a_count_or_a_category_that_the_target_follows_stays_a_feature(load, name, values, effect):
    dataset = load(table(**{name: values}, y=effect + OF_EACH / 10))
    assert (found(dataset), list(dataset.layout.columns)) == ((None, None), ["x", "z", name])


def test_measurements_copied_rows_and_properties_of_what_returns_make_no_groups(load):
    assert found(
        load(table(area=WHO, **{name: WHO + OF_EACH[::step] for name, step in (("x", 1), ("z", -1))}))
    ) == (None, None)
    assert found(load(table(income=NUMBERED, x=OF_EACH[WHO + 50], z=OF_EACH[WHO + 100], y=OF_EACH[WHO]))) == (
        None,
        None,
    )
    assert found(load(table(store_id=WHO, floor_space=NUMBERED, **ALIKE))) == (None, None)
    assert found(load(table(user_id=WHO, income=NUMBERED, **ALIKE), categorical=["user_id"])) == (None, None)


@pytest.mark.parametrize(
    "spell",
    [
        lambda: DAYS.dt.strftime("%d%b%Y"),
        lambda: DAYS.dt.strftime("%a, %d %b %Y"),
        lambda: DAYS.dt.strftime("%Y年%m月%d日"),
        lambda: pd.date_range("1975", periods=400, freq="MS").strftime("%b-%y"),
        lambda: pd.to_timedelta(ROWS, "s"),
    ],
)
def test_times_order_the_rows_however_they_are_written(load, spell):
    assert by_split(load(table(time=spell())), ROWS)[2].tolist() == ROWS[320:].tolist()


def test_steps_order_the_rows_and_so_does_an_index_beside_a_column_of_its_name(load):
    assert found(load(table(step=ROWS))) == ("step", None)
    dataset = load_dataset(
        name=None, **save_in_cache(table(x=OF_EACH).rename(columns={"x": "index"}).set_axis(DAYS))
    )
    assert dataset.test.labels.min() == 320.5


def test_held_out_rows_are_never_of_one_class_in_silence(load):
    rare = table(date=DAYS, y=np.isin(ROWS, ROWS[5:250:25]))
    dataset = load(rare)
    assert found(dataset) == (None, None)
    assert set(dataset.validation.labels) == set(dataset.test.labels) == {0, 1}
    assert "The validation and the test rows are all of one class" in " ".join(
        load(rare, order_by="date").origin.notes
    )


def test_a_date_that_the_classes_follow_is_no_feature_of_a_random_split(load):
    dataset = load(table(date=DAYS, y=(OF_EACH > 0.3) & (ROWS < 200)))
    assert (found(dataset), list(dataset.layout.columns)) == ((None, None), ["x", "z"])
    assert "the classes follow it" in " ".join(dataset.origin.notes)


@pytest.mark.parametrize(
    "options",
    [
        {"order_by": "none", "group": "None"},
        {"order_by": "none", "categorical": ["patient_id"]},
        {"reading": 3},
    ],
)
def test_the_user_and_earlier_readings_keep_the_random_split(load, options):
    dataset = load(table(date=DAYS, patient_id=WHO), **options)
    assert found(dataset) == (None, None)
    assert np.array_equal(dataset.test.labels, load(table()).test.labels)
    assert "patient_id" in dataset.layout.columns


def test_none_suits_any_data_and_may_still_name_a_column(load):
    assert not load_dataset(name="synthetic", path=None, order_by="none", group="none").ordered
    assert found(load(table(none=ROWS), order_by="none")) == ("none", None)


def test_of_people_over_time_both_are_held_out_or_else_what_gives_more_away(load):
    lasting = ROWS % 50
    assert found(load(table(date=DAYS, user_id=WHO))) == ("date", "user_id")
    assert found(load(table(date=DAYS, user_id=lasting, y=OF_EACH[lasting]))) == (None, "user_id")
    assert found(load(table(date=DAYS, user_id=lasting, y=OF_EACH.cumsum()))) == ("date", None)
    assert found(load(table(date=DAYS, user_id=lasting), order_by="date")) == ("date", None)


def test_the_validation_rows_are_held_out_as_a_given_test_file_is(load):
    frame = table(date=DAYS, patient_id=WHO)
    assert found(load(frame, test_rows=ROWS[320:])) == ("date", "patient_id")
    assert found(load(frame, test_rows=ROWS[WHO % 5 == 0])) == (None, "patient_id")
    assert found(load(frame, test_rows=ROWS[::5])) == (None, None)


@pytest.mark.parametrize(
    ("columns", "folds", "expected"),
    [
        ({"date": DAYS, "y": np.where(ROWS < 370, ROWS % 2, 2)}, None, ("date", None)),
        ({"date": DAYS, "y": np.isin(ROWS, [330, 350, 370, 390])}, None, (None, None)),
        ({"date": DAYS[np.minimum(ROWS, 4)].to_numpy()}, None, (None, None)),
        ({"patient_id": WHO, "x": 1, "z": 1, "y": OF_EACH}, None, (None, None)),
        ({"patient_id": ROWS % 3}, 5, (None, None)),
        ({"patient_id": ROWS % 6}, 8, (None, "patient_id")),
    ],
)
def test_a_found_split_that_cannot_train_gives_way_to_a_random_one_that_hides_nothing(
    load, columns, folds, expected
):
    assert found(load(table(**columns), folds=folds)) == expected


@pytest.mark.parametrize(
    ("columns", "folds", "key"),
    [
        ({"date": DAYS, "y": ROWS >= 330}, None, "order_by"),
        ({"date": DAYS, "y": ROWS >= 330}, 3, "order_by"),
        ({"date": DAYS, "y": ROWS // 40}, None, "order_by"),
        ({"date": DAYS, "y": ROWS // 100}, None, "order_by"),
        ({"date": DAYS, "y": ROWS // 200}, None, "order_by"),
        ({"patient_id": ROWS // 40, "y": ROWS // 40}, None, "group"),
        ({"patient_id": ROWS // 40, "y": ROWS // 40}, 5, "group"),
        ({"patient_id": WHO, "x": 1, "z": 1}, None, "group"),
        ({"patient_id": ROWS % 4, "y": ROWS % 2}, None, "group"),
    ],
)
def test_a_random_split_that_would_leak_must_be_asked_for(load, columns, folds, key):
    with pytest.raises(
        InputError, match=f"goes with '{next(iter(columns))}'.*--{key.replace('_', '-')} none"
    ):
        load(table(**columns), folds=folds)
    assert found(load(table(**columns), folds=folds, **{key: "none"})) == (None, None)


def test_months_that_are_found_as_an_order_may_also_be_named_as_one(load):
    frame = table(month=DAYS.dt.strftime("%b %Y"))
    assert np.array_equal(load(frame, order_by="month").test.labels, load(frame).test.labels)


def test_copies_of_a_row_stay_together_among_groups(load):
    frame = table(patient_id=np.where(ROWS < 200, WHO, ROWS), x=OF_EACH[ROWS // 2], z=OF_EACH[ROWS // 2] ** 2)
    assert sum(len(set(one)) for one in by_split(load(frame), ROWS // 2)) == 200


def test_the_target_under_another_name_is_left_out(load):
    classes = table(
        y=np.where(OF_EACH > 0, "a", "b"), y_code=OF_EACH > 0, cause=OF_EACH > 0, y_before=ROWS % 2
    )
    assert list(load(classes).layout.columns) == ["x", "z", "cause", "y_before"]
    assert list(load(table(y=OF_EACH, log_y=np.exp(OF_EACH))).layout.columns) == ["x", "z"]
    assert "y_code" in load(classes, reading=3).layout.columns
