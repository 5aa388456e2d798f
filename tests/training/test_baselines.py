"""Label smoothing, mixup and focal loss, against torch's own loss and plainly written ones."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch.nn import functional
from training.packs import assert_same_training, curve, job, member, resumed, tensors, train, varied_members

from ans_tune.catalog.methods import BASELINES
from ans_tune.jobs import JobTrial
from ans_tune.methods import NETWORKS
from ans_tune.methods.baselines import Baselines
from ans_tune.training.device import Arithmetic
from ans_tune.training.fast import paths
from ans_tune.training.fast.plugin_rules import made_up_data
from ans_tune.training.learner import build_network
from ans_tune.training.losses import step_noise_size, training_losses

every_method = pytest.mark.parametrize("method", NETWORKS)


def one_step(data, **settings):
    """A network, a minibatch, and the three figures of a step on it."""
    network = build_network(
        member("none", **settings), "mlp", data, Arithmetic.choose(data.device, "float64")
    )
    inputs, labels = data.standardise(data.inputs[:16], torch.float64), data.labels[:16]
    noise = torch.rand(step_noise_size(network, 16), generator=torch.Generator().manual_seed(3)).double()
    return network, inputs, labels, noise, training_losses(network, inputs, labels, noise)


def share_of(alpha, noise):
    rows = torch.tensor([1.0, 0.0], dtype=torch.float64)
    return Baselines({"mixup": alpha}).mix(rows, rows, noise)[0][0]


def assert_same_loss(network, actual, expected):
    weights = list(network.parameters())
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.autograd.grad(actual, weights), torch.autograd.grad(expected, weights))


def logits(network, inputs):
    return network.predict(inputs, None)[0]


def with_baselines(members):
    return [
        JobTrial(one.number, one.settings | {"label_smoothing": 0.05 * n, "mixup": 0.4 * n, "focal": 0.7 * n})
        for n, one in enumerate(members, 1)
    ]


def test_label_smoothing_is_torchs_and_is_left_out_of_the_reported_loss(data):
    network, inputs, labels, _, (loss, reported, accuracy) = one_step(data, label_smoothing=0.2)
    outputs = logits(network, inputs)
    torch.testing.assert_close(reported, functional.cross_entropy(outputs, labels))
    assert accuracy == (outputs.argmax(1) == labels).double().mean()
    assert_same_loss(network, loss, functional.cross_entropy(outputs, labels, label_smoothing=0.2))


@pytest.mark.parametrize("gamma", [0.5, 3.0])
def test_focal_loss_weighs_each_row_by_its_doubt(data, gamma):
    network, inputs, labels, _, losses = one_step(data, focal=gamma)
    true = logits(network, inputs).softmax(1)[range(16), labels]
    assert_same_loss(network, losses[0], (-((1 - true) ** gamma) * true.log()).mean())


def test_focal_loss_has_a_finite_gradient_at_certainty():
    outputs = torch.tensor([[[200.0, -200.0]]], requires_grad=True)
    loss, *_ = Baselines({"focal": 0.5}).float().classification_fit(outputs, torch.tensor([[1.0, 0.0]]))
    assert torch.autograd.grad(loss, outputs)[0].isfinite().all()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_mixup_blends_the_rows_and_their_losses(data, smoothing):
    network, inputs, labels, noise, losses = one_step(data, mixup=2.0, label_smoothing=smoothing)
    share, partners = share_of(2.0, noise), [15, *range(15)]
    assert 0.05 < share < 0.95
    outputs = logits(network, share * inputs + (1 - share) * inputs[partners])
    own, other = (
        functional.cross_entropy(outputs, one, label_smoothing=smoothing)
        for one in (labels, labels[partners])
    )
    assert_same_loss(network, losses[0], share * own + (1 - share) * other)


def test_mixup_blends_a_regressors_targets():
    network, inputs, targets, noise, losses = one_step(made_up_data((5,), 0), mixup=2.0)
    share, partners = share_of(2.0, noise), [15, *range(15)]
    means = logits(network, share * inputs + (1 - share) * inputs[partners])[:, 0]
    density = torch.distributions.Normal(means, network.log_noise.exp())
    blended = share * targets + (1 - share) * targets[partners]
    assert_same_loss(network, losses[0], -density.log_prob(blended).mean())


@pytest.mark.parametrize("alpha", [0.2, 1.0, 8.0])
def test_mixups_share_is_beta_distributed(alpha):
    noise = torch.from_numpy(np.random.default_rng(0).random((20_000, 18)))
    shares = torch.vmap(lambda own: share_of(alpha, own))(noise)
    assert stats.kstest(shares, stats.beta(alpha, alpha).cdf).statistic < 0.012


@every_method
def test_at_zero_the_baselines_are_no_part_of_the_step(data, method):
    at_zero = member(method, augment=True)
    unaware = JobTrial(0, {name: value for name, value in at_zero.settings.items() if name not in BASELINES})
    (learner,) = paths.build_learners(job([at_zero]), data, [])
    assert learner.stack.network.baselines is None
    assert_same_training(train([at_zero], data), train([unaware], data))


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_changes_the_weights_and_adds_none(data, name):
    plain, own = (tensors(train([member("ans", **one)], data), 0) for one in ({}, {name: 0.3}))
    assert plain.keys() == own.keys()
    assert not torch.equal(plain["network.head.weight"], own["network.head.weight"])


@every_method
def test_a_stack_with_baselines_trains_like_plain_networks(data, method):
    members = with_baselines(varied_members(method, augment=True))
    (learner,) = paths.build_learners(job(members, stack=True), data, [])
    assert learner.stack.size == 3
    stacked, plain = (train(members, data, stack=s, precision="float64") for s in (True, False))
    assert_same_training(stacked, plain, 1e-8)


def test_a_trials_result_does_not_depend_on_its_pack_mates(data):
    own = [member("dropout", 0), member("dropout", 1, lr=0.1), member("dropout", 2, mixup=0.4)]
    first, second = (
        train([*own, member("dropout", 3, mixup=alpha), member("dropout", 4, **last)], data, stack=True)
        for alpha, last in ((0.1, {"focal": 2.0}), (9.0, {"mixup": 1.0, "label_smoothing": 0.1}))
    )
    assert [curve(first, number) for number in range(3)] == [curve(second, number) for number in range(3)]
    assert_same_training(first, train(own[:2], data, stack=True))


@pytest.mark.parametrize("stack", [False, True])
def test_baselines_replay_and_resume_to_the_bit(data, monkeypatch, stack):
    members = with_baselines(varied_members("ans", (0, 1)))
    plain = train(members, data, stack=stack)
    monkeypatch.setattr(paths, "_STEPS_TO_REPAY_A_TAPE", 0)
    assert all(one.replay_gradients for one in paths.build_learners(job(members, stack=stack), data, []))
    in_two = train(members, data, stack=stack, until=1)
    in_two.absorb(train(resumed(members, in_two), data, stack=stack))
    assert_same_training(in_two, plain)
