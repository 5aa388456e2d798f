"""A worker's life, called as Tune calls it, and what the driver makes of its failures."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from rig.stand_ins import pretend
from training.packs import job, member

import ans_tune
from ans_tune.cluster import exit_note, trainable
from ans_tune.cluster.resources import Resources
from ans_tune.driver.session import Session
from ans_tune.errors import WorkerSetupError
from ans_tune.jobs import JobUpdate
from ans_tune.training import background

SEEDS = {"name": "s", "data": "digits", "search": "grid", "epochs": 2, "space": {"seed": list(range(8))}}


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setattr(trainable.ray, "get", lambda content: content)
    return object.__new__(trainable.Worker)


def config(number):
    return {"job": trainable.Parcel(job([member("none", number)])), "resources": Resources()}


def test_a_worker_that_comes_up_runs_nothing_until_it_is_given_a_job(worker, monkeypatch):
    begun = []

    def run_job(job, *_):
        begun.append(job.members[0].number)
        yield JobUpdate(finished=True)

    monkeypatch.setattr(background, "run_job", run_job)
    trainer = background.EngineTrainer(None)
    monkeypatch.setattr(trainable.Worker, "_load", lambda self, _: setattr(self, "_trainer", trainer))
    worker.setup(config(1))
    worker.reset_config(config(2))
    while not worker.step()["report"].take().finished:
        pass
    assert begun == [2]


def test_an_error_in_setting_up_is_raised_where_the_driver_can_read_it(worker, monkeypatch):
    def fail(*_):
        raise OSError("libcudnn.so is missing")

    monkeypatch.setattr(trainable.Worker, "_load", fail)
    worker.setup(config(1))
    with pytest.raises(WorkerSetupError, match=r"OSError: libcudnn\.so is missing"):
        worker.step()


def lose_jobs(workers, monkeypatch, cause, count):
    lost, left = Session.lost, iter(range(count))

    def work(job):
        if next(left, None) is not None:
            raise ConnectionError
        yield from pretend(job)

    workers.work = work
    monkeypatch.setattr(Session, "lost", lambda self, ticket, _: lost(self, ticket, cause))


def test_workers_that_cannot_be_set_up_stop_the_study_with_the_cause_and_fail_no_trial(workers, monkeypatch):
    lose_jobs(workers, monkeypatch, WorkerSetupError("OSError: libcudnn.so is missing"), 100)
    notices = []
    with pytest.raises(ans_tune.AnsTuneError, match=r"could not be set up \(OSError: libcudnn"):
        ans_tune.run(SEEDS, on_progress=lambda progress: notices.extend(progress.notices))
    assert notices == []
    assert ans_tune.status("s").counts["FAIL"] == 0


def test_one_cause_of_lost_jobs_is_said_once(workers, monkeypatch):
    lose_jobs(workers, monkeypatch, "AcceleratorError: device-side assert", 3)
    notices = []
    ans_tune.run(SEEDS, on_progress=lambda progress: notices.extend(progress.notices))
    assert sum("device-side assert" in notice for notice in notices) == 1


def test_a_pack_that_ran_out_of_memory_stays_halved_for_later_trials(workers):
    def work(job):
        return (
            iter([JobUpdate(finished=True, error="out of memory", lacked_memory=True)])
            if len(job.members) > 4
            else pretend(job)
        )

    workers.work = work
    ans_tune.run(SEEDS | {"pack": 8, "space": {"seed": list(range(32))}})
    assert sum(len(job.members) > 4 for job in workers.jobs) == 1


def test_the_cause_of_some_trials_failing_is_said_once(workers):
    failure = JobUpdate(finished=True, error="ValueError: odd seed")
    workers.work = lambda job: iter([failure]) if job.members[0].number % 2 else pretend(job)
    notices = []
    ans_tune.run(SEEDS | {"pack": 1}, on_progress=lambda progress: notices.extend(progress.notices))
    assert notices == ["Trial 1 failed: ValueError: odd seed"]


@pytest.mark.parametrize(("on_gpu", "visible"), [(False, ""), (True, "3")])
def test_a_worker_keeps_no_secret_and_sees_a_gpu_only_if_it_has_reserved_one(
    worker, monkeypatch, on_gpu, visible
):
    monkeypatch.setattr(trainable, "trainer_for", lambda *_: None)
    monkeypatch.setattr(trainable.importlib, "import_module", lambda _: None)
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES="3", ANS_TUNE_TOKEN="secret", HF_TOKEN="theirs"):
        worker.setup({"resources": Resources(gpus=float(on_gpu)), "data": trainable.Parcel("rows")})
        seen = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "ANS_TUNE_TOKEN", "HF_TOKEN")]
    assert seen == [visible, None, "theirs"]


def test_a_full_disk_on_a_node_stops_the_study_and_fails_no_trial(workers, monkeypatch):
    lose_jobs(workers, monkeypatch, "OSError: [Errno 28] No space left on device: '/tmp/ray'", 100)
    with pytest.raises(ans_tune.AnsTuneError, match=r"temporary folder is full.*/tmp/ray"):
        ans_tune.run(SEEDS)
    assert ans_tune.status("s").counts["FAIL"] == 0


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("os.fork() or os._exit(0); os.wait(); os._exit(7)", "exit code 7"),
        ("ctypes.string_at(0)", "signal SIGSEGV"),
    ],
)
def test_a_process_notes_how_it_ends(tmp_path, ending, words):
    program = f"""
import ctypes, os
from ans_tune.cluster.exit_note import keep_exit_note
keep_exit_note("note")
{ending}
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode in (7, -11)
    assert words in exit_note.describe((tmp_path / "note").read_text())
