"""Label smoothing, mixup and focal loss in a study: with every method, or as methods beside the others."""

import pytest
from rig.samples import customers

import ans_tune
from ans_tune.errors import InputError
from ans_tune.spec.reader import read_study


def baselines_by_method(space):
    space = read_study({"data": "digits", "space": space}).search_space
    settings = map(space.settings, space.points())
    return {one["method"]: (one["mixup"], one["focal"]) for one in settings}


def test_a_baseline_is_for_every_method_unless_it_is_listed_as_one():
    found = baselines_by_method({"method": ["ans", "mixup"], "mixup": 0.2, "focal": 2})
    assert found == {"ans": (0, 2), "mixup": (0.2, 2)}


def test_a_baseline_listed_as_a_method_needs_a_value():
    with pytest.raises(InputError, match="`focal` is off unless"):
        read_study({"data": "digits", "space": {"method": ["ans", "focal"]}})


@pytest.mark.parametrize("name", ["label_smoothing", "focal"])
def test_a_regression_refuses_what_needs_classes(name):
    with pytest.raises(InputError, match=f"`{name}` is for classes"):
        ans_tune.check({"data": "synthetic", "space": {name: [0, 0.1]}})


def test_a_fork_that_adds_a_baseline_as_a_method_keeps_its_trials(workers):
    ans_tune.run({"name": "s", "data": "digits", "search": "grid", "space": {"method": ["none", "ans"]}})
    ans_tune.fork("s", "more", overrides={"method": ["none", "ans", "mixup"], "mixup": 0.2})
    status = ans_tune.status("more")
    assert (status.counts["COMPLETE"], status.budget) == (2, 3)


def test_confirms_baseline_has_them_off(workers):
    workers.work = None
    customers().to_csv("t.csv", index=False)
    space = {"method": "none", "width": 4, "label_smoothing": 0.1}
    ans_tune.run({"name": "s", "data": "t.csv", "epochs": 1, "space": space})
    baseline = ans_tune.confirm("s", seeds=2).baseline
    assert (baseline.trial, baseline.settings["label_smoothing"], baseline.runs) == (None, 0, 2)


def test_the_preset_compares_each_before_and_after_scaling(workers):
    workers.work = None
    customers().to_csv("t.csv", index=False)
    small = {"data": "t.csv", "epochs": 1, "width": 8, "versus.maps": False}
    found = ans_tune.versus("calibration-baselines", trials=1, repeats=2, seeds=1, overrides=small).to_dict()
    names = {one["name"] for one in found["methods"]}
    assert len(names) == 7 and names > {"label_smoothing", "mixup", "focal", "ans"}
    assert {one["metric"] for one in found["differences"]} >= {"ece", "ece_scaled"}
