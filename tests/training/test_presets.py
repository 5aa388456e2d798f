"""Every preset trains, briefly and on stand-in data where the real set would have to be downloaded."""

import math

import numpy as np
import pytest
from rig.samples import bright_patches

import ans_tune
from ans_tune.spec.reader import read_study


def stand_in(spec):
    if spec.data.name in ("digits", "synthetic"):
        return {"limit": 60}
    inputs, targets = bright_patches(30 if spec.data.tasks else 9, side=8)
    if spec.data.name.startswith("uci"):
        inputs, targets = inputs[:, :, 0] / 255, targets + 0.5
    elif spec.data.name.startswith("cifar"):
        inputs = np.repeat(inputs[:, None], 3, axis=1)
    np.savez("stand-in.npz", x=inputs, y=targets)
    return {"data.path": "stand-in.npz", "data.split": None, "data.test": 0, "data.validation": 0.34}


@pytest.mark.parametrize("name", ans_tune.presets())
def test_a_preset_passes_check_and_trains(name, workers, narrow_backbones):
    workers.work, spec = None, read_study(name)
    overrides = stand_in(spec) | {"epochs": spec.data.tasks or 1, "passes": 1}
    if spec.versus:
        overrides |= {"data.test": 0.2, "width": 4}
        few = {"trials": 1, "repeats": 1, "seeds": 1, "maps": False}
        assert all(method.runs for method in ans_tune.versus(name, overrides=overrides, **few).methods)
        return
    # One large network is enough for each such preset: test_backbones.py trains every method on them, at full size.
    trials = 1 if spec.model in ("resnet50", "vgg16") else min(4, spec.budget())
    assert ans_tune.check(name, overrides=overrides).trials == spec.budget()
    status = ans_tune.run(name, trials=trials, overrides=overrides)
    assert status.counts["COMPLETE"] == trials
    assert all(math.isfinite(trial.metrics["train_loss"]) for trial in ans_tune.trials(name))


def test_an_equal_budget_gives_each_method_its_turn(workers):
    ans_tune.run({"name": "s", "data": "digits", "equal_budget": True, "trials": 12, "epochs": 1})
    assert [trial.params["method"] for trial in ans_tune.trials("s")] == [
        "none",
        "dropout",
        "ans",
        "depth",
    ] * 3
