"""The messages between the driver and a worker: a job goes out, reports come back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

Value = bool | int | float | str
Params = dict[str, Value]
Metrics = dict[str, Any]
Code = tuple[tuple[str, bytes], ...]
"""The source files of a user's model, by their relative paths."""
OUT_OF_MEMORY = "out of memory"


class Checkpoint(NamedTuple):
    """A trial's state after `epoch`, as the bytes of a safetensors file."""

    epoch: int
    content: bytes


@dataclass(frozen=True)
class Member:
    """One trial of a job, with every setting filled in."""

    number: int
    settings: dict[str, Any]
    checkpoint: Checkpoint | None = None

    @property
    def epochs_done(self) -> int:
        return self.checkpoint.epoch if self.checkpoint else 0


@dataclass(frozen=True)
class Job:
    """A pack of trials, to be trained up to epoch `until` of `epochs`."""

    members: tuple[Member, ...]
    until: int
    epochs: int
    model: str
    precision: str = "auto"
    checkpoint_seconds: float = 10.0
    stack: bool = False
    compile: bool = False
    code: Code = ()
    replay: bool = True
    """Whether steps may be recorded and replayed: as CUDA graphs, or on a CPU as tapes."""


class EpochResult(NamedTuple):
    number: int
    epoch: int
    metrics: Metrics


@dataclass
class Report:
    """What a job has done since its previous report. Dictionaries are keyed by trial number."""

    results: list[EpochResult] = field(default_factory=list)
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    diverged: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    progressed: bool = False
    finished: bool = False
    error: str | None = None
    """Why the job ended early, when no single member is known to be the cause."""
    traceback: str | None = None

    def absorb(self, later: "Report") -> None:
        self.results += later.results
        self.checkpoints |= later.checkpoints
        self.diverged |= later.diverged
        self.notices += later.notices
        self.progressed |= later.progressed
        self.finished, self.error, self.traceback = later.finished, later.error, later.traceback
