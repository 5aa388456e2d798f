"""A running command. It prints to a pseudo-terminal, since most languages hold back what they print to a pipe."""

import contextlib
import os
import select
import subprocess
import sys
import termios
import tty
from collections.abc import Sequence
from pathlib import Path

from ans_tune.secret_variables import without_secrets

_GUARD = str(Path(__file__).with_name("guard.py"))
# Wide, since progress bars and loggers cut or wrap their lines to fit.
_ROWS_AND_COLUMNS = (50, 250)


def search_path() -> str:
    """Ends with the folder of our own Python, so that `python` is found in an environment that is not activated."""
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])


def _environment() -> dict[str, str]:
    """Ray's variables hold its token, and would make a script that uses Ray take itself for a worker."""
    kept = {name: value for name, value in without_secrets().items() if not name.startswith("RAY_")}
    kept.pop("PYTHONBREAKPOINT", None)
    plain = {"TERM": "dumb", "COLUMNS": str(_ROWS_AND_COLUMNS[1]), "PYTHONUNBUFFERED": "1"}
    return kept | plain | {"PATH": search_path()}


class Process:
    """Close it to end the command and all that it has started. This process's death does the same."""

    def __init__(self, arguments: Sequence[str], directory: str) -> None:
        self._terminal, theirs = os.openpty()
        try:
            tty.setraw(theirs)
            termios.tcsetwinsize(theirs, _ROWS_AND_COLUMNS)
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARD, *arguments],
                stdin=subprocess.PIPE,
                stdout=theirs,
                stderr=theirs,
                cwd=directory,
                env=_environment() | {"PWD": directory},
                start_new_session=True,
            )
        except BaseException:
            os.close(self._terminal)
            raise
        finally:
            os.close(theirs)
        self._ready = select.poll()
        self._ready.register(self._terminal, select.POLLIN)

    def read(self, seconds: float) -> bytes | None:
        """What it has printed, after waiting up to so long for something. None once it has ended."""
        has_ended = self._guard.poll() is not None
        if not self._ready.poll(1000 * seconds):
            return None if has_ended else b""
        with contextlib.suppress(OSError):  # Linux's way to say that nobody has the other side open.
            return os.read(self._terminal, 2**16) or None
        return None

    def close(self) -> int:
        """Returns the exit code, as a shell gives it."""
        assert self._guard.stdin
        self._guard.stdin.close()
        while self.read(0.1) is not None:  # A command that is tidying up must be able to print.
            pass
        os.close(self._terminal)
        code = self._guard.wait()
        return code if code >= 0 else 128 - code
