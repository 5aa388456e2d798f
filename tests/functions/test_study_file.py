import pytest
from jsonschema import Draft202012Validator

import ans_tune
from ans_tune.spec.difference import differences
from ans_tune.spec.reader import read_study

SPACE = {
    "nesterov": {"choices": [True, False], "when": {"optimizer": "SGD"}},
    "dampening": {"low": 0, "high": 1, "step": 0.5, "when": {"nesterov": False}},
    "optimizer": ["Adam", "SGD", None],
    "shift": {"low": -1, "high": 0},
}
STUDY = {"function": "mine:train", "objectives": {"f1": "maximize", "ms": "minimize"}, "space": SPACE}


def test_conditions_nest_and_values_stay_as_written():
    space = read_study(STUDY).search_space
    points = [point for point in space.points() if point["shift"] == -1]
    assert space.size() == 2 * len(points)
    assert points == [
        {"optimizer": "Adam", "shift": -1},
        {"optimizer": "SGD", "nesterov": True, "shift": -1},
        *({"optimizer": "SGD", "nesterov": False, "dampening": d, "shift": -1} for d in (0, 0.5, 1)),
        {"optimizer": None, "shift": -1},
    ]
    assert type(points[0]["shift"]) is int


def test_the_stored_document_is_the_same_study_and_fits_the_schema():
    spec = read_study(STUDY | {"select": {"minimize": "size"}})
    assert read_study(spec.document()) == spec
    assert not {"data", "model", "task"} & spec.document().keys()
    validator = Draft202012Validator(ans_tune.schema())
    assert validator.is_valid(STUDY)
    assert validator.is_valid(spec.document())
    assert not validator.is_valid(STUDY | {"data": "digits"})


def test_a_changed_direction_order_or_fixed_null_is_a_difference():
    before = read_study(STUDY)
    for change in ({"objectives": {"ms": "minimize", "f1": "maximize"}}, {"space.extra": None}, {"shift": 3}):
        assert len(differences(before, read_study(STUDY, change))) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"function": "mine.py"}, "my_module:train"),
        ({"data": "digits"}, "data: a study with a `function` has no such key"),
        ({"objectives": ["latency"]}, "{latency: maximize}"),
        ({"objectives": {"f1": "maximise"}}, "Did you mean 'maximize'"),
        ({"space": {"a": [[64, 64], [32]]}}, "look it up in the function"),
        ({"space": {"a": {"low": "1e-3x", "high": 1}}}, "`low` must be a finite number"),
        ({"space": {"a": {"when": {"b": 1}}, "b": [1, 2]}}, "or `choices`"),
        ({"space": {"a": {"choices": [1], "when": {"bb": 1}}, "bbb": [1]}}, "Did you mean 'bbb'"),
        ({"space": {"a": {"choices": [1], "when": {"b": 3}}, "b": [1, 2]}}, "its values are: 1, 2"),
        ({"space": {"a": {"choices": [1], "when": {"a": 1}}}}, "circle"),
        ({"search": "grid", "space": {"a": {"low": 0.1, "high": 1}}}, "continuous range"),
    ],
)
def test_a_mistake_is_named(change, words):
    with pytest.raises(ans_tune.InputError) as caught:
        read_study(STUDY | change)
    assert words in str(caught.value)
