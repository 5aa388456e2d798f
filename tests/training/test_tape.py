import pytest
import torch
from training.packs import assert_same_training, job, patterns, train, varied_members

from ans_tune.methods import NETWORKS
from ans_tune.training.fast import paths, tape


@pytest.mark.parametrize("method", NETWORKS)
@pytest.mark.parametrize(
    ("stack", "seeds", "precision", "settings"),
    [
        (False, (0,), "float32", {"augment": True}),
        (False, (0,), "float64", {"optimizer": "sgd", "batch_size": 6}),
        (True, (0, 1, 0), "float32", {"augment": "crop", "batch_size": 6}),
        (True, (5, 5), "float64", {}),
    ],
)
def test_a_replayed_step_equals_the_plain_one_to_the_bit(
    monkeypatch, method, stack, seeds, precision, settings
):
    members, options = varied_members(method, seeds, **settings), {"stack": stack, "precision": precision}
    data = patterns(resident=not stack)
    plain = train(members, data, **options)
    monkeypatch.setattr(paths, "_STEPS_TO_REPAY_A_TAPE", 0)
    (learner,) = paths.build_learners(job(members, **options), data, [])
    assert bool(learner.replay_gradients) == (method != "depth")
    replayed = train(members, data, **options)
    assert replayed.notices == []
    assert_same_training(replayed, plain)


def test_a_replay_sees_new_values_and_reuses_no_buffer_too_early():
    values, total = torch.arange(4.0), torch.zeros(4)

    def function():
        doubled = values * 2
        reversed_view = (doubled + 1).view(2, 2).T
        total.add_((doubled * 3 - reversed_view.flatten()).exp().log() + doubled)

    replay = tape.record(function)
    values += 1
    total.zero_()
    function()
    expected = total.clone()
    total.zero_()
    replay()
    assert torch.equal(total, expected)


@pytest.mark.parametrize("read", [torch.Tensor.item, torch.nonzero])
def test_a_function_that_reads_a_value_is_refused(read):
    with pytest.raises(tape.UnrecordableError):
        tape.record(lambda: read(torch.ones(1)))
