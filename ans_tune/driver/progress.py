"""Tells a callback how a running study is getting on."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ans_tune.driver.notebook import cell_progress
from ans_tune.records import Progress, Study, TimeBudget
from ans_tune.search.pruning import expected_epochs
from ans_tune.search.ranking import never_reported, summarise

_SECONDS_BETWEEN = 0.5
_MOST_TIME_SPENT = 0.02

_logger = logging.getLogger(__name__)


class Clock(NamedTuple):
    """That of `auto`, which was `given` its time when it `started` on the monotonic clock."""

    started: float
    given: TimeBudget
    request: Mapping[str, Any] | None = None

    def read(self, *, shipped: bool = False) -> TimeBudget:
        return replace(self.given, spent=time.monotonic() - self.started, shipped=shipped)


class ProgressReporter:
    def __init__(
        self, callback: Callable[[Progress], None] | None, study: Study, clock: Clock | None = None
    ) -> None:
        self._clock = clock
        self._callback, self.study = callback or cell_progress(), study
        self.workers, self.deadline = 0, math.inf
        self.encoded: tuple[int, int] | None = None
        self.notices: dict[str, float] = {}
        self.seconds_left: float | None = None
        self._started = self._due = time.monotonic()
        self._first_sight: tuple[float, int] | None = None
        self._has_checked_names = not study.spec.constraints
        self._epochs_before = sum(trial.epochs for trial in study.trials)

    def tell(self, notice: str) -> None:
        """Pass a notice on at once, unless it has been already."""
        if notice not in self.notices:
            self.notices[notice] = time.time()
            _logger.info("%s", notice)
            self.announce(notice)

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self.announce()
        if not self._has_checked_names and any(trial.state == "COMPLETE" for trial in self.study.trials):
            self._has_checked_names = True
            for notice in never_reported(self.study.trials, self.study.spec):
                self.tell(notice)

    def announce(self, *notices: str) -> None:
        now = time.monotonic()
        status = summarise(replace(self.study, time=self._clock.read() if self._clock else None))
        left = self.seconds_left = self._seconds_left(now, status.epochs, status.finished_trials)
        if self._callback:
            self._callback(
                Progress(status, self.workers, now - self._started, left, list(notices), self.encoded)
            )
        self._due = now + max(_SECONDS_BETWEEN, (time.monotonic() - now) / _MOST_TIME_SPENT)

    def _seconds_left(self, now: float, epochs: int, finished: int) -> float | None:
        """From the pace since the first result, which leaves out the start-up."""
        if not self._first_sight and epochs > self._epochs_before:
            self._first_sight = (now, epochs)
        if not self._first_sight or epochs <= self._first_sight[1]:
            return None
        since, epochs_then = self._first_sight
        spec, trials = self.study.spec, self.study.trials
        each = expected_epochs(spec, self.study.budget) / self.study.budget
        if complete := [trial.epochs for trial in trials if trial.state == "COMPLETE"]:
            each = min(each, max(complete))  # A user's function may end sooner than `epochs`.
        begun = [trial.epochs for trial in trials if trial.epochs and not trial.finished]
        to_come = each * (self.study.budget - finished - len(begun))
        for done in (done for done in begun if not (spec.promotes and done in spec.rungs)):
            # A trial that is under way is likely to stop at its next rung, and sure to get that far.
            to_come += next((rung for rung in spec.rungs if rung > done), spec.epochs) - done
        return min(to_come * (now - since) / (epochs - epochs_then), max(self.deadline - now, 0))
