import time

import pytest
from rig.command import assert_whole

import ans_tune

SPACE = {
    "method": ["none", "ans"],
    "lr": {"low": 1e-4, "high": 1, "log": True},
    "width": [32, 64],
    "ans.alpha": [0.5, 1, 2],
}
STUDY = {"name": "s", "data": "digits", "search": "random", "trials": 8, "space": SPACE}


def test_a_finished_study_grows_by_the_trial_and_trains_it_to_the_end(workers, store):
    best = ans_tune.run(STUDY).best
    enqueued = ans_tune.enqueue("s", {"lr": 1})
    assert (enqueued.params, enqueued.extended) == (best.params | {"lr": 1.0}, True)
    assert (enqueued.status.state, enqueued.status.budget) == ("stopped", 9)
    assert ans_tune.enqueue("s", {"lr": 1}).status.budget == 9
    assert ans_tune.run(STUDY).state == "finished"
    trials = ans_tune.trials("s")
    assert_whole(trials, 9)
    assert (trials[8].params, trials[8].state) == (enqueued.params, "COMPLETE")


def test_a_stopped_study_tries_it_first_within_its_total(workers):
    workers.stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        ans_tune.run(STUDY | {"trials": 30, "pack": 1})
    enqueued = ans_tune.enqueue("s", {"ans.alpha": 2})
    assert enqueued.params == {"method": "ans", "lr": 0.003, "width": 64, "ans.alpha": 2}
    workers.jobs.clear()
    assert ans_tune.resume("s").finished_trials == 30
    assert enqueued.params.items() <= workers.jobs[0].members[0].settings.items()


def test_a_running_grid_takes_it_up_and_does_not_draw_it_again(workers, monkeypatch):
    monkeypatch.setattr("ans_tune.store.recorder.HEARTBEAT_SECONDS", 0.02)

    def enqueue_once():
        workers.after_report = lambda: time.sleep(0.005)
        ans_tune.enqueue("s", {"seed": 19})

    workers.after_report = enqueue_once
    grid = {"search": "grid", "epochs": 4, "pruning": True, "pack": 1, "trials": 20}
    ans_tune.run(STUDY | grid | {"space": {"seed": list(range(20))}})
    assert ans_tune.status("s").state == "finished"
    trials = ans_tune.trials("s")
    assert_whole(trials, 20)
    assert next(trial for trial in trials if trial.params == {"seed": 19}).state == "COMPLETE"


def test_what_cannot_be_tried_is_refused_with_the_reason(workers):
    best = ans_tune.run(STUDY).best
    for settings, words in [
        ({}, "Say what to try"),
        ({"lr": 2}, "outside the study's space.*fork"),
        ({"layers": 7}, "outside the study's space"),
        ({"widht": 32}, "width"),
        ({"lr": "fast"}, "--set lr"),
        ({"width": [32, 64]}, "one value"),
        ({"method": "none", "ans.alpha": 1}, "one method"),
        (best.params, f"Trial {best.number} .* is COMPLETE"),
    ]:
        with pytest.raises(ans_tune.InputError, match=words):
            ans_tune.enqueue("s", settings)
    assert ans_tune.status("s").state == "finished"


def test_a_functions_conditions_are_filled_in(workers):
    space = {
        "optimizer": ["adamw", "sgd"],
        "momentum": {"low": 0.5, "high": 0.9, "when": {"optimizer": "sgd"}},
    }
    study = {
        "name": "s",
        "objectives": {"loss": "minimize"},
        "trials": 1,
        "space": space | {"x": {"low": 0, "high": 4}},
    }
    ans_tune.run(study | {"function": lambda trial: 1.0})
    params = ans_tune.enqueue("s", {"momentum": 0.625}).params
    assert (params["optimizer"], params["momentum"]) == ("sgd", 0.625)
    assert ans_tune.resume("s").counts["COMPLETE"] == 2
