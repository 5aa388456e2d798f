"""What a command prints, on its way to the trial's log."""

import time
from collections.abc import Callable

from ans_tune.commands.terminal import as_shown

_SECONDS_BETWEEN_PARTS = 0.5
_START_OF_A_FLOOD, _END_OF_A_FLOOD = 2**16, 2**19
_LAST_BYTES, _LAST_LINES, _LONGEST_LINE = 2**16, 30, 300


class Log:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._unsent, self._last = send, bytearray(), b""
        self._due = 0.0

    def add(self, printed: bytes) -> None:
        self._unsent += printed
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        text, self._unsent = bytes(self._unsent), bytearray()
        if (gap := len(text) - _START_OF_A_FLOOD - _END_OF_A_FLOOD) > 0:
            text = (
                text[:_START_OF_A_FLOOD]
                + f"\n[{gap:,} bytes are left out]\n".encode()
                + text[-_END_OF_A_FLOOD:]
            )
        if text:
            self._last, self._due = (
                (self._last + text)[-_LAST_BYTES:],
                time.monotonic() + _SECONDS_BETWEEN_PARTS,
            )
            self._send(text)

    def last_lines(self) -> list[str]:
        lines = [line for line in as_shown(self._last + self._unsent).split("\n") if line.strip()]
        return [
            line
            if len(line) <= _LONGEST_LINE
            else f"{line[: _LONGEST_LINE // 2]} … {line[-_LONGEST_LINE // 2 :]}"
            for line in lines[-_LAST_LINES:]
        ]
