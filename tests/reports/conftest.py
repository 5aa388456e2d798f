import math
import random
from contextlib import ExitStack

import pytest
from rig.browser import watched_page

from ans_tune.records import Study, Trial
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec

DATA = DataSummary([1, 8, 8], 10, 1149, 288, 360, "0" * 64)


def _trial(number, params, scores, state="COMPLETE", reason=None):
    """`scores` holds one (accuracy, ECE) for each epoch."""
    curve = []
    for epoch, (accuracy, ece) in enumerate(scores, start=1):
        entry = {"epoch": epoch, "accuracy": accuracy, "ece": ece, "nll": 1 - accuracy, "brier": ece}
        if params.get("method") == "depth":
            activation = [accuracy**layer for layer in range(1, params.get("depth.truncation", 3) + 1)]
            entry |= {"activation": activation, "depth": sum(activation), "depth_nonempty": len(activation)}
        curve.append(entry)
    metrics = {name: value for name, value in curve[-1].items() if name != "epoch"} if curve else {}
    return Trial(number, state, params, len(curve), metrics, curve, reason)


def _study(trials, driver=None, budget=None, **keys):
    spec = StudySpec.model_validate({"name": "example", "data": "digits"} | keys)
    shuffled = random.Random(0).sample(trials, len(trials))
    return Study(spec, budget or len(trials) or 10, DATA, shuffled, driver)


def _searched_study(count=60, **keys):
    """A pruned search of the default space, with made-up curves."""
    generator = random.Random(1)

    def pick(name, dimension):
        if dimension.values:
            return generator.choice(dimension.values)
        return math.exp(generator.uniform(math.log(dimension.low), math.log(dimension.high)))

    space, trials = _study([], **keys).spec.search_space, []
    for number in range(count):
        epochs = [27, 3, 3, 9, 3, 3][number % 6]
        accuracy, ece, pace = (
            generator.uniform(0.9, 0.98),
            generator.uniform(0.01, 0.06),
            generator.uniform(1, 3),
        )
        gaps = [0.6 * math.exp(-epoch / pace) for epoch in range(1, epochs + 1)]
        scores = [(accuracy - gap, ece + gap / 2) for gap in gaps]
        trials.append(_trial(number, space.draw(pick), scores, "COMPLETE" if epochs == 27 else "PRUNED"))
    return _study(trials, **keys)


@pytest.fixture(scope="session")
def make_trial():
    return _trial


@pytest.fixture(scope="session")
def make_study():
    return _study


@pytest.fixture(scope="session")
def make_searched_study():
    return _searched_study


@pytest.fixture
def open_page(chromium):
    """Opens a file with no network. Any error, dialogue or request on the page fails the test."""
    with ExitStack() as stack:

        def open_file(path, width=1280):
            page = stack.enter_context(watched_page(chromium, path.as_uri(), width=width, offline=True))
            page.goto(path.as_uri())
            page.wait_for_selector("body.drawn")
            return page

        yield open_file
