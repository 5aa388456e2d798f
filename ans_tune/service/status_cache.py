"""Statuses for many clients that poll: each is read from the store once, and then shared for a moment."""

import threading
import time
from typing import TypeVar

from ans_tune.ledger.database import Database
from ans_tune.records import Status
from ans_tune.workflows.status import read_status, read_statuses

T = TypeVar("T")
_LEAST_SECONDS, _MOST_SECONDS = 0.5, 10.0
_MOST_TIME_SPENT = 0.05


class StatusCache:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._known: dict[str | None, tuple[float, list[Status]]] = {}

    def read(self, name: str | None) -> list[Status]:
        """The study of this name, or all. While one request renews an answer, the others get the one before."""
        known = self._known.get(name)
        if known and time.monotonic() < known[0]:
            return known[1]
        if not self._lock.acquire(blocking=not known or time.monotonic() > known[0] + _MOST_SECONDS):
            return known[1] if known else []
        try:
            if (renewed := self._known.get(name)) and renewed is not known:
                return renewed[1]
            started = time.thread_time()
            statuses = read_statuses(self._database) if name is None else [read_status(self._database, name)]
            life = min(max(_LEAST_SECONDS, (time.thread_time() - started) / _MOST_TIME_SPENT), _MOST_SECONDS)
            self._known[name] = time.monotonic() + life, statuses
            return statuses
        finally:
            self._lock.release()

    def changed(self, answer: T) -> T:
        """Whoever has changed the queue must not be told how it stood before."""
        with self._lock:
            self._known.clear()
        return answer
