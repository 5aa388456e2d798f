"""Joins a command's reports into epochs."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ans_tune.commands.reports import Report

_MOST_OTHER_METRICS = 50


class Epoch(NamedTuple):
    number: int
    values: dict[str, float]
    is_named: bool = False
    """Whether the command gave it a number."""


def _named_in(report: Report) -> float | None:
    return report.section if report.label is None else report.label


class Epochs:
    """An epoch is given out as soon as it has all that the one before had, so that a rung need not wait for the next.

    If more comes for it after all, it is given out again. `offset` is an epoch's number less the command's own name
    for it, if an earlier run has shown that.
    """

    def __init__(
        self, objectives: Collection[str], wanted: Collection[str], most: int, offset: int | None = None
    ) -> None:
        self._objectives, self._wanted, self._most = set(objectives) or set(wanted), set(wanted), most
        self.offset = offset
        self._number = 0
        self._label: float | None = None
        self._counts_in_epochs = True
        self._values: dict[str, float] = {}
        self._early: dict[str, float] = {}
        self._summary: dict[str, float] = {}
        self._is_numbered = False
        """Whether reports name their epochs as a rule. One that does not is then no epoch."""
        self._counts, self._expected = Counter[str](), Counter(self._wanted)
        self._is_out = True
        self._names, self._seen = set(wanted), set[str]()

    def add(self, report: Report) -> Iterator[Epoch]:
        values = {name: value for name, value in report.values.items() if self._has_room_for(name)}
        wanted, label = values.keys() & self._wanted, self._label_of(report)
        if self._number and label is not None and label == self._label:
            pass
        elif self._number == 1 and self._label is None and report.label in (0, 1) and self._counts_in_epochs:
            self.offset, self._label = int(label == 0), label  # What came before was a setting or a baseline.
            self._counts.clear()
        elif not wanted & self._objectives:
            if self._is_out:
                self._early |= values
                return
        elif _named_in(report) is None and self._is_numbered and wanted <= self._values.keys():
            self._summary = self._summary if report.is_of_test else values
            return
        elif self._is_next(wanted & self._objectives, label):
            yield from self._give_out()
            self._begin(label, report.heading)
        self._values |= values
        self._counts.update(wanted)
        self._seen |= wanted
        self._is_out = False
        if self._counts >= self._expected:
            yield from self._give_out()

    def end(self) -> Iterator[Epoch]:
        """What came after the last objective belongs to the last epoch."""
        if late := self._summary | self._early:
            self._number, self._values, self._is_out = self._number or 1, self._values | late, False
        yield from self._give_out()

    def _has_room_for(self, name: str) -> bool:
        if name != "seconds" and len(self._names) < len(self._wanted) + _MOST_OTHER_METRICS:
            self._names.add(name)
        return name in self._names

    def _label_of(self, report: Report) -> int | None:
        """A command that names fractions, or epochs beyond the study's, counts in other units."""
        if (label := _named_in(report)) is None:
            return None
        if not (label.is_integer() and 0 <= label <= self._most) and self._number < self._most:
            self._counts_in_epochs = False
        return int(label) if self._counts_in_epochs and label.is_integer() else None

    def _is_next(self, objectives: set[str], label: int | None) -> bool:
        """An objective's first value joins the present epoch, since some are printed only at the end."""
        had = self._seen if self._is_out else self._values.keys()
        return not self._number or None not in (label, self._label) or bool(objectives & had)

    def _begin(self, label: int | None, heading: float | None) -> None:
        number = self._number + 1
        if label is not None:
            self.offset = int(label == 0) if self.offset is None else self.offset
            number = max(number, label + self.offset)
        elif heading is not None and heading.is_integer() and not self._number:
            # Another line may as well give the number of epochs, so it only tells where a resumed run goes on.
            self.offset = 1 - int(heading) if self.offset is None else self.offset
            number = min(max(1, int(heading) + self.offset), self._most)
        if self._number:
            self._expected = self._counts
        self._is_numbered = None not in (label, self._label)
        self._number, self._label, self._summary = number, label, {}
        self._values, self._early = self._early, {}
        self._counts = Counter(self._values.keys() & self._wanted)

    def _give_out(self) -> Iterator[Epoch]:
        if not self._is_out:
            self._is_out = True
            yield Epoch(self._number, dict(self._values), self._label is not None)
