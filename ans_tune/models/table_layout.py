"""What the table network needs to know of its features. It needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ans_tune.tables.features import Layout

PERIODIC_SIZE = 3
CODE_SIZE = 8
MOST_EMBEDDED = 128
"""Past so many numbers none is embedded: the waves would cost more than all the layers, and mostly fit noise."""
_MOST_MEASURED_VALUES = 2**22
# Of a standardised number. Under the first, the quartiles may lie among rows of about one value, and all others would
# be clipped alike. Or a few huge values have squeezed the rest together. The second is lost in rounding.
_LEAST_SPREAD, _LEAST_RANGE = 0.05, 1e-7


@dataclass(frozen=True)
class TableLayout:
    """`numbers` are the places of the numeric features, and `codes` the count of codes at each coded place.

    The numbers' `centres` and `spreads` only start a network: a trained one has them among its weights.
    If only some features are `read`, the others are bags of n-grams.
    """

    features: int
    numbers: tuple[int, ...]
    codes: Mapping[int, int] = field(default_factory=dict)
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    read: tuple[int, ...] = ()

    @classmethod
    def of(cls, features: int, layout: Layout | None = None) -> Self:
        """Data that are no table hold only numbers."""
        if not layout or not layout.columns:
            return cls(features, tuple(range(features)))
        return cls(features, layout.numbers, layout.codes, read=tuple(layout.dense) if layout.bags else ())

    def narrowed(self) -> Self:
        """Of the features that are read, by their places among those."""
        new = {place: index for index, place in enumerate(self.read)}
        numbers, codes = (
            tuple(map(new.__getitem__, self.numbers)),
            {new[one]: n for one, n in self.codes.items()},
        )
        return replace(self, features=len(new), numbers=numbers, codes=codes, read=())

    def embedded(self, periods: int) -> tuple[int, ...]:
        return self.numbers if periods and len(self.numbers) <= MOST_EMBEDDED else ()

    def learned_features(self, periods: int) -> int:
        return PERIODIC_SIZE * len(self.embedded(periods)) + CODE_SIZE * len(self.codes)

    def measured(self, inputs: NDArray[Any], mean: NDArray[np.float64], std: NDArray[np.float64]) -> Self:
        """With the median and the interquartile range of each number, as it is after standardising."""
        places = list(self.numbers)
        sample = inputs[:: 1 + inputs.size // _MOST_MEASURED_VALUES, places]
        quantiles = np.quantile(sample, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
        lowest, low, median, high, highest = (quantiles - mean[places]) / std[places]
        spreads = np.select(
            [high - low > _LEAST_SPREAD, highest - lowest > _LEAST_RANGE], [high - low, highest - lowest], 1.0
        )
        return replace(self, centres=tuple(median.tolist()), spreads=tuple(spreads.tolist()))
