"""A function that reports its epochs with no `trial.epochs` loop."""

import contextlib
from pathlib import Path

import pytest

import ans_tune

SIX_TRIALS = {"space": {"x": [1, 2, 3, 4, 5, 6]}, "trials": 6, "epochs": 9}


def curve(trial, name="score"):
    return [entry.get(name) for entry in trial.curve]


def test_each_report_is_an_epoch_and_pruning_ends_the_function_there(run):
    def train(trial):
        for epoch in range(1, 10):
            Path(f"reached-{trial.number}").write_text(str(epoch))
            trial.report(loss=1 / epoch)
            with contextlib.suppress(Exception):
                trial.report(score=epoch - trial.number)

    status = run(train, **SIX_TRIALS)
    assert status.counts["PRUNED"] > 1
    for trial in ans_tune.trials("s"):
        epochs = range(1, int(Path(f"reached-{trial.number}").read_text()) + 1)
        assert curve(trial) == [epoch - trial.number for epoch in epochs]
        assert curve(trial, "loss") == [1 / epoch for epoch in epochs]


def test_a_black_box_that_reports_in_parts_is_one_epoch_and_is_not_pruned(run):
    def train(trial):
        for step in range(40):
            trial.report(progress=step)
        trial.report(score=-trial.number)
        trial.report(size=3)

    run(train, pruning={"first_epoch": 1}, **SIX_TRIALS)
    assert {(one.state, one.epochs, one.metrics["size"]) for one in ans_tune.trials("s")} == {
        ("COMPLETE", 1, 3)
    }


@pytest.mark.parametrize(
    ("epochs", "scores"),
    [
        ([0, 1, 2], [0, 1, 2]),
        ([2, 4], [None, 0, None, 1]),
        ([1, 1, 2, 2, 3, 3], [1, 3, 5]),
        ([None] * 6, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_a_function_may_number_its_epochs_and_outlast_the_studys(run, epochs, scores):
    def train(trial):
        for score, epoch in enumerate(epochs):
            trial.report(score=score, **({} if epoch is None else {"epoch": epoch}))
        trial.report(size=3)

    run(train, epochs=4, pruning=False)
    for trial in ans_tune.trials("s"):
        assert (trial.state, curve(trial), trial.metrics["size"]) == ("COMPLETE", scores, 3)
    assert any("more than the study's 4 epochs" in notice for notice in run.notices) == (len(scores) > 4)


@pytest.mark.parametrize("order", ["before", "after", "numbered"])
def test_other_metrics_stay_in_their_own_epoch(run, order):
    def train(trial):
        for epoch in range(1, 5):
            named = {"epoch": epoch} if order == "numbered" else {}
            if order != "before":
                trial.report(score=epoch, **named)
            for step in range(3 if epoch > 1 or not named else 0):
                trial.report(loss=10 * epoch + step, **named)
            if order == "before":
                trial.report(score=epoch)

    run(train, epochs=4, pruning=False)
    for trial in ans_tune.trials("s"):
        assert curve(trial) == [1, 2, 3, 4]
        assert curve(trial, "loss") == [None if order == "numbered" else 12, 22, 32, 42]
