import gc
import warnings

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
    assert learner.replay_gradients
    replayed = train(members, data, **options)
    assert replayed.notices == []
    assert_same_training(replayed, plain)


@pytest.mark.parametrize("method", NETWORKS)
def test_a_finished_job_leaves_no_buffer_to_the_collector(monkeypatch, method):
    monkeypatch.setattr(paths, "_STEPS_TO_REPAY_A_TAPE", 0)
    members, data = varied_members(method, (0, 1)), patterns()
    train(members, data, stack=True)  # A first job imports, which leaves cycles of its own.
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        train(members, data, stack=True)
        gc.collect()
        assert not [type(one) for one in gc.garbage if type(one) in (torch.Tensor, torch.UntypedStorage)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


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


def test_a_constant_is_kept_but_not_one_that_is_changed_or_random():
    values, totals = torch.arange(4.0), torch.zeros(3, 4)

    def function():
        totals[0] = torch.ones_like(values) * 3 + values
        totals[1] = values.new_zeros(4).add_(values) * 2
        totals[2] = torch.rand(4) + 1

    replay = tape.record(function)
    drawn = totals[2].clone()
    values += 1
    replay()
    replay()
    assert totals[:2].tolist() == [[4, 5, 6, 7], [2, 4, 6, 8]]
    assert not torch.equal(totals[2], drawn)


def test_a_function_that_is_called_afresh_may_take_another_course():
    count, total = torch.zeros(()), torch.zeros(())

    def function():
        count.add_(1)
        tape.call_afresh(lambda: total.add_(10) if count > 1 else None)
        total.mul_(2)

    tape.record(function)()
    assert total == 20


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_numpy_stands_in_for_torch_to_the_bit_and_without_warnings(dtype):
    odd = torch.tensor([0, -0.0, 1e38, -1e-38, torch.inf, -torch.inf, torch.nan, 0.1], dtype=dtype)
    first, second, counts = torch.ones(8, 1, dtype=dtype), torch.ones(8, dtype=dtype), torch.arange(8)

    def results():
        both = first * second
        changed = both.clone().add_(0.1).sub_(second).mul_(first).floor_()
        mixed = counts * 0.1, counts + 1, second * counts, second * odd[7].double(), counts.to(dtype)
        exact = first + second, first - 0.3, torch.add(first, second, alpha=3), both * 1e-3
        return [changed, both.relu(), -both, both.reciprocal(), both.T.float(), *mixed, *exact]

    replayed = results()
    replay = tape.record(lambda: torch._foreach_copy_(replayed, results()))
    first[:, 0], second[:] = odd, odd
    with warnings.catch_warnings(action="error"):
        replay()
    torch.testing.assert_close(replayed, results(), rtol=0, atol=0, equal_nan=True)
