"""Fits the small model that says how far off a regressor is likely to be on each row."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ans_tune.classical.tree_tensors import Tensors, of_booster
from ans_tune.inference.columns import strengths
from ans_tune.scoring.conformal import Floats
from ans_tune.sources.dataset import Split

_MOST_FEATURES, _MOST_ROUNDS, _MOST_ROWS = 32, 60, 50_000
# Of the mean squared error. The gamma loss has no least value at an error of 0.
_LEAST_SQUARE = 1e-3
_BOOSTING = {
    "objective": "gamma",
    "learning_rate": 0.15,
    "num_leaves": 8,
    "max_depth": 4,
    "lambda_l2": 5,
    "max_delta_step": 3,
    "max_bin": 63,
    "use_missing": False,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Spread(NamedTuple):
    """The `ErrorModel`'s tensors, and its `outputs` for the held-out rows, each by trees that did not see the row."""

    tensors: Tensors
    outputs: Floats


def fit_spread(
    rows: Split,
    outputs: Floats,
    parts: NDArray[Any],
    periods: NDArray[Any],
    usable: NDArray[np.intp],
    *,
    floor: float,
    own_spread: bool,
) -> Spread:
    """Boosts the squared errors of `outputs`, a mean and a standard deviation for each row, on the `usable` features.

    A gamma loss on squares is the normal likelihood of the errors. Each of the `parts` is left out in turn.
    """
    mean = np.maximum(outputs[:, 0], floor)
    offset = outputs[:, 1] if own_spread else np.ones(len(mean))
    shift, power = _growth(mean, (rows.labels - mean) / offset) if floor == 0 else (1.0, 0.0)
    offset = offset * (np.abs(mean) + shift) ** power
    squares = ((rows.labels - mean) / offset) ** 2
    # A model that is exact on every row is still given a width, at the limit of its precision.
    unit = max(squares.mean(), np.mean((1e-7 * (np.abs(mean).max() or 1) / offset) ** 2))
    squares = np.maximum(squares / unit, _LEAST_SQUARE)
    features, centre = _most_telling(rows.inputs, usable, squares), mean.mean()
    seen = np.column_stack([*(rows.inputs[:, one] for one in features), mean - centre]).astype(np.float32)

    booster, variances = _cross_fitted(seen, squares / _levels(squares, mean, periods), parts)
    unit *= np.mean(squares / variances)
    tensors = {f"trees.{name}": array for name, array in booster.items()}
    tensors["trees.base"] = tensors["trees.base"] + math.log(unit)
    numbers = {"centre": centre, "own_spread": own_spread, "floor": floor, "shift": shift, "power": power}
    tensors |= {"features": features} | {name: np.array([one], np.float64) for name, one in numbers.items()}
    return Spread(tensors, np.column_stack([mean, offset * np.sqrt(unit * variances)]))


def _growth(mean: Floats, errors: Floats) -> tuple[float, float]:
    """The likeliest power of the shifted prediction by which errors grow: about a half for counts, and 1 for prices.

    Unlike trees, it goes on growing beyond the largest prediction so far.
    """
    shift = float(mean.mean()) / 10 or 1.0
    sizes = (mean + shift) / np.exp(np.log(mean + shift).mean())
    return shift, min((0.0, 0.25, 0.5, 0.75, 1.0), key=lambda power: np.mean((errors / sizes**power) ** 2))


def _cross_fitted(seen: NDArray[np.float32], squares: Floats, parts: NDArray[Any]) -> tuple[Tensors, Floats]:
    import lightgbm

    settings = _BOOSTING | {"min_data_in_leaf": min(max(len(squares) // 25, 20), 100)}
    sample = np.sort(np.random.default_rng(0).permutation(len(squares))[:_MOST_ROWS])
    data, names = lightgbm.Dataset(seen[sample], squares[sample], params=settings), np.unique(parts[sample])
    splits = [
        (np.flatnonzero(parts[sample] != part), np.flatnonzero(parts[sample] == part)) for part in names
    ]
    if len(squares) < 2 * settings["min_data_in_leaf"] or len(splits) < 2:  # type: ignore[operator]
        booster = lightgbm.train(settings, data, 1)
        return of_booster(booster), np.asarray(booster.predict(seen))
    tried: Any = lightgbm.cv(settings, data, _MOST_ROUNDS, folds=splits, return_cvbooster=True)
    rounds, variances = int(np.argmin(tried["valid gamma-mean"])) + 1, np.empty(len(squares))
    for booster, part in zip(tried["cvbooster"].boosters, names, strict=True):
        # No booster has seen a part that is missing from the sample.
        left_out = (parts == part) | ~np.isin(parts, names)
        variances[left_out] = booster.predict(seen[left_out], num_iteration=rounds, num_threads=1)
    return of_booster(lightgbm.train(settings, data, rounds)), variances


def _levels(squares: Floats, mean: Floats, periods: NDArray[Any]) -> Floats:
    """How bad each row's period was, against rows of a like prediction.

    The trees are kept from learning that, since the calibration by period already allows for it.
    """
    tenths = np.searchsorted(np.quantile(mean, np.arange(1, 10) / 10), mean)
    sizes = np.sqrt(squares)
    return _group_means(sizes / _group_means(sizes, tenths), periods) ** 2


def _group_means(values: Floats, groups: NDArray[Any]) -> Floats:
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def _most_telling(inputs: NDArray[Any], usable: NDArray[np.intp], squares: Floats) -> NDArray[np.int64]:
    """Of too many features, those that go most with the errors' size."""
    if len(usable) <= _MOST_FEATURES:
        return usable.astype(np.int64)
    step = math.ceil(len(squares) * len(usable) / 4e6)
    strength = strengths(inputs[::step, usable].astype(np.float32), np.sqrt(squares[::step, None]))
    return np.sort(usable[np.argsort(-strength, kind="stable")[:_MOST_FEATURES]]).astype(np.int64)
