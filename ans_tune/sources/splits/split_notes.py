"""Notes on what a table cannot settle: whether its dates order it, and whether a telltale column is known in time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.errors import named
from ans_tune.sources.dataset import Dataset
from ans_tune.tables.column_names import BIRTH_NAME

_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 30_000, 1_000_000
_MOST_BINS = 32
# A column is noted if its strength is all but perfect. So is the strongest, if it is high for the task and either
# leads every other by a factor, or has less than a share of its variance explained by any.
_PERFECT, _HIGH_FOR_CLASSES, _HIGH_FOR_REGRESSION, _LEAD, _ECHO = 0.97, 0.6, 0.8, 1.6, 0.08


def split_notes(dataset: Dataset, *, of_dates: bool) -> list[str]:
    """Rows that are not sorted by a date may have it as a mere property, such as that of signing up."""
    dated = [
        f"The rows are dated by '{one['name']}' but not sorted by it, so the scores are for rows of the same period. "
        "If the model is for later rows, name the column with --order-by (`data.order_by`)."
        for one in dataset.origin.columns
        if of_dates and one["kind"] == "date" and not BIRTH_NAME.search(one["name"])
    ]
    return dated[:1] + _telltale(dataset)


def _telltale(dataset: Dataset) -> list[str]:
    columns, train = [one for one in dataset.origin.columns if one["kind"] != "text"], dataset.train
    if len(columns) < 2 or train.rows < _LEAST_ROWS:
        return []
    count = int(np.clip(_MOST_CELLS // len(columns), 5 * _LEAST_ROWS, _MOST_ROWS))
    inputs, labels = train.take(np.random.RandomState(0).permutation(train.rows)[:count])
    most, places = int(np.clip(len(labels) // 20, 2, _MOST_BINS)), dataset.layout.columns
    binned = [_bins(inputs[:, places[column["name"]]], column, most) for column in columns]
    targets = (
        np.unique(labels, return_inverse=True)[1] if dataset.classes else pd.Series(labels).rank().to_numpy()
    )
    strength = _of_classes if dataset.classes else _of_values
    strengths = np.array([strength(bins, targets) for bins in binned])
    best, second, *_ = order = np.argsort(-strengths, kind="stable")
    top, telling = strengths[best], [one for one in order if strengths[one] >= _PERFECT]
    if not telling and not (
        top >= (_HIGH_FOR_CLASSES if dataset.classes else _HIGH_FOR_REGRESSION)
        and (top >= _LEAD * strengths[second] or _stands_alone(best, binned, targets))
    ):
        return []
    figure = (
        f"an AUC of {(1 + top) / 2:.2f}" if dataset.classes else f"an R² of {top:.2f} on the target's ranks"
    )
    names = named(columns[one]["name"] for one in telling or [best])
    return [
        f"One column alone predicts the target with {figure}: {names}. "
        "If it is not yet known when a prediction is needed, leave it out with --drop (`data.drop`)."
    ]


def _stands_alone(best: int, binned: list[NDArray[np.intp]], targets: NDArray[Any]) -> bool:
    """A real cause mostly shows in other columns too. What is recorded after the outcome need not."""
    own = binned[best]
    said = pd.Series((np.bincount(own, targets) / np.maximum(np.bincount(own), 1))[own]).rank().to_numpy()
    return all(_of_values(bins, said) < _ECHO for bins in binned if bins is not own)


def _bins(block: NDArray[Any], column: dict[str, Any], most: int) -> NDArray[np.intp]:
    if column["kind"] == "category":
        codes = block[:, 0] if column.get("coded") else block @ np.arange(1, block.shape[1] + 1)
        return codes.astype(np.intp)
    ordered = np.sort(block[:, 0])
    edges = np.unique(ordered)
    if len(edges) > most:
        edges = ordered[np.arange(most) * len(ordered) // most]
    bins = np.searchsorted(edges, block[:, 0], "right")
    return np.where(block[:, 1] > 0, 0, bins) if column["flag_empty"] else bins


def _of_values(bins: NDArray[np.intp], values: NDArray[Any]) -> float:
    """R² on the second half of the rows, of each bin's mean on the first."""
    half, centred, size = len(bins) // 2, values - values.mean(), bins.max() + 1
    means = np.bincount(bins[:half], centred[:half], size) / np.maximum(
        np.bincount(bins[:half], None, size), 1
    )
    return float(
        1 - ((centred[half:] - means[bins[half:]]) ** 2).sum() / ((centred[half:] ** 2).sum() or np.nan)
    )


def _of_classes(bins: NDArray[np.intp], labels: NDArray[Any]) -> float:
    """2 AUC - 1 on the second half of the rows, each class against the rest, of each bin's shares on the first."""
    half, shape = len(bins) // 2, (bins.max() + 1, labels.max() + 1)
    fitted, scored = (
        np.bincount(part, minlength=shape[0] * shape[1]).reshape(shape)
        for part in np.split(bins * shape[1] + labels, [half])
    )
    order = np.argsort(
        -(fitted + fitted.sum(0) / half) / (fitted.sum(1, keepdims=True) + 1), 0, kind="stable"
    )
    hits, misses = (
        np.take_along_axis(one, order, 0) for one in (scored, scored.sum(1, keepdims=True) - scored)
    )
    # The AUC of a class of a few rows is high by luck in one column of many.
    judged = np.minimum(hits.sum(0), misses.sum(0)) >= 15
    pairs = (hits.sum(0) * misses.sum(0))[judged]
    return (
        float(np.mean(2 * (misses * (hits.cumsum(0) - hits / 2)).sum(0)[judged] / pairs - 1))
        if len(pairs)
        else 0.0
    )
