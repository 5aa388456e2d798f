import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from rig.samples import bright_patches, customers

import ans_tune
from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.metrics import SCORES
from ans_tune.sources.loading import load_dataset

ALL_METHODS = {"method": list(METHODS), "width": 8, "layers": 2, "depth.truncation": 3, "batch_size": 16}


# These are slow even when narrow, so each is tried on one task and with one method.
LARGE = {"vgg16": ("regression", "ans"), "resnet50": ("classification", "depth")}


@pytest.mark.parametrize(
    ("model", "task"),
    [(model, task) for model in BACKBONES for task in SCORES if model not in LARGE or task in LARGE[model]],
)
def test_an_export_reproduces_its_trials_validation_scores(engine, narrow_backbones, model, task):
    x, y = bright_patches(30 if model in LARGE else 120)
    y = y if task == "classification" else 40 * y + x[:, 0, 0] / 7
    np.savez("a.npz", x=x.reshape(len(x), -1) if BACKBONES[model].needs_features else x, y=y)
    methods = list(LARGE[model][1:] if model in LARGE else METHODS)
    space = ALL_METHODS | {"lr": 1e-4, "method": methods}
    if "depth" not in methods:
        del space["depth.truncation"]
    ans_tune.run(
        {"name": "s", "data": "a.npz", "model": model, "search": "grid", "epochs": 1, "space": space}
    )
    validation = load_dataset(name=None, path="a.npz").validation
    trials = ans_tune.trials("s")
    assert [trial.state for trial in trials] == ["COMPLETE"] * len(methods)
    for trial in trials:
        ans_tune.export("s", "model", trial=trial.number)
        loaded = ans_tune.load("model")
        with torch.no_grad():
            scores = loaded.module.unscaled(validation.inputs).scores(torch.from_numpy(validation.labels))
        assert scores == pytest.approx(
            {name: trial.metrics[name] for name in SCORES[task]}, rel=1e-5, abs=1e-6
        )
        assert scores.items() <= loaded.description["scores"]["validation"].items()


def test_predictions_have_the_scaled_scores_that_the_card_states(engine, monkeypatch):
    # A matrix is scored out of fold, and so differs from its answers for the rows that it was fitted on.
    monkeypatch.setattr("ans_tune.scoring.calibrator._ROWS_PER_CLASS_FOR_A_MATRIX", 10**6)
    table = customers()
    Path("data").mkdir()
    table[:200].to_csv("data/train.csv", index=False)
    table[200:].to_csv("data/val.csv", index=False)
    ans_tune.run({"name": "s", "data": "data", "search": "grid", "epochs": 8, "space": ALL_METHODS})
    model = ans_tune.export("s", "model", ensemble=True)
    predicted, stated = model.predict(table[200:]), model.description["scores"]["validation"]
    true = [predicted.loc[row, f"p_{plan}"] for row, plan in table["plan"][200:].items()]
    assert -np.log(true).mean() == pytest.approx(stated["nll_scaled"])
    assert stated["nll_scaled"] < stated["nll"]
    assert (predicted["prediction"] == table["plan"][200:]).mean() == pytest.approx(stated["accuracy"])
    assert f"{stated['ece_scaled']:.4f}" in Path("model/README.md").read_text()


@pytest.mark.parametrize("target", ["plan", "income"])
@pytest.mark.xdist_group("slow_imports")
def test_onnx_gives_the_same_predictions(engine, target):
    customers().to_csv("t.csv", index=False)
    data, space = (
        {"path": "t.csv", "target": target},
        ALL_METHODS | {"method": "depth", "depth.truncation": 2, "bins": 4},
    )
    ans_tune.run({"name": "s", "data": data, "epochs": 2, "space": space})
    model = ans_tune.export("s", "model", onnx=True)
    (outputs,) = onnxruntime.InferenceSession("model/model.onnx").run(None, {"inputs": model.encode("t.csv")})
    expected = model.predict("t.csv").to_numpy()[:, -outputs.shape[1] :].astype(float)
    np.testing.assert_allclose(outputs, expected, rtol=1e-4, atol=1e-6)


def test_one_line_loads_a_model_with_no_database_and_no_ray(exported):
    expected = exported().predict("t.csv")["prediction"].tolist()
    Path("ans-tune.db").unlink()
    program = (
        "import sys; sys.modules.update(ray=None, sqlalchemy=None, optuna=None); import ans_tune;"
        "print(*ans_tune.load('model').predict('t.csv')['prediction'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == expected


def test_export_takes_the_best_trial_or_says_that_none_meets_the_rule(exported):
    study = {"search": "grid", "space": {"lr": [1e-5, 0.03, 1e-3], "width": 8}}
    assert exported(**study).description["members"][0]["trial"] == ans_tune.status("s").best.number == 1
    with pytest.raises(ans_tune.InputError, match=r"meets the rule for the best: .* ECE at most 0"):
        exported(name="capped", select={"max_ece": 0.0}, **study)


def test_an_export_never_replaces_other_files_or_uses_changed_data(exported):
    exported()
    Path("mine").mkdir()
    Path("mine/README.md").write_text("my notes")
    with pytest.raises(ans_tune.InputError, match="holds other files"):
        ans_tune.export("s", "mine")
    customers(290).to_csv("t.csv", index=False)
    with pytest.raises(ans_tune.InputError, match="run on something else"):
        ans_tune.export("s", "model")
    assert Path("mine/README.md").read_text() == "my notes"
    assert ans_tune.load("model").classes == ["basic", "plus", "pro"]


def test_a_damaged_or_newer_model_is_refused(exported):
    exported()
    description = json.loads(Path("model/model.json").read_text())
    for change, cause in (
        ({"version": 99}, "newer ans-tune"),
        ({"scaling": -1}, "no description of an ans-tune model"),
        ({"weights_sha256": "0"}, "is damaged"),
        ({"model": "os:abort"}, "If you trust that"),
    ):
        Path("model/model.json").write_text(json.dumps(description | change))
        with pytest.raises(ans_tune.InputError, match=cause):
            ans_tune.load("model")


def test_inputs_given_as_a_frame_keep_their_names(engine):
    table = customers()
    inputs = table[["age", "income", "region"]]
    ans_tune.run({"name": "s", "data": (inputs, table["plan"]), "trials": 1, "epochs": 1})
    model = ans_tune.export("s", "model")
    assert model.predict(inputs.iloc[:, ::-1]).equals(model.predict(inputs))
