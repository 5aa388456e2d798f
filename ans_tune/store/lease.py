"""One writer for each study. Every write renews the lease first, in the same transaction, or fails."""

import contextlib
import os
import socket
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import psutil
from sqlalchemy import ColumnElement, Connection, Row, Select, literal_column, select, update

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.store.database import Database
from ans_tune.store.tables import studies

HEARTBEAT_SECONDS = 2
EXPIRY_SECONDS = 15
_RESERVED = "reserved"
# The database's clock, so that the drivers' clocks need not agree.
_NOW = {
    "sqlite": "(julianday('now') - 2440587.5) * 86400",
    "postgresql": "extract(epoch from clock_timestamp())::float8",
}


class LeaseLostError(AnsTuneError):
    pass


@dataclass(frozen=True)
class Holder:
    """A process. `machine` is equal only where process ids mean the same."""

    host: str
    machine: str
    pid: int
    started: float

    @classmethod
    def this_process(cls) -> Self:
        machine = ""
        with contextlib.suppress(OSError):
            machine = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            machine += str(Path("/proc/self/ns/pid").readlink())
        return cls(socket.gethostname(), machine, os.getpid(), psutil.Process().create_time())

    def is_known_dead(self) -> bool:
        here = self.this_process()
        if (self.host, self.machine) != (here.host, here.machine):
            return False
        try:
            process = psutil.Process(self.pid)
            return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - self.started) > 2
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


def now(connection: Connection) -> ColumnElement[float]:
    return literal_column(_NOW[connection.dialect.name])


def live_holder(row: Row[Any]) -> Holder | None:
    """Who holds the lease in a row of `studies` that was selected along with `now`."""
    if not row.lease_token or row.now - row.lease_renewed > EXPIRY_SECONDS:
        return None
    holder = Holder(**row.lease_holder)
    return None if holder.is_known_dead() else holder


def await_silence(database: Database, study: int, tell: Callable[[str], None]) -> None:
    """Return once no one holds the lease. A holder that still renews it is an error; a silent one is waited out."""
    started, renewed = time.monotonic(), None
    while True:
        row = database.read(lambda connection: _present(connection, _select(connection, study)))
        if not (holder := live_holder(row)):
            return
        if renewed not in (None, row.lease_renewed):
            raise InputError(
                f"The study '{row.name}' is being run by {holder}. Follow it with `ans-tune status`, or "
                "end it with `ans-tune stop`."
            )
        if time.monotonic() - started > 2 * HEARTBEAT_SECONDS:
            tell(
                f"The study's driver, {holder}, is silent. It is replaced after {EXPIRY_SECONDS} s of silence."
            )
        renewed = row.lease_renewed
        time.sleep(0.3)


def ask_to_stop(database: Database, study: int) -> None:
    """The holder sees it when it next renews the lease. A later one starts without it."""
    statement = update(studies).where(studies.c.id == study).values(stop_requested=True)
    database.write(lambda connection: connection.execute(statement))


def reserve_lease(connection: Connection, study: int) -> None:
    """For the transaction that makes a study, so that a second driver never finds it without a holder."""
    _hand_over(connection, study, _RESERVED)


class Lease:
    def __init__(self, database: Database, study: int) -> None:
        self._database, self._study, self._token = database, study, uuid.uuid4().hex
        self._row = studies.c.id == study
        self.stop_requested = False

    def acquire(self, tell: Callable[[str], None]) -> None:
        while not self._database.write(self._take_if_free):
            await_silence(self._database, self._study, tell)

    def renew(self, connection: Connection) -> None:
        if not self._update_own(connection, lease_renewed=now(connection)):
            raise LeaseLostError("Another driver has taken over this study, so this one has stopped.")
        self.stop_requested = bool(connection.scalar(select(studies.c.stop_requested).where(self._row)))

    def release(self, connection: Connection) -> None:
        self._update_own(connection, lease_token=None, lease_holder=None)

    def _update_own(self, connection: Connection, **values: object) -> bool:
        _limit_idle_time(connection)
        own = update(studies).where(self._row, studies.c.lease_token == self._token)
        return connection.execute(own.values(values)).rowcount == 1

    def _take_if_free(self, connection: Connection) -> bool:
        _limit_idle_time(connection)
        row = _present(connection, _select(connection, self._study).with_for_update())
        holder = live_holder(row)
        is_reserved = row.lease_token == _RESERVED and holder == Holder.this_process()
        if holder and row.lease_token != self._token and not is_reserved:
            return False
        _hand_over(connection, self._study, self._token, stop=is_reserved and bool(row.stop_requested))
        return True


def _hand_over(connection: Connection, study: int, token: str, *, stop: bool = False) -> None:
    holder = asdict(Holder.this_process())
    values = {"lease_token": token, "lease_holder": holder, "lease_renewed": now(connection)}
    connection.execute(update(studies).where(studies.c.id == study).values(values | {"stop_requested": stop}))


def _select(connection: Connection, study: int) -> Select[Any]:
    return select(studies, now(connection).label("now")).where(studies.c.id == study)


def _present(connection: Connection, query: Select[Any]) -> Row[Any]:
    if not (row := connection.execute(query).first()):
        raise InputError("The study has been deleted meanwhile.")
    return row


def _limit_idle_time(connection: Connection) -> None:
    """A driver that freezes inside a transaction must not keep the row locked against its successor."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{EXPIRY_SECONDS}s'")
