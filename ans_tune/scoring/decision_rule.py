"""From probabilities to a class, by the rule that serves the user's metric best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.measures import score

_OF_DECISIONS = ("f1", "balanced_accuracy")
_THRESHOLDS_TRIED = 200


class Rule(NamedTuple):
    """The most probable class, unless there is a `threshold` for the `positive` one of two, or `factors` for more."""

    positive: int = 1
    threshold: float | None = None
    factors: tuple[float, ...] = ()

    def decide(self, probabilities: Floats) -> NDArray[np.intp]:
        if self.threshold is not None:
            return np.where(
                probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive
            )
        return np.asarray((probabilities * (self.factors or 1)).argmax(1))


def choose_rule(
    probabilities: Floats, labels: NDArray[Any], weights: Floats, metric: str, positive: int = 1
) -> Rule:
    """The best on these held-out rows. For accuracy, calibrated probabilities need none, and for AUC none matters."""
    classes, plain = probabilities.shape[1], Rule(positive)
    totals = np.bincount(labels, weights, classes)
    if metric not in _OF_DECISIONS or np.count_nonzero(totals) < 2:
        return plain
    if classes == 2:
        # Midway between rows, and of few digits, so that a user can type the same one.
        levels = np.unique(
            np.quantile(probabilities[:, positive], np.linspace(0, 1, _THRESHOLDS_TRIED), method="lower")
        )
        cuts = {float(f"{cut:.3g}") for cut in (levels[1:] + levels[:-1]) / 2} | {0.5}
        rules = [Rule(positive, cut) for cut in sorted(cuts, key=lambda cut: abs(cut - 0.5))]
    else:
        # A factor for each class would fit the rows' luck. One power of the classes' rarity cannot.
        rarity = totals.max() / np.where(totals > 0, totals, totals.max())
        rules = [plain, *(Rule(factors=tuple((rarity**power).tolist())) for power in np.arange(1, 9) / 8)]
    return max(
        rules,
        key=lambda rule: score(metric, probabilities, labels, weights, rule.decide(probabilities), positive),
    )
