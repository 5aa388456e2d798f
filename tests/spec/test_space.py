"""Dimensions, and spaces in which the method and the optimiser decide what else is drawn."""

import itertools
import math

import pytest

from ans_tune.catalog.settings import SETTINGS, shape_of
from ans_tune.spec.reader import read_study
from ans_tune.spec.space import parse_dimension

CONDITIONAL = {
    "ans.alpha": [1, 2, 3],
    "depth.truncation": [2, 4],
    "momentum": [0.5, 0.9],
    "layers": [1, 2],
    "optimizer": ["adamw", "sgd"],
    "method": ["none", "ans", "depth"],
}


def space_of(written):
    return read_study({"data": "digits", "space": written}).search_space


@pytest.mark.parametrize("name", SETTINGS)
def test_every_default_is_allowed(name):
    assert parse_dimension(name, SETTINGS[name].default).values == (SETTINGS[name].default,)


@pytest.mark.parametrize(
    ("name", "written", "values"),
    [
        ("width", 8.0, [8]),
        ("ans.alpha", [0, 1], [0.0, 1.0]),
        ("augment", [False, "Flip", "true"], [False, "flip", True]),
        ("layers", {"low": 1, "high": 3}, [1, 2, 3]),
        ("width", {"low": 8, "high": 24, "step": 8}, [8, 16, 24]),
        ("dropout.rate", {"low": 0.1, "high": 0.4, "step": 0.1}, [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_values_have_their_settings_type(name, written, values):
    dimension = parse_dimension(name, written)
    assert [(value, type(value)) for value in dimension.values] == [(value, type(value)) for value in values]
    assert dimension.size == len(values)
    assert parse_dimension(name, dimension.spell()) == dimension


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("lr", [], "empty"),
        ("lr", [1, 1.0], "twice"),
        ("lr", 0, "above 0"),
        ("lr", math.nan, "not allowed"),
        ("lr", math.inf, "not allowed"),
        ("width", True, "whole number"),
        ("width", 1.5, "whole number"),
        ("method", "dropuot", "Did you mean 'dropout'"),
        ("method", {"low": 0, "high": 1}, "not a range"),
        ("lr", {"low": 1}, "both"),
        ("lr", {"low": 1, "hihg": 2}, "Did you mean 'high'"),
        ("lr", {"low": 2, "high": 1}, "less than"),
        ("lr", {"low": 1, "high": 2, "log": "no"}, "true or false"),
        ("ans.alpha", {"low": 0, "high": 1, "log": True}, "above 0"),
        ("lr", {"low": 1, "high": 2, "step": 0.3}, "must divide"),
        ("lr", {"low": 1e-300, "high": 1e299, "step": 1e-300}, "too fine"),
        ("ans.alpha", {"low": 0, "high": 1e-300, "step": 1e299}, "must divide"),
        ("seed", {"low": 0, "high": 4_000_000_001, "step": 2_000_000_000}, "must divide"),
        ("lr", {"low": 1, "high": 1 + 2**-40, "step": 2**-42}, "too fine"),
    ],
)
def test_a_wrong_dimension_is_explained(name, written, expected):
    with pytest.raises(ValueError, match=expected):
        parse_dimension(name, written)


@pytest.mark.parametrize(
    ("method", "optimizer", "others"),
    [
        ("none", "adamw", {"layers"}),
        ("ans", "sgd", {"layers", "momentum", "ans.alpha"}),
        ("depth", "adamw", {"depth.truncation"}),
    ],
)
def test_a_trial_draws_only_what_it_uses(method, optimizer, others):
    given = {"method": method, "optimizer": optimizer}
    params = space_of(CONDITIONAL).draw(lambda name, dimension: given.get(name, dimension.values[0]))
    assert set(params) == {*given, *others}


def test_a_grid_holds_each_conditional_point_once():
    space = space_of(CONDITIONAL)
    points = [frozenset(point.items()) for point in space.points()]
    by_method, by_optimiser = 2 + 2 * 3 + 2, 1 + 2
    assert space.size() == len(points) == len(set(points)) == by_method * by_optimiser
    assert all(space.params_for(space.settings(point)) == point for point in space.points())


def test_points_that_stack_are_neighbours():
    space = space_of({"lr": [0.1, 0.2], "ans.alpha": [1, 2], "width": [8, 16], "layers": [1, 2]})
    runs = [shape for shape, _ in itertools.groupby(space.points(), shape_of)]
    assert len(runs) == len(set(runs)) == 4


def test_settings_fill_in_only_the_drawn_methods_defaults():
    settings = space_of(CONDITIONAL).settings({"method": "ans", "optimizer": "adamw", "ans.alpha": 2.0})
    assert (settings["ans.alpha"], settings["ans.beta"], settings["width"]) == (2.0, 1.0, 64)
    assert not {"momentum", "dropout.rate", "depth.alpha"} & set(settings)


def test_settings_from_outside_the_space_have_no_point():
    space = space_of({"lr": {"low": 0.1, "high": 0.2}})
    inside = space.settings({"lr": 0.15})
    assert space.size() == math.inf
    assert space.params_for(inside) == {"lr": 0.15}
    assert space.params_for(inside | {"lr": 0.3}) is None
    assert space.params_for(inside | {"width": 8}) is None


def test_prefixed_settings_imply_their_methods():
    space = space_of({"depth.alpha": 1, "dropout.rate": 0.5})
    assert space.dimensions["method"].values == ("dropout", "depth")


def test_settings_that_no_trial_draws_are_named():
    space = space_of({"method": "depth", "layers": 2, "momentum": 0.5, "ans.beta": 1, "width": 8})
    assert space.unused() == ["layers", "momentum", "ans.beta"]


def test_sgd_alone_has_its_own_default_rate():
    assert space_of({"optimizer": "sgd"}).fixed["lr"] == 0.05
    assert space_of({"optimizer": "adamw"}).fixed["lr"] == 0.003
