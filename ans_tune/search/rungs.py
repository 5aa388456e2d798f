"""The scores that trials had at a rung, and how they rank there."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.jobs import Metrics
from ans_tune.records import Pruning
from ans_tune.search.outlook import Outlook
from ans_tune.search.pruning import LEAST_PEERS, Rule, rule_of
from ans_tune.spec.constraints import Constraints
from ans_tune.spec.study import StudySpec

MOST_PEERS = 300


class Rung:
    """`metrics` are by trial number, and `by_method` lists the numbers. Both are in the order of arrival."""

    def __init__(
        self, factor: int, rule: Rule, *, one_in: int | None = None, constraints: Constraints | None = None
    ) -> None:
        self.factor, self._rule, self._one_in = factor, rule, one_in
        self.metrics: dict[int, Metrics] = {}
        self.outlook = Outlook(constraints or {}, self.metrics)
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

    def conclude(self, number: int, final: Metrics) -> None:
        """A trial is complete, which shows how the rung's scores turn out."""
        self.outlook.conclude(number, final)
        self._keys = {}

    def forget(self, number: int) -> None:
        if self.metrics.pop(number, None) is not None:
            del self._rows[number]
            next(numbers for numbers in self.by_method.values() if number in numbers).remove(number)
            self._keys = {}

    def keys(self, count: int = MOST_PEERS) -> dict[int, Any]:
        """For each of the latest `count` trials to arrive, a key by which less is better."""
        if len(self._keys) != min(count, len(self._rows)):
            latest = sorted(itertools.islice(reversed(self._rows), count))
            self._keys = dict(zip(latest, self._order(latest).tolist(), strict=True))
        return self._keys

    def keeps(self, number: int) -> bool:
        """Whether a recorded trial is among the best 1/`factor` of the latest, or has too few peers to tell.

        With `one_in`, the rung has a place for so many trials, rounded down, and at least one.
        """
        if self.outlook.rules_out(number):
            return False
        keys = self._keys_with(number)
        return number in self.outlook.unbeaten(keys) or _place(number, keys) <= self._places(len(keys))

    def why_not_kept(self, number: int, epoch: int) -> Pruning:
        keys = self._keys_with(number)
        return self.pruning(number, epoch, _place(number, keys), len(keys), self._places(len(keys)))

    def pruning(self, number: int, epoch: int, place: int | None, peers: int, places: int) -> Pruning:
        """The reason for a trial that ends here. One that is set to break the constraints ranks last for that."""
        reason = Pruning(
            "rank", epoch, self._rule.name, self._rule.shown(self.metrics[number]), place, peers, places
        )
        if place is None:
            return replace(reason, cause="age")
        if self.outlook.excess(number):
            return replace(reason, cause="constraints")
        return replace(reason, cause="places") if place <= places else reason

    def _keys_with(self, number: int) -> dict[int, Any]:
        if number in (keys := self.keys()):
            return keys
        return dict(zip([number, *keys], self._order([number, *keys]).tolist(), strict=True))

    def _places(self, peers: int) -> int:
        return max(peers // self._one_in, 1) if self._one_in else self.last_places(peers)

    def last_places(self, peers: int) -> int:
        """Rounded up, as when no more trials are expected."""
        return math.ceil(peers / self.factor) if peers >= LEAST_PEERS else peers

    def ranked(self, numbers: list[int]) -> list[int]:
        """These trials, best first, as they rank among themselves."""
        keys = self._order(numbers).tolist() if numbers else []
        return [number for _, number in sorted(zip(keys, numbers, strict=True))]

    def _order(self, numbers: list[int]) -> NDArray[Any]:
        return self.outlook.order(
            numbers, lambda some: self._rule.order(np.array([self._rows[one] for one in some]))
        )


def _place(number: int, keys: dict[int, Any]) -> int:
    return 1 + sum(key < keys[number] for key in keys.values())


def rungs_of(spec: StudySpec) -> dict[int, Rung]:
    if not spec.pruning:
        return {}
    factor, rule, one_in = spec.pruning.factor, spec.pruning.rule, None
    if spec.workload.waits_at_rungs(spec):
        # A sampler that learns draws ever better settings, so most would be in the best 1/factor of those before.
        one_in = factor if spec.search in ("grid", "random") else 2 * factor
    return {
        epoch: Rung(factor, rule_of(spec, rule, epoch), one_in=one_in, constraints=spec.constraints)
        for epoch in spec.rungs
    }
