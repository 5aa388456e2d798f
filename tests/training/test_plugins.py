"""A plugin that keeps the rules takes the fast paths, and one that does not still trains correctly."""

import pytest
import torch
from methods import unruly
from training.packs import assert_same_training, job, member, resumed, tensors, train

from ans_tune.methods.plugins import standing_for
from ans_tune.training.fast import paths

OWN = "own:Own"


@pytest.fixture(autouse=True)
def always_taped(monkeypatch):
    monkeypatch.setattr(paths, "_STEPS_TO_REPAY_A_TAPE", 0)


def pack(name, values):
    return [member(OWN, number, **{f"own.{name}": value}) for number, value in enumerate(values)]


@pytest.mark.parametrize(("method", "name"), [(unruly.Jitter, "spread"), (unruly.Averages, "size")])
def test_a_plugin_that_keeps_the_rules_is_stacked_and_replayed(data, method, name):
    members = pack(name, (0.0, 0.4, 0.9))
    with standing_for({OWN: method}):
        (learner,) = paths.build_learners(job(members, stack=True), data, [])
        fast = train(members, data, stack=True, precision="float64")
        plain = train(members, data, replay=False, precision="float64")
    assert learner.stack.size == 3 and learner.replay_gradients
    assert fast.notices == []
    assert_same_training(fast, plain, 1e-8)
    assert not torch.equal(*(tensors(fast, number)["network.head.weight"] for number in (0, 1)))


@pytest.mark.parametrize(
    ("method", "cause"), [*unruly.CAUSES.items(), (unruly.BranchesOnAFloat, "as a Python number")]
)
def test_a_plugin_that_breaks_a_rule_trains_plainly_with_one_notice(data, method, cause):
    members = pack("size", (0.2, 0.4, 0.9))
    with standing_for({OWN: method}):
        alone = [train([one], data, replay=False) for one in members]
        together = train(members, data, stack=True)
    (notice,) = together.notices
    assert f"{OWN} runs without stacks and graphs" in notice and cause in notice
    for expected in alone:
        assert_same_training(together, expected)


@pytest.mark.parametrize("method", [unruly.DrawsFromTorch, unruly.DrawsFromPython, unruly.ReplacesABuffer])
def test_a_plugin_that_breaks_a_rule_resumes_exactly(data, method):
    members = pack("size", (0.5,))
    with standing_for({OWN: method}):
        in_two = train(members, data, until=1)
        in_two.absorb(train(resumed(members, in_two), data))
        assert_same_training(in_two, train(members, data))
