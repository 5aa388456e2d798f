"""Each GPU path against eager kernels on the same GPU, real or simulated, whose random streams are its own."""

import pytest
import torch
from training.packs import assert_same_training, curve, job, member, patterns, resumed, train, varied_members

from ans_tune.methods import NETWORKS
from ans_tune.methods.none import PlainNetwork
from ans_tune.training import feed
from ans_tune.training.fast import paths

pytestmark = pytest.mark.usefixtures("gpu")
every_method = pytest.mark.parametrize("method", NETWORKS)
both_models = pytest.mark.parametrize("model", ["mlp", "cnn"])
CUDA = torch.device("cuda")
REAL = torch.cuda.is_available()
# Each simulated kernel passes through Python, so there an epoch has two steps, and a long run is shorter.
ROWS, LONG_RUN = (70, 20) if REAL else (38, 14)


@pytest.fixture(scope="module")
def data(gpu):
    return patterns(ROWS, CUDA)


def assert_trains_like_plain(members, data, model="mlp", **options):
    fast = train(members, data, model=model, precision="float64", **options)
    assert fast.notices == []
    for one in members:
        plain = train([one], patterns(data.rows, CUDA), model=model, precision="float64", replay=False)
        assert_same_training(fast, plain, 1e-6)


@every_method
@pytest.mark.parametrize(
    ("model", "optimizer"), [("mlp", "adamw"), ("cnn", "sgd"), *[("mlp", "sgd"), ("cnn", "adamw")] * REAL]
)
def test_a_graph_trains_like_the_plain_path(data, method, model, optimizer):
    members = [member(method, optimizer=optimizer, augment=True)]
    (learner,) = paths.build_learners(job(members, model, precision="float64"), data, [])
    assert learner.replay is not None
    assert_trains_like_plain(members, data, model)


@both_models
def test_graphs_side_by_side_train_like_the_plain_path(data, model):
    members = [
        member(method, number, seed=number % 3, width=4 + number, batch_size=8 + 2 * number)
        for number, method in enumerate([*NETWORKS] * (2 if REAL else 1))
    ]
    assert_trains_like_plain(members, data, model)


@every_method
@pytest.mark.parametrize("seeds", [(0, 1, 0), (5, 5)])
def test_a_stack_in_a_graph_trains_like_the_plain_path(data, method, seeds):
    assert_trains_like_plain(varied_members(method, seeds), data, stack=True)


@pytest.mark.skipif(not REAL, reason="needs a real GPU: the simulated one has no compiler")
@every_method
def test_a_compiled_graph_trains_like_the_plain_path(data, method):
    assert_trains_like_plain(varied_members(method, (0, 1)), data, "cnn", compile=True)


@pytest.mark.parametrize("stack", [False, True])
def test_streamed_data_train_like_the_plain_path(stack, monkeypatch):
    monkeypatch.setattr(feed, "_MOST_STEPS_PER_BLOCK", 3)  # An epoch then refills its buffers.
    members = varied_members("dropout", augment=True)
    assert_trains_like_plain(members, patterns(70, CUDA, resident=False), stack=stack)


@every_method
def test_a_graph_resumes_from_a_checkpoint(data, method):
    members = [member(method)]
    in_two = train(members, data, until=1, precision="float64")
    in_two.absorb(train(resumed(members, in_two), data, precision="float64"))
    assert_same_training(in_two, train(members, data, precision="float64"), 1e-9)


@every_method
@pytest.mark.parametrize(("model", "stack"), [("mlp", False), ("mlp", True), ("cnn", False)])
def test_every_method_learns_in_mixed_precision(data, method, model, stack):
    members = [member(method, seed, seed=seed, width=16, lr=0.01 if REAL else 0.03) for seed in range(2)]
    report = train(members, data, model=model, stack=stack, until=LONG_RUN, epochs=LONG_RUN)
    assert report.notices == []
    assert all(curve(report, number)[LONG_RUN]["accuracy"] > 0.8 for number in range(2))


def test_a_model_that_cannot_be_captured_runs_plainly_with_a_notice(monkeypatch):
    members, data = [member("none")], patterns(ROWS, CUDA)
    expected = train(members, data, precision="float64")
    forward = PlainNetwork.forward

    def branching(network, inputs, noise):
        return forward(network, inputs if network.head.bias.sum() < 100 else -inputs, noise)

    monkeypatch.setattr(PlainNetwork, "forward", branching)
    report = train(members, data, precision="float64")
    assert len(report.notices) == 1
    assert "cannot be captured" in report.notices[0]
    assert_same_training(report, expected, 1e-9)
