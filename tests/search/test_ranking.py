import random

import pytest

from ans_tune.records import Study, Trial
from ans_tune.search.ranking import (
    best_trial,
    contenders,
    describe_failures,
    pareto_front,
    require_best,
    summarise,
)
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.sections import Selection
from ans_tune.spec.study import StudySpec


def random_trials(seed):
    """On a coarse grid, so that there are ties."""
    generator = random.Random(seed)
    return [
        Trial(
            number,
            generator.choice(["COMPLETE", "COMPLETE", "PRUNED", "FAIL", "RUNNING"]),
            {},
            metrics={name: generator.randint(0, 8) / 8 for name in ("accuracy", "ece", "nll")},
        )
        for number in range(generator.randint(0, 40))
    ]


@pytest.mark.parametrize("objectives", [["accuracy"], ["accuracy", "ece"], ["nll", "accuracy", "ece"]])
def test_the_front_is_the_complete_trials_that_none_dominates(objectives):
    def gains(one, other):
        return [(one.metrics[n] - other.metrics[n]) * (1 if n == "accuracy" else -1) for n in objectives]

    for trials in map(random_trials, range(100)):
        complete = [trial for trial in trials if trial.state == "COMPLETE"]
        expected = [
            t for t in complete if not any(min(g := gains(o, t)) >= 0 and max(g) > 0 for o in complete)
        ]
        assert (
            sorted(
                pareto_front(trials, study_of([]).spec.signs_of(objectives)), key=lambda trial: trial.number
            )
            == expected
        )


def test_the_best_has_the_least_error_plus_ece_or_meets_the_cap():
    for trials in map(random_trials, range(100)):
        complete = [trial for trial in trials if trial.state == "COMPLETE"]
        plain = min(complete, key=lambda t: 1 - t.metrics["accuracy"] + t.metrics["ece"], default=None)
        assert best_trial(trials[::-1], Selection()) == plain
        allowed = [trial.metrics["accuracy"] for trial in complete if trial.metrics["ece"] <= 0.125]
        capped = best_trial(trials, Selection(maximize="accuracy", max_ece=0.125))
        assert (capped and capped.metrics["accuracy"]) == max(allowed, default=None)


def study_of(trials, **keys):
    spec = StudySpec.model_validate({"name": "s", "data": "digits"} | keys)
    return Study(spec, len(trials), DataSummary([1], 2, 10, 10, 10, ""), trials)


@pytest.mark.parametrize(
    ("objective", "rule"),
    [("accuracy", "the highest accuracy"), ("ece", "the least ECE"), ("nll", "the least NLL")],
)
def test_a_lone_objective_chooses_the_best(objective, rule):
    studies = [study_of(trials, objectives=[objective]) for trials in map(random_trials, range(30))]
    for study in (one for one in studies if summarise(one).front):
        status = summarise(study)
        assert status.best in status.front
        assert status.best is require_best(study) is contenders(study)[0]
        assert status.rule == rule


def test_a_stated_rule_overrides_a_lone_objective():
    trials = random_trials(0)
    status = summarise(study_of(trials, objectives=["accuracy"], select={"minimize": "nll"}))
    assert status.best.metrics["nll"] == min(t.metrics["nll"] for t in trials if t.state == "COMPLETE")


def test_failures_beside_a_resting_trial_are_not_said_to_be_every_trial():
    failed = Trial(1, "FAIL", {}, reason="broken")
    assert describe_failures([Trial(0, "WAITING", {}), failed]).startswith("Every trial has failed")
    assert describe_failures([Trial(0, "WAITING", {}, 3), failed]).startswith("The first trials of this run")
