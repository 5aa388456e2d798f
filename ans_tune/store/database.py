"""Transactions that outlast a locked file or a restarting server, and errors that users can read."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

from sqlalchemy import Connection, Engine, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.store.url import parse_url, scrubbed, shown, sqlite_file

T = TypeVar("T")

PATIENCE_SECONDS = 600
_POSTGRES_OPTIONS = {
    "connect_timeout": 4,
    "application_name": "ans-tune",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_DISK_FULL = "53100"
_OLDEST_SQLITE = (3, 24)  # The first with ON CONFLICT.


def check_sqlite() -> str:
    """The version of this Python's SQLite, or an `InputError` if it is too old to hold a store."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a store needs {'.'.join(map(str, _OLDEST_SQLITE))} "
            "or later. Use a Python from conda-forge or uv, which bring their own, or give --storage a PostgreSQL URL."
        )
    return f"SQLite {sqlite3.sqlite_version}"


def insert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can be told what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


class Outdated(NamedTuple):
    """A store of earlier tables. A read will `migrate` them and roll that back. A write will `upgrade` them."""

    migrate: Callable[[Connection], None]
    upgrade: Callable[[], None]


class Database:
    """`patience` is how long, in seconds, a transaction is retried while the store is busy or away."""

    def __init__(self, storage: str | None) -> None:
        self.url = parse_url(storage)
        self.label, self.file = shown(self.url), sqlite_file(self.url)
        self.patience: float = PATIENCE_SECONDS
        self.engine = self._sqlite_engine() if self.file else self._postgres_engine()
        self.outdated: Outdated | None = None
        self._reached = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @property
    def full_url(self) -> str:
        """With the password, and so never for a message or a command line."""
        return self.url.render_as_string(hide_password=False)

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on one consistent view of the store."""
        options = {"begin": "BEGIN"} if self.file else {"isolation_level": "REPEATABLE READ"}
        if not (outdated := self.outdated):
            return self._transact(work, options)

        def as_if_upgraded(connection: Connection) -> T:
            outdated.migrate(connection)
            result = work(connection)
            connection.rollback()
            return result

        return self._transact(as_if_upgraded, options)

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction. It may run again after a commit whose answer was lost."""
        if outdated := self.outdated:
            self.outdated = None
            outdated.upgrade()
        return self._transact(work, {"begin": "BEGIN IMMEDIATE"})

    def _transact(self, work: Callable[[Connection], T], options: dict[str, Any]) -> T:
        started = time.monotonic()
        while True:
            try:
                with self.engine.connect().execution_options(**options) as connection, connection.begin():
                    self._reached = True
                    return work(connection)
            except DBAPIError as error:
                if not self._may_pass(error) or time.monotonic() - started > self.patience:
                    raise self.explain(error) from None
            time.sleep(0.2)

    def _may_pass(self, error: DBAPIError) -> bool:
        if self.file:
            return getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
        away = error.connection_invalidated or isinstance(error, OperationalError | InterfaceError)
        return self._reached and away and getattr(error.orig, "sqlstate", None) != _DISK_FULL

    def explain(self, error: DBAPIError) -> AnsTuneError:
        cause = scrubbed(str(error.orig).strip().partition("\n")[0], self.url).rstrip(".")
        if getattr(error.orig, "sqlite_errorname", "") == "SQLITE_NOTADB":
            return InputError(f"{self.label} is not a SQLite database. Give --storage another file.")
        if self._reached:
            return AnsTuneError(f"The store {self.label} failed: {cause}.")
        cure = "its folder exists and can be written" if self.file else "the server runs, and check the URL"
        return InputError(f"Cannot open the store {self.label}: {cause}. Make sure that {cure}.")

    def _sqlite_engine(self) -> Engine:
        check_sqlite()
        # Python's sqlite3 begins no transaction for a SELECT or for DDL, so that is done here.
        engine = create_engine(self.url, connect_args={"timeout": 1, "isolation_level": None})

        @event.listens_for(engine, "begin")
        def begin(connection: Connection) -> None:
            connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))

        return engine

    def _postgres_engine(self) -> Engine:
        options = {key: value for key, value in _POSTGRES_OPTIONS.items() if key not in self.url.query}
        try:
            return create_engine(self.url, connect_args=options, pool_size=2)
        except ArgumentError as error:
            raise InputError(f"The storage URL cannot be used: {scrubbed(str(error), self.url)}") from None
        except ImportError:
            raise InputError("PostgreSQL needs psycopg. Install it: pip install 'psycopg[binary]'") from None
