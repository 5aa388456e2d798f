import numpy as np
import pytest
import torch
from rig.samples import bright_patches, customers

import ans_tune
from ans_tune.sources.loading import load_dataset


def load(tmp_path, **arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    return load_dataset(name=None, path=str(tmp_path / "a.npz"))


def test_usual_names_and_layouts_give_the_same_data(tmp_path):
    x, y = bright_patches()
    same = [
        {"X": x, "Y": y},
        {"x_train": x[..., None], "y_train": y[:, None]},
        {"images": x[:, None], "labels": y},
    ]
    assert [load(tmp_path, **arrays).summarise() for arrays in same] == [
        load(tmp_path, x=x, y=y).summarise()
    ] * 3
    assert load(tmp_path, x_train=x, y_train=y, x_test=x[:7], y_test=y[:7]).test.rows == 7


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.ones((30, 2))}, "needs the arrays x and y"),
        ({"x": np.ones((30, 2)), "y": np.ones(29)}, "one class or number for each row"),
        ({"x": np.full((30, 2), np.nan), "y": np.arange(30) % 2}, "Row 0 .* NaN"),
        ({"x": np.array([{}] * 30), "y": np.arange(30) % 2}, "never unpickled"),
    ],
)
def test_unfit_arrays_get_their_cause_named(tmp_path, arrays, cause):
    with pytest.raises(ans_tune.InputError, match=cause):
        load(tmp_path, **arrays)


def test_tensors_a_dataset_and_a_frame_are_data_like_any_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path / "cache"))
    x, y = bright_patches()
    tensors = torch.from_numpy(x), torch.from_numpy(y)
    for data in ((x, y), tensors, torch.utils.data.TensorDataset(*tensors), {"train": tensors, "test": 0.2}):
        assert ans_tune.check({"data": data}).data == load(tmp_path, x=x, y=y).summarise()

    customers().to_csv(tmp_path / "t.csv", index=False)
    assert ans_tune.check({"data": customers()}).data == ans_tune.check({"data": tmp_path / "t.csv"}).data
