"""What is declared about one setting."""

import math
from dataclasses import dataclass

from ans_tune.errors import suggest
from ans_tune.jobs import Value

SWITCH = (False, True)


@dataclass(frozen=True)
class Setting:
    """A number of its default's type from `low` to `high`, or one of `words`.

    A plugin gives the fields up to `label`. The others serve the built-in settings, and may change.
    """

    default: Value
    meaning: str = ""
    low: float = 0
    high: float = math.inf
    above_low: bool = False
    words: tuple[Value, ...] = ()
    label: str | None = None
    per_member: bool = False
    """Whether it may differ inside a stack, because it reaches the network or the optimiser as a tensor."""
    backbones: tuple[str, ...] = ()
    """The only models that it is for."""
    optimizer: str | None = None
    """The only optimiser that draws it."""
    not_for_method: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.default, bool) and not self.words:
            object.__setattr__(self, "words", SWITCH)

    @property
    def is_integer(self) -> bool:
        return type(self.default) is int

    @property
    def is_real(self) -> bool:
        return isinstance(self.default, float) and not self.words

    def parse(self, value: object) -> Value:
        """The value in its proper type, or a ValueError that says what is allowed."""
        if self.words:
            return self._parse_word(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or not self._allows(value):
            given = f"the text {value!r:.60}" if isinstance(value, str) else f"{value!r:.60}"
            raise ValueError(f"{given} is not allowed. Give {self.describe()}.")
        return int(value) if self.is_integer else float(value)

    def _parse_word(self, value: object) -> Value:
        spelled = {str(word).lower(): word for word in self.words}
        if str(value).lower() not in spelled:
            raise ValueError(f"{value!r:.60} is not allowed. {suggest(value, spelled)}")
        return spelled[str(value).lower()]

    def _allows(self, value: float) -> bool:
        in_range = self.low <= value <= self.high and abs(value) < 1e300
        return in_range and not (self.above_low and value == self.low) and not (self.is_integer and value % 1)

    def describe(self) -> str:
        kind = "a whole number" if self.is_integer else "a number"
        lower = f"above {self.low}" if self.above_low else f"of at least {self.low}"
        return f"{kind} {lower}" + (f" and at most {self.high}" if self.high < math.inf else "")
