"""The driver's side of `fork_server.py`. A command imports this before all else, so it imports little."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from ans_tune.cluster.worker_variables import private_ray_variables
from ans_tune.secret_variables import without_secrets

_SERVER = Path(__file__).with_name("fork_server.py")
# macOS's libraries do not survive a fork.
CAN_FORK = sys.platform == "linux"
# They are set after the server has started, and are read only when they are needed.
_NOT_READ_BY_IMPORTS = ("TMPDIR", "RAY_AUTH_TOKEN", "ANS_TUNE_PLAIN_HTTP")
# Ray and scikit-learn set these themselves, in any process that imports them.
_SET_BY_IMPORTS = ("RAY_CLIENT_MODE", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK")


class ForkServer:
    """It begins its imports at once, and ends with this process."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, *["-s"] * sys.flags.no_user_site, "-P", _SERVER],
                # Ray gives a worker one thread by default, but only after these imports have counted the cores.
                env={"OMP_NUM_THREADS": "1"} | self._environment,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the driver alone.
            )
        self.pid = self._process.pid

    def suits(self, environment: Mapping[str, str]) -> bool:
        """Whether its imports saw what a worker's own would."""
        changed = {name for name, _ in self._environment.items() ^ environment.items()}
        return changed.issubset(_NOT_READ_BY_IMPORTS + _SET_BY_IMPORTS)

    def listen(self, address: Path) -> None:
        """Requests wait there until the imports are done. Only its owner may be able to enter the folder."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(str(address))
            listener.listen(socket.SOMAXCONN)
            with contextlib.suppress(ConnectionError):  # If it has ended, workers start by themselves.
                socket.send_fds(self._control, [b"!"], [listener.fileno()])

    def close(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.wait()


_started_early: list[ForkServer] = []


@contextlib.contextmanager
def expecting_workers() -> Iterator[None]:
    """Their imports begin now, while this process does its own and reads the data."""
    if CAN_FORK and not _started_early:
        with contextlib.suppress(OSError):  # Ray's own start will say what the machine lacks.
            _started_early.append(ForkServer(without_secrets() | private_ray_variables()))
    try:
        yield
    finally:
        expect_no_workers()


def expect_no_workers() -> None:
    while _started_early:
        _started_early.pop().close()


def fork_server() -> ForkServer:
    """For workers with this process's present environment. The caller closes it."""
    if _started_early and _started_early[-1].suits(os.environ):
        return _started_early.pop()
    expect_no_workers()
    return ForkServer(os.environ)
