"""Answers for many pages that poll: each is made once, and then shared for a moment."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")
_LEAST_SECONDS, _MOST_SECONDS = 0.5, 10.0
# `run --dashboard` shares its process with the driver.
_MOST_TIME_SPENT = 0.1


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    until: float = 0.0
    value: Any = None


class RecentAnswers:
    def __init__(self) -> None:
        self._slots: dict[Hashable, _Slot] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            now = time.monotonic()
            self._slots = {k: one for k, one in self._slots.items() if one.until > now or one.lock.locked()}
            slot = self._slots.setdefault(key, _Slot())
        with slot.lock:
            if time.monotonic() >= slot.until:
                started = time.thread_time()
                slot.value = make()
                life = (time.thread_time() - started) / _MOST_TIME_SPENT
                slot.until = time.monotonic() + min(max(_LEAST_SECONDS, life), _MOST_SECONDS)
            return slot.value

    def forget(self) -> None:
        with self._lock:
            self._slots = {}
