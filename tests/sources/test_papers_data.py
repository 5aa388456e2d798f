import numpy as np
import pandas as pd
import pytest

from ans_tune.errors import InputError
from ans_tune.sources.loading import load_dataset
from ans_tune.sources.regression_sets import synthetic_function

TABLE = np.column_stack([np.arange(40) % 7, np.arange(40) ** 0.5, np.arange(40) + 0.5])


def test_the_synthetic_function_and_its_noise():
    assert synthetic_function(np.array([-1.0, 0, 1])) == pytest.approx([1.458406, 0, 0.665815], abs=1e-6)
    test = load_dataset(name="synthetic", path=None).test
    assert np.std(test.labels - synthetic_function(test.inputs[:, 0])) == pytest.approx(0.1, abs=0.01)


def test_a_uci_set_says_where_it_goes_and_then_uses_the_standard_split(tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"Download https.*UCI_Datasets in {tmp_path}"):
        load_dataset(name="uci-yacht", path=None)
    (folder := tmp_path / "UCI_Datasets/yacht/data").mkdir(parents=True)
    for name, values in {
        "data": TABLE,
        "index_features": [0, 1],
        "index_target": [2],
        "index_test_3": [5, 9],
    }.items():
        np.savetxt(folder / f"{name}.txt", values)
    dataset = load_dataset(name="uci-yacht", path=None, split=3)
    assert dataset.test.labels.tolist() == [5.5, 9.5]
    assert dataset.train.rows + dataset.validation.rows == 38


def test_a_table_takes_its_splits_from_the_file_beside_it(tmp_path):
    pd.DataFrame(TABLE, columns=list("aby")).to_csv(path := tmp_path / "t.csv", index=False)
    (tmp_path / "t.test-rows.txt").write_text("1 2\n5, 9\n")
    assert load_dataset(name=None, path=str(path), split=1).test.labels.tolist() == [5.5, 9.5]
    with pytest.raises(InputError, match="one line of test rows for each split"):
        load_dataset(name=None, path=str(path), split=2)


def test_tasks_are_equal_runs_of_permuted_pixels_or_of_classes():
    permuted, classes = (
        load_dataset(name="digits", path=None, tasks=5, task_kind=k) for k in ("permuted", "classes")
    )
    means = permuted.train.inputs.reshape(5, -1, 64).mean(1)
    assert np.abs(np.sort(means) - np.sort(means[0])).max() < 2 < np.abs(means[1:] - means[0]).max(1).min()
    assert (permuted.classes, classes.classes) == (10, 2)
    assert np.abs(classes.train.labels.reshape(5, -1).mean(1) - 0.5).max() < 0.05
    with pytest.raises(InputError, match="cannot be cut into 3 tasks"):
        load_dataset(name="digits", path=None, tasks=3, task_kind="classes")
