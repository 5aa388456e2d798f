"""The weighted mixture of a table's trials, chosen on their held-out predictions."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.exporting.finalist import Finalist
from ans_tune.inference.prediction_cost import cost_of, fold_counts
from ans_tune.scoring.margins import margin_of, rests_of
from ans_tune.scoring.mixture_weights import Loss, best_candidate, log_loss, mixture_weights
from ans_tune.scoring.predictions import Prediction, Probabilities, mix
from ans_tune.scoring.split_scores import validation_score
from ans_tune.sources.dataset import Dataset


class Scored(NamedTuple):
    finalist: Finalist
    held_out: Prediction


def weighted_mixture(
    scored: Sequence[Scored], dataset: Dataset, metric: str | None = None
) -> tuple[list[Finalist], Prediction]:
    """The trials that earn a weight, heaviest first and with the fold models that are affordable, and their prediction.

    A lone trial keeps every fold. Of the metrics, only MAE has a loss of its own. Scores of ranks or of decisions
    are too noisy to fit weights to, and follow the log loss well.
    """
    values = np.stack([_mixing_values(one.held_out, dataset) for one in scored])
    loss: Loss = log_loss if dataset.classes else np.abs if metric == "mae" else np.square
    costs = np.array(
        [
            cost_of(one.member.settings, one.models[0], of_text_or_images=bool(dataset.layout.embedded))
            for one, _ in scored
        ]
    )
    allowed, folds = np.arange(len(scored)), len(scored[0].finalist.models)
    if len(scored) == 1:
        return [scored[0].finalist], scored[0].held_out
    best = best_candidate(values, loss, dataset.weights.get("validation"))
    while True:
        weights = mixture_weights(
            values[allowed], loss, dataset.weights.get("validation"), dataset.units_to_fit
        )
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        chosen, weights = allowed[order], weights[order]
        if counts := fold_counts(weights.tolist(), costs[chosen].tolist(), folds, dataset.classes):
            break
        # The best trial stays, so that the mixture is never worse than it.
        worth = np.where(chosen == best, np.inf, weights / costs[chosen])
        allowed = np.union1d(np.delete(chosen, worth.argmin()), [best])
    # Trials take their folds in turn, so that all rows count about alike.
    turns = itertools.cycle(range(folds))
    finalists = [
        scored[index].finalist.weighted(float(weight), sorted(itertools.islice(turns, count)))
        for index, weight, count in zip(chosen, weights, counts, strict=True)
    ]
    return finalists, mix([scored[index].held_out for index in chosen], weights.tolist())


def lead_margin(one: Prediction, other: Prediction, dataset: Dataset, metric: str) -> float | None:
    """The 95% margin of the difference between two scores on the validation rows, if these are enough for one."""
    rests = rests_of(dataset.validation.rows, dataset.units.get("validation"), ordered=dataset.ordered)
    own, others = ([validation_score(each, dataset, metric, rows) for rows in rests] for each in (one, other))
    return margin_of(np.subtract(own, others)) if rests else None


def _mixing_values(prediction: Prediction, dataset: Dataset) -> NDArray[Any]:
    labels = dataset.validation.labels
    if isinstance(prediction, Probabilities):
        return prediction.predicted[np.arange(len(labels)), labels]
    return (prediction.predicted - labels) / dataset.target_std
