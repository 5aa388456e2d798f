"""Split conformal prediction: from the errors of held-out rows to intervals and sets that hold at any level."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError

Floats = NDArray[np.float64]
_MOST_BANDS, _LEAST_ROWS_A_BAND, _LEAST_ROWS_A_PERIOD = 5, 400, 100


@dataclass(frozen=True)
class ConformalScores:
    """Held-out rows' `scores`: a regressor's signed errors in standard deviations, or a classifier's `nonconformity`.

    `edges` cut a regressor's predictions into bands, which are calibrated apart, since errors lean differently near
    the ends of the range. A classifier's `bands` are the rows' classes; where they are all 0,
    every class has one cutoff. `periods` are all 0 unless the rows are in time order. Then the future counts as
    one more period, and what is answered would have held in each of the past ones.
    """

    scores: NDArray[Any]
    periods: NDArray[Any]
    bands: NDArray[Any]
    edges: NDArray[Any]

    @classmethod
    def of(cls, outputs: Floats, labels: NDArray[Any], periods: NDArray[Any], *, of_classes: bool) -> Self:
        """`outputs` are rows × classes probabilities, or each row's mean and standard deviation."""
        if of_classes:
            scores = nonconformity(outputs)[np.arange(len(labels)), labels]
            return cls(scores, periods.astype(np.int8), labels.astype(np.int32), np.empty(0))
        scores = (labels - outputs[:, 0]) / outputs[:, 1]
        count = min(max(len(labels) // (_LEAST_ROWS_A_BAND * (int(periods.max()) + 1)), 1), _MOST_BANDS)
        edges = np.unique(np.quantile(outputs[:, 0], np.arange(1, count) / count))
        bands = np.searchsorted(edges, outputs[:, 0]).astype(np.int8)
        return cls(scores, periods.astype(np.int8), bands, edges)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, scores=self.scores[rows], periods=self.periods[rows], bands=self.bands[rows])

    def sampled(self, most: int, *, of_classes: bool) -> Self:
        """The classes give rows in turn, so that a rare one keeps all of its own."""
        order = np.random.default_rng(0).permutation(len(self.scores))
        if of_classes:
            order = order[np.argsort(self.bands[order], kind="stable")]
            turns = np.arange(len(order)) - np.searchsorted(self.bands[order], self.bands[order])
            order = order[np.argsort(turns, kind="stable")]
        return self.take(order[:most])

    def supports(self, level: float) -> bool:
        return _rank(len(self.scores), level) <= len(self.scores)

    def intervals(self, outputs: Floats, level: float, floor: float) -> tuple[Floats, Floats]:
        """The lower and the upper ends. They always hold the prediction, and never lie below `floor`."""
        self._require(level)
        reaches = np.array([self._reach(band, level) for band in range(len(self.edges) + 1)])
        mean, std = outputs.T
        below, above = reaches[np.searchsorted(self.edges, mean)].T
        return np.maximum(mean - below * std, floor), mean + above * std

    def sets(self, probabilities: Floats, predicted: NDArray[Any], level: float) -> NDArray[np.bool_]:
        """Rows × classes: the plausible ones, among them always the most probable and the `predicted`.

        Each class has the cutoff that covers its own rows. One with too few for the level has its worst score, and
        at least the cutoff of all rows together.
        """
        self._require(level)
        classes = probabilities.shape[1]
        (cutoffs, has_enough), *by_period = (one.cutoffs(level, classes) for one in self._by_class)
        for (own, enough), period in zip(by_period, self._by_class[1:], strict=True):
            counted = enough & (period.counts(classes) >= _LEAST_ROWS_A_PERIOD)
            cutoffs = np.where(counted, np.maximum(cutoffs, own), cutoffs)
        if not has_enough.all():
            everyone = self._by_period(np.ones(len(self.scores), bool), level)
            shared = max(_quantile(scores, level) for scores in everyone)
            cutoffs = np.where(has_enough, cutoffs, np.maximum(cutoffs, shared))
        plausible = nonconformity(probabilities) <= cutoffs
        plausible[np.arange(len(predicted)), predicted] = True
        return plausible

    @cached_property
    def _by_class(self) -> list["_SortedByClass"]:
        """Of all rows, and then of each period."""
        order = np.lexsort((self.scores, self.bands))
        periods = (order[self.periods[order] == period] for period in np.unique(self.periods))
        return [_SortedByClass(self.scores[rows], self.bands[rows]) for rows in (order, *periods)]

    def _reach(self, band: int, level: float) -> tuple[float, float]:
        """How many standard deviations the interval extends below and above the prediction."""
        one_side, rows = (1 + level) / 2, self.bands == band
        if _rank(int(rows.sum()), one_side) > rows.sum():
            rows = np.ones_like(rows)
        if not self.supports(one_side):
            return (_quantile(np.abs(self.scores), level),) * 2
        parts = self._by_period(rows, one_side)
        # A drift that made one period's errors lean one way may turn, so there each side has the even reach at least.
        least = max(_quantile(np.abs(part), level) for part in parts) if self.periods.any() else 0.0
        below, above = (max(least, *(_quantile(side * part, one_side) for part in parts)) for side in (-1, 1))
        return below, above

    def _by_period(self, rows: NDArray[np.bool_], level: float) -> list[NDArray[Any]]:
        """The scores of all these rows, and of each period that has enough of them for the level."""
        parts = [self.scores[rows & (self.periods == period)] for period in np.unique(self.periods)]
        enough = (part for part in parts if len(part) >= max(_LEAST_ROWS_A_PERIOD, _rank(len(part), level)))
        return [self.scores[rows], *enough]

    def _require(self, level: float) -> None:
        if not self.supports(level):
            rows = len(self.scores)
            highest = math.floor(1e5 * rows / (rows + 1)) / 1e5
            raise InputError(
                f"A level of {level:.10g} takes {math.ceil(level / (1 - level) - 1e-6):,} held-out rows, and this "
                f"model was calibrated on {rows:,}. Ask for {highest:g} or less."
            )


class _SortedByClass(NamedTuple):
    scores: NDArray[Any]
    labels: NDArray[Any]

    def counts(self, classes: int) -> NDArray[np.intp]:
        return np.bincount(self.labels, minlength=classes)[:classes]

    def cutoffs(self, level: float, classes: int) -> tuple[Floats, NDArray[np.bool_]]:
        """Each class's quantile or else its worst score, and whether it has the rows for that quantile."""
        counts = self.counts(classes)
        ranks = np.maximum(np.ceil((counts + 1) * level - 1e-9), 1).astype(np.intp)
        places = counts.cumsum() - counts + np.minimum(ranks, counts) - 1
        return np.where(counts > 0, self.scores[places], 0.0), ranks <= counts


def nonconformity(probabilities: Floats) -> Floats:
    """One minus each probability. The most probable class is in every set, so it scores 0."""
    result = 1 - probabilities
    result[np.arange(len(result)), probabilities.argmax(1)] = 0
    return result


def _rank(rows: int, level: float) -> int:
    """A new row is equally likely to take any place among the held-out ones, of which there are `rows` + 1."""
    return max(math.ceil((rows + 1) * level - 1e-9), 1)


def _quantile(scores: NDArray[Any], level: float) -> float:
    place = _rank(len(scores), level) - 1
    return float(np.partition(scores, place)[place])
