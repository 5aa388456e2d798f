import itertools
from collections import Counter

import pytest

from ans_tune.automl.agenda import Agenda, _point
from ans_tune.automl.network_portfolio import TableSize
from ans_tune.automl.plan import SearchBudget
from ans_tune.automl.table_plan import held_out, plan_table
from ans_tune.automl.table_portfolio import first_settings
from ans_tune.catalog.families import kind_of
from ans_tune.records import Trial
from ans_tune.spec.reader import read_study

SIZE, BUDGET = TableSize(20_000, 20, 10, 2, 5), SearchBudget(100, 2)
SCORES = {"accuracy": 0.9, "ece": 0.0, "confidence": 0.9, "train_loss": 0.1}
FLOOR = ["discriminant", "discriminant", "linear", "neighbours"]
EVEN = dict.fromkeys([*FLOOR, "networks", "boosting", "extra_trees", "kernel"], 0.3)


def planned(size=SIZE, budget=BUDGET):
    spec = read_study(plan_table(size, budget) | {"data": "digits"})
    return spec, Agenda(spec, size, budget)


def followed(agenda, count, losses, state="COMPLETE", seconds=40):
    """Trials that all take as long, and score by their kind."""
    trials = []
    while len(trials) < count and (params := agenda.next_trial(trials, 100)):
        trials.append(
            Trial(
                len(trials), state, params, 1, SCORES | {"nll": losses[kind_of(params)], "seconds": seconds}
            )
        )
    return trials


def test_any_table_and_time_get_a_valid_study_that_holds_its_whole_portfolio():
    for rows, features, classes, seconds in itertools.product(
        (20, 5000, 10**7), (1, 3000), (0, 2, 200), (5, 10**4)
    ):
        keys = held_out(rows, features, seconds)
        size = TableSize(keys.get("limit", rows), features, features, classes, keys.get("folds", 1))
        spec, agenda = planned(size, budget := SearchBudget(seconds, 2))
        assert all(
            _point(spec, one) in agenda._portfolio for one in first_settings(size, budget, spec.epochs)
        )


@pytest.mark.parametrize(
    ("rows", "keys"),
    [(1000, {"folds": 8}), (50_000, {"folds": 5}), (300_000, {"folds": 3}), (10**6, {"validation": 0.05})],
)
def test_larger_tables_get_fewer_folds_and_then_one_split(rows, keys):
    assert held_out(rows, 20, 50) == keys
    assert held_out(10**7, 20, 50)["limit"] < 2 * 10**6


def test_the_time_goes_to_the_kind_that_leads_but_never_all_of_it():
    ahead = Counter(kind_of(one.params) for one in followed(planned()[1], 18, EVEN | {"networks": 0.15}))
    behind = Counter(kind_of(one.params) for one in followed(planned()[1], 18, EVEN | {"boosting": 0.15}))
    assert ahead["networks"] >= 10 and behind["boosting"] >= 9
    assert ahead.keys() == behind.keys() == EVEN.keys()


def test_a_kind_is_not_judged_by_a_quick_first_trial():
    trials = followed(planned()[1], 14, EVEN | {"networks": 0.9}, seconds=1)
    assert sum(kind_of(one.params) == "networks" for one in trials) >= 3


def test_after_the_portfolio_come_new_settings_of_the_space():
    spec, agenda = planned(budget=SearchBudget(100, 2, ["trees"]))
    points = [trial.params for trial in followed(agenda, 14, EVEN)]
    assert len({frozenset(params.items()) for params in points}) == 14
    assert all(spec.search_space.params_for(spec.search_space.settings(one)) == one for one in points)


def test_no_trial_begins_that_could_not_get_far_and_a_kind_that_always_fails_is_given_up():
    _, agenda = planned()
    assert agenda.next_trial(followed(agenda, 8, EVEN), left=0.1) is None
    failed = Counter(kind_of(one.params) for one in followed(planned()[1], 100, EVEN, "FAIL"))
    assert failed == dict.fromkeys(EVEN, 3) | {"discriminant": 2, "neighbours": 1}


def test_the_floor_goes_first_and_no_deadline_holds_until_it_and_lightgbm_are_through():
    _, agenda = planned()
    trials = followed(agenda, 6, EVEN)
    assert [kind_of(one.params) for one in trials] == [*FLOOR, "boosting", "networks"]
    assert agenda.is_opened(trials[:5]) and not agenda.is_opened(trials[:4])
    assert agenda.next_trial(trials[:2], left=-1) == trials[2].params


def test_a_kind_that_is_dear_on_this_table_gets_longer_or_is_left_out():
    def tried(classes):
        _, agenda = planned(SIZE._replace(classes=classes), SearchBudget(20, 2))
        trials = []
        while len(trials) < 18:
            params = agenda.next_trial(trials, 20)
            trials.append(Trial(len(trials), "COMPLETE", params, 1, SCORES | {"nll": 0.3, "seconds": 3}))
        return {kind_of(one.params): agenda.longest(one.params) for one in trials}

    few, more, hundreds = map(tried, (2, 100, 500))
    assert few.keys() == EVEN.keys() and more["linear"] > 5 * few["linear"]
    assert hundreds.keys() == {"discriminant", "neighbours", "networks", "extra_trees"}


def networks_tried(seconds, share_of_best_epoch):
    """Networks alone, of which the second is the best."""
    spec, agenda = planned(budget=SearchBudget(seconds, 2, ["networks"]))
    trials, kept = [], round(share_of_best_epoch * spec.epochs)
    for number in range(8):
        scores = {"nll": 0.2 if number == 1 else 0.3, "seconds": 40 / spec.epochs, "kept_epoch": kept}
        trials.append(
            Trial(number, "COMPLETE", agenda.next_trial(trials, seconds), spec.epochs, SCORES | scores)
        )
    return [trial.params for trial in trials], agenda._portfolio, spec.search_space.dimensions["passes"].high


def test_the_best_network_is_tried_for_longer_only_if_it_was_still_improving():
    tried, portfolio, most = networks_tried(300, 1)
    assert most > max(one["passes"] for one in portfolio)
    assert [one for one in tried if one not in portfolio] == [tried[1] | {"passes": most}]
    assert tried[:3] == portfolio[:3]
    tried, portfolio, _ = networks_tried(300, 0.1)
    assert tried[: len(portfolio)] == portfolio


def test_a_short_search_begins_with_its_longest_networks():
    tried, portfolio, most = networks_tried(28, 1)
    assert tried[: len(portfolio)] == portfolio and portfolio[0]["passes"] == most
