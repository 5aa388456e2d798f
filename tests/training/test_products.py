"""Products by oneDNN, which these tests choose on any processor and at any size."""

import itertools

import pytest
import torch
from training.packs import CPU, assert_same_training, patterns, resumed, table, train, varied_members

from ans_tune.methods import NETWORKS
from ans_tune.training.device import DeviceData
from ans_tune.training.fast import products


@pytest.fixture
def calls(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("needs another system")
    made, onednn = [], products._onednn
    monkeypatch.setattr(products, "has_quicker_library", lambda: True)
    monkeypatch.setattr(products, "_LEAST_MULTIPLICATIONS", 1)
    monkeypatch.setattr(products, "_LEAST_COLUMNS_AFTER_A_COPY", 1)
    monkeypatch.setattr(products, "_onednn", lambda *matrices: made.append(1) or onednn(*matrices))
    return made


def layouts(*shape):
    """In order, transposed, with gaps between the lines, and one matrix that a whole stack shares."""
    *stack, rows, columns = shape
    yield torch.randn(shape)
    yield torch.randn(*stack, columns, rows).mT
    yield torch.randn(*stack, rows, columns + 3)[..., :columns]
    yield torch.randn(rows, columns).expand(shape)


@pytest.mark.parametrize("by_onednn", [False, True])
@pytest.mark.parametrize("stack", [(), (1,), (3,)])
def test_a_product_is_right_in_every_layout(request, stack, by_onednn):
    calls = request.getfixturevalue("calls") if by_onednn else []
    torch.manual_seed(0)
    outs = list(layouts(*stack, 5, 4))[:3]
    for left, right, out in itertools.product(layouts(*stack, 5, 7), layouts(*stack, 7, 4), outs):
        for added in (None, torch.randn(4), torch.randn(*stack, 5, 1), out):
            kernel = products.bind(out, left, right, added)
            out.normal_()
            expected = left @ right + (0 if added is None else added)
            kernel()
            torch.testing.assert_close(out, expected)
    assert bool(calls) == by_onednn


@pytest.mark.parametrize("method", NETWORKS)
@pytest.mark.parametrize("seeds", [(0,), (5, 5), (0, 1)])
def test_training_and_validation_agree_with_the_plain_path(calls, method, seeds):
    # Adam would make a full step of a gradient that is mere rounding error.
    data, members = patterns(), varied_members(method, seeds, optimizer="sgd")
    plain = train(members, data, stack=True, replay=False)
    assert not calls
    quick = train(members, data, stack=True)
    assert calls
    assert quick.notices == []
    assert_same_training(quick, plain, 1e-4)


def test_where_a_job_ends_changes_no_result_and_float64_is_left_alone(calls):
    data, members = patterns(), varied_members("ans", (0,))
    train(members, data, precision="float64")
    assert not calls
    report = train(members, data, until=1, epochs=30)
    report.absorb(train(resumed(members, report), data, until=30, epochs=30))
    assert_same_training(report, train(members, data, until=30, epochs=30))


def test_a_short_job_rounds_as_a_long_one_where_only_its_draws_make_a_product_large(calls, monkeypatch):
    own = {"depth.draws": 8, "depth.truncation": 2, "width": 32}
    data, members = DeviceData(table(40), CPU), varied_members("depth", (0,), **own)
    monkeypatch.setattr(products, "_LEAST_MULTIPLICATIONS", 8 * 16 * 32 * 40)  # Only the head's reach that.
    train(members, data, until=1, epochs=1)
    assert calls
