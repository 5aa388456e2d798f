"""Questions about a model's original columns: which it leans on, what each is worth, and which have drifted."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.inference.description import Interface
from ans_tune.model_facts import ColumnProfile, Drift
from ans_tune.scoring.conformal import Floats
from ans_tune.tables.column_schema import CategoryColumn, NumberColumn
from ans_tune.tables.features import Layout

Predict = Callable[[NDArray[Any]], Floats]

_ROWS_FOR_RELIANCE, _MOST_RELIED_ON = 6000, 40
_ROWS_FOR_IMPORTANCE, _SHUFFLES, _VALUES_AT_ONCE = 300_000, 3, 2e7
_ROWS_PROFILED, _CATEGORIES_PROFILED = 20_000, 30
# A column has drifted if this share of its rows would have to change, and chance is this unlikely a cause.
_LEAST_DRIFT, _CHANCE = 0.15, 0.001


def features_by_column(interface: Interface) -> dict[str, range]:
    """Each feature of an array is a column. Images have none."""
    if interface.columns or len(interface.shape) > 1 or interface.encoded_images:
        return Layout.of(interface.encoding).columns
    return {f"feature {index}": range(index, index + 1) for index in range(interface.shape[0])}


def reliance(predict: Predict, inputs: NDArray[Any], interface: Interface) -> dict[str, float]:
    """Each column's share in how far shuffling moves the predictions. It needs no labels, so training rows will do."""
    if len(columns := features_by_column(interface)) < 2:
        return {}
    if len(columns) > _MOST_RELIED_ON:
        columns = _likeliest(predict, inputs[_sample(len(inputs), 2000)], columns)
    rows = inputs[_sample(len(inputs), _ROWS_FOR_RELIANCE // len(columns))]
    plain, *shuffled = _shuffled(predict, rows, [range(0), *columns.values()])
    moves = np.array([np.abs(outputs - plain).mean() for outputs in shuffled])
    return dict(zip(columns, (moves / moves.sum()).round(4).tolist(), strict=True)) if moves.any() else {}


def importance(
    predict: Predict,
    loss: Callable[[Floats, NDArray[np.intp]], float],
    inputs: NDArray[Any],
    interface: Interface,
) -> dict[str, float]:
    """How much the `loss` of some rows' outputs rises when each column is shuffled, from the greatest rise."""
    columns = features_by_column(interface)
    rows = _sample(len(inputs), max(200, _ROWS_FOR_IMPORTANCE // (_SHUFFLES * len(columns))))
    each = [range(0), *(features for features in columns.values() for _ in range(_SHUFFLES))]
    plain, *losses = (loss(outputs, rows) for outputs in _shuffled(predict, inputs[rows], each))
    rises = np.reshape(losses, (-1, _SHUFFLES)).mean(1) - plain
    return dict(sorted(zip(columns, rises.tolist(), strict=True), key=lambda entry: -entry[1]))


def profiles_of(inputs: NDArray[Any], interface: Interface) -> dict[str, ColumnProfile]:
    inputs, profiles = inputs[_sample(len(inputs), _ROWS_PROFILED)], {}
    for column, block in _blocks(inputs, interface):
        edges = []
        if isinstance(column, NumberColumn):
            # Just above a value, so that equal cells share a bin however they are rounded.
            tenths = np.quantile(block[:, 0], np.arange(1, 10) / 10, method="lower").astype(np.float64)
            edges = np.unique((tenths + 2e-5).round(5)).tolist()
        profiles[column.name] = ColumnProfile(
            edges=edges, shares=_shares(column, block, edges).round(4).tolist()
        )
    return profiles


def drifted(inputs: NDArray[Any], interface: Interface, profiles: Mapping[str, ColumnProfile]) -> list[Drift]:
    """From the most drifted. An export that has no profiles still knows the mean and spread of its numbers."""
    found = []
    for column, block in _blocks(inputs, interface):
        if profile := profiles.get(column.name):
            before, now = np.array(profile.shares), _shares(column, block, profile.edges)
            distance = np.abs(now - before).sum() / 2
            if distance >= _LEAST_DRIFT and _is_no_chance(before, now, len(block)):
                change = _change(column, before, now)
                found.append(Drift(column=column.name, distance=distance, change=change))
        elif (
            isinstance(column, NumberColumn)
            and abs(shift := float(block[:, 0].mean())) > 0.5 + 3 / len(block) ** 0.5
        ):
            change = f"its mean is {abs(shift):.1f} standard deviations {'higher' if shift > 0 else 'lower'}"
            # The distance between two normal distributions that lie so far apart.
            found.append(Drift(column=column.name, distance=math.erf(abs(shift) / 8**0.5), change=change))
    return sorted(found, key=lambda one: -one.distance)


def strengths(rows: NDArray[Any], outcomes: Floats) -> Floats:
    """How much each feature, or its distance from the mean, goes with some column of the `outcomes`."""
    values, outcomes = rows - rows.mean(0, np.float32), outcomes - outcomes.mean(0)
    return np.maximum(*(abs(outcomes.T @ one).max(0) / (one.std(0) + 1e-9) for one in (values, abs(values))))


def _sample(rows: int, most: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def _shuffled(predict: Predict, rows: NDArray[Any], each: list[range]) -> Iterator[Floats]:
    """The outputs with each run of features shuffled in turn. Several go into one call, which is much quicker."""
    random, together = np.random.default_rng(0), max(1, int(_VALUES_AT_ONCE // rows.size))
    for start in range(0, len(each), together):
        runs = each[start : start + together]
        copies = np.repeat(rows[None], len(runs), 0)
        for copy, run in zip(copies, runs, strict=True):
            copy[:, run] = random.permutation(rows[:, run])
        yield from np.split(predict(copies.reshape(-1, rows.shape[1])), len(runs))


def _likeliest(predict: Predict, rows: NDArray[Any], columns: dict[str, range]) -> dict[str, range]:
    strength = strengths(rows, predict(rows))
    return dict(sorted(columns.items(), key=lambda entry: -strength[entry[1]].max())[:_MOST_RELIED_ON])


def _blocks(
    inputs: NDArray[Any], interface: Interface
) -> Iterator[tuple[NumberColumn | CategoryColumn, NDArray[Any]]]:
    places = features_by_column(interface)
    for column in interface.columns:
        if isinstance(column, NumberColumn | CategoryColumn):
            yield column, inputs[:, places[column.name]]


def _shares(column: NumberColumn | CategoryColumn, block: NDArray[Any], edges: list[float]) -> Floats:
    """The last is of the empty cells of numbers, or of the rarer and the unknown categories."""
    if isinstance(column, NumberColumn):
        last, bins = len(edges) + 1, np.searchsorted(edges, block[:, 0])
        bins = np.where(block[:, 1] > 0, last, bins) if column.flag_empty else bins
    else:
        last = min(len(column.categories), _CATEGORIES_PROFILED)
        bins = block[:, 0].astype(int) - 1 if column.coded else np.where(block.any(1), block.argmax(1), -1)
        bins = np.where(bins < 0, last, np.minimum(bins, last))
    return np.bincount(bins, minlength=last + 1) / len(bins)


def _is_no_chance(before: Floats, now: Floats, rows: int) -> bool:
    from scipy.special import chdtrc

    # Hellinger's form of the chi-squared statistic bears empty bins. It is halved, as the profile is a sample too.
    statistic = 2 * rows * ((np.sqrt(now) - np.sqrt(before)) ** 2).sum()
    return bool(chdtrc(max(np.count_nonzero(before + now) - 1, 1), statistic) < _CHANCE)


def _change(column: NumberColumn | CategoryColumn, before: Floats, now: Floats) -> str:
    most = int((now - before).argmax())
    shares = f"{now[most]:.0%} of the rows, against {before[most]:.0%} in training"
    if isinstance(column, CategoryColumn):
        if most == len(now) - 1:
            return f"rare or unseen categories are {shares}"
        return f"{column.categories[most]!r:.60} is {shares}"
    if most == len(now) - 1:
        return f"it is empty in {shares}"
    lead = np.cumsum(before - now)
    if min(lead.max(), -lead.min()) > np.abs(lead).max() / 2:
        return "its values are spread differently"
    words = ("earlier", "later") if column.kind == "date" else ("lower", "higher")
    return f"its values are {words[bool(lead.max() > -lead.min())]}"
