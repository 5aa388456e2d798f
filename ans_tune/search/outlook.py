"""Which of the trials at a rung can still end within the study's constraints."""

import bisect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.metrics import metric_named
from ans_tune.jobs import Metrics
from ans_tune.spec.constraints import Constraints, excess

_NEIGHBOURS = 3
# A trial that lies beyond all complete ones may move so many times as far: those that lag have more to gain.
_REACH_OF_AN_OUTLIER = 3


class Outlook:
    """Complete trials show how far a metric moves after the rung: an accuracy rises, and a latency stays.

    A trial is granted the most favourable move of those that stood nearest to it. `early` holds the rung's scores
    by trial number, and is read as it fills. The order in which trials end changes nothing.
    """

    def __init__(self, constraints: Constraints, early: Mapping[int, Metrics]) -> None:
        self._constraints, self._early = constraints, early
        self._ended: dict[int, float] = {}
        self._moves: dict[str, list[tuple[float, float]]] = {name: [] for name in constraints}

    def conclude(self, number: int, final: Metrics) -> None:
        """Take in a trial that is complete."""
        if not self._constraints or number not in self._early or number in self._ended:
            return
        early = self._early[number]
        for name, moves in self._moves.items():
            if name in early and name in final:
                bisect.insort(moves, (early[name], final[name] - early[name]))
        self._ended[number] = excess(self._constraints, final)

    def excess(self, number: int) -> float:
        """How far outside the constraints the trial ends at best. A metric that it has yet to report may be met."""
        if number in self._ended:
            return self._ended[number]
        early = self._early.get(number, {})
        return math.fsum(self._least_excess(name, early[name]) for name in self._constraints if name in early)

    def rules_out(self, number: int) -> bool:
        """Whether the trial should end, whatever its rank. Until one has met the constraints, near misses go on."""
        return 0 in self._ended.values() and self.excess(number) > 0

    def unbeaten(self, keys: Mapping[int, Any]) -> set[int]:
        """Of the trials with these keys, those that must go on to tell whether they meet the constraints.

        They have yet to report a metric, and lead every trial that is known to meet them. Any other that is ahead
        of them may well end outside.
        """
        if not self._constraints or (self._ended and min(self._ended.values()) == math.inf):
            return set()  # A metric that no trial ever reports must not switch pruning off.
        to_beat = min((key for number, key in keys.items() if self._ended.get(number) == 0), default=math.inf)
        return {
            number
            for number, key in keys.items()
            if key < to_beat
            and not self._constraints.keys() <= self._early[number].keys()
            and not self.excess(number)
        }

    def order(self, numbers: list[int], usual: Callable[[list[int]], NDArray[Any]]) -> NDArray[Any]:
        """Keys by which less is better. Trials with equal excess rank as `usual` ranks them among themselves."""
        if not self._constraints:
            return usual(numbers)
        excesses, keys = np.array([self.excess(number) for number in numbers]), np.zeros(len(numbers))
        for level in np.unique(excesses):
            places = np.flatnonzero(excesses == level)
            own = usual([numbers[place] for place in places]) if len(places) > 1 else np.zeros(1)
            keys[places] = (excesses < level).sum() + np.searchsorted(np.sort(own), own)
        return keys

    def _least_excess(self, name: str, value: float) -> float:
        bound, seen = self._constraints[name], self._moves[name]
        wanted = bound.nearest(value) - value
        if not wanted or (len(seen) < _NEIGHBOURS and metric_named(name).scores):  # A score is known to move.
            return 0.0
        place = bisect.bisect_left(seen, (value, -math.inf))
        near = sorted(
            seen[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS], key=lambda one: abs(one[0] - value)
        )
        reach = max([0, *(move if wanted > 0 else -move for _, move in near[:_NEIGHBOURS])])
        if seen and not seen[0][0] <= value <= seen[-1][0]:
            reach *= _REACH_OF_AN_OUTLIER
        return 0.0 if reach >= abs(wanted) else bound.excess(value + math.copysign(reach, wanted))
