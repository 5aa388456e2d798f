from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from methods import unruly
from training.packs import (
    CPU,
    FOLD_OF_ROW,
    ROWS,
    assert_same_training,
    curve,
    job,
    member,
    resumed,
    table,
    tensors,
    train,
    varied_members,
)

from ans_tune.catalog.methods import METHODS
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Blueprint
from ans_tune.methods.plugins import standing_for
from ans_tune.models.weight_count import count_weights
from ans_tune.training.device import DeviceData
from ans_tune.training.engine import run_job
from ans_tune.training.fast import paths
from ans_tune.training.snapshot import read


def on_cpu(dataset, resident=None):
    return DeviceData(dataset, CPU, resident)


@pytest.mark.parametrize("classes", [2, 0])
def test_each_row_is_predicted_and_scored_by_the_fold_that_held_it_out(classes):
    dataset, one = table(classes, asked=("auc",) if classes else ("mae",)), member("none")
    data = on_cpu(dataset)
    report = train([one], data, model="tabular", stack=True)
    stored = safetensors.numpy.load(report.checkpoints[0].content)["out_of_fold"]
    inputs, labels = dataset.train
    for fold, weights in enumerate(read(report.checkpoints[0]).weights):
        network = NETWORKS["none"](
            Blueprint("tabular", (4,), classes or 1, 1, one.settings, data.table_layout)
        )
        network.load_state_dict(weights)
        outputs = network.predict(torch.from_numpy(inputs[fold == FOLD_OF_ROW]), None)[0].detach()
        expected = (
            outputs.softmax(1)
            if classes
            else torch.stack([outputs[:, 0], weights["log_noise"].exp().expand(len(outputs))], 1)
        )
        np.testing.assert_allclose(stored[fold == FOLD_OF_ROW], expected, atol=1e-6)
    scores = curve(report, 0)[2]
    if classes:
        assert scores["nll"] == pytest.approx(-np.log(stored[np.arange(ROWS), labels]).mean())
        assert scores["auc"] == pytest.approx((stored[labels == 1, 1, None] > stored[labels == 0, 1]).mean())
    else:
        assert scores["rmse"] == pytest.approx(np.sqrt(((stored[:, 0] - labels) ** 2).mean()))
        assert scores["mae"] == pytest.approx(np.abs(stored[:, 0] - labels).mean())


def test_a_fold_learns_nothing_from_the_labels_that_it_is_scored_on():
    dataset = table()
    flipped = dataset.train._replace(labels=dataset.train.labels ^ (FOLD_OF_ROW == 1))
    first, second = (
        read(train([member("none")], on_cpu(one), stack=True).checkpoints[0]).weights
        for one in (dataset, replace(dataset, train=flipped, validation=flipped))
    )
    same = [torch.equal(a["head.weight"], b["head.weight"]) for a, b in zip(first, second, strict=True)]
    assert same == [False, True, False]


@pytest.mark.parametrize("method", METHODS)
def test_stacked_folds_of_the_table_network_train_as_they_do_in_turn(method):
    members, data = varied_members(method, mixup=0.4), on_cpu(table())
    options = {"model": "tabular", "precision": "float64"}
    stacked = train(members, data, stack=True, **options)
    assert not stacked.notices
    assert_same_training(stacked, train(members, data, **options), 1e-6)


@pytest.mark.parametrize(("method", "stack"), [("dropout", True), ("ans", False)])
def test_the_table_network_replays_to_the_bit(method, stack, monkeypatch):
    monkeypatch.setattr(paths, "_STEPS_TO_REPAY_A_TAPE", 0)
    members, data = [member(method)], on_cpu(table())
    assert all(
        one.replay_gradients for one in paths.build_learners(job(members, "tabular", stack=stack), data, [])
    )
    assert_same_training(
        *(train(members, data, model="tabular", stack=stack, replay=on) for on in (True, False))
    )


@pytest.mark.parametrize("stack", [True, False])
@pytest.mark.parametrize("folds", [FOLD_OF_ROW, None])
def test_the_best_epoch_gives_the_scores_and_the_weights_and_training_resumes_from_the_last(stack, folds):
    dataset = table(folds=folds)
    other = dataset.train._replace(labels=1 - dataset.train.labels)
    data = on_cpu(dataset if folds is not None else replace(dataset, validation=other))
    settings = {"lr": 0.03, "width": 32, "passes": 4}
    options = {"model": "tabular", "epochs": 6, "stack": stack}
    best, last = ([member("none", keep_epoch=keep, **settings)] for keep in ("best", "last"))
    every = curve(train(last, data, until=6, **options), 0)
    epoch = min(every, key=lambda one: every[one]["nll"])
    assert epoch < 4

    whole, at_best = train(best, data, until=6, **options), train(last, data, until=epoch, **options)
    assert curve(whole, 0)[6] == every[epoch] | {"kept_epoch": epoch}
    for name, tensor in tensors(whole, 0).items():
        assert name.startswith("kept.") or torch.equal(tensor, tensors(at_best, 0)[name])

    paused = train(best, data, until=4, **options)
    paused.absorb(train(resumed(best, paused), data, until=5, **options))
    assert_same_training(paused, train(best, data, until=5, **options))


@pytest.mark.parametrize(
    ("classes", "baseline"), [(2, {}), (0, {}), (2, {"mixup": 0.5}), (0, {"mixup": 0.5})]
)
def test_the_label_of_a_row_without_weight_changes_neither_training_nor_scores(classes, baseline):
    weights = np.arange(ROWS) % 2 * 2.0
    dataset = table(classes, weights={"train": weights, "validation": weights})
    spoilt = dataset.train._replace(labels=np.where(weights, dataset.train.labels, 1))
    streamed = on_cpu(replace(dataset, train=spoilt, validation=spoilt), resident=False)
    assert_same_training(
        *(train([member("ans", **baseline)], one, stack=True) for one in (on_cpu(dataset), streamed))
    )


def test_a_job_without_time_still_ends_its_schedule_on_one_step_an_epoch():
    data, members = on_cpu(table()), [member("none", passes=50)]
    hurried = train(members, data, until=3, seconds=0.0, replay=False)
    steps = []
    list(run_job(job(members, until=3, seconds=0.0), data, lambda: steps.append(1)))
    assert list(curve(hurried, 0)) == [1, 2, 3]
    assert len(steps) == 3 * data.fold_count


@pytest.mark.parametrize("method", [unruly.Jitter, unruly.DrawsFromTorch])
def test_the_folds_of_a_plugin_resume_exactly(method):
    members, data = [member("own:Own")], on_cpu(table())
    options = {"model": "tabular", "stack": True}
    with standing_for({"own:Own": method}):
        paused = train(members, data, until=1, **options)
        paused.absorb(train(resumed(members, paused), data, **options))
        assert_same_training(paused, train(members, data, **options))
    assert len(read(paused.checkpoints[0]).weights) == data.fold_count


def test_the_cost_of_a_wide_table_is_that_of_an_mlp():
    settings = member("none", width=128).settings
    table_network, mlp = (count_weights(model, (2000,), 2, settings) for model in ("tabular", "mlp"))
    assert table_network < 1.01 * mlp
