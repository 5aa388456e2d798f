"""The reason that is stored with a pruned trial, against a ranking worked out here from the curves."""

import math

import pytest
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.reports.findings.endings import why_pruned
from ans_tune.search.pruning import loss_with_gap
from ans_tune.store.database import Database
from ans_tune.store.tables import PRUNING_KEY, trial_system_attributes

SPACE = {"lr": {"low": 1e-4, "high": 1, "log": True}, "method": ["none", "dropout"]}
STUDY = {
    "name": "s",
    "data": "digits",
    "search": "random",
    "trials": 30,
    "pack": 1,
    "epochs": 9,
    "space": SPACE,
}


def pruned(name="s"):
    return [trial for trial in ans_tune.trials(name) if trial.state == "PRUNED"]


def assert_ranked_by_gap(name):
    """Under promotion, every trial is pruned at the end, among all that reached its rung."""
    trials = ans_tune.trials(name)
    for trial in pruned(name):
        epoch, why = trial.epochs, trial.pruning
        gaps = {
            one.number: loss_with_gap(one.curve[epoch - 1], epoch / 9)
            for one in trials
            if one.epochs >= epoch
        }
        place, places = 1 + sorted(gaps.values()).index(gaps[trial.number]), math.ceil(len(gaps) / 3)
        assert (why.epoch, why.rule, why.scores) == (epoch, "gap", {"gap": gaps[trial.number]})
        assert (why.place, why.peers, why.places) == (place, len(gaps), places)
        assert why.cause == ("rank" if place > places else "places")
    assert all(trial.pruning is None for trial in trials if trial.state != "PRUNED")


def test_promotion_stores_the_rule_the_score_and_the_place_and_a_fork_has_its_own(workers):
    def later_ones_are_better(job):
        number = {member.settings["lr"]: member.number for member in job.members}
        return pretend(
            job, lambda own, epoch: made_up_scores(own, epoch) | {"nll": 1 - number[own["lr"]] / 100}
        )

    workers.work = later_ones_are_better
    ans_tune.run(STUDY)
    assert_ranked_by_gap("s")
    assert {trial.pruning.cause for trial in pruned()} == {"rank", "places"}
    ans_tune.fork("s", "fewer", without=[trial.number for trial in pruned()[:3]])
    assert pruned("fewer")
    assert_ranked_by_gap("fewer")


def test_a_trial_that_goes_on_after_all_loses_its_reason(workers):
    ans_tune.run(STUDY | {"trials": 9})
    before = {trial.number for trial in pruned()}
    workers.work = lambda job: pretend(
        job,
        lambda own, epoch: made_up_scores(own, epoch) | ({"nll": 9.0} if job.members[0].number >= 9 else {}),
    )
    ans_tune.resume("s", trials=27)
    reopened = [
        trial for trial in ans_tune.trials("s") if trial.number in before and trial.state == "COMPLETE"
    ]
    assert reopened and not any(trial.pruning for trial in reopened)


def train(trial):
    for _ in trial.epochs():
        trial.report(score=trial.params["x"], size=trial.params["x"])


def run_function(**keys):
    study = {"name": "s", "function": train, "objectives": {"score": "maximize"}, "search": "random"}
    ans_tune.run(study | {"trials": 12, "epochs": 9, "space": {"x": {"low": 0.0, "high": 1.0}}} | keys)


def test_halving_stores_the_place_among_the_trials_that_had_come_so_far(workers):
    run_function()
    trials = ans_tune.trials("s")
    assert pruned()
    for trial in pruned():
        earlier = [one.params["x"] for one in trials[: trial.number + 1] if one.epochs >= trial.epochs]
        why = trial.pruning
        assert (why.cause, why.scores, why.peers) == ("rank", {"score": trial.params["x"]}, len(earlier))
        assert why.place == 1 + sum(x > trial.params["x"] for x in earlier) > why.places


def test_a_leader_that_breaks_a_constraint_is_pruned_for_that(workers):
    run_function(constraints={"size": {"max": 0.5}})
    causes = {(trial.params["x"] > 0.5, trial.pruning.cause) for trial in pruned()}
    assert (True, "constraints") in causes and causes <= {(True, "constraints"), (False, "rank")}


def test_a_trial_that_is_too_old_to_compete_is_given_no_place(workers, monkeypatch):
    monkeypatch.setattr("ans_tune.search.promotion.MOST_PEERS", 12)
    ans_tune.run(STUDY)
    old = [trial for trial in pruned() if trial.pruning.cause == "age"]
    assert old and all(trial.pruning.place is None for trial in old)
    assert "not among the latest 12 trials" in why_pruned(old[0].pruning)


@pytest.mark.usefixtures("workers")
def test_no_reason_is_made_up_for_a_trial_that_an_earlier_release_pruned():
    ans_tune.run(STUDY | {"trials": 9})
    with Database(None) as database:
        forget = trial_system_attributes.delete().where(trial_system_attributes.c.key == PRUNING_KEY)
        database.write(lambda connection: connection.execute(forget))
    assert {why_pruned(trial.pruning) for trial in pruned()} == {
        "The release that pruned it did not store why."
    }
