"""A session whose trials come from `auto`'s agenda, one at a time, each with the time that it may take."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ans_tune.cluster.capacity import Capacity
from ans_tune.driver.progress import ProgressReporter
from ans_tune.driver.session import ChangeSink, Session
from ans_tune.jobs import Job, JobUpdate
from ans_tune.search.coordinator import Coordinator
from ans_tune.signals import Signals

if TYPE_CHECKING:
    from ans_tune.automl.agenda import Agenda

# How long past the deadline a trial's last report is waited for, and what a trial gets while there is no model yet.
_GRACE_SECONDS, _LEAST_SECONDS = 1.2, 2.0


@dataclass(frozen=True)
class Course:
    """`deadline` may move. `on_training` is called at each report, and `before_drawing` before a sampler is used."""

    agenda: "Agenda"
    deadline: Callable[[], float]
    on_training: Callable[[], None]
    before_drawing: Callable[[], None]


class AgendaSession(Session):
    def __init__(
        self, course: Course, *parts: *tuple[Coordinator, ChangeSink, Capacity, ProgressReporter, Signals]
    ) -> None:
        super().__init__(*parts, course.deadline())
        self._course, self._table = course, self._coordinator.table
        self._is_through = self._is_opened = False

    @property
    def done(self) -> bool:
        if self._is_through and not self._coordinator.running:
            return True
        if self._has_opened():
            return time.monotonic() >= self._course.deadline() + _GRACE_SECONDS
        return self._ticked >= self._give_up_at and not self._awaits_weights

    def next_job(self) -> tuple[int, Job] | None:
        coordinator, agenda = self._coordinator, self._course.agenda
        if self._is_through or self._recorder.lagging or coordinator.running >= self._capacity.wanted:
            return None
        left = self._course.deadline() - time.monotonic()
        if (left <= 0 and self._has_opened()) or not (coordinator.waiting or self._enrol(left)):
            self._is_through = not coordinator.running
            return None
        if not coordinator.waiting or not (assignment := super().next_job()):
            return None
        ticket, job = assignment
        left = left if self._has_opened() else max(left, _LEAST_SECONDS)
        return ticket, replace(job, seconds=min(left, agenda.longest(job.members[0].settings)))

    def started(self, ticket: int) -> None:
        """Draws nothing ahead, since the agenda chooses by the latest results."""
        self._coordinator.started(ticket)

    def report(self, ticket: int, report: JobUpdate) -> bool:
        self._course.on_training()
        return super().report(ticket, report)

    def _enrol(self, left: float) -> bool:
        trials, course = self._table.trials, self._course
        if len(trials) >= self._reporter.study.budget:
            return False
        needs_a_model = not self._table.counts["COMPLETE"] and not self._coordinator.running
        if params := course.agenda.next_trial(
            trials, math.inf if needs_a_model else left, course.before_drawing
        ):
            self._coordinator.enrol(params)
        return bool(params)

    def _has_opened(self) -> bool:
        self._is_opened = self._is_opened or self._course.agenda.is_opened(self._table.trials)
        return self._is_opened
