import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from rig.samples import write_images

from ans_tune.errors import InputError
from ans_tune.sources.loading import load_dataset
from ans_tune.sources.splits.duplicates import copies_among


def visits(rows=600):
    """The target `y` is each row's number and a half, so a split's labels say which rows it has."""
    random = np.random.RandomState(0)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.randint(90, size=rows), "D")
    columns = {"day": days, "who": random.zipf(1.3, rows) % 70, "x": random.normal(size=rows)}
    return pd.DataFrame(columns | {"w": random.randint(1, 4, rows), "y": np.arange(rows) + 0.5})


@pytest.fixture
def load(tmp_path):
    def load(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False, date_format="%d/%m/%Y")
        return load_dataset(name=None, path=str(tmp_path / "t.csv"), **options)

    return load


def parts(dataset, column):
    """The column's values in each fold, or in training and validation, and then in the test rows."""
    train = dataset.train.labels
    labels = [train, dataset.validation.labels]
    if dataset.folds is not None:
        labels = [train[dataset.folds == fold] for fold in range(dataset.fold_count)]
    return [np.asarray(column)[one.astype(int)] for one in [*labels, dataset.test.labels]]


def notes(dataset):
    return "\n".join(dataset.origin.notes)


def test_folds_hold_every_row_out_once_and_share_each_class(load):
    dataset = load(visits().assign(y=["rare"] * 5 + ["a"] * 200 + ["b"] * 395), folds=5, test=0)
    assert dataset.validation is dataset.train
    assert pd.crosstab(dataset.folds, dataset.train.labels).to_numpy().tolist() == [[40, 79, 1]] * 5
    assert dataset.summarise().rows == dataset.train.rows + dataset.test.rows == 600
    assert "600 rows in 5 folds, of" in str(dataset.summarise())


def test_a_given_validation_split_joins_the_folds(tmp_path):
    for name, rows in {"train": slice(400), "val": slice(400, 500), "test": slice(500, 600)}.items():
        visits()[rows].to_csv(tmp_path / f"{name}.csv", index=False)
    dataset = load_dataset(name=None, path=str(tmp_path), folds=4)
    assert (np.bincount(dataset.folds).tolist(), dataset.test.labels.min()) == ([125] * 4, 500.5)


def test_the_fingerprint_covers_folds_and_weights(load):
    variants = [(visits(), 3), (visits(), 4), (visits().assign(w=visits()["w"] ** 2), 3)]
    assert (
        len({load(frame, folds=folds, weights="w").summarise().fingerprint for frame, folds in variants}) == 3
    )


@pytest.mark.parametrize("folds", [None, 5])
def test_later_rows_are_held_out_and_a_day_is_never_cut(load, folds):
    dataset = load(visits(), order_by="day", folds=folds)
    days = parts(dataset, visits()["day"])
    assert all(earlier.max() < later.min() for earlier, later in pairwise(days))
    assert [len(one) for one in days] == pytest.approx([96] * 5 + [120] if folds else [384, 96, 120], abs=10)
    assert dataset.ordered
    assert "--order-by" not in notes(dataset)


@pytest.mark.parametrize("spelling", ["{}", "2020-{:02}", "2020-W{}"])
def test_numbers_and_periods_order_rows_too(load, spelling):
    months = np.arange(600) * 7 % 12 + 1
    dataset = load(visits().assign(day=[spelling.format(one) for one in months]), order_by="day", test=0.25)
    assert set(parts(dataset, months)[-1]) == {10, 11, 12}


@pytest.mark.parametrize("order_by", [None, "day"])
@pytest.mark.parametrize("folds", [None, 4])
def test_a_group_stays_on_one_side_and_is_no_feature(load, folds, order_by):
    frame = visits()
    dataset = load(frame, group="who", folds=folds, order_by=order_by)
    groups = [set(one) for one in parts(dataset, frame["who"])]
    assert all(groups)
    assert sum(map(len, groups)) == frame["who"].nunique()
    assert "who" not in dataset.layout.columns
    assert dataset.test.rows == pytest.approx(120, abs=15)
    if order_by:
        *earlier, last = parts(dataset, frame.groupby("who")["day"].transform("min"))
        assert np.concatenate(earlier).max() <= last.min()
        assert "earlier than the latest training row" in notes(dataset)


