"""All that is told of a model on some labelled rows: scores beside a constant guess, coverage, and where it errs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ans_tune.catalog.costs import Costs
from ans_tune.catalog.metrics import ALL_SCORES
from ans_tune.model_facts import (
    USUAL_LEVEL,
    Assessment,
    Band,
    ClassResult,
    ConfidenceBin,
    Coverage,
    OperatingPoint,
)
from ans_tune.scoring import measures
from ans_tune.scoring.conformal import ConformalScores, Floats
from ans_tune.scoring.decision_rule import Rule
from ans_tune.scoring.margins import margin_of, rests_of
from ans_tune.scoring.predictions import Mixture, Probabilities

COST = "cost"
"""A score that only an assessor with `costs` has."""
LEVELS = (0.5, 0.8, USUAL_LEVEL, 0.95)
_OF_UNLIKE_ROWS = ("auc", "average_precision", "r2")
_MOST_CLASSES_CONFUSED, _BANDS, _LEAST_ROWS_A_BAND = 10, 5, 10
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_LEAST_ROWS_FOR_A_MARGIN = 50
# A class that the model lacks has no probability to rank, and none to take the logarithm of.
_OF_KNOWN_CLASSES = ("auc", "average_precision", "nll")
_OF_EACH_PROBABILITY = ("brier", "ece")


class Labelled(NamedTuple):
    """`outputs` are rows × classes probabilities, or each row's mean and standard deviation.

    A label beyond those classes is of one that the model lacks.
    """

    outputs: Floats
    labels: NDArray[Any]
    weights: Floats

    def take(self, rows: NDArray[Any]) -> "Labelled":
        return Labelled(*(part[rows] for part in self))


Covering = Callable[[float], Floats | None]
"""For a level, 2 × rows: whether each row is covered, and the size of its interval or set. None if it is too high."""


@dataclass(frozen=True)
class Assessor:
    """`constant` is the best guess without inputs: the `classes`' shares, or a mean, standard deviation and median."""

    metric: str
    classes: list[str]
    rule: Rule
    constant: list[float]
    costs: Costs | None = None

    @property
    def positive(self) -> str | None:
        return self.classes[self.rule.positive] if len(self.classes) == 2 else None

    @property
    def _names(self) -> tuple[str, ...]:
        return ALL_SCORES["classification" if self.classes else "regression"]

    def scores(self, rows: Labelled) -> dict[str, float]:
        """Those that these rows define: one class alone has no AUC."""
        return _finite({name: self.score(rows, name) for name in self._names})

    def score(self, rows: Labelled, metric: str | None = None) -> float:
        """By the model's metric, unless another is named. NaN if the rows do not define it."""
        metric = metric or self.metric
        if metric == COST and self.costs and rows.weights.any():
            return float(
                np.average(self.rule.costs_of(rows.outputs, rows.labels, self.costs), weights=rows.weights)
            )
        if self._unknown(rows).any():
            if metric in _OF_KNOWN_CLASSES:
                rows = rows.take(~self._unknown(rows))
            elif metric in _OF_EACH_PROBABILITY:
                padded = np.pad(rows.outputs, ((0, 0), (0, 1)))
                rows = Labelled(padded, np.minimum(rows.labels, len(self.classes)), rows.weights)
        if not rows.weights.any() or (metric in _OF_UNLIKE_ROWS and not np.ptp(rows.labels)):
            return math.nan
        if metric in ("ece", "calibration_error", "log_likelihood"):
            outputs, labels, weights = map(torch.from_numpy, rows)
            if self.classes:
                return Probabilities(outputs).scores(labels, weights)[metric]
            return Mixture(outputs.T[:1], outputs.T[1:], outputs.new_ones(1, 1)).scores(labels, weights)[
                metric
            ]
        if metric == "brier":
            return measures.score(metric, *rows)
        if self.classes:
            return measures.score(metric, *rows, self.rule.decide(rows.outputs), self.rule.positive)
        return measures.score(metric, rows.outputs[:, 0], rows.labels, rows.weights)

    def _unknown(self, rows: Labelled) -> NDArray[np.bool_]:
        return rows.labels >= (len(self.classes) or math.inf)

    def covering(self, conformal: ConformalScores, rows: Labelled, floor: float) -> Covering:
        def at(level: float) -> Floats | None:
            if not conformal.supports(level):
                return None
            if self.classes:
                sets = conformal.sets(rows.outputs, self.rule.decide(rows.outputs), level)
                held = sets[np.arange(len(sets)), rows.labels % len(self.classes)] & ~self._unknown(rows)
                return np.array([held, sets.sum(1)], np.float64)
            lower, upper = conformal.intervals(rows.outputs, level, floor)
            return np.array([(lower <= rows.labels) & (rows.labels <= upper), upper - lower])

        return at

    def assess(
        self,
        rows: Labelled,
        covering: Covering | None,
        units: NDArray[Any] | None = None,
        *,
        ordered: bool = False,
    ) -> Assessment:
        """Rows of one of the `units` are not independent."""
        scores, unknown = self.scores(rows), int(self._unknown(rows).sum())
        covered = {level: own for level in LEVELS if covering and (own := covering(level)) is not None}
        coverage = [
            Coverage(level=level, covered=own[0].mean(), size=own[1].mean()) for level, own in covered.items()
        ]
        usual, rests = covered.get(USUAL_LEVEL), rests_for_margins(len(rows.labels), units, ordered)
        return Assessment(
            rows=len(rows.labels),
            scores=scores,
            unknown_rows=unknown,
            without_unknown=[name for name in scores if unknown and name in _OF_KNOWN_CLASSES],
            baseline=_finite({name: self._guessed(rows, name) for name in self._names}),
            coverage=coverage,
            **self._margins(rows, rests),
            **self._costs(rows, rests),
            **(self._by_class(rows, usual) if self.classes else {"bands": _bands(rows, usual)}),
        )

    def _guessed(self, rows: Labelled, metric: str) -> float:
        """The best constant depends on the score: for MAE it is the median, and for F1 to flag every row."""
        guess, flags_all = self.constant, metric == "f1" and len(self.classes) == 2
        if self.classes:  # The rows of a class all get the same guess, so one stands for them.
            labels, places = np.unique(rows.labels, return_inverse=True)
            rows = rows._replace(labels=labels, weights=np.bincount(places, rows.weights).astype(np.float64))
        else:
            mean, std, median = guess
            guess = [median if metric == "mae" else mean, std]
        guesser = replace(self, rule=Rule(self.rule.positive, 0.0 if flags_all else None))
        outputs = np.tile(np.array(guess, np.float64), (len(rows.labels), 1))
        score = guesser.score(rows._replace(outputs=outputs), metric)
        return round(score, 12) if self.classes else score  # The classes' own shares have an ECE of just 0.

    def _costs(self, rows: Labelled, kept: list[NDArray[np.bool_]]) -> dict[str, Any]:
        if not self.costs:
            return {}
        likelier, everyone, nobody = (
            replace(self, rule=Rule(self.rule.positive, threshold)).score(rows, COST)
            for threshold in (None, 0.0, 2.0)
        )
        return {"costs": self.costs} | _finite(
            {
                "cost": self.score(rows, COST),
                "cost_margin": margin_of([self.score(rows.take(own), COST) for own in kept])
                if kept
                else math.nan,
                "cost_baseline": min(everyone, nobody),
                "cost_of_likelier": likelier,
            }
        )

    def _margins(self, rows: Labelled, kept: list[NDArray[np.bool_]]) -> dict[str, Any]:
        if not kept:
            return {}
        rests = map(rows.take, kept)
        own, guessed = np.array([(self.score(rest), self._guessed(rest, self.metric)) for rest in rests]).T
        return _finite({"margin": margin_of(own), "gain_margin": margin_of(own - guessed)})

    def _by_class(self, rows: Labelled, covered: Floats | None) -> dict[str, Any]:
        count, labels, predicted = len(self.classes), rows.labels, self.rule.decide(rows.outputs)
        true, said, correct = (
            np.bincount(one, minlength=count) for one in (labels, predicted, labels[labels == predicted])
        )
        held = None if covered is None else np.bincount(labels, covered[0], count)
        results = [
            ClassResult(
                name=name,
                rows=true[index],
                predicted=said[index],
                correct=correct[index],
                covered=held[index] / true[index] if held is not None and true[index] else None,
            )
            for index, name in enumerate(self.classes)
        ]
        facts: dict[str, Any] = {"classes": results}
        if count <= _MOST_CLASSES_CONFUSED:
            pairs = (labels * count + predicted)[labels < count]
            facts["confusion"] = np.bincount(pairs, minlength=count**2).reshape(count, -1).tolist()
        if count > 2:
            return facts | {
                "reliability": _reliability(
                    rows.outputs.max(1), rows.outputs.argmax(1) == labels, rows.weights
                )
            }
        stated, came_true = rows.outputs[:, self.rule.positive], labels == self.rule.positive
        thresholds = sorted({*_THRESHOLDS, self.rule.threshold or 0.5})
        return facts | {
            "reliability": _reliability(stated, came_true, rows.weights),
            "operating_points": _operating_points(stated, came_true, rows.weights, thresholds),
        }


