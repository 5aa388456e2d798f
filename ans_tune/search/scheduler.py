"""Which of the trials that rest at a rung go on."""

import math
from collections.abc import Sequence
from typing import Protocol

from ans_tune.records import Trial
from ans_tune.search.trial_table import TrialTable


class Scheduler(Protocol):
    """It holds the resting trials. All that it knows follows from the table, so a kill loses nothing."""

    @property
    def has_news(self) -> bool:
        """Whether trials have come to rest since `promote` last looked."""

    @property
    def is_empty(self) -> bool:
        """Whether no unfinished trial rests."""

    def rest(self, trial: Trial) -> None: ...

    def promote(self, full_below: float) -> list[Trial]:
        """The trials that go on now. No more trials are expected at the rungs before epoch `full_below`."""

    def close(self) -> None:
        """The budget is spent, and no trial goes on."""

    def for_sampler(self) -> Sequence[Trial]:
        """The study's trials, in which those that lost at a rung are PRUNED."""


class Halving:
    """A trial's verdict at a rung is for good. `in_step`, a rung waits until those below it are through."""

    def __init__(self, table: TrialTable, *, in_step: bool) -> None:
        self._table, self._in_step = table, in_step
        self._resting: list[Trial] = []

    @property
    def has_news(self) -> bool:
        return bool(self._resting)

    @property
    def is_empty(self) -> bool:
        return not self._resting

    def rest(self, trial: Trial) -> None:
        self._resting.append(trial)

    def promote(self, full_below: float) -> list[Trial]:
        resting, self._resting = self._resting, []
        promoted: list[Trial] = []
        for trial in sorted(resting, key=lambda t: (t.epochs, t.number)) if self._in_step else resting:
            if self._in_step and promoted and promoted[-1].epochs < trial.epochs:
                self._resting.append(trial)
            elif self._table.rungs[trial.epochs].keeps(trial.number):
                promoted.append(trial)
            else:
                self._table.prune(
                    trial, self._table.rungs[trial.epochs].why_not_kept(trial.number, trial.epochs)
                )
        return promoted

    def close(self) -> None:
        """Every trial has had its verdict."""

    def for_sampler(self) -> Sequence[Trial]:
        return self._table.trials


class WaitingHalving:
    """Halving for trials that wait on their workers to be judged, so that none rests.

    A rung always lets its best trial go on, so one is complete in the end, unless the leaders fail after the
    others have been pruned. The best pruned trial then starts again, and is spared.
    """

    has_news = False

    def __init__(self, table: TrialTable) -> None:
        self._table = table
        self._spared: set[int] = set()

    @property
    def is_empty(self) -> bool:
        return bool(self._table.counts["COMPLETE"] or not self._table.counts["PRUNED"])

    def rest(self, trial: Trial) -> None:
        """It is judged here and now, at the last rung that it has reached."""
        epoch = max(epoch for epoch in self._table.rungs if epoch <= trial.epochs)
        rung = self._table.rungs[epoch]
        if trial.number in rung.metrics and trial.number not in self._spared and not rung.keeps(trial.number):
            self._table.prune(trial, rung.why_not_kept(trial.number, epoch))

    def promote(self, full_below: float) -> list[Trial]:
        if self.is_empty or full_below < math.inf:
            return []
        pruned = [trial.number for trial in self._table.trials if trial.state == "PRUNED"]
        for rung in reversed(self._table.rungs.values()):
            if there := [number for number in pruned if number in rung.metrics]:
                pruned = rung.ranked(there)
                break
        trial = self._table.trials[pruned[0]]
        self._spared.add(trial.number)
        self._table.move(trial, "WAITING")
        self._table.rewind(trial, 0)
        return [trial]

    def close(self) -> None:
        """Every trial has had its verdict."""

    def for_sampler(self) -> Sequence[Trial]:
        return self._table.trials
