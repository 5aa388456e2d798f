from pathlib import Path

import numpy as np
import pytest
import torch
from rig.samples import customers

import ans_tune
from ans_tune.errors import InputError
from ans_tune.spec.study import StudySpec
from ans_tune.workloads.built_in import load_inputs

NETWORK = """
from torch import nn

def build(width):
    return nn.Sequential(nn.LazyLinear(width), nn.BatchNorm1d(width), nn.Dropout(0.1))
"""


def study(**keys):
    customers(150).assign(shop=[f"s{row * 7 % 12}" for row in range(150)]).to_csv("t.csv", index=False)
    data = {"path": "t.csv", "target": "plan", "folds": 2}
    return {"name": "s", "data": data, "model": "tabular", "search": "grid", "epochs": 2} | keys


@pytest.mark.parametrize(
    ("model", "method"), [("tabular", "ans"), ("tabular", "depth"), ("folded_net:build", "dropout")]
)
def test_each_exported_fold_gives_its_rows_the_scores_that_the_trial_listed(engine, model, method):
    Path("folded_net.py").write_text(NETWORK)
    written = study(model=model, space={"method": method, "width": 8, "batch_size": 16})
    best = ans_tune.run(written).best
    ans_tune.export("s", "model")
    module = ans_tune.load("model", **({} if model == "tabular" else {"model": model})).module
    dataset = load_inputs(StudySpec.model_validate(written)).dataset
    assert bool(dataset.layout.codes) == (model == "tabular")
    true = []
    for fold, member in enumerate(module.members):
        inputs, labels = (torch.from_numpy(array[dataset.folds == fold]) for array in dataset.train)
        outputs = member.network.predict(inputs, member.structure).softmax(-1).mean(0)
        true += outputs[torch.arange(len(labels)), labels].tolist()
    assert -np.log(true).mean() == pytest.approx(best.metrics["nll"], rel=1e-5)


def test_a_fork_to_the_table_network_takes_its_defaults(engine):
    ans_tune.run(study(model="mlp", epochs=1, space={"width": 4}))
    ans_tune.fork("s", "t", overrides={"model": "tabular"})
    assert ans_tune.resume("t").best.metrics["kept_epoch"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": "digits", "model": "tabular"}, "rows of features"),
        (
            {"data": {"name": "digits", "tasks": 2}, "epochs": 2, "space": {"keep_epoch": "best"}},
            "keep_epoch: last",
        ),
        ({"data": "digits", "space": {"sigma": 1}}, "for the model tabular"),
    ],
)
def test_what_could_not_work_is_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        ans_tune.check({"name": "s"} | keys)
