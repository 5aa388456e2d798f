"""What a comparison draws, without training anything."""

import math
from collections import Counter

import pytest
from rig.stand_ins import made_up_scores, pretend

from ans_tune.errors import InputError
from ans_tune.records import Study
from ans_tune.search.coordinator import Coordinator
from ans_tune.search.versus.draws import search_trial, split_seed
from ans_tune.search.versus.source import VersusTrials, seconds_of
from ans_tune.search.versus.standing import Standing
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.reader import read_study
from ans_tune.spec.study import StudySpec

DATA = DataSummary([64], 10, 1000, 300, 300, "")


def comparison(space=None, **versus):
    study = {"data": "digits", "epochs": 2, "versus": versus} | ({"space": space} if space else {})
    return read_study(study).for_task("classification")


def played(spec, workers=2, trials=None, source=None, jobs=math.inf, scores=made_up_scores):
    """The trials after so many jobs, of which the latest ends first."""
    trials = [] if trials is None else trials
    study = Study(spec, Standing(spec, trials).total(), DATA, trials)
    coordinator, live = Coordinator(study, lambda _: None, source=source or VersusTrials(spec)), []
    while not coordinator.done and jobs:
        while assignment := coordinator.next_job(workers):
            live.append(assignment)
            coordinator.sample_ahead(workers)
        if live:
            ticket, job = live.pop()
            for report in pretend(job, scores):
                coordinator.report(ticket, report)
            jobs -= 1
    return trials


def whole(trials):
    return Counter(frozenset(trial.params.items()) for trial in trials)


def test_every_method_meets_the_same_shared_settings_network_and_seeds():
    spec = comparison({"lr": {"low": 1e-4, "high": 0.1, "log": True}, "width": [32, 64], "layers": [2, 3, 5]})
    standing = Standing(spec, played(spec))

    def met(arm, role, names):
        own = [spec.search_space.settings(one.params) for r in range(3) for one in standing.of(role, arm, r)]
        return [(*map(one.get, names), one.get("residual") or one["depth.truncation"]) for one in own]

    searches = [met(arm, "search", ["lr", "width", "seed"]) for arm in standing.arms]
    seeds = [[seed for seed, _ in met(arm, "run", ["seed"])] for arm in standing.arms]
    assert [arm.name for arm in standing.arms] == ["none", "dropout", "ans", "depth"]
    assert searches == searches[:1] * 4
    assert len(set(searches[0])) == 30
    assert {layers for *_, layers in searches[0]} == {2, 3, 5}
    assert seeds == seeds[:1] * 4
    assert len({*seeds[0], *(seed for _, _, seed, _ in searches[0])}) == 9 + 30
    assert len({split_seed(spec, repeat) for repeat in range(3)}) == 3


def test_each_repeat_runs_its_own_winner_and_the_maps_hold_the_first():
    spec = comparison(methods=["none", "ans"])
    trials = played(spec)
    standing, ans = Standing(spec, trials), spec.versus.arms[1]
    assert len(trials) == spec.budget() == standing.total() == 3 * 2 * 13 + 12
    for repeat in range(3):
        best = min(
            standing.of("search", ans, repeat), key=lambda one: one.metrics["ece"] - one.metrics["accuracy"]
        )
        assert [one.params["lr"] for one in standing.of("run", ans, repeat)] == [best.params["lr"]] * 3
    cells = [one.params for one in standing.of("map", ans, 0)]
    assert {one["lr"] for one in cells} == {standing.winner(ans, 0)["lr"]}
    assert len({(one["ans.alpha"], one["ans.beta"]) for one in cells}) == 12
    assert all(spec.search_space.draw(lambda name, _, one=one: one[name]) == one for one in cells)


@pytest.mark.parametrize("jobs", [1, 4, 9])
def test_the_trials_depend_on_neither_the_workers_nor_a_stop(jobs):
    spec = comparison(trials=3, seeds=2)
    stopped = played(spec, 5, jobs=jobs)
    assert 0 < len(stopped) < spec.budget()
    assert whole(played(spec, 3, stopped)) == whole(played(spec, 1))


def test_more_repeats_and_seeds_only_add_trials():
    few, more = comparison(trials=2, repeats=1, seeds=1), comparison(trials=2, repeats=3, seeds=2)
    assert whole(played(more, trials=played(few))) == whole(played(more))


