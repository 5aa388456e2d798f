"""Keeps one driver running for each of the first tickets in the queue."""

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
from ans_tune.server.queue.policy import Policy
from ans_tune.server.queue.redactor import Redactor
from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.store import queue
from ans_tune.store.database import Database
from ans_tune.store.queue import QueuedStudy

_log = logging.getLogger("ans_tune.server")
_ROUND_SECONDS = 0.5
_MOST_ATTEMPTS = 3
_SECONDS_TO_STOP = 20
_SECONDS_A_COUNT = 2
# A job whose time is up still has to make its model.
_LEAST_SECONDS_LEFT = 1.0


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
        self._policy = policy
        self._database, self._server_folder, self._concurrent, self._options = (
            database,
            server_folder,
            concurrent,
            options,
        )
        self._drivers: dict[str, tuple[QueuedStudy, ApiProcess]] = {}
        self._for_users = Redactor(database, server_folder, options.get("artifacts"))
        self._started: dict[str, float] = {}
        self._counted = time.monotonic()
        self._kill_at: dict[str, float] = {}
        self._losses: Counter[tuple[int, int]] = Counter()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        tickets = queue.read_tickets(self._database).values()
        if foreign := [
            one.name for one in tickets if one.state in queue.ACTIVE and one.server != self._server_folder.id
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
        if time.monotonic() - self._counted > _SECONDS_A_COUNT:
            self._counted = time.monotonic()
            for ticket, _ in self._drivers.values():
                self._count_time(ticket)
        tickets = queue.active_tickets(self._database, self._server_folder.id)
        wanted = {(ticket.name, ticket.position) for ticket in tickets}
        # A deleted ticket's id and position may both go to the next one.
        for key in self._losses.keys() - {(ticket.id, ticket.position) for ticket in tickets}:
            del self._losses[key]
        for name, (ticket, driver) in self._drivers.items():
            if (name, ticket.position) not in wanted and name not in self._kill_at:
                self._kill_at[name] = time.monotonic() + _SECONDS_TO_STOP
                driver.process.terminate()
            elif time.monotonic() > self._kill_at.get(name, math.inf):
                driver.process.kill()
        for ticket in (ticket for ticket in tickets if ticket.name not in self._drivers):
            if len(self._drivers) < self._concurrent:
                if queue.move(self._database, ticket, ticket.state, "running"):
                    self._start(ticket)
            elif ticket.state == "running":  # Left so by a server that was killed.
                queue.move(self._database, ticket, "running", "waiting")

    def _start(self, ticket: QueuedStudy) -> None:
        try:
            self._policy.require_allowed_now(self._database, ticket)
        except AnsTuneError as error:
            queue.move(self._database, ticket, "running", "failed", self._for_users(str(error)))
            return
        own: dict[str, Any] = {}
        if ticket.call == "auto":
            # The folder is the server's own, and SQLite gives a deleted ticket's id to the next one.
            own = {"output": str(self._server_folder.model_of(ticket.id)), "replace": True}
            if ticket.spent:
                own["time"] = max(ticket.arguments["time"] - ticket.spent, _LEAST_SECONDS_LEFT)
        self._started[ticket.name] = time.monotonic()
        self._drivers[ticket.name] = ticket, ApiProcess(ticket.call, ticket.arguments | own | self._options)
        self._share_out()
        _log.info("%r has started.", ticket.name)

    def _count_time(self, ticket: QueuedStudy) -> None:
        """It is stored as it passes, since a server that is killed cannot say afterwards."""
        if ticket.call == "auto":
            seconds = time.monotonic() - self._started[ticket.name]
            queue.record_spent(self._database, ticket, (ticket.spent or 0) + seconds)

    def _reap(self) -> None:
        for name, (ticket, driver) in list(self._drivers.items()):
            if driver.process.poll() is not None:
                self._count_time(ticket)
                del self._drivers[name], self._started[name]
                self._kill_at.pop(name, None)
                self._share_out()
                state, error = self._outcome(ticket, driver)
                moved = queue.move(self._database, ticket, "running", state, error and self._for_users(error))
                _log.info("%r: %s. %s", name, state if moved else "stopped", error or "")

    def _outcome(self, ticket: QueuedStudy, driver: ApiProcess) -> tuple[StudyState, str | None]:
        try:
            driver.result()
        except ProcessLostError as error:
            self._losses[ticket.id, ticket.position] += 1
            if self._losses[ticket.id, ticket.position] < _MOST_ATTEMPTS:
                return "waiting", None
            return "failed", f"The study's driver was lost {_MOST_ATTEMPTS} times. {error}"
        except AnsTuneError as error:
            return "failed", str(error)
        return "finished", None

    def _share_out(self) -> None:
        for rank, (_, driver) in enumerate(self._drivers.values()):
            driver.tell([rank, len(self._drivers)])
