"""`pytest --quick` runs the fastest tests, as many as fit in its time. Every run notes the times in pytest's cache."""

import math
from collections import Counter

import pytest

# Of all workers together. Their imports take about 15 seconds more.
QUICK_SECONDS = 50
# Until a test has been timed, it is judged by the fixtures that it uses.
_TRAINING_FIXTURES = {"engine", "gpu", "text_encoder", "timm_encoder", "transformer_encoder"}
_USUAL_SECONDS = 0.02
_CACHE_KEY = "ans-tune/seconds"


def _name(test):
    """Not the node's id, to which xdist adds the group."""
    file, _, name = test.location
    return f"{file}::{name}"


def fastest(seconds, total):
    """The keys of `seconds`, from the least up, while their sum is within `total`."""
    chosen = set()
    for key in sorted(seconds, key=seconds.get):
        if (total := total - seconds[key]) < 0:
            break
        chosen.add(key)
    return chosen


class Quick:
    def __init__(self, config):
        self._config, self._seconds, self._not_passed = config, Counter(), set()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if not self._config.getoption("quick"):
            return
        timed = self._config.cache.get(_CACHE_KEY, {})
        chosen = fastest({item: self._expected(item, timed) for item in items}, QUICK_SECONDS)
        self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]

    @staticmethod
    def _expected(item, timed):
        # A test on a shared server looks fast, since another paid for the start.
        if item.get_closest_marker("processes") or item.get_closest_marker("browser"):
            return math.inf
        trains = _TRAINING_FIXTURES.intersection(item.fixturenames)
        return timed.get(_name(item), math.inf if trains else _USUAL_SECONDS)

    def pytest_runtest_logreport(self, report):
        self._seconds[_name(report)] += report.duration
        if not report.passed:
            self._not_passed.add(_name(report))

    def pytest_sessionfinish(self):
        if not hasattr(self._config, "workerinput"):
            passed = {
                name: round(own, 3) for name, own in self._seconds.items() if name not in self._not_passed
            }
            self._config.cache.set(_CACHE_KEY, self._config.cache.get(_CACHE_KEY, {}) | passed)
