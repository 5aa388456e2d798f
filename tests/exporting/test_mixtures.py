from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from rig.samples import customers

import ans_tune
from ans_tune.exporting.finalist import Finalist
from ans_tune.exporting.mixing import Scored, weighted_mixture
from ans_tune.inference.description import MemberDescription
from ans_tune.inference.prediction_cost import fold_counts
from ans_tune.scoring.mixture_weights import log_loss, mixture_weights
from ans_tune.scoring.predictions import Probabilities
from ans_tune.sources.dataset import Dataset, Split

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


@pytest.mark.parametrize("loss", [log_loss, np.square, np.abs])
def test_a_mixture_is_never_worse_than_its_best_candidate(loss):
    for seed in range(40):
        random = np.random.default_rng(seed)
        count, rows = random.integers(2, 12), random.integers(5, 200)
        spreads, shifts = np.exp(random.normal(0, 1, (count, 1))), random.normal(0, 0.5, (count, 1))
        errors = random.normal(size=rows) + shifts + spreads * random.standard_t(2, (count, rows))
        values = 1 / (1 + np.exp(errors.clip(max=50))) if loss is log_loss else errors
        counted, units = (random.exponential(size=rows), np.arange(rows) // 3) if seed % 2 else (None, None)
        weights = mixture_weights(values, loss, counted, units)
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
        best = np.average(loss(values), 1, counted).min()
        assert np.average(loss(weights @ values), weights=counted) <= best + 1e-12


def test_nor_is_it_when_trials_are_dropped_for_their_cost(monkeypatch):
    monkeypatch.setattr("ans_tune.exporting.mixing.cost_of", lambda _, model, **__: model["cost"])
    for seed in range(30):
        random = np.random.default_rng(seed)
        rows = Split(np.zeros((80, 1)), random.integers(3, size=80))
        dataset, scored = Dataset(rows, rows, rows, 3, np.zeros(1), np.ones(1)), []
        for trial in range(6):
            logits = random.uniform(0.5, 2) * np.eye(3)[rows.labels] + random.normal(size=(80, 3))
            member = MemberDescription(trial=trial, settings={"method": "linear"}, epochs=1)
            models = dict(enumerate([{"cost": random.uniform(0.1, 0.6)}] * 3))
            scored.append(Scored(Finalist(member, models), Probabilities(torch.tensor(logits).softmax(1))))
        chosen, mixed = weighted_mixture(scored, dataset)
        *own, together = (
            float(one.surprises(torch.tensor(rows.labels)).mean())
            for one in [*(one.held_out for one in scored), mixed]
        )
        assert together <= min(own) + 1e-9
        assert len(chosen) == 1 or sum(model["cost"] for one in chosen for model in one.models.values()) <= 1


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


def test_a_discriminant_is_refused_for_a_regression():
    with pytest.raises(ans_tune.InputError, match="`discriminant` is for classes"):
        ans_tune.check(study("income", space={"method": "discriminant"}))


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
        "ans_tune.exporting.mixing.mixture_weights", lambda values, *_: np.full(len(values), 1 / len(values))
    )
    monkeypatch.setattr("ans_tune.exporting.mixing.fold_counts", lambda weights, *_: [1] * len(weights))
    methods = [*SPACE["method"], "discriminant", "neighbours", "kernel"]
    floor = {"method": methods, "discriminant.quadratic": [False, True], "kernel.smooth": True}
    ans_tune.run(study(space=SPACE | floor))
    model = ans_tune.export("s", "model", ensemble=True, onnx=True)
    assert "members of kernel ridge and neighbours store training rows" in Path("model/README.md").read_text()
    inputs = model.encode("t.csv")
    (outputs,) = onnxruntime.InferenceSession("model/model.onnx").run(None, {"inputs": inputs})
    assert len(model.description["members"]) == 8
    np.testing.assert_allclose(outputs, model.module(torch.from_numpy(inputs)), atol=1e-4)
    pd.testing.assert_frame_equal(model.predict("t.csv"), ans_tune.predict("model", "t.csv"))


@pytest.mark.xdist_group("slow_imports")
def test_onnx_runs_a_regressor_with_its_error_model_and_splits_on_categories(engine, monkeypatch):
    import onnxruntime

    monkeypatch.setattr("ans_tune.exporting.mixing.mixture_weights", lambda *_: np.full(4, 0.25))
    monkeypatch.setattr("ans_tune.exporting.mixing.fold_counts", lambda *_: [1] * 4)
    boosting = {"leaves": 2, "rounds": 3, "columns": 1, "poisson": True}
    space = {"method": ["none", "boosting", "neighbours", "kernel"], "width": 8, "layers": 1}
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
