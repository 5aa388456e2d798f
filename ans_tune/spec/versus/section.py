"""The keys of the section, and the methods that they name."""

from collections import Counter
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from ans_tune.errors import suggest
from ans_tune.spec.sections import Section

MOST_REPEATS = 100
OPERATIONAL = ("against", "repeats", "seeds", "margins")
"""The keys that may change while a comparison keeps its trials."""


class Arm(NamedTuple):
    """One of the compared. A `method` that is listed again has another `name`, and as a `copy` other seeds."""

    name: str
    method: str
    copy: int


class VersusSpec(Section):
    """docs/versus.md describes every key."""

    methods: list[str] = Field([], max_length=20)
    setting: str = "method"
    against: str | None = None
    trials: int = Field(10, ge=1, le=1000)
    repeats: int = Field(3, ge=1, le=MOST_REPEATS)
    seeds: int = Field(3, ge=1, le=100)
    margins: dict[str, Annotated[float, Field(gt=0)]] = Field({})
    maps: dict[str, dict[str, Annotated[list[Any], Field(min_length=1, max_length=20)]]] = Field({})
    least_steps: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = [arm.name for arm in self.arms]
        if len(names) < 2:
            raise ValueError("a comparison needs two methods or more, as in --methods none,dropout.")
        for key, name in (("against", self.against), *(("maps", name) for name in self.maps)):
            if name is not None and name not in names:
                raise ValueError(f"`{key}` names {name!r:.60}, which is not compared. {suggest(name, names)}")
        if any(len(axes) != 2 for axes in self.maps.values()):
            raise ValueError(
                "a map has two settings, as in maps: {ans: {ans.alpha: [1, 2], ans.beta: [1, 2]}}."
            )
        return self

    @property
    def arms(self) -> list[Arm]:
        arms, seen = [], Counter[str]()
        for method in self.methods:
            arms.append(Arm(f"{method}#{seen[method] + 1}" if seen[method] else method, method, seen[method]))
            seen[method] += 1
        return arms

    @property
    def control(self) -> str:
        return self.against or ("none" if "none" in self.methods else self.methods[0])

    def total(self) -> int:
        """The trials of all searches, runs and maps."""
        cells = sum(len(xs) * len(ys) for xs, ys in map(dict.values, self.maps.values()))
        return self.repeats * len(self.methods) * (self.trials + self.seeds) + cells


def spelled(value: object) -> str:
    """A setting's value as the name of a method."""
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
