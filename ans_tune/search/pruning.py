"""How trials are ranked at a rung: a pure function of the scores recorded there."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.jobs import Metrics
from ans_tune.search.ranking import losses
from ans_tune.spec.study import StudySpec

LEAST_PEERS = 3
_MOST_WEIGHT_OF_GAP = 3


class Rule(NamedTuple):
    """`scores` reads a trial, and `order` gives each row of a trials × scores table a key. Less is better.

    The first score is a guess at the trial's end, of about unit size. A trial that lacks one of `needs` is not judged.
    `shown` gives what the rule ranks by, by name, for the reason that is stored with a pruned trial.
    """

    name: str
    shown: Callable[[Metrics], dict[str, float]]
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


def loss_with_gap(metrics: Metrics, done: float) -> float:
    """The validation loss, plus a multiple of its gap to the training loss. `done` is the share of the epochs.

    The trials that lead early are mostly the quick ones, which end overconfident. The gap shows that first, and
    counts the more, the more training is to come. A training loss far above the validation loss shows only slow
    learning or a regulariser, and earns no more credit.
    """
    weight = min(((1 - done) / done) ** 2 / 16, _MOST_WEIGHT_OF_GAP)
    if "rmse" in metrics:
        gap = _log(metrics["rmse"]) - _log(metrics["train_rmse"])
        return _regression_forecast(metrics) + weight / 6 * max(gap, -0.1)
    return metrics["nll"] + weight * max(metrics["nll"] - metrics["train_loss"], -0.05)


def rule_named(name: str, signs: Mapping[str, int]) -> Rule:
    def cautious(metrics: Metrics) -> float:
        if "rmse" in metrics:
            return _regression_forecast(metrics)
        return overconfidence(metrics) - metrics["accuracy"]

    if name == "pareto":
        return _by_pareto(name, cautious, signs)
    return _by_score(name, {"forecast": forecast, "overconfidence": cautious}[name])


def rule_of(spec: StudySpec, name: str = "forecast", epoch: int = 1) -> Rule:
    """The rule at one of the study's rungs."""
    if spec.workload.prunes_by_objectives(spec, name):
        return _by_objectives(spec, name)
    if name != "gap":
        return rule_named(name, spec.signs)
    return _by_score(name, lambda metrics: loss_with_gap(metrics, epoch / spec.epochs))


def _by_score(name: str, score: Callable[[Metrics], float]) -> Rule:
    return Rule(name, lambda metrics: {name: float(score(metrics))}, lambda metrics: (score(metrics),))


def _by_pareto(name: str, within_a_front: Callable[[Metrics], float], signs: Mapping[str, int]) -> Rule:
    return Rule(
        name,
        lambda metrics: {objective: float(metrics[objective]) for objective in signs},
        lambda metrics: (within_a_front(metrics), *losses(metrics, signs)),
        _by_front,
    )


def _by_objectives(spec: StudySpec, name: str) -> Rule:
    """A user's code is known by nothing else. Early ECE is mostly underconfidence, and counts half."""
    signs, goal = spec.signs, spec.selection.maximize or spec.selection.minimize
    lead = goal if goal in signs else spec.objectives[0]
    if signs == {"accuracy": -1, "ece": 1} and name != "pareto":
        rule = _by_score("error_and_ece", lambda metrics: 1 - metrics["accuracy"] + metrics["ece"] / 2)
    else:
        rule = _by_pareto("objectives", lambda metrics: math.asinh(signs[lead] * metrics[lead]) / 10, signs)
    return rule._replace(needs=tuple(signs))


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
    return _log(metrics["rmse"]) + metrics["calibration_error"] / 2


def _log(error: float) -> float:
    return math.log(max(error, 1e-300))


def _by_front(table: NDArray[Any]) -> NDArray[Any]:
    """By non-dominated front in all columns but the first, and inside a front by the first."""
    if table.shape[1] == 2:
        return table[:, 1]
    points = table[:, 1:]
    dominates = np.asarray((points[:, None] <= points).all(2) & (points[:, None] < points).any(2))
    fronts, left = np.zeros(len(table)), np.ones(len(table), bool)
    while left.any():
        left &= dominates[left].any(0)
        fronts += left
    return fronts * len(table) + np.searchsorted(np.sort(table[:, 0]), table[:, 0])
