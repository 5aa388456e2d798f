"""Catches what a function prints, be it through Python, a C library or a child process."""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterator

_MOST_BYTES_AT_ONCE = 2**20


class Capture:
    """One file for a worker's life, since a logging handler holds on to the stream that it first saw."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+", 1, "utf-8", errors="backslashreplace")  # noqa: SIM115
        self._taken = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for descriptor in (1, 2):
                before = os.dup(descriptor)
                stack.callback(os.close, before)
                stack.callback(os.dup2, before, descriptor)
                os.dup2(self._file.fileno(), descriptor)
            for stream in (sys.stdout, sys.stderr, self._file):
                stack.callback(stream.flush)
            stack.enter_context(contextlib.redirect_stdout(self._file))
            stack.enter_context(contextlib.redirect_stderr(self._file))
            yield

    def take(self, *, last: bool = False) -> bytes:
        """What has been printed since the previous call; of a flood, the end. The `last` call frees the space."""
        descriptor = self._file.fileno()
        with self._lock:
            end = os.fstat(descriptor).st_size
            start = max(self._taken, end - _MOST_BYTES_AT_ONCE)
            gap = f"[{start - self._taken:,} bytes are left out]\n".encode() if start > self._taken else b""
            text, self._taken = os.pread(descriptor, end - start, start), 0 if last else end
            if last:
                self._file.truncate(0)
                self._file.seek(0)
        return gap + text
