"""tests/fixtures/reading-1 holds studies and a model that the release made, with its predictions. Never change it.

It dropped the dates and the negative amounts of table.csv, and took the saved index of typed.parquet for the target.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ans_tune

DATA = {"table": "table.csv", "typed": "typed.parquet", "photos": "photos"}


@pytest.fixture(autouse=True)
def released(workers, tmp_path):
    workers.work = None
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "reading-1", tmp_path, dirs_exist_ok=True)


def assert_predicts_as_released(model, name):
    """But for `std`, which a new export fits to each row."""
    predicted = model.predict(DATA[name], on_note=lambda _: None).drop(columns="std", errors="ignore")
    expected = pd.read_csv(f"{name}-predictions.csv").drop(columns="std", errors="ignore")
    pd.testing.assert_frame_equal(predicted.astype(expected.dtypes), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", DATA)
def test_a_released_study_keeps_its_reading(name, monkeypatch):
    monkeypatch.setattr(
        "ans_tune.scoring.calibrator._choose", lambda *_: "temperature"
    )  # As the release did.
    assert ans_tune.run(f"{name}.yaml").finished_trials == 1
    assert_predicts_as_released(ans_tune.export(name, "model"), name)
    assert ans_tune.resume(name, trials=2).finished_trials == 2
    assert len(ans_tune.confirm(name, top=1, seeds=2).seeds) == 2
    ans_tune.fork(name, "copy")
    assert len(ans_tune.trials("copy")) == 2
    assert ans_tune.resume("copy", trials=3).finished_trials == 3


def test_a_new_study_of_the_same_file_reads_all_its_columns():
    ans_tune.run("table.yaml", name="new")
    columns = ans_tune.export("new", "model").description["interface"]["columns"]
    assert [column["name"] for column in columns] == ["x", "day", "balance", "fee"]


def test_a_released_model_keeps_its_reading_and_its_classes():
    model = ans_tune.load("table-model")
    predicted = model.predict("table.csv", on_note=lambda _: None)
    expected = pd.read_csv("table-predictions.csv", dtype={"prediction": str})
    pd.testing.assert_frame_equal(predicted, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("parent", ["photos", "new"])
def test_a_fork_that_splits_images_anew_carries_no_trial(parent):
    ans_tune.run("photos.yaml", name=parent)
    # The networks keep their seed, so only the split differs.
    ans_tune.fork(parent, "copy", overrides={"seed": 1, "space.seed": 0})
    assert not ans_tune.trials("copy")
