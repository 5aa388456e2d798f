"""What a tracker is given, and what it must do with it."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

from ans_tune.errors import InputError

# Each name is also that of the library and of its extra.
TRACKERS = {
    "mlflow": "ans_tune.trackers.mlflow_tracker:MlflowTracker",
    "tensorboard": "ans_tune.trackers.tensorboard_tracker:TensorBoardTracker",
    "wandb": "ans_tune.trackers.wandb_tracker:WandbTracker",
}
_DIGEST_VERSION = 1

RunState = Literal["waiting", "running", "waiting at a rung", "stopped", "complete", "pruned", "failed"]
Point = tuple[int, str, float]
"""An epoch, a metric and its value."""


def require_installed(names: Iterable[str] | None) -> None:
    for name in names or ():
        found = find_spec(name)
        if not (
            found and found.origin
        ):  # A folder of logs, such as wandb/, passes for a package with no origin.
            raise InputError(f"`log_to: {name}` needs a library. Install it: pip install 'ans-tune[{name}]'")


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True)
    return f"{_DIGEST_VERSION}-{hashlib.sha256(text.encode()).hexdigest()[:32]}"


@dataclass(frozen=True)
class Run:
    """A trial as the store has it. `started` and `ended` are Unix times."""

    number: int
    state: RunState
    settings: dict[str, Any]
    curve: list[dict[str, float]]
    started: float | None = None
    ended: float | None = None

    @property
    def points(self) -> list[Point]:
        return [
            (int(entry["epoch"]), name, float(value))
            for entry in self.curve
            for name, value in entry.items()
            if name != "epoch"
        ]

    @property
    def digest(self) -> str:
        return digest([self.state, self.curve])


class Tracker(ABC):
    """It lives in a process of its own, and is made anew after any error.

    A long step of several requests calls `answered` between them, lest the tracker be taken for hung.
    """

    place: str
    """Where the runs go, for people."""

    def __init__(self, study: str, uid: str, answered: Callable[[], None]) -> None:
        self.study, self.uid, self.answered = study, uid, answered
        self.open()

    @abstractmethod
    def open(self) -> None:
        """Find what earlier drivers have written."""

    @abstractmethod
    def write(self, run: Run) -> None:
        """Make the trial's one run equal to this, whatever it held, even half of an earlier write.

        A trial that is `waiting` has not begun, and gets no run unless it has one.
        """

    def name_of(self, run: Run) -> str:
        return f"{self.study}-{run.number}"
