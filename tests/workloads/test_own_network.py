import sys
from pathlib import Path

import pytest
from rig.command import curves

import ans_tune
from ans_tune.catalog.methods import METHODS

NETWORK = """
from torch import nn
from my_parts import block

def build(shape, width):
    return nn.Sequential(block(shape[0], width), nn.Dropout(0.1), nn.Flatten(), nn.LazyLinear(12), nn.ReLU())

def stages(layers):
    return [nn.Sequential(nn.Flatten(), nn.Linear(64, 9), nn.Tanh()), nn.Linear(9, 5)]

def broken():
    return nn.Linear(3, 3)
"""
PARTS = """
from torch import nn

def block(channels, width):
    return nn.Sequential(nn.Conv2d(channels, width, 3), nn.BatchNorm2d(width), nn.ReLU())
"""


@pytest.fixture
def study(engine):
    Path("my_net.py").write_text(NETWORK)
    Path("my_parts.py").write_text(PARTS)
    space = {"method": list(METHODS), "width": 4, "depth.truncation": 2}
    data = {"name": "digits", "limit": 300}
    return {"name": "s", "data": data, "model": "my_net:build", "search": "grid", "epochs": 3, "space": space}


@pytest.mark.parametrize("function", ["build", "stages"])
def test_every_method_trains_and_exports_on_a_users_network(study, function):
    path = list(sys.path)
    ans_tune.run(study | {"model": f"my_net:{function}"})
    for trial in ans_tune.trials("s"):
        scores = ans_tune.export("s", "model", trial=trial.number).description["scores"]["validation"]
        assert scores["nll"] == pytest.approx(trial.metrics["nll"], rel=1e-5)
        assert ans_tune.load("model", model=f"my_net:{function}").task == "classification"
    assert sys.path == path


def test_a_network_with_its_own_dropout_resumes_exactly(study, engine):
    study |= {"checkpoint_every": 0, "pack": 1}
    ans_tune.run(study, name="alone")
    engine.stop_after(5)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(study)
    ans_tune.resume("s")
    assert curves(ans_tune.trials("s")) == curves(ans_tune.trials("alone"))


def test_a_changed_network_stops_the_study(study):
    ans_tune.run(study, trials=1)
    Path("my_net.py").write_text(NETWORK.replace("LazyLinear(12)", "LazyLinear(130)"))
    with pytest.raises(ans_tune.InputError, match="model has changed"):
        ans_tune.resume("s", trials=2)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("my_nett:build", "No module named"),
        ("my_net:bild", "no attribute"),
        ("my_net:broken", "fails on inputs"),
    ],
)
def test_an_unfit_network_is_refused_before_anything_is_stored(study, model, cause):
    with pytest.raises(ans_tune.InputError, match=cause):
        ans_tune.run(study | {"model": model})
    assert ans_tune.status() == []


def test_an_export_does_not_load_into_a_network_that_lacks_some_of_its_layers(study):
    Path("two.py").write_text(
        "from torch import nn\n"
        "def long(): return nn.Sequential(nn.Flatten(), nn.Linear(64, 8), nn.ReLU(), nn.Linear(8, 8))\n"
        "def short(): return long()[:3]\n"
    )
    ans_tune.run(study | {"model": "two:long"}, trials=1)
    ans_tune.export("s", "model")
    with pytest.raises(ans_tune.InputError, match="weights"):
        ans_tune.load("model", model="two:short")
