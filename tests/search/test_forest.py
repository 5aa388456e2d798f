import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ans_tune.records import Trial
from ans_tune.search.sampling import Sampler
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
