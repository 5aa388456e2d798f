"""How trials are ranked at a rung: a pure function of the scores recorded there."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.jobs import Metrics
from ans_tune.search.ranking import losses
from ans_tune.spec.function_study import FunctionSpec
from ans_tune.spec.study import StudySpec

LEAST_PEERS = 3


class Rule(NamedTuple):
    """`scores` reads a trial, and `order` gives each row of a trials × scores table a key. Less is better.

    The first score is a guess at the trial's end, of about unit size. A trial that lacks one of `needs` is not judged.
    """

    scores: Callable[[Metrics], tuple[float, ...]]
    order: Callable[[NDArray[Any]], NDArray[Any]] = lambda table: table[:, 0]
    needs: tuple[str, ...] = ()


def overconfidence(metrics: Metrics) -> float:
    """The part of ECE that comes from bins which are more confident than accurate."""
    return (metrics["ece"] + metrics["confidence"] - metrics["accuracy"]) / 2


def forecast(metrics: Metrics) -> float:
    """A guess, from an early epoch, at how a trial's final error + ECE will rank.

    A network grows out of underconfidence, so that counts half. One whose validation loss has pulled away from
    its training loss is about to become overconfident. A training loss far above it only shows slow learning,
    and earns no more credit. docs/performance.md says how the weights were chosen.
    """
    if "rmse" in metrics:
        return _regression_forecast(metrics)
    gap = max(metrics["nll"] - metrics["train_loss"], -0.1)
    return 1 - metrics["accuracy"] + (metrics["ece"] + overconfidence(metrics)) / 2 + 0.2 * gap


def rule_named(name: str, signs: Mapping[str, int]) -> Rule:
    def cautious(metrics: Metrics) -> float:
        if "rmse" in metrics:
            return _regression_forecast(metrics)
        return overconfidence(metrics) - metrics["accuracy"]

    return {
        "forecast": Rule(lambda metrics: (forecast(metrics),)),
        "overconfidence": Rule(lambda metrics: (cautious(metrics),)),
        "pareto": Rule(lambda metrics: (cautious(metrics), *losses(metrics, signs)), _by_front),
    }[name]


def rule_of(spec: StudySpec, name: str = "forecast") -> Rule:
    """A user's function is known only by its objectives. Early ECE is mostly underconfidence, and counts half."""
    if not isinstance(spec, FunctionSpec):
        return rule_named(name, spec.signs)
    signs, goal = spec.signs, spec.selection.maximize or spec.selection.minimize
    lead = goal if goal in signs else spec.objectives[0]
    if spec.is_accuracy_and_ece and name == "forecast":
        return Rule(lambda metrics: (1 - metrics["accuracy"] + metrics["ece"] / 2,), needs=tuple(signs))
    return Rule(
        lambda metrics: (math.asinh(signs[lead] * metrics[lead]) / 10, *losses(metrics, signs)),
        _by_front,
        tuple(signs),
    )


def expected_epochs(spec: StudySpec, trials: int) -> int:
    """The epochs that a study of this many trials will train, if none fails."""
    total = 0
    for start, stop in itertools.pairwise([0, *spec.rungs, spec.epochs]):
        total += trials * (stop - start)
        if spec.pruning and trials >= LEAST_PEERS:
            trials = math.ceil(trials / spec.pruning.factor)
    return total


def _regression_forecast(metrics: Metrics) -> float:
    """The logarithm frees it of the target's units: 0.1 of calibration error weighs as much as 5% of RMSE."""
    return math.log(max(metrics["rmse"], 1e-300)) + metrics["calibration_error"] / 2


def _by_front(table: NDArray[Any]) -> NDArray[Any]:
    """By non-dominated front in all columns but the first, and inside a front by the first."""
    points = table[:, 1:]
    dominates = np.asarray((points[:, None] <= points).all(2) & (points[:, None] < points).any(2))
    fronts, left = np.zeros(len(table)), np.ones(len(table), bool)
    while left.any():
        left &= dominates[left].any(0)
        fronts += left
    return fronts * len(table) + np.searchsorted(np.sort(table[:, 0]), table[:, 0])
