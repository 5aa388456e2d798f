"""The scores of a prediction for a data set's validation or test rows, before and after it is calibrated."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.margins import parts_of, rests_of
from ans_tune.scoring.measures import score, scores_of
from ans_tune.scoring.predictions import Prediction, Probabilities
from ans_tune.sources.dataset import Dataset

_PARTS = 5


def held_out_parts(dataset: Dataset) -> NDArray[Any]:
    """Each validation row's fold, or else a part that keeps groups and periods whole."""
    if dataset.folds is not None:
        return dataset.folds
    units = dataset.units_to_fit
    # With fewer, some part would have no others to be calibrated by.
    units = units if units is not None and len(np.unique(units)) >= _PARTS else None
    return parts_of(dataset.validation.rows, _PARTS, units, ordered=dataset.ordered)


def assess(
    prediction: Prediction, labels: NDArray[Any], calibrator: Calibrator, weights: NDArray[Any] | None = None
) -> dict[str, float]:
    """The scores, those that calibrating changes again as NAME_scaled, and what perfect calibration would score."""
    scaled, targets = calibrator(prediction), torch.from_numpy(labels)
    counts = None if weights is None else torch.tensor(weights)
    after = {f"{name}_scaled": one for name, one in scaled.scores(targets, counts).items() if name != "rmse"}
    floor = "ece_perfect" if isinstance(scaled, Probabilities) else "calibration_error_perfect"
    return prediction.scores(targets, counts) | after | {floor: scaled.calibration_floor()}


def assess_split(
    prediction: Prediction, dataset: Dataset, part: str, calibrator: Calibrator
) -> dict[str, float]:
    """By the rows' weights, and with the scores that the study asks for."""
    labels, weights = getattr(dataset, part).labels, dataset.weights.get(part)
    asked = scores_of(dataset.asked, prediction.predicted, labels, weights, dataset.positive)
    return assess(prediction, labels, calibrator, weights) | asked


def scores_without_parts(
    prediction: Prediction, dataset: Dataset, calibrator: Calibrator
) -> list[dict[str, float]]:
    """The test scores with each part of the rows left out in turn. None if there are too few units for the parts."""
    found, weights = [], dataset.weights.get("test", np.ones(dataset.test.rows))
    for rows in rests_of(dataset.test.rows, dataset.units.get("test"), ordered=dataset.ordered):
        own, labels = prediction.take(torch.from_numpy(rows)), dataset.test.labels[rows]
        plain, scaled = (
            one.scores(torch.from_numpy(labels), torch.from_numpy(weights[rows]))
            for one in (own, calibrator(own))
        )
        asked = scores_of(dataset.asked, own.predicted, labels, weights[rows], dataset.positive)
        found.append(plain | {f"{name}_scaled": value for name, value in scaled.items()} | asked)
    return found


def validation_score(prediction: Prediction, dataset: Dataset, metric: str, rows: Any = slice(None)) -> float:
    labels, weights = dataset.validation.labels[rows], dataset.weights.get("validation")
    counted = None if weights is None else weights[rows]
    return score(metric, prediction.predicted[rows], labels, counted, positive=dataset.positive)
