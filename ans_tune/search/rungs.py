"""The scores that trials had at a rung, and how they rank there."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.jobs import Metrics
from ans_tune.search.pruning import LEAST_PEERS, Rule, rule_of
from ans_tune.spec.study import StudySpec

MOST_PEERS = 300


class Rung:
    """`metrics` are by trial number, and `by_method` lists the numbers. Both are in the order of arrival."""

    def __init__(self, factor: int, rule: Rule) -> None:
        self.factor, self._rule = factor, rule
        self.metrics: dict[int, Metrics] = {}
        self.by_method: dict[str, list[int]] = {}
        self._rows: dict[int, tuple[float, ...]] = {}
        self._keys: dict[int, Any] = {}

    def can_judge(self, metrics: Metrics) -> bool:
        return all(name in metrics for name in self._rule.needs)

    def record(self, number: int, metrics: Metrics, method: str = "") -> None:
        if self.can_judge(metrics):
            if number not in self.metrics:
                self.by_method.setdefault(method, []).append(number)
            self.metrics[number], self._rows[number] = metrics, self._rule.scores(metrics)
            self._keys = {}

    def keys(self, count: int = MOST_PEERS) -> dict[int, Any]:
        """For each of the latest `count` trials to arrive, a key by which less is better."""
        if len(self._keys) != min(count, len(self._rows)):
            latest = sorted(itertools.islice(reversed(self._rows), count))
            self._keys = dict(zip(latest, self._order(latest).tolist(), strict=True))
        return self._keys

    def keeps(self, number: int) -> bool:
        """Whether a recorded trial is among the best 1/`factor` of the latest, or has too few peers to tell."""
        keys = self.keys()
        if number not in keys:
            keys = dict(zip([number, *keys], self._order([number, *keys]).tolist(), strict=True))
        ahead = sum(key < keys[number] for key in keys.values())
        return len(keys) < LEAST_PEERS or ahead < math.ceil(len(keys) / self.factor)

    def ranked(self, numbers: list[int]) -> list[int]:
        """These trials, best first, as they rank among themselves."""
        keys = self._order(numbers).tolist() if numbers else []
        return [number for _, number in sorted(zip(keys, numbers, strict=True))]

    def _order(self, numbers: list[int]) -> NDArray[Any]:
        return self._rule.order(np.array([self._rows[number] for number in numbers]))


def rungs_of(spec: StudySpec) -> dict[int, Rung]:
    if not spec.pruning:
        return {}
    return {epoch: Rung(spec.pruning.factor, rule_of(spec, spec.pruning.rule, epoch)) for epoch in spec.rungs}
