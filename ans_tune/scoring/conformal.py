"""Split conformal prediction: from the errors of held-out rows to intervals and sets that hold at any level."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ans_tune.errors import InputError

Floats = NDArray[np.float64]
_MOST_BANDS, _LEAST_ROWS_A_BAND, _LEAST_ROWS_A_PERIOD = 5, 400, 100


@dataclass(frozen=True)
class Calibration:
    """Held-out rows' `scores`: a regressor's signed errors in standard deviations, or a classifier's `doubts`.

    `edges` cut a regressor's predictions into bands, which are calibrated apart, since errors lean differently near
    the ends of the range. `periods` are all 0 unless the rows are in time order. Then the future counts as one more
    period, and what is answered would have held in each of the past ones.
    """

    scores: NDArray[Any]
    periods: NDArray[Any]
    bands: NDArray[Any]
    edges: NDArray[Any]

    @classmethod
    def of(cls, outputs: Floats, labels: NDArray[Any], periods: NDArray[Any], *, of_classes: bool) -> Self:
        """`outputs` are rows × classes probabilities, or each row's mean and standard deviation."""
        if of_classes:
            scores, edges = doubts(outputs)[np.arange(len(labels)), labels], np.empty(0)
        else:
            scores = (labels - outputs[:, 0]) / outputs[:, 1]
            count = min(max(len(labels) // (_LEAST_ROWS_A_BAND * (int(periods.max()) + 1)), 1), _MOST_BANDS)
            edges = np.unique(np.quantile(outputs[:, 0], np.arange(1, count) / count))
        bands = np.searchsorted(edges, outputs[:, 0]).astype(np.int8)
        return cls(scores, periods.astype(np.int8), bands, edges)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, scores=self.scores[rows], periods=self.periods[rows], bands=self.bands[rows])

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
        """Rows × classes: the plausible ones, among them always the most probable and the `predicted`."""
        self._require(level)
        cutoff = max(_quantile(scores, level) for scores in self._by_period(self.bands == 0, level))
        plausible = doubts(probabilities) <= cutoff
        plausible[np.arange(len(predicted)), predicted] = True
        return plausible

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


def doubts(probabilities: Floats) -> Floats:
    """One minus each probability. The most probable class is in every set, so it counts as free of doubt."""
    result = 1 - probabilities
    result[np.arange(len(result)), probabilities.argmax(1)] = 0
    return result


def _rank(rows: int, level: float) -> int:
    """A new row is equally likely to take any place among the held-out ones, of which there are `rows` + 1."""
    return max(math.ceil((rows + 1) * level - 1e-9), 1)


def _quantile(scores: NDArray[Any], level: float) -> float:
    place = _rank(len(scores), level) - 1
    return float(np.partition(scores, place)[place])
