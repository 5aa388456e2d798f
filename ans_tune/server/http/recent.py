"""Answers for many pages and clients that poll: each is made once, and then shared for a moment."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
_LEAST_SECONDS, _MOST_SECONDS = 0.5, 10.0
# A server shares its machine, and `run --dashboard` its process, with the training.
_MOST_TIME_SPENT = 0.05


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    until: float = -float("inf")
    value: Any = None


class RecentAnswers:
    def __init__(self) -> None:
        self._slots: dict[Hashable, _Slot] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """While one request renews an answer, the others get the one before, unless that is long out of date."""
        with self._lock:
            oldest = time.monotonic() - _MOST_SECONDS
            self._slots = {
                k: one for k, one in self._slots.items() if one.until > oldest or one.lock.locked()
            }
            slot = self._slots.setdefault(key, _Slot())
        if not slot.lock.acquire(blocking=slot.until <= oldest):
            return slot.value
        try:
            if time.monotonic() >= slot.until:
                started = time.thread_time()
                slot.value = make()
                life = (time.thread_time() - started) / _MOST_TIME_SPENT
                slot.until = time.monotonic() + min(max(_LEAST_SECONDS, life), _MOST_SECONDS)
            return slot.value
        finally:
            slot.lock.release()

    def changed(self, answer: T) -> T:
        """Passes on the answer to a change. Whoever made that must not be told how things stood before."""
        with self._lock:
            self._slots = {}
        return answer
