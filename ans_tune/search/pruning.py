"""Which trials go on at a rung: a pure function of the scores recorded there."""

import bisect
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ans_tune.jobs import Metrics
from ans_tune.search.ranking import losses
from ans_tune.spec.study import StudySpec

LEAST_PEERS = 3
_MOST_PARETO_PEERS = 300


def pruning_score(metrics: Metrics) -> float:
    """Error plus the overconfident part of ECE. Less is better.

    Early in training a network is underconfident and grows out of it, so that part is not held against it.
    """
    overconfidence = (metrics["ece"] + metrics["confidence"] - metrics["accuracy"]) / 2
    return 1 - metrics["accuracy"] + overconfidence


class Rung:
    """The scores at one epoch. The best 1/`factor` of the trials that have reached it go on."""

    def __init__(self, factor: int, score: Callable[[Metrics], float] = pruning_score) -> None:
        self._factor, self._score = factor, score
        self._scores: list[float] = []

    def record(self, metrics: Metrics) -> None:
        bisect.insort(self._scores, self._score(metrics))

    def keeps(self, metrics: Metrics) -> bool:
        """The verdict on a trial whose own score has been recorded."""
        better, peers = self._standing(metrics)
        return peers < LEAST_PEERS or better < max(1, peers // self._factor)

    def _standing(self, metrics: Metrics) -> tuple[int, int]:
        return bisect.bisect_left(self._scores, self._score(metrics)), len(self._scores)


class ParetoRung(Rung):
    """Ranks by non-dominated front among the latest peers, and inside a front by the usual score."""

    def __init__(self, factor: int, objectives: Sequence[str]) -> None:
        super().__init__(factor)
        self._objectives = objectives
        self._rows: list[tuple[float, ...]] = []

    def record(self, metrics: Metrics) -> None:
        self._rows.append(self._row(metrics))
        del self._rows[:-_MOST_PARETO_PEERS]

    def _standing(self, metrics: Metrics) -> tuple[int, int]:
        own = self._row(metrics)
        rows = self._rows if own in self._rows else [*self._rows, own]
        table, index = np.array(rows), rows.index(own)
        scores, points = table[:, 0], table[:, 1:]
        dominates = np.asarray((points[:, None] <= points).all(2) & (points[:, None] < points).any(2))
        left = np.ones(len(rows), bool)
        while True:
            front = left & ~dominates[left].any(0)
            if front[index]:
                return int((~left).sum() + (scores[front] < own[0]).sum()), len(rows)
            left &= ~front

    def _row(self, metrics: Metrics) -> tuple[float, ...]:
        return (self._score(metrics), *losses(metrics, self._objectives))


def rungs_of(spec: StudySpec) -> dict[int, Rung]:
    if not spec.pruning:
        return {}
    factor, pareto = spec.pruning.factor, spec.pruning.rule == "pareto"
    return {epoch: ParetoRung(factor, spec.objectives) if pareto else Rung(factor) for epoch in spec.rungs}


def expected_epochs(spec: StudySpec, trials: int) -> int:
    """The epochs that a study of this many trials will train, if none fails."""
    total = 0
    for start, stop in itertools.pairwise([0, *spec.rungs, spec.epochs]):
        total += trials * (stop - start)
        if spec.pruning and trials >= LEAST_PEERS:
            trials = max(1, trials // spec.pruning.factor)
    return total
