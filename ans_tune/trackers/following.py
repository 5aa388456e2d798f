"""Keeps a study's trackers level with its store. The driver only notes which trials have changed."""

import contextlib
import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from itertools import islice

import psutil

from ans_tune.errors import AnsTuneError, first_line
from ans_tune.secret_variables import without_secrets
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy
from ans_tune.trackers.runs import read_numbers, read_runs
from ans_tune.trackers.tracker import TRACKERS, Run

_SECONDS_BETWEEN_ROUNDS, _SECONDS_BETWEEN_ATTEMPTS = 2.0, 30.0
# At the study's end a tracker is left once it has been silent for so long. Computing counts as an answer, up to a
# limit, since importing a library on a busy machine takes longer than that.
_PATIENCE, _MOST_SECONDS_COMPUTING, _SHARE_OF_A_CORE = 4.0, 90.0, 0.05
_MORE_PATIENCE = {"wandb": 4.0}  # It uploads a whole run in one call.
_SECONDS_BEFORE_SAYING = 15.0
_TRIALS_A_READ = 50
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # A request that is sent again may make a second run. Attempts are repeated here, after a look at what is there.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
}
# They tie a process to a run of the user's own.
_OF_ANOTHER_RUN = ("WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME")


class Trackers:
    """The `Observer` of a study's `log_to`."""

    def __init__(self, database: Database, entry: StoredStudy, tell: Callable[[str], None]) -> None:
        self._followers = [_Follower(name, database, entry, tell) for name in entry.spec.log_to or ()]

    def start(self) -> None:
        for follower in self._followers:
            follower.start()

    def committed(self, numbers: Collection[int]) -> None:
        for follower in self._followers:
            follower.note(numbers)

    def close(self, seconds: float) -> None:
        began = time.monotonic()
        with contextlib.ExitStack() as stack:
            for follower in self._followers:
                stack.callback(follower.end)
                follower.begin_last_round()
            while time.monotonic() - began < seconds and (
                working := [follower for follower in self._followers if follower.is_working()]
            ):
                working[0].join(0.1)
                if time.monotonic() - began > _SECONDS_BEFORE_SAYING:
                    working[0].tell(
                        f"{working[0].name} is still taking the last trials. Ctrl-C leaves them out."
                    )


class _Follower(threading.Thread):
    """Hands the changed trials to one tracker's process."""

    def __init__(
        self, name: str, database: Database, entry: StoredStudy, tell: Callable[[str], None]
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._database, self._entry, self.tell = database, entry, tell
        self._closing, self._lock = threading.Event(), threading.Lock()
        self._due: dict[int, None] = {}
        self._running: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._heard = self._computed = time.monotonic()
        self._cpu_seconds = 0.0
        self._has_ended = self._has_failed = self._has_listed = False

    def note(self, numbers: Collection[int]) -> None:
        with self._lock:
            self._due |= dict.fromkeys(numbers)

    def run(self) -> None:
        while not self._has_ended:
            is_last, pause = self._closing.is_set(), _SECONDS_BETWEEN_ROUNDS
            self._heard = time.monotonic()
            try:
                self._catch_up(is_last)
            except Exception as error:
                pause = _SECONDS_BETWEEN_ATTEMPTS
                if not self._has_ended:
                    self._complain(str(error) if isinstance(error, AnsTuneError) else first_line(error))
            if is_last:
                return
            self._closing.wait(pause)

    def begin_last_round(self) -> None:
        self._heard = time.monotonic()
        self._closing.set()

    def is_working(self) -> bool:
        now = time.monotonic()
        with contextlib.suppress(psutil.Error):
            spent = sum(psutil.Process(self._process.pid).cpu_times()[:2]) if self._process else 0
            if spent - self._cpu_seconds > _SHARE_OF_A_CORE * _PATIENCE:
                self._cpu_seconds, self._computed = spent, now
        sign = max(self._heard, min(self._computed, self._heard + _MOST_SECONDS_COMPUTING))
        return self.is_alive() and now - sign < _PATIENCE + _MORE_PATIENCE.get(self.name, 0)

    def end(self) -> None:
        with self._lock:
            self._has_ended, is_behind = True, self.is_alive()
        if process := self._process:
            with contextlib.suppress(psutil.Error):
                for helper in (
                    psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ()
                ):
                    helper.kill()
            process.kill()
            process.wait()
            self.join(1)
            with contextlib.suppress(OSError), process:  # Closes its pipes.
                pass
        if is_behind:
            self._complain("it did not answer in time")

    def _complain(self, cause: str) -> None:
        if not self._has_failed:
            self._has_failed = True
            self.tell(
                f"Logging to {self.name} failed ({cause}). The study is not affected. If runs are missing at its end, "
                f"`ans-tune resume {shlex.quote(self._entry.spec.name)}` adds them."
            )

    def _catch_up(self, is_last: bool) -> None:
        if not self._has_listed:
            self.note(read_numbers(self._database, self._entry))
            self._has_listed = True
        if is_last:
            self.note(self._running)
        for _ in range(0, len(self._due), _TRIALS_A_READ):
            with self._lock:
                numbers = list(islice(self._due, _TRIALS_A_READ))
                for number in numbers:
                    del self._due[number]
            try:
                for run in read_runs(self._database, self._entry, numbers, is_over=self._closing.is_set()):
                    (self._running.add if run.state == "running" else self._running.discard)(run.number)
                    self._send(run)
                    numbers.remove(run.number)
            finally:
                self.note(numbers[1:] + numbers[:1])  # A trial that is refused must not hold up the others.

    def _send(self, run: Run) -> None:
        process = self._live_process()
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(vars(run)).encode() + b"\n")
        process.stdin.flush()
        for line in process.stdout:
            word, text = json.loads(line)
            self._heard = time.monotonic()
            if word == "failed":
                raise AnsTuneError(text)
            if word == "done":
                return self.tell(f"Logging to {self.name}, in {text}.")
        raise AnsTuneError(f"its process ended with status {process.wait()}")

    def _live_process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._has_ended:
                raise AnsTuneError("the study has ended")
            if not self._process or self._process.poll() is not None:
                variables = {
                    name: text for name, text in without_secrets().items() if name not in _OF_ANOTHER_RUN
                }
                arguments = [TRACKERS[self.name], self._entry.uid, self._entry.spec.name]
                self._cpu_seconds = 0
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "ans_tune.trackers.process", *arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # A library's messages may hold its password.
                    env=_DEFAULTS | variables,
                    start_new_session=True,  # Ctrl-C is for the driver, which then ends it in order.
                )
            return self._process
