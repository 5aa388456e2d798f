import random

import pytest

from ans_tune.search.pruning import ParetoRung, Rung, expected_epochs, pruning_score
from ans_tune.spec.reader import read_study


def scores(accuracy, ece=0.0, confidence=None):
    return {
        "accuracy": accuracy,
        "ece": ece,
        "confidence": accuracy + ece if confidence is None else confidence,
    }


def test_only_overconfidence_is_held_against_a_trial():
    assert pruning_score(scores(0.9, 0.05, confidence=0.95)) == pytest.approx(0.15)
    assert pruning_score(scores(0.9, 0.05, confidence=0.85)) == pytest.approx(0.10)


@pytest.mark.parametrize("rung", [Rung(3), ParetoRung(3, ["accuracy", "ece"])], ids=["score", "pareto"])
def test_a3_nothing_is_pruned_until_there_are_enough_peers(rung):
    good, bad = scores(0.9, 0.01), scores(0.2, 0.3)
    rung.record(good)
    rung.record(bad)
    assert rung.keeps(bad)
    rung.record(scores(0.5, 0.2))
    assert rung.keeps(good)
    assert not rung.keeps(bad)


def test_of_two_equally_accurate_trials_the_overconfident_one_is_pruned():
    rung, entries = Rung(3), [scores(0.9, 0.01), scores(0.9, 0.08), scores(0.85)]
    for entry in entries:
        rung.record(entry)
    assert [rung.keeps(entry) for entry in entries] == [True, False, False]


@pytest.mark.parametrize("seed", range(20))
def test_the_best_share_is_kept_whatever_the_order(seed):
    generator = random.Random(seed)
    factor, count = generator.randint(2, 4), generator.randint(4, 40)
    entries = [scores(generator.uniform(0.5, 0.9), generator.uniform(0, 0.1)) for _ in range(count)]
    by_score, by_front = Rung(factor), ParetoRung(factor, ["accuracy", "ece"])
    for entry in generator.sample(entries, count):
        by_score.record(entry)
        by_front.record(entry)
    entries.sort(key=pruning_score)
    assert [entry for entry in entries if by_score.keeps(entry)] == entries[: count // factor]
    kept = [entry for entry in entries if by_front.keeps(entry)]
    assert len(kept) == count // factor
    for pruned in (entry for entry in entries if entry not in kept):
        assert not any(pruned["accuracy"] > one["accuracy"] and pruned["ece"] < one["ece"] for one in kept)


def test_expected_epochs_follow_the_rungs():
    assert expected_epochs(read_study({"data": "digits"}), 60) == 60 * 3 + 20 * 6 + 6 * 18
    assert expected_epochs(read_study({"data": "digits", "pruning": False}), 60) == 60 * 27
