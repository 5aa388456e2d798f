import math
import statistics

import pytest
from rig.command import assert_whole, curves
from rig.stand_ins import made_up_scores, pretend

import ans_tune

SPACE = {"lr": {"low": 1e-5, "high": 1, "log": True}, "width": [32, 64, 128]}


def search(name="s", **study):
    ans_tune.run({"name": name, "data": "digits"} | study)
    return ans_tune.trials(name)


def share_near_the_best(trials):
    return statistics.mean(abs(math.log10(trial.params["lr"]) + 2) < 0.4 for trial in trials)


@pytest.mark.parametrize(("sampler", "count"), [("tpe", 60), ("nsga2", 100), ("gp", 24), ("forest", 60)])
def test_sampling_learns_while_most_trials_are_pruned(workers, sampler, count):
    trials = search(search=sampler, trials=count, space=SPACE)
    assert_whole(trials, count)
    pruned = [trial for trial in trials if trial.state == "PRUNED"]
    assert len(pruned) >= count / 2
    assert {trial.epochs for trial in pruned} == {3, 9}
    assert {trial.state for trial in ans_tune.status("s").front} == {"COMPLETE"}
    assert share_near_the_best(trials[-count // 3 :]) > 0.32  # Twice that of random search.


@pytest.mark.parametrize("sampler", ["tpe", "random", "nsga2", "gp", "forest"])
def test_a_trial_draws_only_the_settings_of_its_method(workers, sampler):
    for trial in search(search=sampler, trials=16, epochs=2):
        method = trial.params["method"]
        assert {name.partition(".")[0] for name in trial.params if "." in name} == {method} - {"none"}
        assert ("layers" in trial.params) == (method != "depth")


def test_a_part_of_the_space_that_always_fails_is_drawn_less_and_less(workers):
    def wide_ones_diverge(settings, epoch):
        return None if settings["width"] > 64 else made_up_scores(settings, epoch)

    workers.work = lambda job: pretend(job, wide_ones_diverge)
    trials = search(trials=100, epochs=2, space=SPACE | {"width": [32, 64, 128, 256, 512]})
    assert sum(trial.state == "FAIL" for trial in trials[:10]) >= 3
    assert sum(trial.state == "FAIL" for trial in trials[50:]) <= 12  # Random search fails 30.


@pytest.mark.parametrize("sampler", ["tpe", "random", "nsga2", "forest"])
def test_no_setting_is_trained_twice_and_the_study_ends_with_its_space(workers, sampler):
    space = {"method": ["none", "dropout"], "dropout.rate": {"low": 0.1, "high": 0.5, "step": 0.1}}
    trials = search(search=sampler, trials=60, epochs=4, space=space | {"layers": {"low": 1, "high": 4}})
    assert_whole(trials, 4 + 5 * 4)
    assert {trial.params.get("dropout.rate") for trial in trials} == {None, 0.1, 0.2, 0.3, 0.4, 0.5}
    assert ans_tune.status("s").state == "finished"


def test_the_same_seed_gives_the_same_trials_and_pruning(workers):
    workers.work = None
    study = {"data": {"name": "digits", "limit": 200}, "trials": 16, "epochs": 4}
    study["space"] = {"method": ["none", "dropout", "ans", "depth"], "width": [8, 16], "depth.truncation": 3}
    study["space"] |= {"lr": {"low": 1e-3, "high": 0.1, "log": True}}
    first, second, other = search("a", **study), search("b", **study), search("c", **study, seed=1)
    assert [(trial.params, trial.state) for trial in first] == [
        (trial.params, trial.state) for trial in second
    ]
    assert curves(first) == curves(second)
    assert {trial.state for trial in first} == {"COMPLETE", "PRUNED"}
    assert not curves(first).keys() & curves(other).keys()


def test_random_search_is_the_same_on_any_number_of_workers(workers):
    alone = search("a", search="random", trials=30, pack=1)
    workers.wanted = 16
    assert [trial.params for trial in search("b", search="random", trials=30)] == [
        trial.params for trial in alone
    ]


@pytest.mark.parametrize("sampler", ["tpe", "random", "forest"])
def test_an_extended_study_has_new_settings_and_is_still_pruned(workers, store, sampler):
    first = search(search=sampler, trials=4, space=SPACE)
    ans_tune.resume("s", trials=8)
    trials = ans_tune.trials("s")
    assert_whole(trials, 8)
    assert trials[:4] == first
    assert "PRUNED" in {trial.state for trial in trials[4:]}
    assert len(search(search=sampler, trials=4, space=SPACE)) == 8  # The unchanged file undoes nothing.


def test_a_preset_that_was_stored_under_the_earlier_sampler_and_rule_goes_on_with_them(workers):
    earlier = {"search": "tpe", "pruning": {"rule": "forecast", "scheduler": "halving"}}
    for name, later in [("unstated", {}), ("stated", earlier)]:
        ans_tune.run("quickstart", name=name, trials=10, overrides=earlier)
        ans_tune.run("quickstart", name=name, trials=14, overrides=later)
    assert ans_tune.trials("unstated") == ans_tune.trials("stated")
    assert ans_tune.check("quickstart").search == "forest"
