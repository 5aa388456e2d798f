"""Chooses how each member of a job is trained, and steps back to a plainer path where one fails."""

import gc
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ans_tune.catalog.settings import shape_of
from ans_tune.jobs import Job, Member
from ans_tune.training import tape
from ans_tune.training.device import DeviceData
from ans_tune.training.learner import Learner, training_losses

_WARM_UP_STEPS = 2
_STEPS_TO_REPAY_A_TAPE = 100
# Each shape is compiled once in a worker's life. torch's default of 8 would leave the later ones eager.
_MOST_COMPILED_SHAPES = 256


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:300]


def build_learners(job: Job, data: DeviceData, notices: list[str]) -> list[Learner]:
    """Learners that cover the job's members. `notices` is told of each fast path that could not be used."""

    def works(what: str, speed_up: Callable[[Learner], None], learner: Learner) -> bool:
        try:
            speed_up(learner)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            method = learner.members[0].settings["method"]
            notices.append(
                f"The {method} {job.model} cannot be {what}, so it runs slower ({first_line(error)})."
            )
            return False
        return True

    if data.device.type == "cuda":
        gc.collect()  # An earlier job's graph must not be destroyed in the middle of a capture.
    learners = []
    for members in _stackable(job):
        learner = Learner(members, job, data)
        if len(members) == 1 or works("stacked", _rehearse, learner):
            learners.append(learner)
        else:
            learners += [Learner([member], job, data) for member in members]
    for learner in learners:
        if job.compile and len(learner.members) == 1 and not works("compiled", _compile, learner):
            learner.losses = training_losses
        if learner.stream is not None:
            works("captured as a CUDA graph", _capture, learner)
        elif job.model == "mlp" and not job.compile and learner.steps_to_come >= _STEPS_TO_REPAY_A_TAPE:
            works("replayed", _record, learner)
    return learners


def _stackable(job: Job) -> list[list[Member]]:
    groups: dict[Any, list[Member]] = defaultdict(list)
    for member in job.members:
        groups[(shape_of(member.settings), member.epochs_done) if job.stack else member.number].append(member)
    return list(groups.values())


def _rehearse(learner: Learner) -> None:
    with learner.rehearsal() as rehearse:
        rehearse()


def _record(learner: Learner) -> None:
    def record() -> None:
        learner.replay_gradients = tape.record(learner.find_gradients)

    # The depth process looks up how many layers a step needs, which saves it more than a tape would.
    with learner.rehearsal() as rehearse, suppress(tape.UnrecordableError):
        rehearse(record)


def _compile(learner: Learner) -> None:
    learner.losses = torch.compile(training_losses, dynamic=False)
    with torch._dynamo.config.patch(recompile_limit=_MOST_COMPILED_SHAPES):
        _rehearse(learner)


def _capture(learner: Learner) -> None:
    """Have the learner replay its step as one graph, instead of launching each kernel."""
    graph, stream = torch.cuda.CUDAGraph(), learner.stream
    torch.cuda.synchronize()
    # cuBLAS keeps a workspace for each stream, so a graph is captured on the stream that will replay it.
    with torch.cuda.stream(stream), learner.rehearsal() as rehearse:
        for _ in range(_WARM_UP_STEPS):
            rehearse()
        with _refusing_reads():
            rehearse()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            learner.step()
    learner.replay = graph.replay


@contextmanager
def _refusing_reads() -> Iterator[None]:
    """Raise at a read from the device. In a capture it would fail too, but leave the allocator unusable."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
