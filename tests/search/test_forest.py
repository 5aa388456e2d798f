import math
import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig.stand_ins import made_up_scores

from ans_tune.records import Trial
from ans_tune.search.rungs import rungs_of
from ans_tune.search.sampling import Sampler
from ans_tune.search.standing import standings
from ans_tune.search.unit_cube import UnitCube
from ans_tune.spec.reader import read_study

EVERY_KIND = {
    "method": ["none", "dropout", "ans"],
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "width": {"low": 1, "high": 64, "log": True},
    "layers": {"low": 2, "high": 8, "step": 3},
    "dropout.rate": {"low": 0.1, "high": 0.5, "step": 0.1},
    "ans.alpha": [2, 0.5, 1],
}


def spec_of(space, **keys):
    return read_study({"name": "s", "data": "digits", "search": "forest", "space": space} | keys)


SPACE = spec_of(EVERY_KIND).search_space


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(0, 1), min_size=6, max_size=6))
def test_every_point_of_the_cube_is_a_trial_of_the_space_and_leads_back_to_it(point):
    cube = UnitCube(SPACE)
    params = cube.params(np.array(point))
    assert all(value in SPACE.dimensions[name] for name, value in params.items())
    assert cube.params(cube.points([params])[0]) == pytest.approx(params)


def sampled(spec, outcome, count=40):
    """A wave that follows so many random trials."""
    sampler = Sampler(spec, [])
    trials = [outcome(Trial(n, "COMPLETE", params, 27)) for n, params in enumerate(sampler.wave(count, []))]
    return sampler.wave(12, trials)


def test_failures_alone_steer_it_away():
    def outcome(trial):
        trial.metrics = {"accuracy": 0.9, "ece": trial.number % 7 / 100}
        trial.state = "FAIL" if trial.params["lr"] > 1e-3 else "COMPLETE"
        return trial

    wave = sampled(spec_of(EVERY_KIND), outcome)
    assert statistics.mean(params["lr"] > 1e-3 for params in wave) <= 1 / 4  # Random search: two thirds.


def test_two_objectives_draw_from_both_ends_of_the_front():
    def outcome(trial):
        rate, waste = trial.params["dropout.rate"], trial.params["weight_decay"]
        trial.metrics = {"accuracy": 0.9 - rate / 10 - waste / 20, "ece": 0.1 - rate / 10 + waste / 20}
        return trial

    space = {"dropout.rate": {"low": 0, "high": 0.9}, "weight_decay": {"low": 0, "high": 1}}
    wave = sampled(spec_of(space), outcome, 80)
    rates = [params["dropout.rate"] for params in wave if params["weight_decay"] < 0.3]
    assert min(rates) < 0.2 and max(rates) > 0.7


def test_snapping_gives_the_points_of_the_trials_that_they_stand_for():
    cube, points = UnitCube(SPACE), np.random.default_rng(0).random((200, 6))
    exact = cube.points([cube.params(point) for point in points])
    np.testing.assert_allclose(cube.snapped(points), exact, atol=1e-9)


def by_rate(trial):
    trial.metrics = {"accuracy": 0.9 - abs(math.log10(trial.params["lr"]) + 2) / 10, "ece": 0.01}
    return trial


def test_a_method_that_is_far_behind_still_gets_a_third_of_an_equal_share():
    spec, trials = spec_of(EVERY_KIND), []
    sampler = Sampler(spec, [])
    while len(trials) < 90:
        for params in sampler.wave(10, trials):
            trials.append(trial := by_rate(Trial(len(trials), "COMPLETE", params, 27)))
            trial.metrics["accuracy"] -= 0.5 * (params["method"] == "ans")
    assert 10 <= sum(trial.params["method"] == "ans" for trial in trials) <= 15


def test_a_wave_has_fewer_shapes_where_they_can_be_stacked_and_cost_nothing():
    space = {"lr": {"low": 1e-4, "high": 1, "log": True}, "width": {"low": 16, "high": 256}}
    space |= {"weight_decay": {"low": 0, "high": 1}}

    def shapes(pack):
        waves = (sampled(spec_of(space, pack=pack, seed=seed), by_rate) for seed in range(4))
        return statistics.mean(len({params["width"] for params in wave}) for wave in waves)

    assert shapes("auto") < 0.8 * shapes(1)


def test_a_trial_stands_by_its_scores_at_every_rung_and_gains_nothing_by_going_on():
    spec = spec_of(EVERY_KIND, objectives=["accuracy"])
    rungs, trials = rungs_of(spec), []
    # The last went on only as its method's best. The second overtook the first.
    for number, curve in enumerate([(0.8, 0.82), (0.7, 0.9), (0.6,), (), (0.1, 0.2, 0.3)]):
        for rung, accuracy in zip(rungs.values(), curve, strict=False):
            rung.record(number, made_up_scores({"lr": 0.01, "width": 64}, 3) | {"accuracy": accuracy})
        state = ["FAIL", "PRUNED", "PRUNED", "COMPLETE"][len(curve)]
        trials.append(Trial(number, state, {}, metrics={"accuracy": 0.3, "ece": 0.0}))
    known, scores = standings(spec, trials, rungs)
    assert [known[index].number for index in np.argsort(-scores[:, 0])] == [1, 0, 2, 4, 3]


def test_a_failed_trial_from_outside_the_space_does_not_stop_the_draws():
    def outcome(trial):
        stray = Trial(trial.number, "FAIL", {"method": "other", "lr": 0, "ans.alpha": 7})
        return by_rate(trial) if trial.number else stray

    for params in sampled(spec_of(EVERY_KIND), outcome):
        assert all(value in SPACE.dimensions[name] for name, value in params.items())
