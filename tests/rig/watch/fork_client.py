"""Asks `fork_server.py` for a process. Every Python of a test imports this, so it imports little."""

import contextlib
import marshal
import os
import signal
import socket
import sys


def ask_for_process(arguments, folder, environment, streams):
    """`arguments` are Python's. Returns the new id, and a connection whose closing kills the process."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(environment["FORK_SERVER"])
    request = marshal.dumps((arguments, str(folder), dict(environment), os.getpid()))
    socket.send_fds(connection, [request], streams)
    return int(connection.recv(20)), connection


def exit_status(connection, seconds):
    """None if the process still runs after that time."""
    connection.settimeout(seconds)
    with contextlib.suppress(TimeoutError, BlockingIOError):
        return int(connection.recv(20))


def hand_over(ends_with_parent):
    """Lets a fork do this process's work. This one stays, to pass on its parent's signals and the fork's status."""
    parent = os.getppid()
    pid, connection = ask_for_process(sys.orig_argv[1:], os.getcwd(), os.environ, [0, 1, 2])  # noqa: PTH109

    def pass_on(number, _):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    while (status := exit_status(connection, 0.5)) is None:
        if ends_with_parent and os.getppid() != parent:
            os._exit(1)
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
