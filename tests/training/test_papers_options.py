"""Gates on channels, MC dropout, several passes and continual learning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from training.packs import (
    CPU,
    assert_same_training,
    curve,
    member,
    patterns,
    resumed,
    tensors,
    train,
    varied_members,
)

from ans_tune.sources.loading import load_dataset
from ans_tune.training.device import DeviceData

EXACT = {"precision": "float64", "epochs": 6}


@pytest.fixture(scope="module")
def tasks():
    return DeviceData(load_dataset(name="digits", path=None, limit=600, tasks=3), CPU)


def test_a_strong_penalty_shuts_gates_on_channels_too():
    members = [
        member("ans", n, **{"ans.alpha": alpha, "ans.channels": True, "lr": 0.05})
        for n, alpha in enumerate([0, 20])
    ]
    report = train(members, patterns(), model="cnn", until=6, epochs=6)
    free, shut = (curve(report, number)[6] for number in range(2))
    assert len(shut["gate_use"]) == 3
    assert shut["gates_open"] == pytest.approx(np.mean(shut["gate_use"]), abs=1e-5)
    assert shut["gates_open"] < free["gates_open"] / 2


def test_mc_dropout_trains_alike_and_predicts_otherwise():
    members = [member("dropout", n, **{"dropout.prediction_draws": draws}) for n, draws in enumerate([0, 8])]
    report = train(members, patterns())
    torch.testing.assert_close(tensors(report, 0), tensors(report, 1))
    assert curve(report, 0)[2]["nll"] != curve(report, 1)[2]["nll"]


def test_passes_at_full_batch_are_as_many_epochs():
    def last(passes, epochs):
        one = member("none", passes=passes, batch_size=70)
        return curve(train([one], patterns(), until=epochs, epochs=epochs, precision="float64"), 0)[epochs][
            "nll"
        ]

    assert last(3, 2) == pytest.approx(last(1, 6))


@pytest.mark.parametrize("method", ["none", "depth"])
def test_tasks_train_alike_stacked_and_resumed(tasks, method):
    members = [
        replace(one, settings=one.settings | {"anchor": 10.0 * one.number}) for one in varied_members(method)
    ]
    plain = train(members, tasks, until=6, **EXACT)
    assert_same_training(train(members, tasks, until=6, stack=True, **EXACT), plain, 1e-6)
    first = train(members, tasks, until=3, **EXACT)
    first.absorb(train(resumed(members, first), tasks, until=6, **EXACT))
    assert_same_training(first, plain)


def test_forgetting_is_as_defined_and_the_anchor_lessens_it(tasks):
    members = [member("none", n, anchor=anchor, width=32, passes=4) for n, anchor in enumerate([0.0, 10.0])]
    report = train(members, tasks, until=6, **EXACT)
    loose, anchored = curve(report, 0), curve(report, 1)
    ends = np.array([loose[epoch]["task_accuracy"] for epoch in (2, 4, 6)])
    assert [entry["task"] for entry in loose.values()] == [1, 1, 2, 2, 3, 3]
    assert loose[6]["forgetting"] == pytest.approx((ends[:2, :2].max(0) - ends[2, :2]).mean())
    assert loose[6]["accuracy"] == pytest.approx(ends[2].mean())
    assert anchored[6]["forgetting"] < loose[6]["forgetting"]
