"""From probabilities to a class, by the rule that serves the user's metric best."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.catalog.costs import Costs
from ans_tune.scoring.conformal import Floats
from ans_tune.scoring.measures import score

_OF_DECISIONS = ("f1", "balanced_accuracy")
_THRESHOLDS_TRIED, _STANDARD_ERRORS = 200, 2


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
        return np.asarray((probabilities * self.factors if self.factors else probabilities).argmax(1))

    def seen_from(self, positive: int) -> "Rule":
        """The same decisions, with that one of two classes as the positive one."""
        if positive == self.positive or self.threshold is None:
            return self._replace(positive=positive)
        return Rule(positive, float(np.nextafter(1 - self.threshold, 2)))

    def costs_of(self, probabilities: Floats, labels: NDArray[Any], costs: Costs) -> Floats:
        """Each row's. A class that the model lacks is not the positive one."""
        flagged, wanted = self.decide(probabilities) == self.positive, labels == self.positive
        return np.asarray(costs.fn * (wanted & ~flagged) + costs.fp * (flagged & ~wanted), np.float64)


def choose_rule(
    probabilities: Floats, labels: NDArray[Any], weights: Floats, metric: str, positive: int = 1
) -> Rule:
    """The best on these held-out rows. For accuracy, calibrated probabilities need none, and for AUC none matters."""
    classes, plain = probabilities.shape[1], Rule(positive)
    totals = np.bincount(labels, weights, classes)
    if metric not in _OF_DECISIONS or np.count_nonzero(totals) < 2:
        return plain
    if classes == 2:
        rules = _thresholds(probabilities, positive, 0.5)
    else:
        # A factor for each class would fit the rows' luck. One power of the classes' rarity cannot.
        rarity = totals.max() / np.where(totals > 0, totals, totals.max())
        rules = [plain, *(Rule(factors=tuple((rarity**power).tolist())) for power in np.arange(1, 9) / 8)]
    return max(
        rules,
        key=lambda rule: score(metric, probabilities, labels, weights, rule.decide(probabilities), positive),
    )


def cheapest_rule(
    probabilities: Floats, labels: NDArray[Any], weights: Floats, costs: Costs, positive: int
) -> Rule:
    """The threshold that follows from the costs, unless these held-out rows show beyond chance that another is cheaper.

    The least cost on the rows alone would fit their luck: near its best, the cost hardly depends on the threshold.
    """
    rules = _thresholds(probabilities, positive, costs.threshold)
    usual = rules[0].costs_of(probabilities, labels, costs)

    def sure_saving(rule: Rule) -> float:
        savings = weights * (usual - rule.costs_of(probabilities, labels, costs))
        if not (changed := weights[savings != 0]).size:
            return 0.0
        # A row near the best threshold saves nothing on average, with a variance of fn × fp. That holds too where the
        # few rows between two thresholds happen to be of one class.
        variance = max(savings @ savings, costs.fn * costs.fp * (changed @ changed))
        return float(savings.sum() - _STANDARD_ERRORS * variance**0.5)

    return max(rules, key=sure_saving)


def _thresholds(probabilities: Floats, positive: int, usual: float) -> list[Rule]:
    """From the `usual` one outwards. They lie midway between rows, and have few digits, for a user to type."""
    levels = np.unique(
        np.quantile(probabilities[:, positive], np.linspace(0, 1, _THRESHOLDS_TRIED), method="lower")
    )
    usual = float(f"{usual:.3g}") if usual < 0.9 else 1 - float(f"{1 - usual:.3g}")
    cuts = {float(f"{cut:.3g}") for cut in (levels[1:] + levels[:-1]) / 2} | {round(usual, 15)}
    return [Rule(positive, cut) for cut in sorted(cuts, key=lambda cut: abs(cut - usual))]
