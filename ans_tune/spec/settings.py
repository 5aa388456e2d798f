"""Every name that may stand in `space`, with its default and the values it accepts."""

import math
from dataclasses import dataclass

from ans_tune.errors import suggest
from ans_tune.jobs import Value

METHODS = ("none", "dropout", "ans", "depth")
SGD_LEARNING_RATE = 0.05


@dataclass(frozen=True)
class Setting:
    """A number of its default's type from `low` to `high`, or one of `words`."""

    default: Value
    low: float = 0
    high: float = math.inf
    above_low: bool = False
    words: tuple[Value, ...] = ()

    @property
    def is_integer(self) -> bool:
        return type(self.default) is int

    def parse(self, value: object) -> Value:
        """The value in its proper type, or a ValueError that says what is allowed."""
        if self.words:
            return self._parse_word(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or not self._allows(value):
            given = f"the text {value!r:.60}" if isinstance(value, str) else f"{value!r:.60}"
            raise ValueError(f"{given} is not allowed. Give {self._describe()}.")
        return int(value) if self.is_integer else float(value)

    def _parse_word(self, value: object) -> Value:
        spelled = {str(word).lower(): word for word in self.words}
        if str(value).lower() not in spelled:
            raise ValueError(f"{value!r:.60} is not allowed. {suggest(value, spelled)}")
        return spelled[str(value).lower()]

    def _allows(self, value: float) -> bool:
        in_range = self.low <= value <= self.high and abs(value) < 1e300
        return in_range and not (self.above_low and value == self.low) and not (self.is_integer and value % 1)

    def _describe(self) -> str:
        kind = "a whole number" if self.is_integer else "a number"
        lower = f"above {self.low}" if self.above_low else f"of at least {self.low}"
        return f"{kind} {lower}" + (f" and at most {self.high}" if self.high < math.inf else "")


SETTINGS = {
    "method": Setting("none", words=METHODS),
    "optimizer": Setting("adamw", words=("adamw", "sgd")),
    "schedule": Setting("cosine", words=("cosine", "step", "constant")),
    "augment": Setting(False, words=(False, True, "crop", "flip")),
    "batch_size": Setting(64, low=2, high=65536),
    "passes": Setting(1, low=1, high=1000),
    "width": Setting(64, low=1, high=16384),
    "layers": Setting(3, low=1, high=256),
    "bins": Setting(0, high=256),
    "bin_weight": Setting(0.3),
    "stem": Setting("3x3", words=("3x3", "7x7")),
    "batch_norm": Setting(False, words=(False, True)),
    "lr": Setting(3e-3, above_low=True),
    "weight_decay": Setting(1e-4),
    "momentum": Setting(0.9, high=0.9999),
    "anchor": Setting(0.0),
    "dropout.rate": Setting(0.2, high=0.99),
    "dropout.prediction_draws": Setting(0, high=1000),
    "ans.alpha": Setting(1.0),
    "ans.beta": Setting(1.0, above_low=True),
    "ans.channels": Setting(False, words=(False, True)),
    "depth.truncation": Setting(10, low=1, high=256),
    "depth.draws": Setting(2, low=1, high=100),
    "depth.prediction_draws": Setting(16, low=1, high=1000),
    "depth.alpha": Setting(2.0, low=0.01, high=10000, above_low=True),
    "depth.beta": Setting(1.0, low=0.01, high=10000, above_low=True),
    "depth.head_start": Setting(0.0, high=10000),
    "depth.temperature": Setting(0.5, above_low=True),
    "depth.structure_lr": Setting(0.03),
    "seed": Setting(0, high=2**32 - 1),
}


def applies(name: str, method: Value, optimizer: Value) -> bool:
    """Whether a trial of this method and optimiser uses the setting. Only then is it drawn."""
    if "." in name:
        return name.startswith(f"{method}.")
    if name == "layers":
        return method != "depth"
    return name != "momentum" or optimizer == "sgd"
