"""A user's program, written against release 0.1.0 and run on it. Never change it to suit later code."""

import copy
import json
import pickle
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import ans_tune

STORE = "sqlite:///program.db"
STUDY = {
    "name": "gates",
    "data": {"path": "shop.csv", "target": "plan"},
    "search": "grid",
    "epochs": 2,
    "space": {"method": ["none", "ans"], "width": [4, 8], "layers": 1, "lr": [0.01, 0.03]},
}

assert "epochs" in ans_tune.presets("quickstart") and "quickstart" in ans_tune.presets()
assert {"data", "space", "epochs"} <= set(ans_tune.schema()["properties"])
plan = ans_tune.check(STUDY, overrides={"epochs": 3})
assert isinstance(plan, ans_tune.Plan)
assert (plan.name, plan.trials, plan.epochs, plan.search, plan.model) == ("gates", 8, 3, "grid", "mlp")
assert plan.data.train_rows + plan.data.validation_rows + plan.data.test_rows == 120

seen = []
status = ans_tune.run(STUDY, workers=1, storage=STORE, on_progress=seen.append)
assert isinstance(status, ans_tune.Status) and isinstance(seen[0], ans_tune.Progress)
assert (status.state, status.task, status.budget, status.finished_trials) == (
    "finished",
    "classification",
    8,
    8,
)
assert status.objectives == ["accuracy", "ece"] and status.counts["COMPLETE"] == 8
assert status.best.number in [trial.number for trial in status.front]
assert [one.name for one in ans_tune.status(storage=STORE)] == ["gates"]
assert pickle.loads(pickle.dumps(status)) == status and json.dumps(asdict(status))
assert ans_tune.run(STUDY, storage=STORE).epochs == status.epochs == 16

trials = ans_tune.trials("gates", storage=STORE)
assert isinstance(trials[0], ans_tune.Trial) and trials[0].finished
assert set(trials[0].params) == {"method", "width", "layers", "lr"}
assert {"epoch", "accuracy", "ece", "nll", "brier", "train_loss", "seconds"} <= set(trials[0].curve[0])
frame = ans_tune.frame("gates", storage=STORE)
assert frame.set_index("number").loc[status.best.number, "accuracy"] == status.best.metrics["accuracy"]
assert list(ans_tune.frame("gates", curves=True, storage=STORE)["epoch"]) == [1, 2] * 8

heatmap = ans_tune.heatmap("gates", "width", "lr", metric="ece", where={"method": "ans"}, storage=STORE)
assert isinstance(heatmap, ans_tune.Heatmap)
assert sorted((cell.x, cell.y, cell.count) for cell in heatmap.cells) == [
    (width, lr, 1) for width in (4, 8) for lr in (0.01, 0.03)
]
assert (
    len(heatmap.frame()) == len(pd.read_csv(heatmap.save("map.csv"))) == len(heatmap.to_dict()["cells"]) == 4
)
assert heatmap.figure().data
assert ans_tune.report("gates", storage=STORE) == Path("gates.html")

forked = ans_tune.fork("gates", "wider", overrides={"width": [4, 8, 12]}, without=[0], storage=STORE)
assert (forked.budget, forked.finished_trials) == (12, 7)
assert ans_tune.resume("wider", workers=1, storage=STORE).finished_trials == 12

confirmation = ans_tune.confirm("gates", top=1, seeds=2, workers=1, storage=STORE)
assert isinstance(confirmation, ans_tune.Confirmation) and len(confirmation.seeds) == 2
assert confirmation.baseline.settings["method"] == "none" and confirmation.baseline in confirmation.contenders
interval = confirmation.finalists[0].scores["accuracy"]
assert interval.low <= interval.mean <= interval.high

exported = ans_tune.export("gates", "gates-model", trial=status.best.number, storage=STORE)
model = ans_tune.load(exported.folder)
assert isinstance(model, ans_tune.Model)
assert (model.task, model.classes) == ("classification", ["basic", "plus", "pro"])
assert model.description["members"][0]["trial"] == status.best.number
rows = pd.read_csv("shop.csv", dtype=str).iloc[5:9].drop(columns="plan")
with warnings.catch_warnings(action="ignore"):
    predicted, encoded = model.predict(rows), model.encode(rows)
assert list(predicted.columns) == ["prediction", "p_basic", "p_plus", "p_pro"]
assert list(predicted.index) == [5, 6, 7, 8]
assert np.allclose(model.module(torch.from_numpy(encoded)).detach(), predicted.iloc[:, 1:], atol=1e-5)
whole = ans_tune.predict("gates-model", "shop.csv", "predictions.csv", on_note=print)
assert list(whole["prediction"]) == list(pd.read_csv("predictions.csv")["prediction"])
assert np.allclose(whole["p_pro"][5:9], predicted["p_pro"], atol=1e-5)

try:
    ans_tune.status("missing", storage=STORE)
except ans_tune.InputError as error:
    assert isinstance(error, ans_tune.AnsTuneError) and "missing" in str(error)
else:
    raise AssertionError("a study that does not exist has a status")
assert issubclass(ans_tune.Interrupted, KeyboardInterrupt)

gate, depth = ans_tune.AnsGate(6, alpha=2, beta=1), ans_tune.DepthProcess(3, 6, truncation=4, draws=2)
features = gate(depth(torch.ones(5, 3)))
assert features.shape == (2, 5, 6)
(features.sum() + gate.penalty(0.5) + depth.kl()).backward()
assert 0 < copy.deepcopy(depth).depth() < 4
