"""From a command's output to its epochs."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ans_tune.commands.epochs import Epochs
from ans_tune.commands.reports import Reports
from ans_tune.commands.terminal import as_shown
from ans_tune.commands.values import ValueFinder


def read(chunks, objectives=("acc",), also=(), patterns=None):
    finder = ValueFinder([*objectives, *also], patterns or {})
    reports, epochs = Reports(finder), Epochs(objectives, finder.wanted, 20)
    found = [report for chunk in chunks for report in reports.feed(chunk)] + list(reports.end())
    given_out = [epoch for report in found for epoch in epochs.add(report)] + list(epochs.end())
    return {epoch.number: epoch.values for epoch in given_out}


def curve(text, **options):
    return {number: values["acc"] for number, values in read([text.encode()], **options).items()}


def tqdm(title, postfix):
    return f"\r{title}:  50%|█████     | 5/10 [00:01<00:01,  4.20it/s{postfix and ', '}{postfix}]"


# Each prints epoch `e`, whose value is `v` and follows `old`.
FORMS = [
    lambda e, v, old: f"acc={v}\n",
    lambda e, v, old: f"\x1b[1;32macc\x1b[0m: \x1b[36m{v}\x1b[0m, best_acc: 7, val_acc=8 (best acc=9)\r\n",
    lambda e, v, old: f'{{"epoch": {e - 1}, "acc": {v}, "top5/acc": 3}}\n',
    lambda e, v, old: f"{{'loss': 1, 'acc': np.float64({v}), 'epoch': {e}.0}}\n",
    lambda e, v, old: f"{{'acc': '{v}', 'epoch': '{e / 4}'}}\n",
    lambda e, v, old: f"INFO:root:acc = tensor({v}, device='cuda:0')\nSaved epoch={e}-acc=0.5.ckpt\n",
    lambda e, v, old: f"Epoch {e}/9\n\r1/2 - acc: 0.1\b\b\b\r2/2 - acc: 0.2\b\b\b\r2/2 - acc: {v}\n",
    lambda e, v, old: tqdm("Val", "acc=0.1") + tqdm("Val", "acc=0.2") + f"\nacc={v}\n",
    lambda e, v, old: tqdm("Train", f"acc={old}") + f"acc={v}\n" + tqdm("Train", f"acc={v}"),
    lambda e, v, old: tqdm("Train", "") + f"\r     \racc={v}\n",
    lambda e, v, old: (
        f"{tqdm(f'Epoch {e - 1}', f'acc={old}')}\n{tqdm('Validation', '')}\x1b[A{tqdm(f'Epoch {e - 1}', f'acc={v}')}"
    ),
    lambda e, v, old: f"acc={v}\nNew best! Saving model with acc={v}\n",
    lambda e, v, old: f"best=1 acc={v}\n",
    lambda e, v, old: f"Epoch {e}/9\n-----\ntrain acc: 0.9\nval acc: {v}\n",
    lambda e, v, old: f"acc={v}\nSaving best model, acc={v:.2f}\nacc={v} is the best so far\n",
    lambda e, v, old: f"acc={v} (top 0.2 @ epoch 2)\n",
    lambda e, v, old: tqdm("Val", "acc=0.1") + tqdm("Val", f"acc={v}") + "\r     \r",
    lambda e, v, old: f"[rank0] epoch={e} acc={v}\n[rank1] epoch={e} acc={v}\n",
    lambda e, v, old: f"Epoch {e} step 1 acc=0.5\nEpoch {e} step 2 acc={v}\n",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from(FORMS),
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.just(0.5), min_size=1, max_size=9),
    st.binary(max_size=40),
    st.integers(1, 200),
)
def test_each_epoch_is_read_once_however_it_is_printed_and_divided(form, values, noise, size):
    text = "".join(form(e, v, old) for e, (v, old) in enumerate(zip(values, [0, *values], strict=False), 1))
    printed = b"\xff\xfe" + noise + b"\n" + text.encode()
    epochs = read(printed[start : start + size] for start in range(0, len(printed), size))
    assert {number: own["acc"] for number, own in epochs.items()} == dict(enumerate(values, 1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("acc: 91.5%.", {1: 91.5}),
        ("acc=1,234.5, x=2\nacc=1e-3.\nacc=.5ms", {1: 1234.5, 2: 0.001, 3: 0.5}),
        ("acc: 9/10\nacc: 0,91\nacc: info\nacc=1.2.3\nacc: 10:30\n--acc=3\nacc improved to 1", {}),
        ("epoch=5 acc=1\nepoch=10 acc=2", {5: 1, 10: 2}),
        ("epoch=1 acc=1\nepoch=2 acc=2\nEMA acc=7\nepoch=3 acc=3\nfinal acc=4", {1: 1, 2: 2, 3: 4}),
        ("epoch=1 acc=1\nepoch=2 acc=2\nTest acc: 9", {1: 1, 2: 2}),
        ("Namespace(acc=9)\nepoch=1 acc=1\nepoch=2 acc=2", {1: 1, 2: 2}),
        ("Epoch 1\nEpoch 2\nacc=1\nEpoch 3\nEpoch 4\nacc=2", {2: 1, 4: 2}),
        ("acc=1\nEpoch 1 done\nacc=2\nEpoch 2 done\nacc=3", {1: 1, 2: 2, 3: 3}),
        ("epoch=0\nacc=1\nacc=2", {1: 1, 2: 2}),
        ("epoch: 0\nacc=1\nacc=2", {1: 1, 2: 2}),
        ("epoch=100 acc=1\nepoch=200 acc=2", {1: 1, 2: 2}),
        ("Namespace(epoch=9)\nacc=1\nacc=2", {1: 1, 2: 2}),
        ("acc=1 best epoch=1\nacc=0 best epoch=1", {1: 1, 2: 0}),
        ("epoch=1 acc=1\nepoch=2 acc=2\nepoch=1 acc=3", {1: 1, 2: 2, 3: 3}),
    ],
)
def test_what_counts_as_a_value_and_as_an_epoch(text, expected):
    assert curve(text) == expected


def test_values_that_are_not_finite_are_read():
    first, second = curve('{"acc": NaN}\nacc=-inf').values()
    assert math.isnan(first)
    assert second == -math.inf


def test_other_metrics_count_on_a_reports_line_and_constrained_ones_anywhere():
    printed = b"size=9\nms=1\nacc=1 loss=4 seconds=7\nms=2\nacc=2\nms=3\n"
    assert read([printed], also=["ms"]) == {1: {"ms": 1, "acc": 1, "loss": 4}, 2: {"ms": 3, "acc": 2}}


def test_objectives_may_stand_on_separate_lines_or_in_nested_json():
    printed = b'INFO {"val": {"acc": 1}, "train": {"acc": 9}}\nval loss: 2\n{"val": {"acc": 3}}\n'
    assert read([printed], ["val.acc", "val loss"]) == {
        1: {"val.acc": 1, "train.acc": 9, "val loss": 2, "loss": 2},
        2: {"val.acc": 3},
    }


def test_an_objective_that_is_printed_only_at_the_end_joins_the_last_epoch():
    assert read([b"acc=1\nacc=2\nsize=9\n"], ["acc", "size"]) == {1: {"acc": 1}, 2: {"acc": 2, "size": 9}}


def test_a_pattern_replaces_the_usual_form():
    patterns = {"acc": r"Accuracy (\S+)", "epoch": r"Round (\d+)"}
    assert curve("acc=5\nRound 2 Accuracy 91.5%,\nAccuracy n/a\n", patterns=patterns) == {2: 91.5}


def test_an_epoch_is_given_out_before_the_next_begins():
    finder = ValueFinder(["acc", "ms"], {})
    reports, epochs = Reports(finder), Epochs(["acc"], finder.wanted, 9)

    def given_out(printed):
        return [epoch.number for report in reports.feed(printed) for epoch in epochs.add(report)]

    assert [given_out(line) for line in (b"acc=1\n", b"ms=1\n") * 2] == [[], [1], [], [2]]


def test_a_log_is_shown_as_a_terminal_would_leave_it():
    assert as_shown(b"\x1b[31mred\x1b[0m\r\n\r1%\r99%\n\xff\x1b]0;title\x07") == "red\n99%\n\ufffd"
