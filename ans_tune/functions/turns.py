"""Runs a job of a user's own code: one call for each of its trials, in turn."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from ans_tune.functions.channel import Goals, TrialChannel
from ans_tune.jobs import Emit, Job, JobUpdate


class TurnTrainer(ABC):
    def __init__(self, goals: Goals) -> None:
        self._goals = goals
        self._in_hand: TrialChannel | None = None

    @abstractmethod
    def run_trial(self, channel: TrialChannel) -> JobUpdate:
        """Returns `channel.finish()` or `channel.failure()`. Raising loses the worker, and the trial is tried again."""

    def train(self, job: Job, emit: Emit, on_step: Callable[[], None]) -> None:
        """A user's code cannot be cancelled. To stop it, the driver ends its worker."""
        for member in job.members:
            self._in_hand = TrialChannel(self._goals, job, member, emit)
            try:
                report = self.run_trial(self._in_hand)
            finally:
                self._in_hand = None
            emit(report)
            if report.retires:
                return
        emit(JobUpdate(finished=True))

    def observe(self, report: JobUpdate) -> None:
        if channel := self._in_hand:
            report.busy = channel.number, time.perf_counter() - channel.since
