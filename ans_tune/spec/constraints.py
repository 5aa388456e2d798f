"""Bounds on a trial's metrics, and how far scores lie outside them."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from ans_tune.errors import suggest


class Bound(BaseModel):
    """The values that a metric may end with. Both ends are allowed."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict | Bound):
            raise ValueError(
                f"{written!r:.60} is not allowed. Write a bound like {{max: 5}} or {{min: 0.9}}."
            )
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key!r:.60}. {suggest(key, cls.model_fields)}")
        return written

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `max`, `min` or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"no value is at least {self.min:g} and at most {self.max:g}.")
        return self

    @property
    def ends(self) -> list[float]:
        return [end for end in (self.min, self.max) if end is not None]

    @property
    def words(self) -> str:
        ends = (("least", self.min), ("most", self.max))
        return " and ".join(f"at {word} {end:.12g}" for word, end in ends if end is not None)

    def nearest(self, value: float) -> float:
        """The allowed value that is nearest to this one."""
        low, high = -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max
        return min(max(value, low), high)

    def excess(self, value: object) -> float:
        """How far outside a value is, as a share of the end that it passes. One that is missing is infinitely far."""
        if not isinstance(value, int | float) or math.isnan(value):
            return math.inf
        end = self.nearest(value)
        return 0.0 if end == value else abs(value - end) / (abs(end) or 1)


Constraints = Mapping[str, Bound]


def excess(constraints: Constraints, metrics: Mapping[str, Any]) -> float:
    """0 if the scores meet every constraint. Shares add up, so metrics count alike whatever their units."""
    return sum(sorted(bound.excess(metrics.get(name)) for name, bound in constraints.items()))


def meets(constraints: Constraints, metrics: Mapping[str, Any]) -> bool:
    return not excess(constraints, metrics)


def joined(first: Constraints, second: Constraints) -> dict[str, Bound]:
    """Both at once. Raises ValueError if they contradict each other."""
    both = {**first, **second}
    for name in first.keys() & second.keys():
        low = max((end for end in (first[name].min, second[name].min) if end is not None), default=None)
        high = min((end for end in (first[name].max, second[name].max) if end is not None), default=None)
        if low is not None and high is not None and low > high:
            raise ValueError(f"`select` and `constraints` leave no value of {name}. Bound it in one of them.")
        both[name] = Bound(min=low, max=high)
    return both


def with_bound(written: object, key: str, value: object) -> dict[str, Any]:
    """A study file's `constraints` after an override. `key` is a metric, or one end of it, as in latency_ms.max."""
    constraints = written if isinstance(written, dict) else {}
    name, _, end = key.rpartition(".")
    if not name or end not in Bound.model_fields:
        return constraints | {key: value}
    ends = (old if isinstance(old := constraints.get(name), dict) else {}) | {end: value}
    return constraints | {name: {end: one for end, one in ends.items() if one is not None} or None}