@pytest.mark.parametrize("rows", [300, 3000])
def test_copies_of_a_row_stay_together_whatever_their_identifier(load, rows):
    frame = pd.concat([visits(rows), visits(rows)[::2]], ignore_index=True)
    frame = frame.assign(y=frame.index + 0.5, id=frame.index)
    dataset = load(frame, target="y", folds=5)
    assert sum(len(set(one)) for one in parts(dataset, frame["x"])) == rows
    assert np.bincount(dataset.folds) == pytest.approx([0.24 * rows] * 5, rel=0.05)
    earlier = load(frame, target="y", reading=2)
    assert sum(len(set(one)) for one in parts(earlier, frame["x"])) > rows


@pytest.mark.parametrize("embedding", [0, 4])
def test_copies_of_an_image_stay_together(tmp_path, embedding):
    for path in sorted(write_images(tmp_path).rglob("*.jpg")):
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))

    def different_by_split(reading):
        dataset = load_dataset(name=None, path=str(tmp_path), embedding=embedding, reading=reading)
        if embedding:
            return sum(len({path.read_bytes() for path in one.items}) for one in dataset.origin.unencoded)
        return sum(
            len(np.unique(one.inputs, axis=0)) for one in (dataset.train, dataset.validation, dataset.test)
        )

    assert different_by_split(4) == 60 < different_by_split(3)


def test_rows_of_a_few_common_values_are_no_copies():
    assert copies_among(np.random.RandomState(0).randint(4, size=(4, 2000)), 2000) is None


def test_weights_follow_their_rows_and_a_weight_of_zero_leaves_the_row_out(load):
    frame = visits().assign(w=np.arange(600) % 4)
    dataset = load(frame, weights="W")
    for part, weights in zip(("train", "validation", "test"), parts(dataset, frame["w"]), strict=True):
        assert dataset.weights[part] == pytest.approx(weights / weights.mean())
    assert (dataset.summarise().rows, "w" in dataset.layout.columns) == (450, False)


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        ({}, {"order_by": "days"}, "--order-by .* no such column. Did you mean 'day'"),
        ({}, {"drop": ["x,y"]}, "--drop .* 'y', which is the target"),
        ({}, {"drop": ["x"], "categorical": ["x"]}, "Name it once"),
        ({"day": "soon"}, {"order_by": "day"}, "holds 'soon'"),
        ({"day": 1}, {"order_by": "day"}, "Too few different times"),
        ({"who": np.arange(600) % 3}, {"group": "who", "folds": 5}, "at least 5 groups"),
        ({"w": [1, -1] * 300}, {"weights": "w"}, "row 2 of .* holds '-1'"),
        ({"w": [1, None] * 300}, {"weights": "w"}, "row 2 of .* has none"),
        ({"w": 0}, {"weights": "w"}, "all 0"),
    ],
)
def test_a_column_that_cannot_play_its_role_is_refused(load, cells, options, cause):
    with pytest.raises(InputError, match=cause):
        load(visits().assign(**cells), **options)


def test_only_a_table_has_columns_to_name():
    with pytest.raises(InputError, match=r"--group .* no table"):
        load_dataset(name="synthetic", path=None, group="who")


def test_unsorted_dates_and_repeated_shops_are_pointed_out(load):
    told = notes(load(visits().rename(columns={"who": "shop_id"})))
    assert "dated by 'day'" in told
    assert "The same 'shop_id' can both train and be held out" in told
    told = notes(load(visits().rename(columns={"day": "birthday", "who": "age"})))
    assert "--order-by" not in told
    assert "--group" not in told


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_column_that_gives_the_target_away_is_pointed_out(load, task):
    frame, noise = visits(2000), np.random.RandomState(1).normal(size=2000)
    frame["y"] = frame["x"] / 2 + noise if task == "regression" else frame["x"] / 2 + noise > 0
    assert "--drop" not in notes(load(frame))
    assert ": 'refund'. If it is not yet known" in notes(
        load(frame.assign(refund=frame["y"] * 3), target="y")
    )


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [("yes", "no", "yes"), (1, 0, 1), ("stay", "churn", "churn"), ("ham", "spam", "spam")],
)
def test_the_positive_class_says_yes_or_is_the_rarer(load, common, rare, positive):
    dataset = load(visits().assign(y=[common, common, rare] * 200))
    assert dataset.origin.class_names[dataset.positive] == positive


def test_no_fold_is_empty_where_a_few_tiny_groups_stand_beside_large_ones(load):
    table = visits().assign(who=["a"] * 300 + ["b"] * 297 + [""] * 3)
    assert sorted(np.bincount(load(table, group="who", folds=5, test=0).folds)) == [1, 1, 1, 297, 300]


def test_a_single_group_is_refused_as_such(load):
    with pytest.raises(InputError, match=r"at least 2 groups, and the data leave 1 .* --group"):
        load(visits().assign(who=1), group="who", folds=5, test=0)
