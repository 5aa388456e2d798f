import threading

import pytest
from training.packs import assert_same_training, job, train, varied_members

from ans_tune.jobs import Report
from ans_tune.training import background
from ans_tune.training.background import BackgroundJob, EngineTrainer


def test_collected_reports_add_up_to_the_job(data):
    members = varied_members("ans")
    running, whole = BackgroundJob(job(members), EngineTrainer(data)), Report()
    while not whole.finished:
        whole.absorb(running.collect(0.002))
    assert whole.progressed
    assert_same_training(whole, train(members, data))


def test_cancelling_ends_the_thread(data):
    before = set(threading.enumerate())
    running = BackgroundJob(job(varied_members("none"), until=10**6, epochs=10**6), EngineTrainer(data))
    (thread,) = set(threading.enumerate()) - before
    running.cancel()
    thread.join(60)
    assert not thread.is_alive()
    assert not running.collect(0).finished


def test_an_error_that_spoils_the_worker_reaches_the_caller(data, monkeypatch):
    def spoil(*_):
        raise RuntimeError("device-side assert")

    monkeypatch.setattr(background, "run_job", spoil)
    with pytest.raises(RuntimeError, match="device-side assert"):
        BackgroundJob(job(varied_members("none")), EngineTrainer(data)).collect(60)
