"""Keeps one driver running for each of the first studies in the queue."""

import contextlib
import logging
import math
import subprocess
import threading
import time
from collections import Counter
from typing import Any, Self

from ans_tune.errors import AnsTuneError, named
from ans_tune.records import StudyState
from ans_tune.server.queue.api_process import ApiProcess, ProcessLostError
from ans_tune.server.queue.driver_calls import driver_call
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.server.redaction import Redactor
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.queue import QueuedStudy

_log = logging.getLogger("ans_tune.server")
_ROUND_SECONDS = 0.5
_MOST_ATTEMPTS = 3
_SECONDS_TO_STOP = 20


class Supervisor:
    """`options` are the arguments that every driver gets. Leaving stops the drivers, and queues their studies again."""

    def __init__(
        self,
        database: Database,
        server_folder: ServerFolder,
        concurrent: int,
        options: dict[str, Any],
        policy: Policy,
    ) -> None:
        self._database, self._server_folder, self._policy = database, server_folder, policy
        self._concurrent, self._options = concurrent, options
        self._drivers: dict[str, tuple[QueuedStudy, ApiProcess]] = {}
        self._hide = Redactor.of_server(
            database, server_folder.folder, options.get("artifacts")
        ).without_private
        self._kill_at: dict[str, float] = {}
        self._losses: Counter[tuple[int, int]] = Counter()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        studies = queue.read_queue(self._database).values()
        if foreign := [
            one.name for one in studies if one.state in queue.ACTIVE and one.server != self._server_folder.id
        ]:
            _log.warning(
                "Left to the server with another --folder that they were sent to: %s.", named(foreign)
            )
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._database.patience = 5
        self._thread.join()
        processes = [driver.process for _, driver in self._drivers.values()]
        for process in processes:
            process.terminate()
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
            process.kill()
            process.wait()
        self._losses.clear()
        self._reap()

    def has_driver(self, name: str) -> bool:
        return name in self._drivers

    def _supervise(self) -> None:
        while not self._closing.wait(_ROUND_SECONDS):
            try:
                self._round()
            except Exception:
                _log.exception("The queue could not be served. Trying again.")

    def _round(self) -> None:
        self._reap()
        studies = queue.read_active(self._database, self._server_folder.id)
        wanted = {(queued.name, queued.position) for queued in studies}
        # A deleted study's id and position may both go to the next one.
        for key in self._losses.keys() - {(queued.id, queued.position) for queued in studies}:
            del self._losses[key]
        for name, (queued, driver) in self._drivers.items():
            if (name, queued.position) not in wanted and name not in self._kill_at:
                self._kill_at[name] = time.monotonic() + _SECONDS_TO_STOP
                driver.process.terminate()
            elif time.monotonic() > self._kill_at.get(name, math.inf):
                driver.process.kill()
        for queued in (one for one in studies if one.name not in self._drivers):
            if len(self._drivers) < self._concurrent:
                if queue.move(self._database, queued, queued.state, "running"):
                    self._start(queued)
            elif queued.state == "running":  # Left so by a server that was killed.
                queue.move(self._database, queued, "running", "waiting")

    def _start(self, queued: QueuedStudy) -> None:
        try:
            self._policy.require_allowed_now(self._database, queued)
        except AnsTuneError as error:
            queue.move(self._database, queued, "running", "failed", self._hide(str(error)))
            return
        call, arguments = driver_call(self._database, self._server_folder, queued)
        self._drivers[queued.name] = queued, ApiProcess(call, arguments | self._options)
        self._share_out()
        _log.info("%r has started.", queued.name)

    def _reap(self) -> None:
        for name, (queued, driver) in list(self._drivers.items()):
            if driver.process.poll() is not None:
                del self._drivers[name]
                self._kill_at.pop(name, None)
                self._share_out()
                state, error = self._outcome(queued, driver)
                moved = queue.move(self._database, queued, "running", state, error and self._hide(error))
                _log.info("%r: %s. %s", name, state if moved else "stopped", error or "")

    def _outcome(self, queued: QueuedStudy, driver: ApiProcess) -> tuple[StudyState, str | None]:
        try:
            driver.result()
        except ProcessLostError as error:
            self._losses[queued.id, queued.position] += 1
            if self._losses[queued.id, queued.position] < _MOST_ATTEMPTS:
                return "waiting", None
            return "failed", f"The study's driver was lost {_MOST_ATTEMPTS} times. {error}"
        except AnsTuneError as error:
            return "failed", str(error)
        return "finished", None

    def _share_out(self) -> None:
        for rank, (_, driver) in enumerate(self._drivers.values()):
            driver.tell([rank, len(self._drivers)])
