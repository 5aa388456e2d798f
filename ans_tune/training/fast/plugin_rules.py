"""Finds out whether a plugin keeps the rules that stacks, tapes and graphs rely on.

It is trained for a few steps on a small MLP in float64, alone and in a stack. A method that reads a value or
draws from torch cannot run in the stack, and one that keeps anything in Python gives other results there.
"""

from collections.abc import Hashable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from ans_tune.catalog.methods import is_plugin, qualified
from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import shape_of
from ans_tune.errors import first_line
from ans_tune.jobs import Job, JobTrial
from ans_tune.methods.base import Method
from ans_tune.methods.plugins import find_method
from ans_tune.sources.dataset import Dataset, Split
from ans_tune.training.device import DeviceData
from ans_tune.training.fast.proof import DifferenceError, refuse_work_on_the_host
from ans_tune.training.learner import Learner

_ROWS, _LONGEST_SIDE, _TOLERANCE = 24, 8, 1e-9
_SMALL = {"width": 16, "batch_size": 8, "passes": 1, "bins": 0, "augment": False}
_STEADY = {"optimizer": "sgd", "momentum": 0.5, "lr": 0.01, "weight_decay": 0.0, "schedule": "constant"}

_FOUND: WeakKeyDictionary[type[Method], dict[Hashable, str | None]] = WeakKeyDictionary()


def plain_path_notice(members: list[JobTrial], shape: tuple[int, ...], classes: int) -> str | None:
    """Why these members of one shape must each take the plain path, if they must."""
    settings = members[0].settings
    if not is_plugin(name := settings["method"]):
        return None
    found, key = _FOUND.setdefault(find_method(name), {}), (shape_of(settings), shape, classes)
    # A method may branch on a value that it has read, so each stack is tried with its own values.
    if key not in found or (len(members) > 1 and not found[key]):
        found[key] = broken_rule([member.settings for member in members], shape, classes)
    return found[key] and f"The method {name} runs without stacks and graphs, and so slower: {found[key]}."


def broken_rule(each_settings: list[dict[str, Any]], shape: tuple[int, ...], classes: int) -> str | None:
    """What a method does wrong under these settings, which have one shape."""
    members = [
        JobTrial(number, settings | _SMALL | _STEADY)
        for number, settings in enumerate(_far_apart(each_settings))
    ]
    job, data = Job(tuple(members), 1, 1, "mlp", "float64"), made_up_data(shape, classes)
    with torch.random.fork_rng(devices=[]):
        try:
            refuse_work_on_the_host(Learner(members[:1], job, data))
            alone = [_outcome(Learner([member], job, data))[0] for member in members]
        except DifferenceError as error:
            if "random" in str(error):
                return "it draws random numbers itself, instead of using its `noise`"
            return f"{error}, which is also lost whenever a trial pauses. Keep it in a buffer"
        except Exception as error:
            return f"it fails on a small mlp ({first_line(error)})"
        try:
            stacked = _outcome(Learner(members, job, data))
        except Exception as error:
            return (
                f"it reads a tensor's value, or does something else that a stack cannot ({first_line(error)})"
            )
    if not torch.allclose(torch.cat(stacked), torch.cat(alone), _TOLERANCE, _TOLERANCE, equal_nan=True):
        return (
            "its results change in a stack. It may keep a float setting as a Python number, or replace a tensor "
            "that it should change in place"
        )
    return None


def made_up_data(shape: tuple[int, ...], classes: int) -> DeviceData:
    shape, random = tuple(min(side, _LONGEST_SIDE) for side in shape), np.random.default_rng(0)

    def split(rows: int) -> Split:
        labels = random.integers(classes, size=rows) if classes else random.normal(size=rows)
        return Split(random.normal(size=(rows, *shape)).astype(np.float32), labels)

    dataset = Dataset(split(_ROWS), split(_ROWS), split(0), classes, np.zeros(shape[0]), np.ones(shape[0]))
    return DeviceData(dataset, torch.device("cpu"))


def with_other_floats(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a possible pack-mate, for which each of the method's floats is different."""
    floats = _floats(settings["method"])
    return settings | {name: _another(settings.get(name, one.default), one) for name, one in floats.items()}


def _floats(method: str) -> Mapping[str, Setting]:
    return {name: one for name, one in qualified(method, find_method(method).settings).items() if one.is_real}


def _another(value: float, setting: Setting) -> float:
    """A value within the setting's limits, and near enough to be as sensible."""
    reach = (abs(value) or 0.2) / 2
    if value - setting.low > 0:
        return value - min(reach, (value - setting.low) / 2)
    return value + min(reach, (setting.high - value) / 2)


def _far_apart(each_settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first, whose network a stack runs, another, and those with the least and the most of each float."""
    chosen = [each_settings[0], with_other_floats(each_settings[0])]
    for name in _floats(chosen[0]["method"]):
        in_order = sorted(each_settings, key=lambda settings: settings.get(name, 0))
        chosen += [settings for settings in (in_order[0], in_order[-1]) if settings not in chosen]
    return chosen


def _outcome(learner: Learner) -> list[torch.Tensor]:
    """Each member's losses, weights and scores after an epoch."""
    for _ in learner.train_epoch():
        pass
    if len(learner.members) == 1:
        learner.stack.follow_buffers()
    tensors = [learner.totals, *learner.stack.weights.values()]
    return [
        torch.cat(
            [
                *(tensor[index].flatten().double() for tensor in tensors),
                torch.tensor([one for one in scores.values() if isinstance(one, float)], dtype=torch.float64),
            ]
        )
        for index, scores in enumerate(learner.evaluate())
    ]
