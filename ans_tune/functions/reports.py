"""Divides into epochs the reports of a function that has no `trial.epochs` loop."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass


@dataclass
class Habit:
    """What a function reported in the first of several epochs, in an earlier trial on this worker."""

    names: frozenset[str] | None = None


class Reports:
    """A higher `epoch=`, or else the next value of an objective or of what preceded it, begins the next epoch.

    Only then is the epoch before known to be whole, and the function known to be no black box. A pruned trial would
    have trained one epoch in vain, so an epoch that has all that the one before had is ended at once.
    """

    def __init__(
        self, objectives: Collection[str], habit: Habit, end: Callable[[int | None, bool], object]
    ) -> None:
        """`end` is given the epoch's number, if the function has said it, and whether it is the last."""
        self._objectives, self._habit, self._end = set(objectives) - {"seconds"}, habit, end
        self.first: int | None = None
        """What the function calls its first epoch, 0 or 1, if it counts them."""
        self._expected = habit.names
        self._epoch: int | None = None
        self._ended = 0
        self._names: set[str] = set()
        self._leading: set[str] = set()
        """Those that came before the objectives, or with the first."""
        self._repeats = False

    def number(self, given: float) -> int:
        """The study's number for the function's own."""
        if self.first is None:
            self.first = 0 if given == 0 else 1
        return math.ceil(given) + 1 - self.first

    def is_late(self, epoch: int | None) -> bool:
        """Whether a report names an epoch that has ended, while no other has begun."""
        return epoch is not None and bool(self._ended) and epoch <= self._ended and self._epoch is None

    def before(self, names: Collection[str], epoch: int | None) -> None:
        """A report is about to be recorded."""
        repeated = self._names.intersection(names)
        if epoch is not None and self._epoch is not None:
            is_next = epoch > self._epoch
        else:
            is_next = bool(self._names & self._objectives and repeated & (self._objectives | self._leading))
        if is_next:
            self._end_epoch()
        else:
            self._repeats |= bool(repeated and self._names & self._objectives)
        if not self._names & self._objectives:
            self._leading.update(names)
        if epoch is not None and epoch > max(self._ended, self._epoch or 0):
            self._epoch = epoch
        self._names.update(names)

    def after(self) -> None:
        expected = self._expected
        if expected and expected & self._objectives and expected <= self._names:
            self._end_epoch()

    def finish(self) -> None:
        """The function has returned. What it last reported without an objective belongs to the epoch before."""
        if self._names & self._objectives or (self._names and self._epoch):
            self._end(self._epoch, True)

    def _end_epoch(self) -> None:
        epoch, self._expected = self._epoch, None if self._repeats else frozenset(self._names)
        if not self._ended:
            self._habit.names = self._expected
        self._ended, self._epoch, self._names, self._repeats = epoch or self._ended + 1, None, set(), False
        self._leading = set()
        self._end(epoch, False)
