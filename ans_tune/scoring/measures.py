"""Any score of probabilities or means, with row weights. The definitions are scikit-learn's, and need no torch."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
PROBABILITY_FLOOR = 1e-12


def score(
    metric: str,
    predicted: NDArray[Any],
    labels: NDArray[Any],
    weights: NDArray[Any] | None = None,
    classes: NDArray[Any] | None = None,
    positive: int = 1,
) -> float:
    """`predicted` are rows × classes probabilities, or means. The `classes` decided on default to the most probable.

    With two classes, F1 and average precision are those of the `positive` one. With more, they and AUC are means over
    the classes, each against the rest. Scores of decisions also take labels beyond the classes, as errors.
    """
    predicted = np.asarray(predicted, np.float64)
    shares = (
        np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum(dtype=np.float64)
    )
    if not np.isfinite(predicted).all():
        return float("nan")
    if metric in ("rmse", "mae", "r2"):
        return _of_means(metric, predicted, labels, shares)
    if metric in ("nll", "brier"):
        true = predicted[np.arange(len(labels)), labels]
        if metric == "nll":
            return float(-shares @ np.log(np.maximum(true, PROBABILITY_FLOOR)))
        return float(shares @ ((predicted**2).sum(1) - 2 * true + 1))
    count = predicted.shape[1]
    if metric in ("auc", "average_precision"):
        judged = [positive] if count == 2 else np.unique(labels)
        return float(np.mean([_of_ranks(metric, predicted[:, one], labels == one, shares) for one in judged]))
    decided = predicted.argmax(1) if classes is None else classes
    return _of_decisions(metric, decided, labels, shares, count, positive)


def scores_of(
    metrics: Iterable[str],
    predicted: NDArray[Any],
    labels: NDArray[Any],
    weights: NDArray[Any] | None,
    positive: int,
) -> dict[str, float]:
    return {name: score(name, predicted, labels, weights, positive=positive) for name in metrics}


def _of_means(metric: str, means: Floats, targets: Floats, shares: Floats) -> float:
    if metric == "mae":
        return float(shares @ np.abs(targets - means))
    error = float(shares @ (targets - means) ** 2)
    if metric == "rmse":
        return float(error**0.5)
    return (
        1 - error / float(shares @ (targets - shares @ targets) ** 2) if np.ptp(targets) else float(not error)
    )


def _of_ranks(metric: str, probabilities: Floats, is_positive: NDArray[np.bool_], shares: Floats) -> float:
    """Where the rows are all of one class, AUC is that of a guess."""
    _, levels = np.unique(-probabilities, return_inverse=True)
    hits, misses = np.bincount(levels, shares * is_positive), np.bincount(levels, shares * ~is_positive)
    found, false = hits.cumsum(), misses.cumsum()
    if metric == "auc":
        return (
            float(misses @ (found - hits / 2) / (found[-1] * false[-1])) if found[-1] and false[-1] else 0.5
        )
    steps = hits > 0
    return float(hits[steps] @ (found[steps] / (found + false)[steps]) / found[-1]) if found[-1] else 0.0


def _of_decisions(
    metric: str, decided: NDArray[Any], labels: NDArray[Any], shares: Floats, count: int, positive: int
) -> float:
    if metric == "f1" and count == 2:
        labels = np.where(labels < count, labels, 1 - decided)
    size = max(count, labels.max() + 1)
    right, true = np.bincount(labels, shares * (decided == labels), size), np.bincount(labels, shares, size)
    if metric == "accuracy":
        return float(right.sum() / true.sum())
    if metric == "balanced_accuracy":
        return float(np.mean(right[true > 0] / true[true > 0]))
    if metric != "f1":
        raise ValueError(f"'{metric}' cannot be computed from probabilities or means alone")
    both = true + np.bincount(decided, shares, size)
    each = 2 * right / np.where(both > 0, both, 1)
    return float(each[positive] if count == 2 else each[both > 0].mean())
