"""Two drivers that begin one study at once, as two equal `auto` commands do with plans of their own."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ans_tune
from ans_tune.driver import run

STUDY = {"name": "s", "data": "digits", "epochs": 2, "trials": 1}


def test_the_second_is_told_who_holds_the_study(workers, monkeypatch):
    both_found_none, one_has_ended, prepare = threading.Barrier(2), threading.Event(), run.prepare
    monkeypatch.setattr(run, "prepare", lambda database: (both_found_none.wait(60), prepare(database)))
    workers.after_report = lambda: one_has_ended.wait(60)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(ans_tune.run, STUDY | {"epochs": epochs}) for epochs in (2, 3)]
        for one in runs:
            one.add_done_callback(lambda _: one_has_ended.set())
    first, second = sorted(runs, key=lambda one: bool(one.exception()))
    assert first.result().state == "finished"
    with pytest.raises(ans_tune.InputError, match=f"being run by process {os.getpid()}"):
        second.result()
