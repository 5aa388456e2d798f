"""A script that runs the command in its arguments, and then ends every process that the command started.

It does so when the command ends, and at the end of its own input, which is also what the worker's death looks like.
It exits as a shell would. It starts for each trial, so it imports little.
"""

import _thread
import contextlib
import ctypes
import os
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_TIDY_UP = 2.0
_AWAITED = {signal.SIGCHLD, signal.SIGTERM}


def main() -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    # There are two guards, since Ray kills the direct children of a worker that exits. Either does the whole job.
    if child := os.fork():
        _adopt_orphans()
    else:
        os.setsid()
        _adopt_orphans()
        try:
            child = _start(sys.argv[1:])
        except OSError as error:
            print(f"Cannot run {sys.argv[1]}: {error.strerror}")
            return 127
        _thread.start_new_thread(_end_with_input, ())
    code = _wait_for(child)
    _end_all(child)
    return code if code >= 0 else 128 - code


def _adopt_orphans() -> None:
    """A descendant whose parent ends becomes this process's child, whichever session it is in."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _start(arguments: list[str]) -> int:
    return os.posix_spawnp(
        arguments[0],
        arguments,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
        setsigmask=(),
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM),
    )


def _end_with_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _wait_for(child: int) -> int:
    while signal.sigwait(_AWAITED) == signal.SIGCHLD:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
    return -signal.SIGTERM


def _end_all(group: int) -> None:
    """Only children are signalled singly, since their ids cannot pass to other processes before they are awaited."""
    deadline, asked = time.monotonic() + _SECONDS_TO_TIDY_UP, set()
    _send(-group, signal.SIGTERM)
    while _has_children():
        if is_late := time.monotonic() > deadline:
            _send(-group, signal.SIGKILL)
        for child in _children():
            if is_late or (child not in asked and os.getpgid(child) != group):
                _send(child, signal.SIGKILL if is_late else signal.SIGTERM)
                asked.add(child)
        time.sleep(0.005)


def _send(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    os._exit(status)
