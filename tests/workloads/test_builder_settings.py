"""`model.NAME` settings of a user's network, and a builder that brings its own head."""

from pathlib import Path

import pytest
from rig.samples import customers

import ans_tune
from ans_tune.errors import InputError

NETWORKS = """
from torch import nn

def build(shape, hidden=4, activation="ReLU", bias=True):
    return nn.Sequential(nn.Linear(shape[0], hidden, bias=bias), getattr(nn, activation)())

def with_head(shape, width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))

def without_head(shape, width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU())
"""


@pytest.fixture(autouse=True)
def project(workers):
    workers.work = None
    Path("nets.py").write_text(NETWORKS)
    customers().to_csv("t.csv", index=False)


def study(space, model="nets:build"):
    return {"name": "s", "data": "t.csv", "model": model, "search": "grid", "epochs": 1, "space": space}


def test_the_values_reach_the_builder_and_the_exported_model():
    space = {
        "method": "ans",
        "model.hidden": {"low": 5, "high": 6},
        "model.activation": "Tanh",
        "model.bias": False,
    }
    ans_tune.run(study(space))
    for trial in ans_tune.trials("s"):
        exported = ans_tune.export("s", f"model{trial.number}", trial=trial.number)
        loaded = ans_tune.load(exported.folder, model="nets:build")
        assert f"out_features={trial.params['model.hidden']}, bias=False" in str(loaded.module)
        assert "Tanh" in str(loaded.module)
        assert loaded.predict("t.csv").equals(exported.predict("t.csv"))
    baseline = ans_tune.confirm("s", top=1, seeds=2).baseline
    assert (baseline.settings["method"], baseline.settings["model.activation"]) == ("none", "Tanh")
    ans_tune.fork("s", "other", overrides={"model.hidden": [9, 6]})
    assert ans_tune.status("other").counts["COMPLETE"] == 1


@pytest.mark.parametrize(
    ("space", "model", "message"),
    [
        ({"model.hiden": 3}, "nets:build", "takes no keyword `hiden`. Did you mean 'hidden'"),
        ({"model.hidden": 3}, "mlp", "for a network of your own"),
        ({"model.width": 3}, "nets:build", "need no `model.`"),
        ({"model.hidden": [[1, 2]]}, "nets:build", "Give a finite number, a word"),
    ],
)
def test_a_setting_that_cannot_reach_a_builder_is_refused(space, model, message):
    with pytest.raises(InputError, match=message):
        ans_tune.check(study(space, model))


def test_check_notes_a_value_at_which_the_builder_fails():
    notices = ans_tune.check(study({"model.activation": ["ReLU", "Rleu", "Tanh"]})).notices
    assert [one.split(" (")[0] for one in notices if "fails" in one] == [
        "The model nets:build fails at model.activation = Rleu"
    ]


@pytest.mark.parametrize(
    ("builder", "width", "noted"),
    [("with_head", 8, True), ("without_head", 8, False), ("without_head", 10, False)],
)
def test_check_notes_a_head(builder, width, noted):
    plan = ans_tune.check(study({"width": width}, f"nets:{builder}") | {"data": "digits"})
    assert any("head of its own" in notice for notice in plan.notices) == noted
