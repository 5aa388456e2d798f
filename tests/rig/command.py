"""Runs the real `ans-tune` command in a folder of its own."""

import contextlib
import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import ans_tune
from ans_tune.errors import UnknownStudyError
from rig.watch.fork_client import ask_for_process, exit_status

EXECUTABLE = str(Path(sys.executable).with_name("ans-tune"))
_WATCH = Path(__file__).with_name("watch")
# A fork cannot use a GPU that a library has touched while it was imported.
_CAN_FORK = sys.platform == "linux" and not Path("/dev/nvidiactl").exists()


def wait_for(condition, what, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


def kill_tree(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


@functools.cache
def _fork_server():
    """Its address, and the process, which ends with this one."""
    address = f"{tempfile.mkdtemp(prefix='fork')}/socket"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen()
        return address, subprocess.Popen(
            [sys.executable, _WATCH / "fork_server.py", str(listener.fileno())],
            cwd="/",
            env=os.environ | {"PYTHONPATH": str(_WATCH), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )


class _Fork:
    """The part of `Popen` that tests use, for a fork of the server."""

    def __init__(self, arguments, cwd, env, stdout, stderr):
        self.returncode = None
        with Path(os.devnull).open() as stdin:
            streams = [stream.fileno() for stream in (stdin, stdout, stderr)]
            self.pid, self._connection = ask_for_process(arguments[1:], cwd, env, streams)

    def poll(self):
        return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            self.returncode = exit_status(self._connection, timeout)
            if self.returncode is not None:
                self._connection.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Running:
    """A process whose output is kept. With `fork`, the first argument must be this Python."""

    def __init__(self, arguments, fork=False, **options):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        start = _Fork if fork else subprocess.Popen
        process = start(arguments, stdout=self._streams[0], stderr=self._streams[1], **options)
        self.pid, self.poll, self.wait = process.pid, process.poll, process.wait
        self.send_signal = process.send_signal

    @property
    def out(self):
        return os.pread(self._streams[0].fileno(), 2**28, 0).decode()

    @property
    def err(self):
        return os.pread(self._streams[1].fileno(), 2**28, 0).decode()

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def finish(self, expected=0):
        assert self.wait(400) == expected, self.err
        return self

    def close(self):
        if self.poll() is None:
            kill_tree(self.pid)
            self.wait()
        for stream in self._streams:
            stream.close()


class Command:
    """The command and the Pythons that it starts are forks of one that has imported everything.

    A test of how they start, or of who is whose child, sets `forks` to false.
    """

    def __init__(self, folder, storage=None):
        self.folder = Path(folder)
        self.storage = storage or f"sqlite:///{self.folder}/ans-tune.db"
        self.ray_folder, self.watch = (Path(tempfile.mkdtemp(prefix=prefix)) for prefix in ("r", "watch"))
        self.environment = os.environ | {
            "ANS_TUNE_STORAGE": self.storage,
            "ANS_TUNE_SERVER": "",
            "ANS_TUNE_TOKEN": "",
            "RAY_TMPDIR": str(self.ray_folder),
            "WORKER_WATCH": str(self.watch),
            "PYTHONPATH": str(_WATCH),
        }
        (self.watch / "log").touch()
        self.order()
        self.forks, self._started = _CAN_FORK, []

    def __call__(self, *arguments, expected=0, **options):
        return self.start(*arguments, **options).finish(expected)

    def start(self, *arguments, program=None, folder=None, prefix=(), **variables):
        """A `program` is what Python runs in place of the command: a script, or `-c`."""
        environment = self.environment | self.forking() | variables
        is_fork = self.forks and not prefix
        python = [sys.executable] if program or is_fork else []
        line = [*prefix, *python, program or EXECUTABLE, *map(str, arguments)]
        self._started.append(Running(line, is_fork, cwd=folder or self.folder, env=environment))
        return self._started[-1]

    def forking(self):
        """The variable with which a Python that is started otherwise hands its work over."""
        return {"FORK_SERVER": _fork_server()[0]} if self.forks else {}

    def close(self):
        for process in self._started:
            process.close()
        for folder in (self.ray_folder, self.watch):
            shutil.rmtree(folder, ignore_errors=True)

    def write(self, name, **study):
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps({"data": {"name": "digits", "limit": 400}} | study))
        return path

    def order(self, **orders):
        (self.watch / "orders.new").write_text(json.dumps(orders))
        (self.watch / "orders.new").replace(self.watch / "orders")

    def events(self, kind=None):
        lines = (self.watch / "log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if kind in (None, entry["event"])]

    def trials(self, name):
        return ans_tune.trials(name, storage=self.storage)

    def epochs(self, name):
        """0 before the study is stored, so that it can be waited for."""
        try:
            return sum(trial.epochs for trial in self.trials(name))
        except UnknownStudyError:
            return 0

    def wait_for_epochs(self, process, name, count):
        def reached():
            assert process.poll() is None, process.err
            return self.epochs(name) >= count

        wait_for(reached, f"{count} epochs of {name}")


def assert_whole(trials, count):
    """The budget is met exactly, and no trial is stuck, doubled or left with a gap in its curve."""
    assert count > 0
    assert [trial.number for trial in trials] == list(range(count))
    assert {trial.state for trial in trials} <= {"COMPLETE", "PRUNED"}
    assert len({frozenset(trial.params.items()) for trial in trials}) == count
    for trial in trials:
        assert trial.epochs > 0
        assert [entry["epoch"] for entry in trial.curve] == list(range(1, trial.epochs + 1))


def curves(trials):
    """By settings, without the timings."""
    assert any(trial.curve for trial in trials)
    return {
        frozenset(trial.params.items()): [entry | {"seconds": 0} for entry in trial.curve] for trial in trials
    }
