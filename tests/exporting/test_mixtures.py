from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from rig.samples import customers

import ans_tune
from ans_tune.inference.prediction_cost import fold_counts
from ans_tune.scoring.mixture_weights import mixture_weights

SPACE = {
    "method": ["none", "boosting", "extra_trees", "linear"],
    "width": 8,
    "layers": 1,
    "boosting.rounds": 10,
    "boosting.rate": 0.3,
    "boosting.leaves": 4,
    "extra_trees.trees": 3,
    "extra_trees.leaf_rows": 20,
}


def study(target="plan", **keys):
    customers().assign(shop=[f"s{row * 7 % 20}" for row in range(300)]).to_csv("t.csv", index=False)
    data = {"path": "t.csv", "target": target} | keys.pop("data", {"folds": 2})
    return {
        "name": "s",
        "data": data,
        "model": "tabular",
        "search": "grid",
        "epochs": 2,
        "space": SPACE,
    } | keys


def test_opposite_errors_are_mixed_and_a_useless_candidate_is_not():
    error, noise = np.random.default_rng(0).normal(size=(2, 500))
    weights = mixture_weights(np.stack([error, -3 * error, 5 + noise]), np.square)
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=0.03)


def test_row_weights_decide_between_candidates():
    errors = np.array([[0.0] * 50 + [1] * 50, [1.0] * 50 + [0] * 50])
    assert mixture_weights(errors, np.abs, np.repeat([9.0, 1], 50)).tolist() == [1, 0]


def test_folds_are_shipped_while_they_are_affordable_and_heavy_trials_first():
    assert fold_counts([0.7, 0.3], [0.01, 0.01], 5) == [5, 5]
    assert fold_counts([0.8, 0.2], [0.2, 0.2], 5) == [4, 1]
    assert fold_counts([0.8, 0.2], [0.4, 0.4], 5) is None
    assert fold_counts([0.96, 0.04], [0.01, 0.01], 5) == [5, 1]
    assert fold_counts([1.0], [0.2], 5, classes=30) == [3]
    assert fold_counts([1.0], [3.0], 5) == [2]


def test_a_study_file_of_every_family_survives_a_stop_and_is_exported_confirmed_and_reported(engine):
    engine.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(study(data={"folds": 2, "test": 0.1}))
    assert ans_tune.resume("s").counts["COMPLETE"] == 4
    boosted = next(trial for trial in ans_tune.trials("s") if trial.params["method"] == "boosting")
    assert boosted.params.keys() == {"method", "boosting.rounds", "boosting.rate", "boosting.leaves"}

    one = ans_tune.export("s", "one", trial=boosted.number).description
    assert [(member["fold"], member["weight"]) for member in one["members"]] == [(0, 0.5), (1, 0.5)]
    assert one["scores"]["validation"]["nll"] == pytest.approx(boosted.metrics["nll"], rel=1e-4)
    mixed = ans_tune.export("s", "mixed", ensemble=True)
    pd.testing.assert_frame_equal(mixed.predict("t.csv"), ans_tune.predict("mixed", "t.csv"))

    confirmed = ans_tune.confirm("s", top=2, seeds=2)
    assert [one.runs for one in confirmed.contenders] == [2, 2, 2]
    assert confirmed.baseline.settings["method"] == "none"
    assert "LightGBM" in Path(ans_tune.report("s", "report.html")).read_text()


def test_trees_pass_no_rung_and_share_no_job_with_networks(engine):
    space = SPACE | {
        "method": ["none", "linear"],
        "lr": {"low": 0.001, "high": 0.1},
        "linear.l1": [0, 0.5, 1],
    }
    ans_tune.run(study(search="random", trials=9, epochs=4, pruning={"first_epoch": 1}, space=space, data={}))
    linear = [trial for trial in ans_tune.trials("s") if trial.params["method"] == "linear"]
    assert {trial.state for trial in linear} == {"COMPLETE"}
    assert all(len({member.settings["method"] for member in job.members}) == 1 for job in engine.jobs)


@pytest.mark.xdist_group("slow_imports")
def test_onnx_gives_what_the_module_gives_with_every_family(engine, monkeypatch):
    import onnxruntime

    monkeypatch.setattr(
        "ans_tune.exporting.mixing.mixture_weights", lambda values, *_: np.full(len(values), 0.25)
    )
    monkeypatch.setattr("ans_tune.exporting.mixing.fold_counts", lambda weights, *_: [1] * len(weights))
    ans_tune.run(study())
    model = ans_tune.export("s", "model", ensemble=True, onnx=True)
    inputs = model.encode("t.csv")
    (outputs,) = onnxruntime.InferenceSession("model/model.onnx").run(None, {"inputs": inputs})
    assert len(model.description["members"]) == 4
    np.testing.assert_allclose(outputs, model.module(torch.from_numpy(inputs)), atol=1e-5)


@pytest.mark.xdist_group("slow_imports")
def test_onnx_runs_a_regressor_with_its_error_model_and_splits_on_categories(engine, monkeypatch):
    import onnxruntime

    monkeypatch.setattr("ans_tune.exporting.mixing.mixture_weights", lambda *_: np.full(2, 0.5))
    monkeypatch.setattr("ans_tune.exporting.mixing.fold_counts", lambda *_: [1, 1])
    boosting = {"leaves": 2, "rounds": 3, "columns": 1, "poisson": True}
    space = {"method": ["none", "boosting"], "width": 8, "layers": 1}
    written = study("sales", space=space | {f"boosting.{name}": one for name, one in boosting.items()})
    random = np.random.default_rng(0)
    shop, price = random.integers(12, size=800), random.random(800)
    sales = random.poisson(5 + 50 * (shop % 2) + 5 * price)
    pd.DataFrame({"shop": [f"s{one}" for one in shop], "price": price, "sales": sales}).to_csv(
        "t.csv", index=False
    )
    ans_tune.run(written)
    model = ans_tune.export("s", "model", ensemble=True, onnx=True)
    assert any(len(own.get("sets", ())) > 1 for own in model.module.weights())
    session, inputs = onnxruntime.InferenceSession("model/model.onnx"), model.encode("t.csv")
    for rows in (inputs, inputs[:1]):
        np.testing.assert_allclose(
            session.run(None, {"inputs": rows})[0], model.module(torch.from_numpy(rows)), 1e-4
        )
