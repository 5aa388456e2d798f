"""How constraints rank trials, at their end and at a rung, and what samplers make of them."""

import math
import random
import statistics

import pytest
from rig.stand_ins import pretend_in_turn, simulate

from ans_tune.errors import InputError
from ans_tune.records import CodeSummary, Study, Trial
from ans_tune.search.prior import lessons_of
from ans_tune.search.ranking import best_trial, contenders, front_of, ranked, shortlist, summarise
from ans_tune.search.rungs import rungs_of
from ans_tune.search.sampling import Sampler
from ans_tune.search.trial_table import TrialTable
from ans_tune.spec.difference import differences
from ans_tune.spec.reader import read_study

FAST = {"latency": {"max": 5}}
UNIT = {"low": 0.0, "high": 1.0}


def spec_of(constraints=FAST, **keys):
    study = {"name": "s", "function": "m:f", "objectives": {"score": "maximize"}, "epochs": 9}
    return read_study(study | {"space": {"x": UNIT, "y": UNIT}, "constraints": constraints} | keys)


def study_of(spec, trials):
    return Study(spec, max(len(trials), spec.trials or 0), CodeSummary.of(""), trials)


def complete(*metrics):
    return [Trial(number, "COMPLETE", {"x": number / 100}, 9, own) for number, own in enumerate(metrics)]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"ece": 0.1}, r"constraints\.ece: 0\.1 is not allowed\. Write a bound like"),
        ({"ece": {"maxx": 1}}, "Did you mean 'max'"),
        ({"ece": {}}, "give `max`, `min` or both"),
        ({"ece": {"min": 2, "max": 1}}, "no value is at least 2 and at most 1"),
        ({"ece": {"max": "low"}}, r"constraints\.ece\.max: it should be a valid number"),
        ({"ece": {"max": math.nan}}, "finite"),
        ({"ece": {"min": 0.6}}, "`select` and `constraints` leave no value of ece"),
        ({"acuracy": {"min": 0.9}}, "no trial records 'acuracy'. Did you mean 'accuracy'"),
        ({"rmse": {"max": 1}}, "must agree on the task"),
        (["ece"], "Write it like"),
    ],
)
def test_a_bad_constraint_is_explained(constraints, message):
    with pytest.raises(InputError, match=message):
        read_study({"data": "digits", "select": {"max_ece": 0.5}, "constraints": constraints})


def test_constraints_are_stored_overridden_and_part_of_what_a_study_is():
    spec = spec_of({"val.loss": {"min": 0}})
    assert read_study(spec.document()).constraints == spec.constraints
    both = read_study(spec.document(), {"constraints.val.loss.max": 2, "constraints.size": {"max": 1}})
    assert both.document()["constraints"] == {"val.loss": {"min": 0, "max": 2}, "size": {"max": 1}}
    lifted = read_study(spec.document(), {"constraints.val.loss.min": None})
    assert differences(spec, lifted) == ["constraints: {val.loss: {min: 0.0}} -> not given"]
    assert "f1" in read_study({"data": "digits", "constraints": {"f1": {"min": 0.9}}}).scores


@pytest.mark.parametrize("seed", range(20))
def test_rankings_agree_with_a_plain_filter_in_any_order(seed):
    draw = random.Random(seed)
    objectives = {"score": "maximize", "loss": "minimize"}
    spec = spec_of(FAST | {"gain": {"min": 0, "max": 2}}, objectives=objectives)
    values = {"score": range(5), "loss": range(5), "latency": range(3, 9), "gain": range(-1, 4)}
    trials = complete(
        *({k: float(draw.choice(v)) for k, v in values.items()} for _ in range(draw.randint(1, 25)))
    )
    for trial in draw.sample(trials, len(trials) // 5):
        del trial.metrics["latency"]
    within = [t for t in trials if t.metrics.get("latency", 6) <= 5 and 0 <= t.metrics["gain"] <= 2]
    points = {t.number: (-t.metrics["score"], t.metrics["loss"]) for t in within}
    within.sort(key=lambda trial: points[trial.number])
    beaten = {
        n for n, p in points.items() if any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points.values())
    }
    shuffled = draw.sample(trials, len(trials))

    order = ranked(shuffled, spec.selection)
    assert order == ranked(trials, spec.selection)
    assert order[: len(within)] == within == contenders(study_of(spec, shuffled))
    assert shortlist(shuffled, spec) == within
    assert best_trial(shuffled, spec.selection) == next(iter(within), None)
    assert front_of(shuffled, spec) == [trial for trial in within if trial.number not in beaten]
    assert (summarise(study_of(spec, shuffled)).miss is None) == bool(within)


