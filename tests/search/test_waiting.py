"""A user's trial waits at a rung for its verdict, and no curve mixes two runs."""

import contextlib
import math
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from rig.stand_ins import pretend_in_turn, simulate

import ans_tune
from ans_tune.functions.channel import TrialChannel, Verdict
from ans_tune.functions.turns import TurnTrainer
from ans_tune.jobs import Job, JobTrial, JobUpdate
from ans_tune.records import Study
from ans_tune.search.rungs import rungs_of
from ans_tune.spec.reader import read_study
from ans_tune.training.background import BackgroundJob

STUDY = {"name": "s", "objectives": {"loss": "minimize"}, "search": "grid", "epochs": 12, "pruning": True}
GOALS = SimpleNamespace(objectives=("loss",), required=("loss",))
XS = [5, 6, 7, 4, 8, 4.5, 3, 9, 3.5]


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(function, xs=XS, **keys):
    ans_tune.run(STUDY | {"function": function, "space": {"x": xs}} | keys)
    return ans_tune.trials(keys.get("name", "s"))


def next_call():
    with Path("calls").open("a") as file:
        file.write(".")
        return file.tell()


def stateless(trial):
    call = next_call()
    for steps, _ in enumerate(trial.epochs(), 1):
        trial.report(loss=trial.params["x"] / steps, steps=steps, call=call)


def stateful(trial):
    call, state = next_call(), {"steps": 0}
    for _ in trial.epochs(state=state):
        state["steps"] += 1
        trial.report(loss=trial.params["x"] / state["steps"], steps=state["steps"], call=call)


def column(trial, name):
    return [entry.get(name) for entry in trial.curve]


def outcomes(trials):
    return [(trial.params, trial.state, column(trial, "loss")) for trial in trials]


def test_each_trial_is_called_once_and_goes_on_only_if_it_has_a_place(workers):
    trials = run(stateless)
    assert [trial.epochs for trial in trials] == [12, 3, 3, 12, 3, 9, 12, 3, 9]
    assert [trial.state == "PRUNED" for trial in trials] == [trial.epochs < 12 for trial in trials]
    assert [set(column(trial, "call")) for trial in trials] == [{call} for call in range(1, 10)]
    assert max(len(job.members) for job in workers.jobs) > 1


@pytest.mark.parametrize(
    ("function", "reports"), [(stateless, 5), (stateless, 21), (stateful, 5), (stateful, 21)]
)
def test_a_stopped_study_has_the_same_trials_and_mixes_no_runs(workers, function, reports):
    calm = run(function, name="calm", checkpoint_every=0)
    workers.stop_after(reports)
    with pytest.raises((KeyboardInterrupt, ans_tune.AnsTuneError)):
        run(function, checkpoint_every=0)
    assert any(trial.epochs and not trial.finished for trial in ans_tune.trials("s"))
    trials = run(function, checkpoint_every=0)
    assert outcomes(trials) == outcomes(calm)
    assert max(len(set(column(trial, "call"))) for trial in trials) == (2 if function is stateful else 1)


def test_a_second_run_that_ends_sooner_keeps_nothing_of_the_first(workers):
    def shorter_the_second_time(trial):
        call = next_call()
        for epoch in trial.epochs():
            trial.report(loss=call)
            if call > 1 and epoch == 2:
                break

    workers.stop_after(8)
    with contextlib.suppress(KeyboardInterrupt, ans_tune.AnsTuneError):
        run(shorter_the_second_time, [1])
    assert ans_tune.trials("s")[0].epochs > 3
    assert outcomes(run(shorter_the_second_time, [1])) == [({"x": 1}, "COMPLETE", [2, 2])]


@pytest.mark.parametrize("pruning", [{}, {"wait": False}, {"scheduler": "promotion"}])
def test_a_trial_with_no_state_has_one_run_in_its_curve_even_in_an_extended_study(workers, pruning):
    keys = {"xs": [1, 2, 3, 4, 5, 6, 7, 8, 9], "pruning": pruning}
    before = run(stateless, trials=4, **keys)
    trials = run(stateless, trials=9, **keys)
    assert (outcomes(trials[:4]) == outcomes(before)) == ("scheduler" not in pruning)
    for trial in trials:
        assert column(trial, "steps") == list(range(1, trial.epochs + 1))
        assert len(set(column(trial, "call"))) == 1


