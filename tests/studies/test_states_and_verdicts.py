"""A study's state, and a verdict that outlives what it rests on."""

from dataclasses import replace

import pytest
from rig.printed import printed_json

import ans_tune
from ans_tune.cli.views import counts_line, headline
from ans_tune.jobs import divergence
from ans_tune.records import CodeSummary, Study, TimeBudget, Trial
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.pages.report import write_report
from ans_tune.search.confirmation import Basis, choose_entrants, conclude, recall
from ans_tune.search.ranking import summarise
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.lease import Lease
from ans_tune.store.reading import get_entry
from ans_tune.store.tables import studies

DATA = DataSummary([4], 2, 800, 200, 1000, "")
SPACE = {"method": ["none", "dropout"], "dropout.rate": 0.1, "lr": [0.001, 0.01, 0.1]}
SEEDS = [1, 2, 3]


def trial(number, method="none", lr=0.01, accuracy=0.9, state="COMPLETE"):
    scores = {"accuracy": accuracy, "ece": 0.05, "nll": 1 - accuracy, "brier": 0.1, "auc": accuracy}
    return Trial(number, state, {"method": method, "lr": lr}, *((1, scores) if state == "COMPLETE" else ()))


def study_of(trials, budget=None, **keys):
    spec = read_study({"name": "s", "data": "digits", "epochs": 1, "space": SPACE} | keys)
    return Study(spec, budget or len(trials), DATA, trials)


@pytest.mark.parametrize(
    ("states", "budget", "changes", "words"),
    [
        ("CF", 2, {}, "finished, 2 of 2 trials"),
        ("FF", 2, {}, "failed, 2 of 2 trials"),
        ("F" * 12 + "W", 40, {}, "failed, 12 of 40 trials"),
        ("FW", 2, {}, "stopped, 1 of 2 trials"),
        ("FF", 4, {"driver": "me"}, "running (me), 2 of 4 trials"),
        ("CW", 2, {"lost": True}, "stopped, driver lost, 1 of 2 trials"),
        ("CW", 2, {"out_of_time": True}, "time limit reached, 1 of 2 trials"),
        ("CC", 2, {"time": TimeBudget(30, 76)}, "stopped, 2 trials in 76 s, past its 30 s"),
        ("CCW", 44, {"time": TimeBudget(60, 58, shipped=True)}, "finished, 2 trials in 58 s ("),
        ("CC", 2, {"time": TimeBudget(60, 20)}, "stopped, 2 trials in 20 s of 60 s"),
        ("CC", 2, {"time": TimeBudget(60, 20), "driver": "me"}, "running (me), 2 trials in 20 s of 60 s"),
    ],
)
def test_the_state_and_the_progress(states, budget, changes, words):
    names = {"C": "COMPLETE", "F": "FAIL", "W": "WAITING"}
    trials = [trial(number, state=names[letter]) for number, letter in enumerate(states)]
    status = summarise(replace(study_of(trials, budget), **changes))
    assert words in headline(status)
    assert bool(status.error) == (status.state == "failed")


def test_only_the_run_that_its_time_limit_ended_says_so(workers, tmp_path):
    def stop():
        raise KeyboardInterrupt

    study = {"name": "s", "data": "digits", "epochs": 3, "trials": 30, "pack": 1, "time_limit": 0.0001}
    status = ans_tune.run(study)
    assert (status.state, status.state_words) == ("stopped", "time limit reached")
    assert printed_json("status", "s", "--json")["out_of_time"]
    report = ans_tune.report("s", tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Time limit reached" in report and "So far" not in report
    workers.after_report = stop
    with pytest.raises(KeyboardInterrupt):
        ans_tune.resume("s", overrides={"time_limit": "1h"})
    assert ans_tune.status("s").state_words == "stopped"
    workers.after_report = lambda: None
    status = ans_tune.resume("s")
    assert (status.state_words, status.out_of_time) == ("finished", False)


def test_a_divergence_is_known_again_by_its_reason():
    reasons = [divergence("loss is not finite", 3), f"rank 1: {divergence('loss is not finite', None)}"]
    reasons += ["RuntimeError: diverged", "rank 1: ValueError: it diverged"]
    assert [Trial(0, "FAIL", {}, reason=one).diverged for one in reasons] == [True, True, False, False]


def test_runs_have_no_best():
    status = summarise(replace(study_of([trial(0)], 6), unit="run"))
    assert (counts_line(status), status.best, status.front) == ("1 of 6 runs (1 complete)", None, [])
    assert "function" not in str(CodeSummary.of(""))


@pytest.mark.usefixtures("workers")
def test_a_study_whose_server_died_is_ahead_of_those_that_wait():
    ans_tune.run({"name": "orphan", "data": "digits", "epochs": 1, "trials": 1})
    with Database(None) as database:
        for name in ("orphan", "second", "third"):
            queue.enqueue(database, server="s", name=name, call="run", arguments={}, budget=2, task="")
        queue.move(database, queue.read_queue(database)["orphan"], "waiting", "running")
        Lease(database, get_entry(database, "orphan").id).acquire(print)
        database.write(lambda connection: connection.execute(studies.update().values(lease_renewed=1e9)))
    assert {one.name: one.place for one in ans_tune.status()} == {"orphan": 1, "second": 2, "third": 3}


def confirmed(study):
    """The winner is better than the baseline in every score but the NLL."""
    (winner,), baseline = choose_entrants(study, 1)
    runs = []
    for entrant, gain in ((winner, 0.05), (baseline, 0)):
        scores = {"accuracy": 0.8 + gain, "auc": 0.8 + gain, "nll": 0.5 + gain, "brier": 0.1}
        scores |= dict.fromkeys(("ece", "ece_scaled", "ece_perfect"), 0.1 - gain)
        runs += [(entrant.seeded(seed), scores) for seed in SEEDS]
    return runs, Basis([winner], baseline, SEEDS)


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(
    ("later", "change"),
    [
        (trial(2, "none", 0.1, 0.5), None),
        (trial(2, "none", 0.1, 0.85), "the baseline is now trial 2"),
        (trial(2, "dropout", 0.1, 0.95), "trial 2 is now the best"),
    ],
)
def test_a_verdict_is_withdrawn_when_its_winner_or_its_baseline_is_overtaken(
    later, change, is_released, tmp_path
):
    study = study_of([trial(0, "none", accuracy=0.8), trial(1, "dropout")])
    runs, basis = confirmed(study)
    then, study = conclude(study, *basis, runs), study_of([*study.trials, later])
    now = recall(study, runs, None if is_released else basis)
    report = write_report(StudyFigures(study, now), tmp_path / "r.html").read_text(encoding="utf-8")
    assert "better in accuracy" in then.verdict and ("better in accuracy" in report) == (not change)
    assert now.withdrawn == bool(change) and (change or then.verdict) in now.verdict and now.verdict in report
    assert (
        "The baseline is trial 0" in report and "learning rate = 0.01" in report.partition('id="baseline"')[2]
    )


@pytest.mark.parametrize(
    ("select", "first"), [({"maximize": "auc"}, "better in AUC"), ({"minimize": "nll"}, "worse in NLL")]
)
def test_the_deciding_score_comes_first(select, first):
    study = study_of([trial(0, "none", accuracy=0.8), trial(1, "dropout")], select=select)
    runs, basis = confirmed(study)
    assert conclude(study, *basis, runs).finalists[0].verdict.startswith(first)
    assert summarise(study).headline[0] == next(iter(select.values()))
