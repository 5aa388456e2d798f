"""The processes of a worker's ranks. Each runs under a guard, which ends it and its children if the worker dies."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

from ans_tune.commands import guard
from ans_tune.ranks.messages import Broken

_START = """\
import faulthandler, sys
descriptor, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
faulthandler.enable()
sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
from ans_tune.ranks.rank import main
main(int(descriptor))
"""


class RankProcesses:
    def __init__(self, count: int, variables: dict[str, str], output: int) -> None:
        """They print to the descriptor `output`."""
        self._guards: list[subprocess.Popen[bytes]] = []
        self._connections: list[Connection] = []
        self._scratch, self._calls = tempfile.TemporaryDirectory(prefix="ans-tune-ranks-"), 0
        self._end = weakref.finalize(self, _end, self._guards, self._connections, self._scratch)
        for _ in range(count):
            ours, theirs = Pipe()
            self._connections.append(ours)
            rank = [sys.executable, "-P", "-c", _START, str(theirs.fileno()), *map(os.path.abspath, sys.path)]
            with theirs:
                self._guards.append(
                    subprocess.Popen(
                        [sys.executable, "-I", "-S", guard.__file__, *rank],
                        stdin=subprocess.PIPE,
                        stdout=output,
                        stderr=output,
                        env=os.environ | variables,
                        pass_fds=[theirs.fileno()],
                        start_new_session=True,
                    )
                )

    def new_rendezvous(self) -> str:
        self._calls += 1
        return str(Path(self._scratch.name, str(self._calls)))

    def send(self, ranks: Iterable[int], message: object) -> None:
        for rank in ranks:
            with contextlib.suppress(OSError):  # `receive` will say that it has died.
                self._connections[rank].send(message)

    def receive(self, ranks: Iterable[int], seconds: float | None = None) -> tuple[int, object] | None:
        """The next message from one of these ranks, if one comes in time. A death comes as `Broken`."""
        listened = {self._connections[rank]: rank for rank in ranks}
        ready = wait(list(listened), seconds)
        for connection, rank in listened.items():
            if connection in ready:
                try:
                    return rank, connection.recv()
                except (EOFError, OSError):
                    return rank, Broken(_death(self._guards[rank].wait()))
        return None

    def close(self) -> None:
        """Returns once all have ended."""
        self._end()


def _end(
    guards: list[subprocess.Popen[bytes]],
    connections: list[Connection],
    scratch: tempfile.TemporaryDirectory[str],
) -> None:
    for process in guards:
        process.terminate()
    for process in guards:
        process.communicate()
    for connection in connections:
        connection.close()
    scratch.cleanup()


def _death(code: int) -> str:
    """A guard exits as a shell would."""
    names = {128 + number.value: number.name for number in signal.Signals}
    return f"died by signal {names[code]}" if code in names else f"died with exit code {code}"
