"""`pytest --quick` runs the fastest tests, as many as fit in its time. Every run notes the times in pytest's cache."""

from collections import Counter

import pytest

# Of all workers together. Their imports take about 15 seconds more.
QUICK_SECONDS = 60
# Until a test has been timed, it is judged by the fixtures that it uses.
_SLOW_FIXTURES = {"sqlite", "data", "gpu", "text_encoder", "timm_encoder", "transformer_encoder"}
_SECONDS_WITH_THEM, _SECONDS_WITHOUT = 0.5, 0.06
_CACHE_KEY = "ans-tune/seconds"


def _name(test):
    """Not the node's id, to which xdist adds the group."""
    file, _, name = test.location
    return f"{file}::{name}"


def _guess(item):
    return _SECONDS_WITHOUT if _SLOW_FIXTURES.isdisjoint(item.fixturenames) else _SECONDS_WITH_THEM


def _fastest(seconds, total):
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
        # A test on a shared server looks fast, since another paid for the start.
        own = [item for item in items if not any(map(item.get_closest_marker, ("processes", "browser")))]
        # Where times are equal, as guesses are, every file gets its turn.
        own.sort(key=lambda item: item.location[1])
        chosen = _fastest({item: timed.get(_name(item), _guess(item)) for item in own}, QUICK_SECONDS)
        self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]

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