def test_a_method_that_is_listed_twice_differs_from_itself_only_in_its_seeds():
    spec = comparison(methods="dropout,dropout")
    first, second = (spec.search_space.settings(search_trial(spec, arm, 1, 2)) for arm in spec.versus.arms)
    assert [arm.name for arm in spec.versus.arms] == ["dropout", "dropout#2"]
    assert {name for name in first if first[name] != second[name]} == {"seed"}


def test_a_method_whose_trials_all_fail_leaves_the_others_whole():
    spec = comparison(methods=["none", "dropout"], trials=2)
    trials = played(spec, scores=lambda own, epoch: own["method"] == "none" and made_up_scores(own, epoch))
    assert Standing(spec, trials).whole_repeats() == [0, 1, 2]
    assert len(trials) == spec.budget()


@pytest.mark.parametrize(("seconds", "size"), [(1, 2), (16, 3), (18, 4), (26, 6), (1000, 10)])
def test_against_the_clock_all_searches_shrink_alike_and_the_rest_still_fits(seconds, size):
    """Every trial takes 0.2 s. The maps, of 21 cells, give way before a search has under four settings."""
    spec, cuts = comparison(), []
    source = VersusTrials(
        spec, lambda trials: seconds - sum(map(seconds_of, trials)), lambda *cut: cuts.append(cut)
    )
    standing = Standing(spec, trials := played(spec, source=source))
    assert {len(standing.of("search", arm, repeat)) for arm in standing.arms for repeat in range(3)} == {size}
    assert standing.whole_repeats() == [0, 1, 2]
    assert cuts == [(size, len(trials))] * (size < 10)
    assert standing.total() == len(trials)
    assert [trial.params["versus.role"] for trial in trials[-21:]] == ["map"] * 21


def test_draws_cover_every_kind_of_range_evenly():
    space = {"width": {"low": 1, "high": 4, "log": True}, "passes": {"low": 2, "high": 6, "step": 2}}
    spec = comparison(space | {"lr": {"low": 1e-4, "high": 1, "log": True}}, methods=["none", "dropout"])
    drawn = [search_trial(spec, spec.versus.arms[0], 0, index) for index in range(900)]
    assert all(one[name] in spec.search_space.dimensions[name] for one in drawn for name in one)
    assert {one["width"] for one in drawn} == {1, 2, 3, 4}
    assert list(Counter(one["passes"] for one in drawn).values()) == pytest.approx([300] * 3, abs=45)
    assert sum(one["lr"] < 0.01 for one in drawn) == pytest.approx(450, abs=45)


def test_a_study_keeps_its_own_ranges_and_loses_those_of_methods_that_are_not_compared():
    space = {
        "method": ["ans", "mixup", "depth"],
        "ans.alpha": [1, 2],
        "mixup": 0.2,
        "depth.truncation": 9,
        "layers": 2,
    }
    spec = comparison(space, methods=["ANS", "dropout"], maps=False)
    rate = {"low": 0.05, "high": 0.5}
    assert spec.space == {
        "method": ["ans", "dropout"],
        "ans.alpha": [1, 2],
        "layers": 2,
        "dropout.rate": rate,
    }
    assert spec.versus.control == "ans"


@pytest.mark.parametrize("study", ["quickstart", "depth-grid", "calibration-baselines", {"data": "digits"}])
def test_a_comparison_is_read_back_as_it_was_stored(study):
    spec = read_study(study, as_comparison=True)
    assert read_study(spec.document()).document() == StudySpec.model_validate(spec.document()).document()
    assert read_study(spec.document(exclude_unset=True)).document() == spec.document()


@pytest.mark.parametrize(
    ("versus", "words"),
    [
        ({"methods": ["none"]}, "two methods or more"),
        ({"methods": ["none", "droput"]}, "Did you mean 'dropout'"),
        ({"methods": ["none", "ans"], "against": "depth"}, "not compared"),
        ({"repeats": 0}, "versus.repeats"),
        ({"repeat": 2}, "Did you mean 'repeats'"),
        ({"margins": {"accuracy": -1}}, "greater than 0"),
        ({"maps": {"ans": {"lr": [0.1]}}}, "two settings"),
        ({"maps": {"ans": {"lr": [0.1], "dropout.rate": [0.1]}}}, "no number that every trial of ans has"),
        ({"methods": ["a", "b"], "setting": "kind"}, "a setting that names the method"),
    ],
)
def test_a_bad_comparison_is_refused_with_its_cause(versus, words):
    with pytest.raises(InputError, match=words):
        comparison(**versus)
