"""What a worker and its ranks tell each other.

The worker passes rank 0's letters to all other ranks, and theirs to rank 0. They do not go through
`torch.distributed`, since the user's code may be in a collective of its own, or may have ended the group.
"""

from dataclasses import dataclass
from typing import Any

from ans_tune.functions.channel import Verdict
from ans_tune.jobs import Job, JobTrial, JobUpdate, Program

WORKER = -1
"""As the sender of a letter. It answers an update that asks."""


@dataclass(frozen=True)
class Setup:
    program: Program
    rank: int
    world_size: int
    on_gpu: bool


@dataclass(frozen=True)
class Call:
    job: Job
    member: JobTrial
    folder: str
    rendezvous: str
    """A file that does not exist yet."""


@dataclass(frozen=True)
class Letter:
    sender: int
    content: Any


@dataclass(frozen=True)
class Decision:
    """Rank 0's, after an epoch."""

    epoch: int
    verdict: Verdict


@dataclass(frozen=True)
class Left:
    """The last letter of a rank whose function has ended. That of rank 0 says how the trial did."""

    verdict: Verdict


@dataclass(frozen=True)
class Done:
    """A rank has been set up, or its function has ended."""

    update: JobUpdate


class StartAgain(BaseException):
    """A rank cannot go on from the checkpoint, so all start again from epoch 1."""


@dataclass(frozen=True)
class Broken:
    """A rank cannot go on, by no fault of the trial's."""

    cause: str
