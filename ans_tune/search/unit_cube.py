"""A search space as the unit cube: one coordinate from 0 to 1 for each setting."""

import math

import numpy as np
from numpy.typing import NDArray

from ans_tune.jobs import Params, Value
from ans_tune.spec.space import Choice, Dimension, Space

Points = NDArray[np.float64]
"""Trials × settings. NaN stands for a setting that the trial does not use."""
_UNUSED, _MARGIN = -0.25, 0.15


class UnitCube:
    def __init__(self, space: Space) -> None:
        self._space = space
        self.names = list(space.dimensions)
        self._column = {name: index for index, name in enumerate(self.names)}
        self.words = {
            self._column[name]: len(dimension.values)
            for name, dimension in space.dimensions.items()
            if isinstance(dimension, Choice) and not _has_order(dimension)
        }
        """The columns whose values have no order, and how many each has."""

    def params(self, point: Points) -> Params:
        return self._space.draw(lambda name, dimension: _value(dimension, float(point[self._column[name]])))

    def points(self, trials: list[Params]) -> Points:
        """Of any study. A value beyond a range lies just outside the cube, and an unknown word is NaN."""
        dimensions = self._space.dimensions.items()
        rows = [
            [_place(one, own[name]) if name in own else math.nan for name, one in dimensions]
            for own in trials
        ]
        return np.array(rows, float).reshape(len(trials), len(self.names)).clip(-_MARGIN, 1 + _MARGIN)

    def snapped(self, points: Points) -> Points:
        """Like `points` of their `params`, but quick."""
        points = points.copy()
        for column, dimension in enumerate(self._space.dimensions.values()):
            if dimension.size < math.inf:
                points[:, column] = _snap(dimension, points[:, column])
        return np.where(self.used(points), points, np.nan)

    def used(self, points: Points) -> NDArray[np.bool_]:
        """Which settings each point draws, given its conditions."""
        conditions = [self._column[name] for name in self._space.table.conditions if name in self._column]
        _, first, branch = np.unique(points[:, conditions], return_index=True, return_inverse=True, axis=0)
        drawn = [self.params(np.nan_to_num(points[index]).clip(0, 1)) for index in first]
        return np.array([[name in params for name in self.names] for params in drawn], bool)[branch.ravel()]

    def evenly_spread(self, count: int, random: np.random.Generator) -> Points:
        """A Latin hypercube: each of `count` equal parts of a setting's range holds one point."""
        parts = random.random((count, len(self.names))).argsort(0)
        return (parts + random.random(parts.shape)) / count

    def features(self, points: Points) -> Points:
        """For a model: a column for each word, and an unused setting set apart from all its values."""
        words = [
            np.floor(points[:, [column]] * count) == np.arange(count) for column, count in self.words.items()
        ]
        numbers = np.delete(points, list(self.words), axis=1)
        return np.hstack([np.nan_to_num(numbers, nan=_UNUSED), *words])


def _has_order(choice: Choice) -> bool:
    return all(type(value) in (int, float) for value in choice.values)


def _in_order(choice: Choice) -> list[Value]:
    return sorted(choice.values) if _has_order(choice) else list(choice.values)


def _ends(dimension: Dimension) -> tuple[float, float]:
    """Widened by half a step, so that the first and the last value are as likely as the others."""
    assert not isinstance(dimension, Choice)
    half = (dimension.step or dimension.is_integer) / 2
    low, high = dimension.low - half, dimension.high + half
    return (math.log(low), math.log(high)) if dimension.log else (low, high)


def _value(dimension: Dimension, place: float) -> Value:
    if isinstance(dimension, Choice):
        return _in_order(dimension)[min(int(place * dimension.size), len(dimension.values) - 1)]
    low, high = _ends(dimension)
    value = low + place * (high - low)
    value = min(max(math.exp(value) if dimension.log else value, dimension.low), dimension.high)
    if (steps := dimension.values) is None:
        return float(value)
    return steps[min(round((value - dimension.low) / (dimension.step or 1)), len(steps) - 1)]


def _snap(dimension: Dimension, places: Points) -> Points:
    if isinstance(dimension, Choice) or not dimension.log:
        return (np.minimum(np.floor(places * dimension.size), dimension.size - 1) + 0.5) / dimension.size
    low, high = _ends(dimension)
    values = np.exp(low + places * (high - low)).round().clip(dimension.low, dimension.high)
    return (np.log(values) - low) / (high - low)


def _place(dimension: Dimension, value: Value) -> float:
    if isinstance(dimension, Choice) and value in dimension:
        return (_in_order(dimension).index(value) + 0.5) / dimension.size
    if type(value) not in (int, float):
        return math.nan
    if isinstance(dimension, Choice):
        if not _has_order(dimension):
            return math.nan
        known = np.array(_in_order(dimension), float)
        return float(np.interp(float(value), known, (np.arange(len(known)) + 0.5) / len(known), 0, 1))
    if dimension.log and float(value) <= 0:
        return -math.inf
    low, high = _ends(dimension)
    return ((math.log(float(value)) if dimension.log else float(value)) - low) / (high - low)
