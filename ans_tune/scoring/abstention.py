"""Which rows to leave unanswered, so that the answered ones have at most a given share of errors.

This is Learn then Test (Angelopoulos et al. 2021). The cutoffs depend on the level alone, each gets an exact binomial
test, and the fallback procedure (Wiens 2003) shares the chance of a false pass among them.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError
from ans_tune.model_facts import ABSTAIN_CONFIDENCE, Abstention
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.decision_rule import Rule

LEVELS = (0.01, 0.02, 0.05, 0.1, 0.2)
_RISK = 1 - ABSTAIN_CONFIDENCE
_MOST_ROWS, _CUTOFFS_A_DOUBLING = 50_000, 16
# Where a run of tests may begin, in doublings of the level, and with which share of the risk. The strictest cutoffs
# may hold too few rows to pass, and one failure ends a run. What is left is for answering every row.
_STARTS = {-5: 0.1, -2: 0.15, 0: 0.5, 1: 0.15}


@dataclass(frozen=True)
class Outcomes:
    """What a classifier `stated` for held-out rows, and whether it `came_true`.

    Of two classes that is the second one's probability, which serves any threshold. Of more, it is the predicted one's.
    """

    stated: Floats
    came_true: NDArray[np.bool_]

    @classmethod
    def of(
        cls, probabilities: Floats, labels: NDArray[Any], rule: Rule, groups: NDArray[Any] | None = None
    ) -> Self:
        """Rows of one of the `groups` err alike, so only one of each counts. Sorted, they tell no row's label."""
        rows = np.random.default_rng(0).permutation(len(labels))
        if groups is not None:
            rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
        rows = rows[:_MOST_ROWS]
        classes = (
            np.ones(len(rows), np.intp) if probabilities.shape[1] == 2 else rule.decide(probabilities)[rows]
        )
        stated, came_true = probabilities[rows, classes], labels[rows] == classes
        order = np.lexsort((came_true, stated))
        return cls(stated[order], came_true[order])

    def cutoff(self, level: float, rule: Rule, classes: int) -> float | None:
        """The most doubt with which a row may be answered. None if no row may be."""
        from scipy.special import bdtr

        if (rows := len(self.stated)) < rows_needed(level):
            lowest = math.ceil(1e4 * (1 - _RISK ** (1 / rows))) / 1e4
            raise InputError(
                f"To promise an error of at most {level:.10g} takes {rows_needed(level):,} held-out rows, and this "
                f"model has {rows:,}. Ask for {lowest:g} or more, or train on more rows. "
                "Copies of a row, or the rows of one group, count once."
            )
        doubts, wrong = self._doubts(rule, classes)
        cutoffs, shares = _cutoffs(level)
        places = np.searchsorted(cutoffs, doubts)
        answered, errors = (
            np.bincount(own, minlength=len(cutoffs)).cumsum() for own in (places, places[wrong])
        )
        chances = np.where(answered > 0, bdtr(errors, answered, level), 1.0)
        passed, allowed = None, 0.0
        for cutoff, share, chance in zip(cutoffs.tolist(), shares.tolist(), chances.tolist(), strict=True):
            allowed += share * _RISK
            passed, allowed = (cutoff, allowed) if allowed and chance <= allowed else (passed, 0.0)
        return passed

    def at_usual_levels(
        self, rule: Rule, classes: int, others: tuple[Floats, NDArray[Any]] | None = None
    ) -> list[Abstention]:
        """What comes of abstaining on these rows, or on `others`: their probabilities and labels."""
        doubts, wrong = self._doubts(rule, classes)
        if others:
            predicted = rule.decide(others[0])
            doubts, wrong = doubts_of(others[0], predicted), predicted != others[1]
        found = []
        for level in (one for one in LEVELS if rows_needed(one) <= len(self.stated)):
            answered = ~abstains(doubts, self.cutoff(level, rule, classes))
            error = wrong[answered].mean() if answered.any() else None
            found.append(Abstention(level=level, answered=answered.mean(), error=error))
        return found

    def _doubts(self, rule: Rule, classes: int) -> tuple[Floats, NDArray[np.bool_]]:
        """Each row's, and whether its prediction was wrong."""
        if classes > 2:
            return 1 - self.stated, ~self.came_true
        probabilities = np.column_stack([1 - self.stated, self.stated])
        predicted = rule.decide(probabilities)
        return doubts_of(probabilities, predicted), predicted != self.came_true


def doubts_of(probabilities: Floats, predicted: NDArray[Any]) -> Floats:
    """The probability that each prediction is wrong."""
    return np.clip(1 - probabilities[np.arange(len(predicted)), predicted], 0, 1)


def abstains(doubts: Floats, cutoff: float | None) -> NDArray[np.bool_]:
    return np.zeros(len(doubts), bool) | (cutoff is None or ~(doubts <= cutoff))


def rows_needed(level: float) -> int:
    """Fewer could all be right by luck, though the error is above the level."""
    return math.ceil(min(math.log(_RISK) / math.log1p(-level), 1e18))


def _cutoffs(level: float) -> tuple[Floats, Floats]:
    """From the strictest up to 1, with the share of the risk that each is given."""
    last = math.ceil(-math.log2(level) * _CUTOFFS_A_DOUBLING)
    doublings = np.arange(min(_STARTS) * _CUTOFFS_A_DOUBLING, last) / _CUTOFFS_A_DOUBLING
    shares = [_STARTS.get(one, 0.0) for one in doublings.tolist()]
    return np.append(level * 2**doublings, 1.0), np.array([*shares, 1 - sum(shares)])
