"""Reads a command in a thread of its own, so that its journal keeps up while the trial waits at a rung."""

import contextlib
import threading
from collections.abc import Iterable
from queue import Empty, SimpleQueue

from ans_tune.commands.epochs import Epoch, Epochs
from ans_tune.commands.journal import Journal
from ans_tune.commands.process import Process
from ans_tune.commands.reports import Report, Reports

_POLL_SECONDS = 0.02
Event = bytes | Epoch | int
"""What the command has printed, an epoch that was read from that, or at last its exit code."""


class Reader:
    def __init__(self, process: Process, reports: Reports, epochs: Epochs, journal: Journal | None) -> None:
        self._process, self._reports, self._epochs, self._journal = process, reports, epochs, journal
        self._events = SimpleQueue[Event | Exception]()
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def next(self, seconds: float) -> Event:
        """Empty bytes if nothing happens for so long."""
        with contextlib.suppress(Empty):
            if isinstance(event := self._events.get(timeout=seconds), Exception):
                raise event
            return event
        return b""

    def close(self) -> None:
        """Returns once the command has ended, with all that it started."""
        self._is_closed = True
        self._thread.join()

    def _work(self) -> None:
        try:
            self._events.put(self._read())
        except Exception as error:
            self._events.put(error)

    def _read(self) -> int:
        try:
            while not self._is_closed and (printed := self._process.read(_POLL_SECONDS)) is not None:
                if printed:
                    self._events.put(printed)
                    self._take(self._reports.feed(printed))
        finally:
            code = self._process.close()
        if not (code or self._is_closed):
            self._take(self._reports.end())
            self._give(self._epochs.end())
        return code

    def _take(self, reports: Iterable[Report]) -> None:
        for report in reports:
            self._give(self._epochs.add(report))

    def _give(self, epochs: Iterable[Epoch]) -> None:
        for epoch in epochs:
            if self._journal:
                self._journal.add(epoch, self._epochs.offset)
            self._events.put(epoch)
