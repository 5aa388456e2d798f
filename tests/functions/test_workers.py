"""Where a user's code runs, and when its worker is replaced."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from rig.stand_ins import pretend
from training.packs import job, member, patterns

import ans_tune
from ans_tune.jobs import JobUpdate
from ans_tune.training import memory_watch
from ans_tune.training.background import EngineTrainer
from ans_tune.usercode import importing
from ans_tune.usercode.directory import enter_directory

MB = 2**20
NETWORK = b"""
import pathlib, torch
def build():
    pathlib.Path("here").touch()
    if pathlib.Path(__file__).with_name("beside").read_text() == "too large": raise MemoryError
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 4))
"""


def calls():
    return Path("calls").read_text()


def test_every_call_begins_in_the_drivers_directory(run, monkeypatch):
    def wander(trial):
        Path(f"trial{trial.number}").mkdir()
        os.chdir(f"trial{trial.number}")
        return 1

    monkeypatch.chdir(home := Path.cwd())
    run(wander)
    assert sorted(path.name for path in home.glob("trial*")) == ["trial0", "trial1", "trial2"]


@pytest.mark.parametrize("has_home", [True, False])
def test_a_node_without_that_directory_keeps_to_a_lasting_one_and_says_which(tmp_path, monkeypatch, has_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path) if has_home else os.devnull)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (notice,) = enter_directory(missing := str(tmp_path / "missing"))
    assert Path.cwd().is_relative_to(tmp_path) and f"runs in {Path.cwd()} there" in notice
    assert enter_directory(missing) == [notice]


@pytest.mark.parametrize("beside", ["fits", "too large"])
def test_a_network_has_that_directory_and_its_neighbours_and_is_watched_too(tmp_path, monkeypatch, beside):
    monkeypatch.chdir("/")
    monkeypatch.delitem(sys.modules, "neighbourly", raising=False)
    (folder := tmp_path / "code").mkdir()
    (folder / "neighbourly.py").write_bytes(NETWORK)
    (folder / "beside").write_text(beside)
    own = job([member("none")], "neighbourly:build", code=(("neighbourly.py", NETWORK),))
    report = JobUpdate()
    EngineTrainer(patterns()).train(
        replace(own, directory=str(tmp_path), folder=str(folder)), report.absorb, lambda: None
    )
    importing.use_folder("")
    assert (tmp_path / "here").exists() and report.finished
    expected = (None, {}, False) if beside == "fits" else ("out of memory", {0: False}, True)
    assert (report.error, report.out_of_memory, report.retires) == expected


@pytest.mark.parametrize(
    "error", [MemoryError(), torch.OutOfMemoryError("CUDA"), OSError(12, "Cannot allocate")]
)
def test_a_trial_that_runs_out_of_memory_is_tried_once_more_before_any_other(run, monkeypatch, error):
    def train(trial):
        with Path("calls").open("a") as file:
            file.write(str(trial.number))
        if trial.number == 2 or Path("calls").read_text() == "01":
            raise error
        return 1

    monkeypatch.setattr(memory_watch, "_held_bytes", lambda: 500 * MB)
    run(train, space={"x": [1, 2, 3, 4]}, search="grid")
    assert calls() == "011223"
    trials = ans_tune.trials("s")
    assert [trial.state for trial in trials] == ["COMPLETE", "COMPLETE", "FAIL", "COMPLETE"]
    assert trials[2].reason.startswith(type(error).__name__)


@pytest.mark.parametrize(
    ("held", "replaced_after"),
    [
        (range(500, 1800, 100), [6]),
        ([3000] * 10, []),  # A data set that the first call has loaded.
        ([20_000, 21_000, 20_500, 26_000], [3]),
    ],
)
def test_a_worker_is_replaced_once_it_has_grown(monkeypatch, held, replaced_after):
    watch, reports = memory_watch.MemoryWatch(), []
    monkeypatch.setattr(memory_watch.gc, "collect", lambda: None)
    for size in held:
        monkeypatch.setattr(memory_watch, "_held_bytes", lambda size=size: size * MB)
        watch.review(report := JobUpdate(), None)
        reports.append(report)
    assert [index for index, report in enumerate(reports) if report.retires] == replaced_after


def test_a_second_try_on_a_worker_that_others_have_filled_does_not_count(workers):
    excuses = iter([False, True])

    def work(job):
        if (is_excused := next(excuses, None)) is None:
            return pretend(job)
        return iter(
            [JobUpdate(finished=True, error="out of memory", out_of_memory={0: is_excused}, retires=True)]
        )

    workers.work = work
    assert ans_tune.run({"name": "s", "data": "digits", "trials": 1, "epochs": 1}).counts["COMPLETE"] == 1
