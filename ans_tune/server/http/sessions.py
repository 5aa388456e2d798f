"""The browsers that are signed in. Signing out ends a session here, so that a copy of its cookie is of no use."""

import contextlib
import json
import secrets
import threading
import time
from pathlib import Path

from ans_tune.output_files import written_aside

SESSION_SECONDS = 14 * 24 * 3600
_VERSION = 1


class Sessions:
    """With a `file`, they outlast a restart. A session's key lets nobody in without a token's signature."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._lock = file, threading.Lock()
        self._ends: dict[str, float] = {}
        # Without a file that can be read, everyone signs in again.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if file and (stored := json.loads(file.read_bytes()))["version"] == _VERSION:
                self._ends = dict(stored["ends"])

    def begin(self) -> str:
        self._set(key := secrets.token_hex(16), time.time() + SESSION_SECONDS)
        return key

    def end(self, key: str) -> None:
        self._set(key, 0)

    def is_open(self, key: str) -> bool:
        return self._ends.get(key, 0) > time.time()

    def _set(self, key: str, end: float) -> None:
        with self._lock:
            self._ends = {one: at for one, at in (self._ends | {key: end}).items() if at > time.time()}
            if self._file:
                with written_aside(self._file) as aside:
                    aside.write_text(json.dumps({"version": _VERSION, "ends": self._ends}))
