"""From what each network of a stack gave on its held-out rows to each trial's scores and prediction."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ans_tune.jobs import Metrics
from ans_tune.scoring import classification, regression
from ans_tune.scoring.measures import scores_of
from ans_tune.training.device import DeviceData


class Examined(NamedTuple):
    """Of one learner. With folds, all have as many rows as the largest, and the further ones mean nothing."""

    row_scores: Tensor
    """Kinds × members × folds × rows."""
    predictions: Tensor | None
    """Outputs × members × folds × rows. Only folds and the metrics on request need them."""
    records: list[list[Metrics]]
    """By member and fold, all that is recorded beside the scores."""


def scores(examined: list[Examined], data: DeviceData) -> list[Metrics]:
    """Each member's, from learners that together cover its folds, in order. Records are means over the folds."""
    row_scores = _by_row([one.row_scores for one in examined], data)
    scoring = classification if data.classes else regression
    columns = scoring.summarise_rows(row_scores, data.validation_weights)
    by_member = zip(*(column.tolist() for column in columns.values()), strict=True)
    asked = _on_request(examined, data)
    return [
        dict(zip(columns, values, strict=True))
        | asked[index]
        | _mean([own for one in examined for own in one.records[index]])
        for index, values in enumerate(by_member)
    ]


def out_of_fold(examined: list[Examined], data: DeviceData) -> list[Tensor | None]:
    """Each member's rows × outputs, every row predicted by the network that never trained on it."""
    return list(_predictions(examined, data)) if data.folds else [None] * len(examined[0].records)


def is_numeric(record: Any) -> bool:
    return isinstance(record, float) or (isinstance(record, list) and all(map(is_numeric, record)))


def _on_request(examined: list[Examined], data: DeviceData) -> list[Metrics]:
    dataset = data.dataset
    if not dataset.asked:
        return [{}] * len(examined[0].records)
    labels, weights = dataset.validation.labels, dataset.weights.get("validation")
    return [
        scores_of(dataset.asked, own if data.classes else own[:, 0], labels, weights, dataset.positive)
        if np.isfinite(own).all()
        else dict.fromkeys(dataset.asked, math.nan)
        for own in _predictions(examined, data).cpu().numpy()
    ]


def _predictions(examined: list[Examined], data: DeviceData) -> Tensor:
    """Members × rows × outputs."""
    return _by_row([one.predictions for one in examined if one.predictions is not None], data).permute(
        1, 2, 0
    )


def _by_row(parts: list[Tensor], data: DeviceData) -> Tensor:
    """From … × folds × held-out rows to … × validation rows."""
    if not data.folds:
        return parts[0][..., 0, :]
    return torch.cat(parts, -2).flatten(-2).cpu().index_select(-1, data.folds.place_of_row)


def _mean(records: list[Metrics]) -> Metrics:
    if len(records) == 1:
        return records[0]
    return {
        name: np.mean([one[name] for one in records], 0).tolist() if is_numeric(first) else first
        for name, first in records[0].items()
    }