def test_the_nearest_miss_is_by_shares_of_the_bounds():
    spec = spec_of(FAST | {"size": {"max": 1e6}})
    trials = complete(
        {"score": 9.0, "size": 1.0},
        {"score": 2.0, "latency": 7.0, "size": 1.0},
        {"score": 1.0, "latency": 5.00001, "size": 1.1e6},
    )
    assert summarise(study_of(spec, trials)).miss == (
        "The nearest miss is trial 2: latency is 5.00001 and must be at most 5; "
        "size is 1.1e+06 and must be at most 1000000."
    )


def test_a_setting_meets_constraints_by_its_mean_and_by_its_best_run():
    spec = spec_of({"latency": {"min": 1, "max": 5}}, search="grid", space={"x": [0, 1, 2], "seed": [0, 1]})
    runs = [(9, 4), (9, 8), (8, 0), (8, 6), (7, 6), (6, 3)]
    trials = [
        Trial(
            number,
            "COMPLETE",
            {"x": number // 2, "seed": number % 2},
            9,
            {"score": score, "latency": latency},
        )
        for number, (score, latency) in enumerate(runs)
    ]
    assert contenders(study_of(spec, trials)) == [trials[5]]
    assert "trial 0, as the mean of 2 seeds: latency is 6 " in summarise(study_of(spec, trials[:2])).miss


def test_caps_choose_the_same_best_trial_and_leave_the_front_alone():
    trials = complete(
        {"accuracy": 0.9, "ece": 0.1}, {"accuracy": 0.8, "ece": 0.05}, {"accuracy": 0.7, "ece": 0.0}
    )
    keys = {"objectives": ["accuracy", "ece"], "select": {"maximize": "accuracy"}}
    bounded = summarise(study_of(spec_of({"ece": {"max": 0.05}}, **keys), trials))
    keys["select"]["max_ece"] = 0.05
    capped = summarise(study_of(spec_of(None, **keys), trials))
    assert (capped.best, capped.rule) == (bounded.best, bounded.rule)
    assert (capped.best, capped.front, bounded.front) == (trials[1], trials, trials[1:])


def rung_with(spec, early, finals):
    rung = rungs_of(spec)[3]
    for number, metrics in early.items():
        rung.record(number, metrics)
    for number, metrics in finals.items():
        rung.conclude(number, metrics)
    return rung


@pytest.mark.parametrize("seed", range(10))
def test_at_a_rung_a_slow_trial_never_ranks_above_a_fast_one(seed):
    draw, spec = random.Random(seed), spec_of(objectives={"score": "maximize", "loss": "minimize"})
    early = {
        n: {"score": draw.random(), "loss": draw.random(), "latency": draw.uniform(1, 9)} for n in range(30)
    }
    fast = {number: own for number, own in early.items() if own["latency"] <= 5}
    ended = draw.sample(list(early.items()), seed)
    rung = rung_with(spec, dict(draw.sample(list(early.items()), 30)), dict(ended))
    order = rung.ranked(list(early))
    assert order == rung_with(spec, early, dict(ended[::-1])).ranked(list(early))
    assert order[: len(fast)] == rung_with(spec, fast, {}).ranked(list(fast))
    assert order[len(fast) :] == sorted(early.keys() - fast.keys(), key=lambda n: early[n]["latency"])


def test_a_metric_that_improves_is_granted_what_similar_trials_gained():
    recalls = [0.80, 0.84, 0.95, 0.82, 0.3, 0.79]
    early = {number: {"score": float(number), "recall": recall} for number, recall in enumerate(recalls)}
    finals = {0: {"recall": 0.91}, 1: {"recall": 0.93}}
    rung = rung_with(spec_of({"recall": {"min": 0.9}}), early, finals)
    assert rung.ranked(list(early)) == [5, 3, 2, 1, 0, 4]
    assert rung.keeps(5) and not rung.keeps(4)


def test_a_slow_trial_is_pruned_even_if_a_place_is_free():
    early = {n: {"score": 1.0, "latency": latency} for n, latency in enumerate([4.0, 6.0, *[9.0] * 28])}
    assert rung_with(spec_of(), early, {}).keeps(1)
    assert not rung_with(spec_of(), early, {0: early[0]}).keeps(1)


def test_a_trial_that_ends_outside_gives_up_its_rank_and_a_resume_knows_it():
    curves = [[{"epoch": epoch, "score": score} for epoch in (1, 2, 3)] for score in (0.9, 0.5)]
    trials = [Trial(0, "COMPLETE", {}, 9, {"score": 1.0, "latency": 8.0}, curves[0])]
    trials.append(Trial(1, "WAITING", {}, 3, curves[1][-1], curves[1]))
    assert TrialTable(spec_of(), trials).rungs[3].ranked([0, 1]) == [1, 0]


def test_only_a_feasible_trial_can_prune_one_that_has_yet_to_report():
    early = {number: {"score": float(number)} for number in range(9)}
    rung = rung_with(spec_of(), early, {1: {"latency": 1.0}, 8: {"latency": 9.0}})
    assert [number for number in (0, 2, 3) if rung.keeps(number)] == [2, 3]
    assert not rung_with(spec_of(), early, {8: {"misspelled": 1.0}}).keeps(2)


def test_a_warm_start_goes_by_the_new_studys_constraints():
    trials = complete({"score": 2.0, "latency": 9.0}, {"score": 1.0, "latency": 1.0})
    source = study_of(spec_of(None), trials)

    def leader(spec):
        lessons = lessons_of(source, "uid", spec)
        return lessons.settings[lessons.standings.index(max(lessons.standings))]

    assert leader(spec_of()) == trials[1].params
    assert leader(spec_of({"size": {"max": 1}})) == trials[0].params


def scores_of(params):
    """The better a trial, the slower. A quarter of the space is fast enough."""
    return {"score": params["x"] - (params["y"] - 0.5) ** 2, "latency": 20 * params["x"]}


@pytest.mark.parametrize("search", ["forest", "tpe", "nsga2", "gp"])
def test_every_sampler_turns_to_faster_trials_under_a_constraint(search):
    def mean_latency(constraints):
        points = Sampler(spec_of(search="random"), []).wave(30, [])
        trials = [Trial(number, "COMPLETE", one, 9, scores_of(one)) for number, one in enumerate(points)]
        wave = Sampler(spec_of(constraints, search=search), trials).wave(2 if search == "gp" else 20, trials)
        return statistics.mean(scores_of(params)["latency"] for params in wave)

    assert mean_latency(FAST) < mean_latency(None) - 4


def searched(spec, scores, workers=1):
    study = study_of(spec, [])

    def timed(settings, epoch):
        return scores(settings, epoch) | {"seconds": 0.1}

    def work(job):
        return pretend_in_turn(job, timed, lambda number: study.trials[number].state == "PRUNED")

    return simulate(study, workers, work)


def latency_from(first):
    return lambda settings, epoch: {
        name: one for name, one in scores_of(settings).items() if name != "latency" or epoch >= first
    }


@pytest.mark.parametrize(("first", "workers"), [(1, 4), (9, 1), (9, 4)])
def test_a_pruned_search_finds_the_edge_of_what_is_allowed(first, workers):
    bounded, free = (searched(spec_of(own, trials=40), latency_from(first), workers) for own in (FAST, None))
    shares = [statistics.mean(trial.params["x"] <= 0.25 for trial in own[10:]) for own in (bounded, free)]
    assert shares[0] > shares[1] + 0.4
    assert 0.17 < best_trial(bounded, spec_of().selection).params["x"] <= 0.25


def learning(settings, epoch):
    """A recall of 0.8 needs an x of 0.5. No trial has it by the rung."""
    return {"cost": settings["x"], "recall": (0.6 + 0.4 * settings["x"]) * (0.5 + epoch / 18)}


def test_a_search_finds_the_cheapest_trial_that_gets_there_in_the_end():
    spec = spec_of({"recall": {"min": 0.8}}, objectives={"cost": "minimize"}, trials=40)
    trials = searched(spec, learning)
    assert 0.5 <= best_trial(trials, spec.selection).params["x"] < 0.6
    assert sum(trial.state == "PRUNED" for trial in trials) >= 5
