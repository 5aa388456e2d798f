import os
import sys
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app

MANY = {"x": {"low": 0.0, "high": 1.0}}


def test_an_exception_fails_one_trial_and_its_traceback_is_shown(run):
    def train(trial):
        return 1 / (trial.params["x"] - 2)

    assert run(train).counts["COMPLETE"] == 2
    (failed,) = (trial for trial in ans_tune.trials("s") if trial.state == "FAIL")
    assert failed.reason.startswith("ZeroDivisionError: division by zero\nTraceback")
    assert "ans_tune/functions" not in failed.reason
    log = next(Path().glob(f"*.artifacts/*/trial-{failed.number}.log"))
    listed = CliRunner().invoke(app, ["trials", "s"]).stdout
    for text in (listed, "".join(run.notices), ans_tune.report("s").read_text(), log.read_text()):
        assert "return 1 / (trial.params[" in text


def swallows(trial):
    for _ in trial.epochs():
        try:  # noqa: SIM105
            trial.report(score=float("inf"))
        except Exception:
            pass


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda trial: None, "'score' is missing: the trial reported nothing"),
        (lambda trial: {"scroe": 1}, "'score' is missing: the trial reported only 'scroe'"),
        (lambda trial: "0.9", "returned '0.9'. Return a number"),
        (lambda trial: float("nan"), "score is not finite"),
        (swallows, "diverged in epoch 1: score is not finite"),
        (lambda trial: trial.report(score=[1, 2]), "`score` must be one number"),
        (lambda trial: sys.exit(3), "called sys.exit(3)"),
        (lambda trial: list(trial.epochs(step=3)), "`step` cannot be saved: its type, int,"),
        (
            lambda trial: sum(trial.epochs(notes={"a": object()})),
            "`notes.a` cannot be saved: its type is object",
        ),
        (lambda trial: [trial.epochs(), trial.epochs()], "called twice"),
    ],
)
def test_five_trials_that_fail_alike_stop_the_study_with_the_cause(run, function, words):
    with pytest.raises(ans_tune.AnsTuneError) as caught:
        run(function, space=MANY, trials=50)
    assert words in str(caught.value)
    assert ans_tune.status("s").counts["FAIL"] == 5


def test_a_function_that_breaks_later_stops_the_resumed_study_and_is_said_to_have_changed(run):
    Path("helper.py").write_text("def score(x): return x")
    Path("mine.py").write_text(
        "def train(trial):\n    import helper\n    return helper.score(trial.params['x'])"
    )
    run("mine:train", space=MANY, trials=3)
    ans_tune.resume("s", trials=4, on_progress=run.listen)
    assert not run.notices
    Path("helper.py").write_text("def score(x): return missing")
    with pytest.raises(ans_tune.AnsTuneError, match="first trials of this run have all failed alike"):
        ans_tune.resume("s", trials=50, same_scores=True, on_progress=run.listen)
    assert "has changed since the study 's' began" in run.notices[0]
    assert ans_tune.status("s").counts["FAIL"] == 5


def test_what_a_trial_prints_goes_to_its_own_log(run, capfd):
    def train(trial):
        for epoch in trial.epochs():
            print("python", trial.number, epoch)
            os.write(2, b"library\n")
            trial.report(score=1, loss=float("nan"))

    run(train, epochs=4, space={"x": [1, 2]})  # Too few to be pruned.
    assert capfd.readouterr() == ("", "")
    for number in range(2):
        (log,) = Path().glob(f"*.artifacts/*/trial-{number}.log")
        assert log.read_text() == "".join(f"python {number} {epoch}\nlibrary\n" for epoch in range(1, 5))
    assert any(str(log.parent) in notice for notice in run.notices)
    assert any("`loss` is not finite" in notice for notice in run.notices)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def other(trial): pass", "has no attribute 'train'"),
        ("def train(): pass", "must take one argument"),
        ("def train(trial): yield 1", "in place of `yield`"),
        ("import ans_tune\nans_tune.run({'function': 'mine:train'})", 'under `if __name__ == "__main__":`'),
    ],
)
def test_a_function_that_cannot_be_used_is_refused_before_anything_is_stored(run, source, words):
    Path("mine.py").write_text(source)
    with pytest.raises(ans_tune.InputError) as caught:
        run("mine:train")
    assert words in str(caught.value)
    assert ans_tune.status() == []


def test_a_function_that_holds_what_cannot_travel_is_refused(run):
    lock = threading.Lock()
    with pytest.raises(ans_tune.InputError, match=r"cannot be sent to the workers.*lock"):
        run(lambda trial: lock.locked())
