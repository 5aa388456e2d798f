"""Turns SIGINT and SIGTERM into `Interrupted`, at a moment when the study's state is whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any, Self

from ans_tune.errors import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Signals:
    """Raises at once, except inside `deferred`."""

    def __init__(self) -> None:
        self._received: int | None = None
        self._deferring = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """A first signal is raised by `check`, or on leaving. A second one does not wait."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
            for number in self._previous:  # Ray may have put a handler of its own in place.
                signal.signal(number, self._handle)
        self.check()

    def check(self) -> None:
        if self._received:
            raise Interrupted(f"Stopped by {signal.Signals(self._received).name}.", self._received)

    def _handle(self, number: int, _: object) -> None:
        urgent = self._received or not self._deferring
        self._received = number
        if urgent:
            self.check()
