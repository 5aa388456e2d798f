import threading

import pytest
from training.packs import assert_same_training, job, train, varied_members

from ans_tune.jobs import JobUpdate
from ans_tune.training import background
from ans_tune.training.background import BackgroundJob, EngineTrainer


def test_collected_reports_add_up_to_the_job(data):
    members = varied_members("ans")
    running, whole = BackgroundJob(job(members), EngineTrainer(data)), JobUpdate()
    while not whole.finished:
        whole.absorb(running.collect(0.002))
    assert whole.progressed
    assert_same_training(whole, train(members, data))


def test_a_cancelled_job_leaves_its_thread_to_the_next(data):
    threads = []

    class Trainer(EngineTrainer):
        def train(self, *arguments):
            threads.append(threading.current_thread())
            super().train(*arguments)

    running = BackgroundJob(job(varied_members("none"), until=10**6, epochs=10**6), Trainer(data))
    while not running.collect(0.01).progressed:
        pass
    running.cancel()
    assert not running.collect(0).finished
    assert BackgroundJob(job(varied_members("none")), Trainer(data)).collect(120).finished
    assert threads[0] is threads[1]


def test_an_error_that_spoils_the_worker_reaches_the_caller(data, monkeypatch):
    def spoil(*_):
        raise RuntimeError("device-side assert")

    monkeypatch.setattr(background, "run_job", spoil)
    with pytest.raises(RuntimeError, match="device-side assert"):
        BackgroundJob(job(varied_members("none")), EngineTrainer(data)).collect(60)
