import math
import random

import pytest

from ans_tune.search.pruning import expected_epochs, overconfidence, rule_named
from ans_tune.search.rungs import Rung, rungs_of
from ans_tune.spec.reader import read_study

every_rule = pytest.mark.parametrize("rule", ["forecast", "overconfidence", "pareto"])


def scores(accuracy, ece=0.0, train_loss=0.3):
    return {
        "accuracy": accuracy,
        "ece": ece,
        "confidence": accuracy + ece,
        "nll": 0.3,
        "train_loss": train_loss,
    }


def verdicts(rule, entries, factor=3):
    rung = Rung(factor, rule_named(rule, {"accuracy": -1, "ece": 1}))
    for number, entry in enumerate(entries):
        rung.record(number, entry)
    return [rung.keeps(number) for number in range(len(entries))]


def test_overconfidence_is_the_part_of_ece_above_the_diagonal():
    assert overconfidence({"accuracy": 0.9, "ece": 0.05, "confidence": 0.95}) == pytest.approx(0.05)
    assert overconfidence({"accuracy": 0.9, "ece": 0.05, "confidence": 0.85}) == pytest.approx(0)


@every_rule
def test_nothing_is_pruned_until_there_are_enough_peers(rule):
    good, middling, bad = scores(0.9, 0.01), scores(0.5, 0.2), scores(0.2, 0.3)
    assert verdicts(rule, [good, bad]) == [True, True]
    assert verdicts(rule, [good, bad, middling]) == [True, False, False]


@every_rule
def test_of_two_equally_accurate_trials_the_overconfident_one_is_pruned(rule):
    assert verdicts(rule, [scores(0.9, 0.01), scores(0.9, 0.08), scores(0.85, 0.02)]) == [True, False, False]


def test_the_forecast_prunes_a_trial_that_overfits_and_does_not_reward_one_that_hardly_learns():
    overfitting, sound = scores(0.91, train_loss=0.05), scores(0.89, train_loss=0.3)
    assert verdicts("forecast", [overfitting, sound, scores(0.8, train_loss=2)]) == [False, True, False]


@every_rule
def test_the_same_share_is_kept_in_any_order_and_never_over_a_trial_that_is_better_all_round(rule):
    for generator in map(random.Random, range(40)):
        factor, count = generator.randint(2, 4), generator.randint(3, 40)
        entries = [scores(generator.uniform(0.5, 0.9), generator.uniform(0, 0.1)) for _ in range(count)]
        kept = [entry for entry, keeps in zip(entries, verdicts(rule, entries, factor), strict=True) if keeps]
        assert verdicts(rule, entries[::-1], factor)[::-1] == [entry in kept for entry in entries]
        assert len(kept) == math.ceil(count / factor)
        for pruned in (entry for entry in entries if entry not in kept):
            assert not any(
                pruned["accuracy"] > one["accuracy"] and pruned["ece"] < one["ece"] for one in kept
            )


@every_rule
def test_a_trial_older_than_the_remembered_peers_is_still_judged(rule):
    entries = [scores(0.99), scores(0.1), *(scores(0.5 + index / 1000) for index in range(310))]
    assert verdicts(rule, entries)[:2] == [True, False]


def test_expected_epochs_follow_the_rungs():
    assert expected_epochs(read_study({"data": "digits"}), 60) == 60 * 3 + 20 * 6 + 7 * 18
    assert expected_epochs(read_study({"data": "digits", "pruning": False}), 60) == 60 * 27


def best_at(epoch, entries, **study):
    rung = rungs_of(read_study({"data": "digits"} | study))[epoch]
    for number, entry in enumerate(entries):
        rung.record(number, entry)
    return rung.ranked(list(range(len(entries))))[0]


def test_the_gap_to_the_training_loss_counts_more_at_an_early_rung_and_a_slow_learner_earns_nothing():
    quick, steady = {"nll": 0.3, "train_loss": 0.2}, {"nll": 0.4, "train_loss": 0.4}
    slow = {"nll": 0.7, "train_loss": 2.0}
    assert [best_at(epoch, [quick, steady, slow]) for epoch in (3, 9)] == [1, 0]


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_regression_that_overfits_is_put_behind_whatever_the_units(unit):
    entries = [
        {"rmse": rmse * unit, "train_rmse": train * unit, "calibration_error": 0.05}
        for rmse, train in [(1, 0.7), (1.05, 1.05), (2, 5)]
    ]
    assert [best_at(epoch, entries, task="regression") for epoch in (3, 9)] == [1, 0]


def test_a_study_of_accuracy_alone_is_pruned_by_accuracy():
    entries = [scores(0.8), scores(0.9, 0.1, train_loss=0.01)]
    assert (best_at(3, entries), best_at(3, entries, objectives=["accuracy"])) == (0, 1)
    assert best_at(3, entries, objectives=["accuracy"], select={"max_ece": 0.02}) == 0
