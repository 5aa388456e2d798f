import numpy as np
import pytest

from ans_tune.catalog.costs import Costs
from ans_tune.errors import InputError
from ans_tune.scoring.abstention import Outcomes, abstains, rows_needed
from ans_tune.scoring.decision_rule import Rule, cheapest_rule

STATED = np.linspace(0, 1, 2001)
# The true chance of the second class, for what a model states. In the last, its surest rows are its worst.
TRUTHS = {
    "calibrated": STATED,
    "overconfident": 0.11 + 0.78 * STATED,
    "just too often wrong": np.where(STATED > 0.5, 0.895, 0.105),
    "wrong when sure": np.where(abs(STATED - 0.5) > 0.49, 1 - STATED, STATED.round()),
}


def both(stated):
    return np.column_stack([1 - stated, stated])


def drawn(truth, rows, seed):
    random = np.random.default_rng(seed)
    places = random.integers(len(STATED), size=rows)
    return both(STATED[places]), (random.random(rows) < truth[places]).astype(int)


@pytest.mark.parametrize("rule", [Rule(), Rule(0, 0.2)])
@pytest.mark.parametrize("truth", TRUTHS)
def test_the_true_error_of_answered_rows_passes_the_level_in_under_one_draw_of_twenty(truth, rule):
    predicted = rule.decide(both(STATED))
    doubts = np.where(predicted, 1 - STATED, STATED)
    wrong = np.where(predicted, 1 - TRUTHS[truth], TRUTHS[truth])
    broken, answered = 0, []
    for seed in range(300):
        cutoff = Outcomes.of(*drawn(TRUTHS[truth], 1500, seed), rule).cutoff(0.1, rule, 2)
        answered.append((kept := ~abstains(doubts, cutoff)).mean())
        broken += kept.any() and wrong[kept].mean() > 0.1
    assert broken <= 15
    if truth == "calibrated":  # At best 0.4 could be.
        assert np.mean(answered) > 0.25


def test_too_few_rows_are_refused_and_a_group_counts_once():
    sure, labels = both(np.ones(600)), np.ones(600, int)
    assert rows_needed(0.05) == 59
    assert Outcomes.of(sure, labels, Rule()).cutoff(0.05, Rule(), 2) == 1
    assert Outcomes.of(sure, 1 - labels, Rule()).cutoff(0.05, Rule(), 2) is None
    with pytest.raises(InputError, match=r"takes 59 held-out rows, and this model has 30\. Ask for 0\.0951"):
        Outcomes.of(sure, labels, Rule(), np.arange(600) % 30).cutoff(0.05, Rule(), 2)


@pytest.mark.parametrize("level", [1e-3, 0.3, 0.5, 0.99])
def test_a_faultless_model_answers_every_row_at_any_level(level):
    probabilities = np.tile([0.5, 0.3, 0.2], (10_000, 1))
    assert Outcomes.of(probabilities, np.zeros(10_000, int), Rule()).cutoff(level, Rule(), 3) == 1


def test_the_threshold_follows_from_the_costs_unless_the_rows_show_it_wrong():
    def threshold(truth, rows, seed):
        return cheapest_rule(*drawn(truth, rows, seed), np.ones(rows), Costs(4, 1), 1).threshold

    assert sum(threshold(STATED, 300, seed) == 0.2 for seed in range(40)) >= 36
    assert threshold(STATED**3, 5000, 0) == pytest.approx(0.2 ** (1 / 3), abs=0.08)


def test_a_rule_decides_the_same_seen_from_either_class():
    probabilities = both(np.arange(9) / 8)
    for rule in (Rule(1, 0.25), Rule(0, 0.0), Rule(1)):
        assert (rule.seen_from(1 - rule.positive).decide(probabilities) == rule.decide(probabilities)).all()


def test_costs_are_read_or_refused():
    assert Costs.read(" FP = 1, fn=1e1") == Costs.read({"fn": 10, "fp": 1}) == Costs.read(str(Costs(10, 1)))
    for wrong in (
        "",
        "10",
        "fn=10",
        "fn=1,fn=2",
        "fn=1,fp=1,tp=1",
        "fn=a,fp=1",
        "fn=1,5,fp=1",
        {"fn": None, "fp": 1},
    ):
        with pytest.raises(InputError, match="written as fn=10,fp=1"):
            Costs.read(wrong)
    for wrong in ("fn=0,fp=1", "fn=-1,fp=1", "fn=nan,fp=1", "fn=1,fp=inf", "fn=inf,fp=inf"):
        with pytest.raises(InputError, match="above 0"):
            Costs.read(wrong)
