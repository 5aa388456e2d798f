"""The depth process's hand-derived step and its validation by kept units, against its definition under autograd."""

import numpy as np
import pytest
import torch
from training.packs import (
    CPU,
    ROWS,
    assert_same_training,
    job,
    resumed,
    table,
    tensors,
    train,
    varied_members,
)

from ans_tune.jobs import JobTrial
from ans_tune.training.device import DeviceData
from ans_tune.training.fast import depth_masks, examining, paths

EXACT = {"precision": "float64"}


def deep(seeds, **changes):
    """Members that reach different layers in each step, and never the last."""
    members = varied_members("depth", seeds)
    own = {"depth.truncation": 12, "depth.beta": 4.0} | changes
    return [JobTrial(one.number, one.settings | own) for one in members]


def assert_like_autograd(members, data, **options):
    by_hand, plain = (train(members, data, replay=replay, **EXACT, **options) for replay in (True, False))
    assert by_hand.notices == []
    assert_same_training(by_hand, plain, 1e-7)
    return by_hand


@pytest.mark.parametrize(
    ("seeds", "changes"),
    [
        ((0,), {}),
        ((0, 1, 0), {"optimizer": "sgd"}),
        ((5, 5), {"depth.draws": 3, "mixup": 0.4, "label_smoothing": 0.1, "augment": True}),
        ((0, 1), {"depth.draws": 1, "depth.truncation": 2, "bins": 2}),
        ((0, 1), {"depth.alpha": 0.011, "depth.beta": 10_000.0}),
        ((0, 1), {"depth.alpha": 10_000.0, "depth.beta": 0.011, "depth.truncation": 4}),
    ],
)
def test_it_trains_as_autograd_does(data, seeds, changes):
    members = deep(seeds, **changes)
    (learner,) = paths.build_learners(job(members, stack=True, **EXACT), data, [])
    assert learner.replay_gradients
    weights = tensors(assert_like_autograd(members, data, stack=True), 0)
    if not changes:
        assert weights["network.blocks.1.2.running_mean"].any()
        assert not weights["network.blocks.11.2.running_mean"].any()


@pytest.mark.parametrize("stack", [False, True])
def test_it_trains_a_weighted_regression_in_folds_as_autograd_does(stack):
    weights = np.linspace(0.5, 1.5, ROWS)
    data = DeviceData(table(0, weights={"train": weights, "validation": weights}), CPU)
    # Adam would make a full step of a gradient that is mere rounding error.
    assert_like_autograd(deep((0,), optimizer="sgd", lr=1e-3), data, model="tabular", stack=stack)


def test_it_goes_on_from_a_checkpoint_of_the_plain_path(data):
    members = deep((0, 1))
    report = train(members, data, until=1, replay=False, **EXACT)
    report.absorb(train(resumed(members, report), data, stack=True, **EXACT))
    assert_same_training(report, train(members, data, replay=False, **EXACT), 1e-7)


def test_a_wrong_gradient_is_refused_and_autograd_takes_over(monkeypatch):
    data, members = DeviceData(table(), CPU), deep((0,))
    monkeypatch.setattr(depth_masks, "_SIGNS", -depth_masks._SIGNS)
    report = train(members, data)
    assert ["gradients differ" in notice for notice in report.notices] == [True]
    assert_same_training(report, train(members, data, replay=False))


@pytest.mark.parametrize("prior", [(96.0, 0.2), (0.014, 1.1), (0.02, 3.0)])
def test_sticks_that_only_rounding_moves_are_no_cause_for_refusal(prior):
    own = {"depth.alpha": prior[0], "depth.beta": prior[1], "depth.temperature": 0.1, "width": 1, "lr": 1e-4}
    notices = []
    paths.build_learners(job(deep((0,), **own)), DeviceData(table(), CPU), notices)
    assert notices == []


@pytest.mark.parametrize(("model", "classes", "seeds"), [("mlp", 2, (0, 1)), ("tabular", 0, (3,))])
def test_computing_only_the_kept_units_gives_the_same_scores(monkeypatch, model, classes, seeds):
    data = DeviceData(table(classes), CPU)
    work = job(deep(seeds, **{"depth.beta": 1.0}), model, stack=True, **EXACT)
    (learner,) = paths.build_learners(work, data, [])
    list(learner.train_epoch())
    plain, expected = learner.examine_batch, learner.evaluate()
    monkeypatch.setattr(examining, "_LEAST_WORK_OF_A_DRAW", 0)
    examining.choose(learner, data)
    assert learner.examine_batch is not plain
    for rows in (None, 8):
        torch.testing.assert_close(learner.evaluate(rows), expected, rtol=1e-10, atol=1e-10)
