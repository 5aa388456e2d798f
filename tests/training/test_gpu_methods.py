"""The baselines and plugins in CUDA graphs, on a real GPU or the simulated one."""

import numpy as np
import pytest
import torch
from methods import unruly
from training.packs import assert_same_training, job, member, patterns, table, train

from ans_tune.methods.plugins import standing_for
from ans_tune.training.device import DeviceData
from ans_tune.training.fast import paths

pytestmark = pytest.mark.usefixtures("gpu")
OWN = "own:Own"


@pytest.fixture(scope="module")
def data(gpu):
    return patterns(38, torch.device("cuda"))


def assert_graphs_train_like_the_plain_path(members, data, **options):
    (learner,) = paths.build_learners(job(members, precision="float64", **options), data, [])
    assert learner.replay and learner.stack.size == len(members)
    fast = train(members, data, precision="float64", **options)
    plain = train(members, data, precision="float64", replay=False, **options | {"stack": False})
    assert_same_training(fast, plain, 1e-6)


@pytest.mark.parametrize(("method", "model", "count"), [("ans", "mlp", 2), ("depth", "cnn", 1)])
def test_baselines_train_in_a_graph_like_the_plain_path(data, method, model, count):
    members = [
        member(method, n, seed=n, label_smoothing=0.1 * n, mixup=0.5 * n, focal=1.5 * n)
        for n in range(1, count + 1)
    ]
    assert_graphs_train_like_the_plain_path(members, data, model=model, stack=True)


@pytest.mark.parametrize(("method", "stack"), [("dropout", True), ("none", False)])
def test_weighted_folds_of_the_table_network_train_in_graphs_like_the_plain_path(method, stack):
    weights = np.linspace(0, 2, table().train.rows)
    data = DeviceData(table(weights={"train": weights, "validation": weights}), torch.device("cuda"))
    members, options = [member(method, keep_epoch="best")], {"model": "tabular", "precision": "float64"}
    learners = paths.build_learners(job(members, stack=stack, **options), data, [])
    assert [bool(one.replay) for one in learners] == [True] * (1 if stack else data.fold_count)
    fast = train(members, data, stack=stack, **options)
    assert_same_training(fast, train(members, data, replay=False, **options), 1e-6)


def test_baselines_train_in_mixed_precision(data):
    members = [member("none", n, label_smoothing=0.1, mixup=0.2 + n, focal=0.5) for n in range(2)]
    report = train(members, data, stack=True)
    assert (report.notices, report.diverged, len(report.results)) == ([], {}, 4)


def test_a_plugin_that_keeps_the_rules_is_stacked_in_a_graph(data):
    members = [member(OWN, n, **{"own.spread": 0.3 * n, "own.charge": 0.1}) for n in range(2)]
    with standing_for({OWN: unruly.Jitter}):
        assert_graphs_train_like_the_plain_path(members, data, stack=True)


@pytest.mark.parametrize("method", [unruly.DrawsFromTorch, unruly.ReadsAValue])
def test_a_plugin_that_breaks_a_rule_is_not_captured_and_takes_its_turn_alone(data, method):
    members = [member(OWN, n, seed=n) for n in range(2)]
    with standing_for({OWN: method}):
        assert not any(one.replay for one in paths.build_learners(job(members, stack=True), data, []))
        together = train(members, data, stack=True, precision="float64")
        assert_same_training(together, train(members[:1], data, precision="float64"), 1e-9)
    assert unruly.CAUSES[method] in together.notices[0]
