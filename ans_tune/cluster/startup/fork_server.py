"""A script that imports once what workers need, and then makes each of them as a fork of itself.

Its input is a socket. The driver sends it the listener at which `fork_client.py` asks, and closes it to end the
server. If anything fails here, the listener closes, and each worker starts as an ordinary process instead.
"""

import contextlib
import fcntl
import gc
import importlib
import marshal
import os
import resource
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

_MOST_REQUEST_BYTES = 2**20
# NVIDIA's, AMD's, and those of WSL.
_GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dxg")


def main() -> None:
    gc.disable()
    control = socket.socket(fileno=os.dup(0))
    # The driver's own copy of the package, whichever is installed.
    sys.path.insert(0, str(Path(__file__).parents[3]))
    importlib.import_module("ans_tune")
    del sys.path[0]
    importlib.import_module("ans_tune.cluster.preload")
    if is_safe_to_fork() and (arguments := _serve(control)):
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        os._exit(0)


def is_safe_to_fork() -> bool:
    """A fork has none of the other threads, and cannot use a GPU that its parent has opened."""
    files = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return threading.active_count() == 1 and not any(file.startswith(_GPU_DEVICES) for file in files)


def _serve(control: socket.socket) -> list[str] | None:
    """In a fork, returns the arguments that it is to run."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps them.
    if not (sent := socket.recv_fds(control, 1, 1)[1]):
        return None
    with control, socket.socket(fileno=sent[0]) as listener:
        while control not in select.select([listener, control], [], [])[0]:
            with listener.accept()[0] as client:
                request, streams, _, _ = socket.recv_fds(client, _MOST_REQUEST_BYTES, 3)
                if request and not os.fork():
                    return _take_place_of(client, streams, marshal.loads(request))
                for stream in streams:
                    os.close(stream)
    # The janitor finds leftover workers as this process's children.
    with contextlib.suppress(ChildProcessError):
        os.wait()
    return None


def _take_place_of(client: socket.socket, streams: list[int], request: dict[str, Any]) -> list[str]:
    """Makes this process like the one that Ray started. The connection stays open, so that they end together."""
    os.setpgid(0, 0)  # Ray kills a worker's whole group.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, request["blocked"])
    resource.setrlimit(resource.RLIMIT_NOFILE, request["most_files"])
    with contextlib.suppress(OSError):  # Ray has its workers die first when memory runs out.
        Path("/proc/self/oom_score_adj").write_text(request["oom_score"])
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    sys.modules["numpy"].random.seed()
    sys.modules["torch"].default_generator.seed()

    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    client.send(b"!")
    client.detach()
    return request["arguments"]


if __name__ == "__main__":
    main()
