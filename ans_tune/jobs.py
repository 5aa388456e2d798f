"""The messages between the driver and a worker: a job goes out, reports come back."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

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
class JobTrial:
    """One trial of a job, with every setting filled in."""

    number: int
    settings: dict[str, Any]
    checkpoint: Checkpoint | None = None
    curve: tuple[Metrics, ...] = ()
    """What the study has of a trial of a user's code. It may reach past the checkpoint."""

    @property
    def epochs_done(self) -> int:
        return self.checkpoint.epoch if self.checkpoint else 0


@dataclass(frozen=True)
class Job:
    """A pack of trials, to be trained up to epoch `until` of `epochs`."""

    members: tuple[JobTrial, ...]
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
    seconds: float = math.inf
    """The job should have ended so long after its start, and trains less if it must. Only `auto` sets it."""
    directory: str = ""
    """The driver's working directory, if the job runs a user's network or plugin."""
    folder: str = ""
    """Where the driver found `code`."""
    artifacts: str = ""
    """The study's folder of artifacts, as the driver has it. Runs that keep no files have none."""
    rungs: tuple[int, ...] = ()
    waits: bool = False
    """Whether a trial waits at each rung for the driver's decision. Otherwise it rests at the first from `until`."""


class Pickled(NamedTuple):
    """A function by value, with the `lines` of its source by file name."""

    content: bytes
    lines: dict[str, list[str]]


@dataclass(frozen=True)
class Program:
    """What a worker needs to call a user's function. It is sent once, in place of a data set.

    `code` are the files of `folder` that the function imports. A function that has no name to be imported by
    comes `pickled`; that is never stored. `directory` and `search_path` are the driver's.
    """

    reference: str
    folder: str
    code: Code
    pickled: Pickled | None
    directory: str
    search_path: tuple[str, ...]
    settings: tuple[str, ...]
    objectives: tuple[str, ...]
    required: tuple[str, ...]
    """The objectives, and any other metric that chooses the best trial."""


class Work(NamedTuple):
    """What each worker is sent once. `trainer` is MODULE:NAME, and makes a `Trainer` of `content` and a device."""

    trainer: str
    content: Any


class EpochResult(NamedTuple):
    number: int
    epoch: int
    metrics: Metrics


@dataclass
class JobUpdate:
    """What a job has done since its previous report. Dictionaries are keyed by trial number."""

    results: list[EpochResult] = field(default_factory=list)
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    diverged: dict[int, str] = field(default_factory=dict)
    """The members that have failed by a fault of their own, each with the reason."""
    notices: list[str] = field(default_factory=list)
    progressed: bool = False
    finished: bool = False
    error: str | None = None
    """Why the job ended early, when no single member is known to be the cause."""
    lacked_memory: bool = False
    """Whether that `error` is of the kind that a smaller pack may be spared."""
    traceback: str | None = None
    completed: dict[int, Metrics] = field(default_factory=dict)
    """The final scores of members that have ended by themselves, at whatever epoch."""
    output: dict[int, bytes] = field(default_factory=dict)
    """What each member has printed."""
    busy: tuple[int, float] | None = None
    """From a trainer whose steps cannot be seen or stopped: the member in hand, and its unreported seconds."""
    out_of_memory: dict[int, bool] = field(default_factory=dict)
    """The members whose own code ran out of memory, each with whether earlier trials had left some behind."""
    retires: bool = False
    """Whether the worker takes no further job, and must be replaced."""
    rewound: dict[int, int] = field(default_factory=dict)
    """The members that go on from an earlier epoch than their curve's last, or from 0. It precedes `results`."""
    asks: int | None = None
    """The member that has reached a rung, and waits to hear whether it is pruned."""
    ended: set[int] = field(default_factory=set)
    """The members whose code has ended at a rung: they rest, or were pruned."""
    files: dict[int, bytes] = field(default_factory=dict)
    """Each member's folder as an archive, from a worker that does not see the study's artifacts."""

    def absorb(self, later: "JobUpdate") -> None:
        rewind(self, later.rewound)
        self.asks = self.asks if later.asks is None else later.asks
        self.ended |= later.ended
        self.files |= later.files
        self.results += later.results
        self.checkpoints |= later.checkpoints
        self.diverged |= later.diverged
        self.completed |= later.completed
        join_output(self.output, later.output)
        self.out_of_memory |= later.out_of_memory
        self.retires |= later.retires
        self.busy = later.busy
        self.notices += later.notices
        self.progressed |= later.progressed
        self.finished, self.error, self.traceback = later.finished, later.error, later.traceback
        self.lacked_memory = later.lacked_memory


Emit = Callable[[JobUpdate], bool | None]
"""Sends an update. One that `asks` waits for the driver, and returns whether the member is pruned."""


class Trainer(Protocol):
    """What a worker runs its jobs with: a job goes in, and reports come out."""

    def train(self, job: Job, emit: Emit, on_step: Callable[[], None]) -> None:
        """The last report is marked `finished`. `on_step` raises once the job is cancelled."""

    def observe(self, report: JobUpdate) -> None:
        """Add what can be seen of the work in hand. It is called from another thread than `train`."""


class _Progress(Protocol):
    results: list[EpochResult]
    checkpoints: dict[int, Checkpoint]
    rewound: dict[int, int]


def divergence(what: str, epoch: int | None) -> str:
    """The reason of a trial that diverged. A store keeps only these words, which `is_divergence` knows again."""
    return f"diverged{'' if epoch is None else f' in epoch {epoch}'}: {what}"


def is_divergence(reason: str) -> bool:
    return bool(re.match(r"(rank \d+: )?diverged\b", reason))


def rewind(progress: _Progress, epochs: dict[int, int]) -> None:
    """Take back what each of these trials has done after its epoch."""
    for number, epoch in epochs.items():
        progress.rewound[number] = min(epoch, progress.rewound.get(number, epoch))
        progress.results = [one for one in progress.results if one.number != number or one.epoch <= epoch]
        if number in progress.checkpoints and progress.checkpoints[number].epoch > epoch:
            del progress.checkpoints[number]


def latest_of(curve: Iterable[Metrics]) -> Metrics:
    """The latest value of each metric."""
    return {name: value for entry in curve for name, value in entry.items() if name != "epoch"}


def join_output(output: dict[int, bytes], later: dict[int, bytes]) -> None:
    for number, text in later.items():
        output[number] = output.get(number, b"") + text
