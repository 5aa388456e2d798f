"""From the bytes that a command prints to lines of plain text."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()].|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
# Backspaces, and a move to the first column, redraw a line as a carriage return does.
_BREAK = re.compile(r"(\r*\n|[\r\x08]+|\x1b\[[01]?G)")
_TQDM = re.compile(r"\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?(?:\w+/s|s/\w+)[^\]]*\]")
_LONGEST_LINE = 2**16


class Line(NamedTuple):
    text: str
    is_bar: bool
    """Whether it is one drawing of a progress bar."""
    is_ended: bool
    """Whether a newline follows it."""


class Lines:
    """How the bytes are divided between calls makes no difference."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._rest = ""
        self._overwrites = False

    def feed(self, printed: bytes) -> Iterator[Line]:
        text = self._rest + self._decoder.decode(printed)
        whole = text.rstrip("\r")  # A newline may follow.
        *parts, rest = _BREAK.split(whole)
        self._rest = rest[-_LONGEST_LINE:] + "\r" * (whole != text)
        for written, ending in zip(parts[::2], parts[1::2], strict=True):
            line, is_ended = _ESCAPES.sub("", written[-_LONGEST_LINE:]), ending.endswith("\n")
            if bar := _TQDM.search(line):
                # What is printed while a bar stands lands at the bar's end.
                after = line[bar.end() :].strip()
                yield Line(line[: bar.end()], True, is_ended and not after)
                if after:
                    yield Line(after, not is_ended, is_ended)
            elif line or is_ended:
                yield Line(line, self._overwrites or not is_ended, is_ended)
            if line or is_ended:
                self._overwrites = not is_ended and not line.isspace()

    def end(self) -> Iterator[Line]:
        return self.feed(b"\n" if self._rest or self._overwrites else b"")


def as_shown(printed: bytes) -> str:
    """Without colours, and with only the last drawing of each line."""
    shown = []
    for line in printed.decode(errors="replace").split("\n"):
        drawings = (_ESCAPES.sub("", one) for one in reversed(_BREAK.split(line)[::2]))
        shown.append(next(filter(None, drawings), ""))
    return "\n".join(shown)
