"""The cluster that a driver works on, from its start to its end."""

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ans_tune.cluster.resources import Resources, usable_cores
from ans_tune.cluster.startup.forks import expecting_workers
from ans_tune.driver.deadline import Deadline
from ans_tune.driver.progress import Clock, ProgressReporter
from ans_tune.records import Progress
from ans_tune.signals import Signals
from ans_tune.spec.study import StudySpec
from ans_tune.workloads.inputs import Inputs
from ans_tune.workloads.memory import ANYWHERE, MOST_BYTES, machine_memory
from ans_tune.workloads.planning import check_counts

if TYPE_CHECKING:
    from ans_tune.cluster.capacity import Capacity
    from ans_tune.driver.session import ChangeSink
    from ans_tune.search.trial_source import TrialSource


@dataclass(frozen=True)
class RunOptions:
    """How one driver runs a study."""

    trials: int | None
    workers: int | None
    address: str | None
    artifacts: str | os.PathLike[str] | None
    on_progress: Callable[[Progress], None] | None
    source: "TrialSource | None" = None
    """In place of the study's own `search`."""
    deadline: Deadline | None = None
    """In place of its `time_limit`."""
    start_from: Sequence[str] = ()
    clock: Clock | None = None
    """If the study's progress is by time."""

    def __post_init__(self) -> None:
        check_counts(self.trials, self.workers)


@dataclass(frozen=True)
class Cluster:
    capacity: "Capacity"
    is_ours: bool
    signals: Signals

    def room(self, spec: StudySpec) -> tuple[int, str]:
        """The most bytes that a network may take, and the words that lead up to that figure in a message."""
        from ans_tune.cluster.node_memory import largest_node_memory

        if spec.wait_for_workers:  # An autoscaler may yet bring a larger node.
            return MOST_BYTES, ANYWHERE
        return largest_node_memory() or machine_memory(), "The cluster's largest node has"

    def run(
        self,
        inputs: Inputs,
        sink: "ChangeSink",
        reporter: ProgressReporter,
        source: "TrialSource | None" = None,
        deadline: Deadline | None = None,
    ) -> None:
        """Train the reporter's study."""
        from ans_tune.cluster.tuner import run_jobs
        from ans_tune.driver.session import Session
        from ans_tune.search.coordinator import Coordinator

        room = self.room(inputs.spec)
        coordinator = Coordinator(
            reporter.study,
            sink.load_checkpoint,
            source=source,
            on_gpu=bool(self.capacity.gpus),
            code=inputs.code,
            directory=str(Path.cwd()) if inputs.spec.own_code else "",
            requests=lambda: sink.requests,
            obstacle=lambda settings: inputs.need_at(settings).beyond(*room),
        )
        session = Session(coordinator, sink, self.capacity, reporter, self.signals, deadline)
        work = _resources(inputs.spec).divided(inputs.work)
        with self.signals.deferred():
            run_jobs(session, work, self.capacity, tidy_up=not self.is_ours)
        reporter.announce()


def _resources(spec: StudySpec) -> Resources:
    return Resources(spec.gpus_per_worker, spec.cpus_per_worker, spec.workload.process_count())


def workers_expected(options: RunOptions) -> contextlib.AbstractContextManager[None]:
    """Enter it before reading the data, so that a private Ray's workers do their imports meanwhile."""
    return contextlib.nullcontext() if options.address else expecting_workers()


def reassurance(name: str) -> str:
    return f"What was stored is safe. `ans-tune resume {shlex.quote(name)}` goes on from there."


@contextlib.contextmanager
def on_cluster(
    spec: StudySpec, options: RunOptions, reporter: ProgressReporter, signals: Signals
) -> Iterator[Cluster]:
    """Enter it before any heavy import, so that the workers' own go on meanwhile."""
    from ans_tune.cluster.capacity import Capacity
    from ans_tune.cluster.connection import connected

    head_lost = "The Ray head does not answer. Unless it is back within a minute, Ray ends this process. "
    asked, cores = _resources(spec), usable_cores()
    # A worker that is larger than the machine is refused, and `--workers` must not hide that.
    needed = options.workers * asked.threads if options.workers and asked.threads <= cores else None
    if not options.address and (needed or 0) > cores:
        each = f" of {asked.threads} cores each" * (asked.threads > 1)
        reporter.tell(f"--workers{each} is more than this machine's {cores} cores, which slows every trial.")
    with contextlib.ExitStack() as stack:
        with signals.deferred():  # A Ray that is stopped half started leaves processes behind.
            is_ours = stack.enter_context(connected(options.address, needed, asked.variables))
        capacity = Capacity(
            asked.gpus,
            options.workers,
            spec.wait_for_workers,
            on_silence=lambda: reporter.tell(head_lost + reassurance(spec.name)),
            tell=reporter.tell,
            cores=asked.cores,
            processes=asked.processes,
        )
        yield Cluster(stack.enter_context(capacity), is_ours, signals)