def test_a_rung_judges_the_latest_score_and_shows_none_where_there_was_none(workers):
    def every_other_epoch(trial):
        for epoch in trial.epochs():
            if epoch % 2 == 0:
                trial.report(loss=trial.params["x"])

    run(every_other_epoch, [1, 2, 3], trials=2)
    trials = run(every_other_epoch, [1, 2, 3], trials=3)
    assert [column(trial, "loss") for trial in trials] == [[None, 1] * 6, [None, 2, None], [None, 3, None]]


def test_a_pruned_trial_stays_pruned_and_a_failed_one_gives_its_place_back(workers):
    def fails_after_the_loop(trial):
        stateless(trial)
        assert trial.params["x"] == 2

    assert [trial.state for trial in run(fails_after_the_loop, [1, 2, 3])] == ["FAIL", "COMPLETE", "PRUNED"]


@pytest.mark.parametrize(("search", "places"), [("random", 4), ("forest", 2)])
def test_a_sampler_that_learns_has_half_as_many_places(search, places):
    space = {"x": {"low": 0.0, "high": 1.0}}
    rung = rungs_of(read_study(STUDY | {"function": "absent:train", "search": search, "space": space}))[3]
    for number in range(14):
        rung.record(number, {"loss": number})
    assert [number for number in range(14) if rung.keeps(number)] == list(range(places))


def test_a_stored_study_keeps_its_scheduler_where_the_file_names_none(workers):
    run(stateful, trials=1, pruning={"scheduler": "promotion"})
    run(stateful, trials=2)
    assert not any(job.waits for job in workers.jobs)


@pytest.mark.parametrize("epoch", [4, None])
def test_a_value_that_is_not_finite_is_not_replaced_by_an_earlier_one(workers, epoch):
    def slows_down(trial):
        for now in trial.epochs():
            trial.report(loss=1, size=2, latency=math.inf if epoch and now >= epoch else 5)
        if not epoch:
            trial.report(latency=math.nan)

    assert run(slows_down, [1])[0].metrics.keys() == {"loss", "size", "seconds"}


def test_enqueued_and_confirmed_settings_are_never_pruned(workers):
    run(stateless, {"low": 1.0, "high": 9.0}, search="random", trials=3)
    ans_tune.enqueue("s", {"x": 9.0})
    assert run(stateless, {"low": 1.0, "high": 9.0}, search="random", trials=4)[-1].state == "COMPLETE"
    assert {one.scores["steps"].mean for one in ans_tune.confirm("s", top=2, seeds=2).finalists} == {12}


def test_the_best_pruned_trial_is_finished_if_the_leader_fails_last():
    spec = read_study(STUDY | {"function": "absent:train", "space": {"x": [1, 3, 2]}})
    study = Study(spec, 3, None, [])

    def work(job):
        for report in pretend_in_turn(
            job,
            lambda settings, _: {"loss": settings["x"], "seconds": 9},
            lambda number: study.trials[number].state == "PRUNED",
        ):
            yield JobUpdate(diverged={0: "a late error"}) if 0 in report.completed else report

    assert [trial.state for trial in simulate(study, 3, work)] == ["FAIL", "PRUNED", "COMPLETE"]


class Asking(TurnTrainer):
    def __init__(self):
        super().__init__(GOALS)
        self.verdicts, self.ended = [], threading.Event()

    def run_trial(self, channel):
        while Verdict.PRUNED not in self.verdicts:
            channel.record({"loss": 1})
            self.verdicts.append(channel.end_epoch())
        self.ended.set()
        return channel.finish()


def test_a_worker_hands_a_question_over_at_once_and_stops_waiting_when_cancelled():
    trainer = Asking()
    running = BackgroundJob(Job((JobTrial(0, {}),), 9, 9, "", rungs=(1, 2), waits=True), trainer)
    assert (running.collect(600).asks, trainer.verdicts) == (0, [])
    running.answer(is_pruned=False)
    assert [result.epoch for result in running.collect(600).results] == [2]
    running.cancel()
    assert trainer.ended.is_set() and trainer.verdicts == [Verdict.GO_ON, Verdict.PRUNED]


def test_a_trial_that_resumes_by_itself_keeps_its_curve_up_to_there():
    member, sent = JobTrial(0, {}, curve=tuple({"loss": n, "seconds": 1} for n in (1, 2, 3))), JobUpdate()
    channel = TrialChannel(GOALS, Job((member,), 9, 9, ""), member, sent.absorb)
    channel.resume(2)
    assert channel.latest["loss"] == 2
    channel.record({"loss": 7})
    channel.end_epoch(epoch=4)
    assert sent.rewound == {0: 2}
    assert [(one.epoch, one.metrics.get("loss")) for one in sent.results] == [(3, None), (4, 7)]
