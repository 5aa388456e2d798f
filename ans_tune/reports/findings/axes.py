"""A setting as one axis of a heatmap: a slot for each of its values, or for each bin of its range."""

import bisect
import itertools
import math
from dataclasses import dataclass, replace
from decimal import Decimal

from ans_tune.jobs import Value
from ans_tune.records import Study
from ans_tune.reports.labels import spell_apart
from ans_tune.spec.space import Range

_MOST_VALUES = 12
_MOST_VALUES_IN_A_GRID = 50
_FEWEST_BINS, _MOST_BINS = 4, 6
_TRIALS_PER_CELL = 4


@dataclass(frozen=True)
class Axis:
    """`positions` are the setting's values or, where there are `edges`, the centres of the bins."""

    name: str
    positions: tuple[Value, ...]
    edges: tuple[float, ...] = ()
    label: str = ""

    def slot(self, value: Value) -> int:
        """A bin holds its lower edge, and the last one its upper edge too."""
        if self.edges:
            return bisect.bisect_right(self.edges[1:-1], float(value))
        if value in self.positions:
            return self.positions.index(value)
        # A value on a stepped range may carry rounding error: 0.1 + 0.2 for 0.3.
        return min(
            range(len(self.positions)), key=lambda slot: abs(float(self.positions[slot]) - float(value))
        )

    def ticks(self) -> dict[float, str]:
        """Labels by their place, counted in slots. Bins are labelled at their edges."""
        if self.edges:
            return {slot - 0.5: word for slot, word in enumerate(spell_apart(self.edges, digits=2))}
        return dict(enumerate(spell_apart(self.positions, digits=6)))

    def slot_labels(self) -> list[str]:
        if self.edges:
            return [f"{low} to {high}" for low, high in itertools.pairwise(spell_apart(self.edges, digits=3))]
        return list(self.ticks().values())


def axis_for(study: Study, name: str) -> Axis:
    """The axis depends on the study's plan and not on its results, so that its maps line up."""
    return replace(_unlabelled(study, name), label=study.spec.search_space.table.label(name))


def _unlabelled(study: Study, name: str) -> Axis:
    dimension = study.spec.search_space.dimensions[name]
    most_values = _MOST_VALUES_IN_A_GRID if study.spec.search == "grid" else _MOST_VALUES
    if isinstance(dimension, Range) and (dimension.values is None or len(dimension.values) > most_values):
        bins = min(_MOST_BINS, max(_FEWEST_BINS, math.isqrt(study.budget // _TRIALS_PER_CELL)))
        # One bin more or fewer often gives round edges: 0.001, 0.01, 0.1 instead of 0.00056, 0.0032, 0.018.
        return min(
            (_binned(name, dimension, count) for count in (bins, bins - 1, bins + 1)), key=_edge_digits
        )
    values = tuple(dimension.values or ())
    has_words = any(not isinstance(value, int | float) for value in values)
    return Axis(name, values if has_words else tuple(sorted(values)))


def _binned(name: str, span: Range, bins: int) -> Axis:
    marks = [span.point_at(half_bins / (2 * bins)) for half_bins in range(2 * bins + 1)]
    return Axis(name, positions=tuple(marks[1::2]), edges=tuple(marks[::2]))


def _edge_digits(axis: Axis) -> int:
    return max(len(Decimal(f"{edge:.3g}").normalize().as_tuple().digits) for edge in axis.edges)
