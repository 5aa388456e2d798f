"""A Python that has imported the product and its libraries, and starts programs as forks of itself.

Imports are most of what a command, a driver or a worker costs in a test. A fork is a real process, with the
arguments, folder, environment, streams and mounts that were asked for. The server ends when its input closes.
Modules that a request names in $FORK_IMPORTS are imported first, once for all its successors.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import types
from pathlib import Path

import sitecustomize

# What Ray's processes import, and what the product and torch import only once they need it.
LIBRARIES = """
ray.tune ray.dashboard.agent torch._dynamo alembic.command lightgbm optuna.storages._rdb.storage
plotly.graph_objects psycopg scipy.optimize sklearn.datasets sklearn.ensemble sqlalchemy.dialects.postgresql
sqlalchemy.dialects.sqlite ans_tune
"""
# These read the environment as they are imported.
READ_AGAIN = ("ray._private.ray_constants", "huggingface_hub.constants")
_CLONE_NEWNS = 0x20000
_status = 1


def import_frozen(names):
    """The collector would copy every page of these modules into each fork."""
    gc.disable()
    for name in names:
        with contextlib.suppress(Exception):  # A broken module should fail only the programs that need it.
            importlib.import_module(name)
    gc.freeze()
    gc.enable()


def everything():
    yield from LIBRARIES.split()
    for module in pkgutil.walk_packages(sys.modules["ans_tune"].__path__, "ans_tune.", onerror=print):
        if not module.name.endswith((".__main__", ".migrations.env")):  # Importing these runs them.
            yield module.name


def serve(listener):
    """Returns only in a new process, with the arguments that it is to run."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            request, streams, _, _ = socket.recv_fds(connection, 2**18, 3)
            if not request:  # Its client was killed.
                continue
            arguments, folder, environment, client = marshal.loads(request)
            import_frozen(environment.get("FORK_IMPORTS", "").split())
            if not os.fork():
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                fork_and_watch(connection, streams)
                take_surroundings(folder, environment, client)
                return arguments
            for stream in streams:
                os.close(stream)
    Path(listener.getsockname()).unlink()
    Path(listener.getsockname()).parent.rmdir()
    os._exit(0)


def fork_and_watch(connection, streams):
    """The parent stays, to tell the client the child's id and status, and to kill it when the client has gone."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if not (pid := os.fork()):
        os.setsid()  # Ray kills a worker's whole group.
        return

    def kill_with_client():
        with contextlib.suppress(OSError):
            connection.send(b"%d" % pid)
            connection.recv(1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    os.closerange(0, 3)
    threading.Thread(target=kill_with_client).start()
    with contextlib.suppress(OSError):
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def take_surroundings(folder, environment, client):
    if (mounts := Path(f"/proc/{client}/ns/mnt")).readlink() != Path("/proc/self/ns/mnt").readlink():
        with mounts.open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNS) == 0
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    by_line = environment.get("PYTHONUNBUFFERED") or os.isatty(1)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", 1 if by_line else -1, environment.get("PYTHONIOENCODING"), closefd=False)  # noqa: SIM115
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path_importer_cache.clear()
    for name in sys.modules.keys() & READ_AGAIN:
        importlib.reload(sys.modules[name])
    sys.modules["ray"]._config.initialize("")
    sys.modules["numpy"].random.seed()
    sys.modules["torch"].seed()
    if not Path(sys.modules["ans_tune"].__file__).exists():  # This node must be sent the product's code.
        for name in [name for name in sys.modules if name.partition(".")[0] == "ans_tune"]:
            del sys.modules[name]


def run(arguments):
    """Does what `python ARGUMENTS` does."""
    while arguments[0].startswith(("-u", "-P", "-X")):
        del arguments[0]
    first, *rest = arguments
    if first == "-c":
        sys.argv, sys.modules["__main__"] = [first, *rest[1:]], types.ModuleType("__main__")
        exec(rest[0], vars(sys.modules["__main__"]))
    elif first == "-m":
        sys.argv = rest
        sys.modules.pop(rest[0], None)
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        if first.endswith(("dashboard/agent.py", "agent/main.py")):  # They end unless it is their parent.
            os.environ["RAY_RAYLET_PID"] = str(os.getppid())
        sys.argv = arguments
        sys.path.insert(0, str(Path(first).absolute().parent))
        runpy.run_path(str(Path(first).absolute()), run_name="__main__")


@atexit.register
def leave_quickly():
    """The last exit handler to run. Taking all those modules apart would cost more than most programs do."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(_status)


if __name__ == "__main__":
    import_frozen(everything())
    arguments = serve(socket.socket(fileno=int(sys.argv[1])))
    sys.orig_argv[1:] = arguments
    sitecustomize.after_fork()
    try:
        run(arguments)
    except SystemExit as ending:
        _status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    _status = 0
