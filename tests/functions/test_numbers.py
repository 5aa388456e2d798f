"""Steps in decimal, and NumPy's values wherever Python's are taken."""

import numpy as np
import pandas as pd
import pytest
from rig.earlier_store import as_tables_4

import ans_tune
from ans_tune.spec.reader import read_study

STEPS = {"low": -0.3, "high": 0.3, "step": 0.1}
DECIMALS = [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]


def shift(trial):
    return trial.params["x"]


@pytest.mark.parametrize("search", ["grid", "random", "tpe", "forest", "nsga2"])
def test_every_sampler_draws_the_decimals(run, search):
    run(shift, space={"x": STEPS}, search=search)
    assert sorted(trial.metrics["score"] for trial in ans_tune.trials("s")) == DECIMALS


def test_a_step_is_found_as_it_was_written_or_added_up(run):
    run(shift, space={"x": STEPS, "y": [0, 1], "z": [0, 1]}, search="grid", trials=2)
    assert ans_tune.enqueue("s", {"x": 0.0}).params["x"] == 0
    assert ans_tune.enqueue("s", {"x": 0.1 + 0.2, "y": np.int64(1)}).params["x"] == 0.3
    with pytest.raises(ans_tune.InputError, match="outside"):
        ans_tune.enqueue("s", {"x": 0.01})
    assert list(ans_tune.heatmap("s", "x", "y").axes[0].positions) == DECIMALS


def test_a_stored_step_with_rounding_error_is_not_tried_again(run):
    run(shift, space={"x": STEPS}, search="grid", trials=4)
    with as_tables_4() as store:
        assert store.execute(
            "UPDATE trial_params SET param_value = 5.55111512313e-17 WHERE param_value = 0"
        ).rowcount
    ans_tune.resume("s", trials=7)
    assert [trial.params["x"] for trial in ans_tune.trials("s")] == DECIMALS


def test_numpys_values_read_as_pythons():
    def study(whole, real, listed):
        space = {
            "width": listed([8, 16]),
            "layers": {"low": whole(1), "high": whole(3)},
            "method": listed(["ans"]),
        }
        space["ans.alpha"] = {"low": real(0.1), "high": real(0.5), "step": real(0.1)}
        data = {"path": "t.csv", "limit": whole(50), "test": real(0.25), "drop": listed(["a", "b"])}
        keys = {"data": data, "space": space, "seed": whole(3), "pruning": {"factor": whole(2)}}
        return read_study(keys, {"epochs": whole(4), "batch_size": listed([16, 32]), "pack": whole(2)})

    expected = study(int, float, list).document()
    for listed in (np.array, pd.Index, tuple):
        assert repr(study(np.int64, np.float32, listed).document()) == repr(expected)
    ranges = {"a": range(1, 4), "b": range(10**9)}
    space = read_study({"function": shift, "space": ranges}).space
    assert space == {
        "a": [1, 2, 3],
        "b": {"low": 0, "high": 10**9 - 1},
    }


def test_the_api_takes_numpys_arguments(run):
    run(shift, space={"x": np.arange(3), "y": range(2), "z": [0, 1]}, search="grid", trials=np.int64(2))
    assert type(ans_tune.resume("s", trials=np.int32(12), overrides={"pack": np.int8(1)}).budget) is int
    assert len(ans_tune.heatmap("s", "x", "y", epoch=np.int64(1), where={"z": np.int64(0)}).cells) == 6
    assert ans_tune.fork("s", "fewer", without=np.arange(2)).counts["COMPLETE"] == 10


def test_too_many_objectives_are_counted():
    with pytest.raises(ans_tune.InputError, match="there are 9, and a study takes at most 8"):
        read_study({"function": shift, "objectives": dict.fromkeys("abcdefghi", "minimize")})
