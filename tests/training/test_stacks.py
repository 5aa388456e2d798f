from functools import partial

import pytest
import torch
from training.packs import assert_same_training, job, member, resumed, tensors, train, varied_members

from ans_tune.jobs import JobTrial
from ans_tune.methods import NETWORKS, depth
from ans_tune.methods.none import PlainNetwork
from ans_tune.training.fast.paths import build_learners

every_method = pytest.mark.parametrize("method", NETWORKS)


@every_method
@pytest.mark.parametrize(
    ("model", "optimizer", "seeds"),
    [
        ("mlp", "adamw", (0, 1, 0)),
        ("mlp", "sgd", (5, 5, 5)),
        ("cnn", "sgd", (0, 1, 0)),
        ("cnn", "adamw", (5, 5)),
    ],
)
def test_a_stack_trains_like_plain_networks(data, method, model, optimizer, seeds):
    members = varied_members(method, seeds, optimizer=optimizer, augment=True)
    stacked, plain = (train(members, data, model=model, stack=s, precision="float64") for s in (True, False))
    assert stacked.notices == []
    assert_same_training(stacked, plain, 1e-8)


@every_method
@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_a_diverging_member_harms_no_pack_mate(data, method, model):
    healthy = varied_members(method, **{"depth.truncation": 16, "depth.draws": 1})
    reckless = JobTrial(1, healthy[1].settings | {"lr": 1e30, "depth.structure_lr": 1e30})
    mixed = train([healthy[0], reckless, healthy[2]], data, model=model, stack=True)
    expected = train(healthy, data, model=model, stack=True)
    del expected.checkpoints[1]
    assert list(mixed.diverged) == [1]
    assert 1 not in mixed.checkpoints
    assert_same_training(mixed, expected)


@every_method
def test_members_may_leave_and_join_stacks_between_rungs(data, method):
    members, exact = varied_members(method), {"precision": "float64", "epochs": 4}
    report = train(members, data, until=1, stack=True, **exact)
    report.absorb(train(resumed(members, report), data, until=2, **exact))
    report.absorb(train(resumed(members[::-1], report), data, until=3, stack=True, **exact))
    assert_same_training(report, train(members, data, until=3, **exact), 1e-8)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
@pytest.mark.parametrize("stack", [False, True])
def test_skipping_inactive_layers_trains_like_running_them_masked(data, monkeypatch, model, stack):
    members = varied_members("depth", (0, 1), **{"depth.truncation": 12})
    members = [JobTrial(one.number, one.settings | {"depth.beta": 4.0}) for one in members]
    options = {"model": model, "stack": stack, "precision": "float64", "replay": False}
    skipping = train(members, data, **options)
    weights = tensors(skipping, 0)
    assert weights["network.blocks.1.2.running_mean"].any()
    assert not weights["network.blocks.11.2.running_mean"].any()
    monkeypatch.setattr(depth, "_reads_are_free", lambda _: False)
    assert_same_training(skipping, train(members, data, **options))


def test_only_members_of_one_shape_and_epoch_share_a_stack(data):
    ahead = [member("ans", 4)]
    members = [member("ans", 0), member("none", 1), member("ans", 2, lr=0.1), member("ans", 3, width=7)]
    members += resumed(ahead, train(ahead, data, until=1))
    learners = build_learners(job(members, stack=True), data, [])
    assert [[one.number for one in learner.members] for learner in learners] == [[0, 2], [1], [3], [4]]


def test_a_model_that_cannot_be_stacked_runs_plainly_with_a_notice(data, monkeypatch):
    members = varied_members("none")
    expected = train(members, data)
    forward = PlainNetwork.forward

    def branching(network, inputs, noise):
        return forward(network, inputs if network.head.bias.sum() < 100 else -inputs, noise)

    monkeypatch.setattr(PlainNetwork, "forward", branching)
    report = train(members, data, stack=True)
    assert len(report.notices) == 1
    assert "cannot be stacked" in report.notices[0]
    assert_same_training(report, expected)


@pytest.mark.parametrize("method", ["ans", "depth"])
def test_members_of_one_shape_share_one_compiled_graph_and_train_as_before(data, monkeypatch, method):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend, fullgraph=True))
    members = varied_members(method)
    compiled, plain = (
        train(members, data, model="cnn", compile=c, precision="float64") for c in (True, False)
    )
    assert (len(graphs), compiled.notices) == (1, [])
    assert_same_training(compiled, plain, 1e-8)


def test_a_model_that_cannot_be_compiled_runs_plainly_with_a_notice(data, monkeypatch):
    def failing_late(function, **_):
        def compiled(*arguments):
            function(*arguments)  # It moves the batch-norm statistics, which must be put back.
            raise RuntimeError("no compiler")

        return compiled

    monkeypatch.setattr(torch, "compile", failing_late)
    members = [member("depth")]
    report = train(members, data, compile=True)
    assert len(report.notices) == 1
    assert "cannot be compiled" in report.notices[0]
    assert_same_training(report, train(members, data, replay=False))