def rests_for_margins(rows: int, units: NDArray[Any] | None, ordered: bool) -> list[NDArray[np.bool_]]:
    """None where the rows are too few for a margin."""
    return rests_of(rows, units, ordered=ordered) if rows >= _LEAST_ROWS_FOR_A_MARGIN else []


def _finite(scores: dict[str, float]) -> dict[str, Any]:
    return {name: score for name, score in scores.items() if math.isfinite(score)}


def _reliability(stated: Floats, came_true: NDArray[np.bool_], weights: Floats) -> list[ConfidenceBin]:
    tenths = np.minimum(stated * 10, 9).astype(int)
    return [
        ConfidenceBin(
            stated=np.average(stated[rows], weights=weights[rows]),
            observed=np.average(came_true[rows], weights=weights[rows]),
            rows=rows.sum(),
        )
        for tenth in range(10)
        if weights[rows := tenths == tenth].any()
    ]


def _operating_points(
    stated: Floats, came_true: NDArray[np.bool_], weights: Floats, thresholds: list[float]
) -> list[OperatingPoint]:
    points, wanted = [], weights[came_true].sum()
    for threshold in thresholds if wanted else ():
        if flagged := weights[stated >= threshold].sum():
            found = weights[(stated >= threshold) & came_true].sum()
            shares = {
                "flagged": flagged / weights.sum(),
                "precision": found / flagged,
                "recall": found / wanted,
            }
            points.append(OperatingPoint(threshold=threshold, **shares))
    return points


def _bands(rows: Labelled, covered: Floats | None) -> list[Band]:
    mean, labels = rows.outputs[:, 0], rows.labels
    count = min(max(len(mean) // _LEAST_ROWS_A_BAND, 1), _BANDS)
    return [
        Band(
            rows=len(own),
            predicted=mean[own].mean(),
            observed=labels[own].mean(),
            errors=np.percentile(labels[own] - mean[own], [5, 50, 95]).tolist(),
            covered=None if covered is None else covered[0, own].mean(),
            width=None if covered is None else covered[1, own].mean(),
        )
        for own in np.array_split(np.argsort(mean, kind="stable"), count)
    ]
