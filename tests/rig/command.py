"""Runs the real `ans-tune` command in a folder of its own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import ans_tune
from ans_tune.errors import UnknownStudyError

EXECUTABLE = str(Path(sys.executable).with_name("ans-tune"))


def wait_for(condition, what, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def kill_tree(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


class Running(subprocess.Popen):
    def __init__(self, arguments, **options):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        super().__init__(arguments, stdout=self._streams[0], stderr=self._streams[1], **options)

    @property
    def out(self):
        return os.pread(self._streams[0].fileno(), 2**28, 0).decode()

    @property
    def err(self):
        return os.pread(self._streams[1].fileno(), 2**28, 0).decode()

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
            "PYTHONPATH": str(Path(__file__).with_name("watch")),
        }
        (self.watch / "log").touch()
        self.order()
        self._started = []

    def __call__(self, *arguments, expected=0, **options):
        return self.start(*arguments, **options).finish(expected)

    def start(self, *arguments, folder=None, prefix=(), **variables):
        line = [*prefix, EXECUTABLE, *map(str, arguments)]
        self._started.append(Running(line, cwd=folder or self.folder, env=self.environment | variables))
        return self._started[-1]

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
