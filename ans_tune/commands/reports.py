"""Picks the reports from a command's lines. A progress bar gives one, however often it is drawn."""

from collections.abc import Iterator
from typing import NamedTuple

from ans_tune.commands.terminal import Line, Lines
from ans_tune.commands.values import ValueFinder


class Report(NamedTuple):
    values: dict[str, float]
    label: float | None = None
    """The epoch that its own line names."""
    heading: float | None = None
    """The epoch that another line has named since the previous report."""


class Reports:
    """A bar may show a running or an earlier value, so it counts only for names that no plain line gives."""

    def __init__(self, finder: ValueFinder) -> None:
        self._finder, self._lines = finder, Lines()
        self._heading: float | None = None
        self._in_plain_lines: set[str] = set()
        self._bar: Report | None = None
        self._bar_has_ended = self._bars_report = False

    def feed(self, printed: bytes) -> Iterator[Report]:
        for line in self._lines.feed(printed):
            yield from self._read(line)

    def end(self) -> Iterator[Report]:
        for line in self._lines.end():
            yield from self._read(line)
        yield from self._take_bar()

    def _read(self, line: Line) -> Iterator[Report]:
        values, label = self._finder.values(line.text), self._finder.epoch(line.text)
        if not values and label is None and not self._bar:
            return
        wanted = values.keys() & self._finder.wanted
        if line.is_bar:
            yield from self._draw(values if wanted - self._in_plain_lines else {}, label)
        elif values:
            if self._bar and wanted & self._bar.values.keys() and not self._is_later(label):
                self._bar = None
            yield from self._take_bar()
            self._in_plain_lines |= wanted
            yield Report(values, label, self._heading)
            self._heading = None
        if label is not None and not values:
            self._heading = label
        if line.is_ended and self._bar and self._bar.label is None:
            self._bar_has_ended = True
            if self._bars_report:  # The first waits, since a plain line may follow it.
                yield from self._take_bar()

    def _draw(self, values: dict[str, float], label: float | None) -> Iterator[Report]:
        if self._is_later(label) or (values and self._bar_has_ended):
            yield from self._take_bar()
        if values:
            own = {name: value for name, value in values.items() if name not in self._in_plain_lines}
            before = self._bar or Report({}, label, self._heading)
            self._bar, self._heading = before._replace(values=before.values | own), None

    def _is_later(self, label: float | None) -> bool:
        return bool(self._bar and None not in (label, self._bar.label) and label != self._bar.label)

    def _take_bar(self) -> Iterator[Report]:
        bar, self._bar, self._bar_has_ended = self._bar, None, False
        if bar:
            self._bars_report = True
            yield bar
