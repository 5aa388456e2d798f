"""One driver's time with a study: passes the cluster's events to the coordinator, and its changes to the store."""

import errno
import logging
import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from ans_tune.cluster.capacity import Capacity
from ans_tune.driver.deadline import Deadline
from ans_tune.driver.progress import ProgressReporter
from ans_tune.errors import AnsTuneError, ChangedCodeError, WorkerSetupError, first_line
from ans_tune.jobs import Checkpoint, Job, JobUpdate
from ans_tune.records import Changes, Request, cause_of
from ans_tune.search.coordinator import Coordinator
from ans_tune.search.ranking import describe_failures
from ans_tune.signals import Signals

# A longer gap between ticks means that the driver stood still, which is not held against a trial.
_LONGEST_TICK = 1.0
_MOST_FAILED_SETUPS = 3
_MOST_CAUSES_TOLD = 5
# With a deadline and no complete trial: the share of the time after which the leaders go first, and the least
# time past the deadline that they are given. Otherwise they get as long again as the search had.
_SHARE_BEFORE_HURRYING, _LEAST_OVERTIME = 0.6, 60
# Under promotion: the share of the time after which leaders go on as they would at the budget's end.
_SHARE_BEFORE_WINDING_DOWN = 0.75

_logger = logging.getLogger(__name__)


class ChangeSink(Protocol):
    """Where a study's changes go. `Recorder` says what each method means."""

    @property
    def lagging(self) -> bool: ...

    @property
    def requests(self) -> Sequence[Request]: ...

    @property
    def folder(self) -> str: ...

    def submit(self, changes: Changes) -> None: ...

    def check(self) -> None: ...

    def load_checkpoint(self, number: int) -> Checkpoint | None: ...


class Session:
    """The `Dispatcher` that Ray Tune is driven by."""

    def __init__(
        self,
        coordinator: Coordinator,
        recorder: ChangeSink,
        capacity: Capacity,
        reporter: ProgressReporter,
        signals: Signals,
        deadline: Deadline | None = None,
    ) -> None:
        self._recorder, self._capacity, self._reporter, self._signals = recorder, capacity, reporter, signals
        self._coordinator = coordinator
        self._causes_told: set[str] = set()
        self._has_trained, self._failed_setups = False, 0
        self._ticked = time.monotonic()
        self._deadline = deadline or Deadline(self._ticked + (reporter.study.spec.time_limit or math.inf))
        reporter.deadline = end = self._deadline.at
        self._awaits_weights = bool(deadline) and not coordinator.table.counts["COMPLETE"]
        self._hurry_at, self._give_up_at = math.inf, end
        spec = reporter.study.spec
        seconds, winds_down = end - self._ticked, spec.promotes
        self._wind_down_at = self._ticked + _SHARE_BEFORE_WINDING_DOWN * seconds if winds_down else math.inf
        if deadline or winds_down:
            self._hurry_at = self._ticked + _SHARE_BEFORE_HURRYING * seconds
        if deadline or winds_down or spec.workload.waits_at_rungs(spec):
            self._give_up_at = max(end, self._ticked) + max(seconds, _LEAST_OVERTIME)

    @property
    def done(self) -> bool:
        coordinator, deadline = self._coordinator, self._deadline
        return coordinator.done or self._is_late(
            self._ticked - (deadline.grace if coordinator.running else 0)
        )

    def _is_late(self, now: float) -> bool:
        end = self._deadline.at if self._deadline.holds(self._coordinator.table) else self._give_up_at
        return now >= end and not self._awaits_weights

    def next_job(self) -> tuple[int, Job] | None:
        if self._recorder.lagging or self._is_late(time.monotonic()):
            return None
        if not (assignment := self._coordinator.next_job(self._capacity.wanted)):
            return None
        ticket, job = assignment[0], replace(assignment[1], artifacts=self._recorder.folder)
        numbers = [member.number for member in job.members]
        _logger.info("job %d: trials %s up to epoch %d, stacked: %s", ticket, numbers, job.until, job.stack)
        return ticket, self._deadline.limit(job, self._coordinator.table, time.monotonic())

    def started(self, ticket: int) -> None:
        _logger.info("job %d started", ticket)
        self._coordinator.started(ticket)
        self._coordinator.sample_ahead(self._capacity.wanted)

    def report(self, ticket: int, report: JobUpdate) -> bool:
        self._has_trained = True
        self._deadline.on_training()
        if report.error:
            _logger.warning("job %d failed: %s", ticket, report.traceback or report.error)
        for notice in report.notices:
            self._reporter.tell(notice)
        self._awaits_weights &= not (report.checkpoints or report.completed)
        return self._coordinator.report(ticket, report)

    def is_pruned(self, number: int) -> bool:
        return self._coordinator.is_pruned(number)

    def lost(self, ticket: int, why: BaseException | str) -> None:
        cause = why if isinstance(why, str) else first_line(why)
        _logger.warning("job %d was lost: %s", ticket, cause)
        if os.strerror(errno.ENOSPC) in cause:  # No trial is at fault, so none must use up its attempts.
            raise AnsTuneError(f"A worker's temporary folder is full ({cause}). Free some space on its node.")
        if isinstance(why, ChangedCodeError):
            raise AnsTuneError(f"{why}.")
        if isinstance(why, WorkerSetupError):
            cause = f"its worker could not be set up ({why})"
            self._failed_setups += 1
            if self._failed_setups >= _MOST_FAILED_SETUPS and not self._has_trained:
                raise AnsTuneError(f"The study cannot start: {cause}.")
        is_said_otherwise = self._coordinator.is_condemned(ticket) or (
            self._failed_setups and not self._has_trained
        )
        if not is_said_otherwise:
            self._reporter.tell(f"A job was lost: {cause}. Its trials go on from their checkpoints.")
        self._coordinator.lost(ticket, cause)

    def tick(self) -> list[int]:
        changes = self._coordinator.table.take_changes()
        self._recorder.submit(changes)
        self._tell_failures(changes)
        if len((study := self._reporter.study).trials) > study.budget:
            self._reporter.study = replace(study, budget=len(study.trials))
        for source in (self._signals, self._recorder, self._capacity):
            source.check()
        if self._coordinator.hopeless:
            raise AnsTuneError(describe_failures(self._coordinator.table.trials))
        if self._recorder.lagging:
            self._reporter.tell("The store is busy or out of reach. The study is waiting for it.")
        if not self._capacity.available:
            self._reporter.tell("The cluster has no room for a worker. The study is waiting for a node.")
        self._reporter.workers = self._capacity.available
        self._reporter.tick()
        before, self._ticked = self._ticked, time.monotonic()
        if self._ticked >= self._hurry_at:
            self._coordinator.finish_leaders_first()
        if self._ticked >= self._wind_down_at:
            self._coordinator.wind_down()
        if (
            self._ticked >= self._deadline.at
            and not self.done
            and not self._coordinator.table.counts["COMPLETE"]
        ):
            self._reporter.tell(
                "The time is up, but no trial is complete. The leading ones are being finished."
            )
        return self._coordinator.pass_time(min(self._ticked - before, _LONGEST_TICK))

    def _tell_failures(self, changes: Changes) -> None:
        """Each cause once. That some settings diverge is to be expected of a search."""
        for trial in changes.trials.values():
            cause = cause_of(trial)
            if (
                cause
                and cause not in self._causes_told
                and not trial.diverged
                and len(self._causes_told) < _MOST_CAUSES_TOLD
            ):
                self._causes_told.add(cause)
                self._reporter.tell(f"Trial {trial.number} failed: {trial.reason}")
