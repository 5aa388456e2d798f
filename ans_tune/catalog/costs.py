"""What each kind of mistake costs, for a model of two classes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ans_tune.errors import InputError

_WIDEST_RATIO, _LARGEST = 1e9, 1e100


@dataclass(frozen=True)
class Costs:
    """`fn` is the cost of missing a row of the positive class, and `fp` that of a false alarm."""

    fn: float
    fp: float

    @classmethod
    def read(cls, given: "GivenCosts") -> Self | None:
        """From "fn=10,fp=1", or a dict of those keys."""
        if given is None:
            return None
        pairs: list[Any]
        if isinstance(given, Mapping):
            pairs = list(given.items())
        else:
            pairs = [part.partition("=")[::2] for part in re.split("[,;]", str(given)) if part.strip()]
        try:
            costs = {str(name).strip().lower(): float(value) for name, value in pairs}
        except (TypeError, ValueError, OverflowError):
            costs = {}
        if len(pairs) != 2 or costs.keys() != {"fn", "fp"}:
            raise InputError(
                f"A cost is written as fn=10,fp=1, and not {given!r:.60}: fn is what a missed row of the positive "
                "class costs, and fp a false alarm."
            )
        least, most = sorted(costs.values())
        if math.isnan(least + most) or not 0 < least <= most <= min(_WIDEST_RATIO * least, _LARGEST):
            raise InputError(
                f"Both costs must be above 0, and within a factor of a billion of each other, unlike {given!r:.60}."
            )
        return cls(**costs)

    @property
    def threshold(self) -> float:
        """From this probability up, predicting the positive class costs less, if the probability is right."""
        return self.fp / (self.fn + self.fp)

    def check_classes(self, count: int) -> None:
        require_two_classes(count, "A cost")

    def __str__(self) -> str:
        return f"fn={self.fn:.12g},fp={self.fp:.12g}"


GivenCosts = str | Mapping[str, float] | Costs | None


def require_two_classes(count: int, what: str) -> None:
    if count != 2:
        has = f"has {count:,}" if count else "predicts a number"
        raise InputError(f"{what} is for a model of two classes, and this one {has}. Leave it out.")
