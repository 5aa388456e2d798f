"""Picks the reports from a command's lines. A progress bar gives one, however often it is drawn."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ans_tune.commands.terminal import Line, Lines
from ans_tune.commands.values import ValueFinder

_REMARK = re.compile(r"\b(best|sav(ed|ing)|checkpoint|improv)", re.IGNORECASE)
_HEADING = re.compile(r"\W*(Epoch|EPOCH|epoch(?! ?[=:]))")  # epoch=0 may be said just once, at the start.
_TEST = re.compile(r"\btest", re.IGNORECASE)


class Report(NamedTuple):
    values: dict[str, float]
    label: float | None = None
    """The epoch that its own line names."""
    heading: float | None = None
    """The epoch that another line has named since the previous report."""
    section: float | None = None
    """The epoch whose title, such as "Epoch 3/27", it stands under."""
    is_of_test: bool = False


class Reports:
    """A bar may show a running or an earlier value, so it counts only for names that no plain line gives."""

    def __init__(self, finder: ValueFinder) -> None:
        self._finder, self._lines = finder, Lines()
        self._heading: float | None = None
        self._section: float | None = None
        self._kinds: set[bool] = set()
        self._in_plain_lines: set[str] = set()
        self._reported: set[tuple[str, float]] = set()
        self._bar: Report | None = None
        self._bar_has_ended = self._bars_report = False

    @property
    def mixes_in_tests(self) -> bool:
        """Whether some reports speak of a test, and others do not."""
        return len(self._kinds) > 1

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
        lead = line.text[: min((max(line.text.find(name), 0) for name in wanted), default=0)]
        if line.is_bar:
            yield from self._draw(values if wanted - self._in_plain_lines else {}, label)
        elif values and not self._is_repeat(lead, line.text, {(one, values[one]) for one in wanted}, label):
            if self._bar and wanted & self._bar.values.keys() and not self._is_later(label):
                self._bar = None
            yield from self._take_bar()
            self._in_plain_lines |= wanted
            self._section = self._section if label is None else None
            self._kinds.add(is_of_test := bool(_TEST.search(lead)))
            yield Report(values, label, self._heading, self._section, is_of_test)
            self._heading = None
        if label is not None and not values:
            self._note_heading(line.text, label)
        if (line.is_ended or line.text.isspace()) and self._bar and self._bar.label is None:
            self._bar_has_ended = True
            if self._bars_report:  # The first waits, since a plain line may follow it.
                yield from self._take_bar()

    def _note_heading(self, text: str, label: float) -> None:
        # A lone "Epoch: 27" may be a setting.
        if _HEADING.match(text) and (label <= 1 or self._section is not None or f"{label:g}/" in text):
            self._section = label
        self._heading = label

    def _is_repeat(self, lead: str, text: str, scores: set[tuple[str, float]], label: float | None) -> bool:
        """Such as "New best: val_acc=0.9", after the line that reported that value. `lead` precedes the name."""
        if _REMARK.search(lead):
            return all(self._has_had(name, value) for name, value in scores)
        if label is None and _REMARK.search(text):
            return scores <= self._reported
        self._reported |= scores
        return False

    def _has_had(self, name: str, rounded: float) -> bool:
        digits = len(repr(rounded).partition(".")[2])
        return any(own == name and rounded in (value, round(value, digits)) for own, value in self._reported)

    def _draw(self, values: dict[str, float], label: float | None) -> Iterator[Report]:
        if self._is_later(label) or (values and self._bar_has_ended):
            yield from self._take_bar()
        if values:
            own = {name: value for name, value in values.items() if name not in self._in_plain_lines}
            before = self._bar or Report({}, label, self._heading, self._section)
            self._bar, self._heading = before._replace(values=before.values | own), None

    def _is_later(self, label: float | None) -> bool:
        return bool(self._bar and None not in (label, self._bar.label) and label != self._bar.label)

    def _take_bar(self) -> Iterator[Report]:
        bar, self._bar, self._bar_has_ended = self._bar, None, False
        if bar:
            self._bars_report = True
            yield bar
