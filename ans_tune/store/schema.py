"""Checks that a database is ours to use, and creates or upgrades its tables."""

import contextlib
import functools
import itertools
import os
import shutil
import sqlite3
import sys
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table, text
from sqlalchemy.exc import DBAPIError

from ans_tune.errors import InputError
from ans_tune.output_files import written_aside
from ans_tune.store.database import Database, Outdated
from ans_tune.store.tables import DECLARED_OPTUNA_REVISION, REVISIONS, VERSION_TABLE

_SCHEMA_LOCK = 0x616E732D74756E65
_NOT_PERMITTED, _READ_ONLY = "42501", "25006"


def is_ready(database: Database) -> bool:
    """Whether the store has our tables. Changes nothing in one that has none.

    Earlier tables of a SQLite file are upgraded. Those of a server are only at the first write, since others who
    share it may not have upgraded ans-tune, and it cannot be copied aside.
    """
    if database.file and not database.file.exists():
        return False
    if database.outdated:
        return True
    revision = database.read(lambda connection: _revision(connection, database.label))
    if revision in REVISIONS[:-1]:
        if database.file:
            _upgrade(database)
        else:
            migrate = functools.partial(_migrate_for_one_read, database)
            database.outdated = Outdated(migrate, lambda: _upgrade(database))
    return revision is not None


def prepare(database: Database) -> None:
    if not is_ready(database) or database.outdated:
        database.outdated = None
        _upgrade(database)


def _migrate_for_one_read(database: Database, connection: Connection) -> None:
    try:
        # PostgreSQL takes its snapshot after this, so no writer and no other upgrade can come in between.
        connection.execute(text(f"LOCK TABLE {VERSION_TABLE}, ans_studies"))
        if _revision(connection, database.label) == REVISIONS[-1]:
            database.outdated = None
        else:
            _migrate(connection)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) not in (_NOT_PERMITTED, _READ_ONLY):
            raise
        raise InputError(
            f"{database.label} has the tables of an earlier release, and this connection may not change them. "
            "Nothing was changed. They are upgraded once their owner writes to the store, as `ans-tune run` does."
        ) from None


def _upgrade(database: Database) -> None:
    copies: list[Path] = []

    def upgrade(connection: Connection) -> bool:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        revision = _revision(connection, database.label)
        is_earlier = revision in REVISIONS[:-1]
        if is_earlier and database.file and not copies:
            copies.append(_copy_aside(database.file, revision))
        _migrate(connection)
        return is_earlier

    if database.write(upgrade):
        kept = "".join(f" For those, the store as it was is in {copy}." for copy in copies)
        print(
            f"note: The tables of {database.label} have been upgraded, and earlier releases of ans-tune refuse "
            f"them.{kept}",
            file=sys.stderr,
        )


def _copy_aside(file: Path, revision: str | None) -> Path:
    """The caller's transaction keeps other writers out, and has changed nothing yet."""
    names = (f"{file}.tables-{revision}{f'-{n}' * (n > 1)}.bak" for n in itertools.count(1))
    copy = Path(next(name for name in names if not os.path.lexists(name)))
    try:
        # Closing a file of our own on the store would end SQLite's locks, so SQLite makes the copy.
        with (
            written_aside(copy) as aside,
            contextlib.closing(sqlite3.connect(file)) as source,
            contextlib.closing(sqlite3.connect(aside)) as target,
        ):
            shutil.copymode(file, aside)
            source.backup(target)
    except (InputError, sqlite3.Error) as error:
        raise InputError(
            f"{file} has the tables of an earlier release, and cannot be copied before they are upgraded "
            f"({error.__cause__ or error}). Nothing was changed. Make room in its folder, or copy it to another."
        ) from None
    return copy


def _revision(connection: Connection, label: str) -> str | None:
    """The version of our tables, or None where they may be added: the database is empty, or Optuna's."""
    names = set(inspect(connection).get_table_names())

    def version(name: str) -> str | None:
        return (
            connection.scalar(select(column("version_num")).select_from(table(name)))
            if name in names
            else None
        )

    if names and not names >= {"studies", "trials", "trial_params", "version_info"}:
        raise InputError(
            f"{label} belongs to another application: it has the tables {', '.join(sorted(names)[:5])}. "
            "Nothing was changed. Give --storage a database of its own."
        )
    ours = version(VERSION_TABLE)
    if ours and ours not in REVISIONS:
        raise InputError(f"{label} was written by a newer ans-tune. Nothing was changed. Upgrade ans-tune.")
    # Optuna is asked only about a revision that we do not know, since `status` should not wait for its import.
    optunas = version("alembic_version")
    if names and optunas != DECLARED_OPTUNA_REVISION and optunas != _optuna_revision():
        raise InputError(
            f"{label} has Optuna's schema {optunas}, and the installed Optuna has {_optuna_revision()}. Nothing was "
            "changed. If it is older, run `optuna storage upgrade`; if it is newer, upgrade Optuna and ans-tune."
        )
    return ours


@functools.cache
def _optuna_revision() -> str:
    """The schema of the tables that the installed Optuna makes."""
    from optuna.storages import RDBStorage

    storage = RDBStorage("sqlite:///:memory:")
    try:
        return storage.get_head_version()
    finally:
        storage.engine.dispose()


def _migrate(connection: Connection) -> None:
    """All in one transaction, so that neither a kill nor a second driver can leave half a schema."""
    from alembic import command
    from alembic.config import Config

    if not inspect(connection).get_table_names():
        _create_optuna_tables(connection)
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option(
        "script_location", str(files("ans_tune.storage") / "migrations").replace("%", "%%")
    )
    command.upgrade(config, "head")


def _create_optuna_tables(connection: Connection) -> None:
    """What `RDBStorage` does on first use, though it takes a dozen transactions for it."""
    import optuna
    from optuna.storages._rdb import models
    from sqlalchemy import Column, MetaData, String, Table, insert

    models.BaseModel.metadata.create_all(connection)
    versions = {"schema_version": models.SCHEMA_VERSION, "library_version": optuna.__version__}
    connection.execute(insert(models.VersionInfoModel).values(version_info_id=1, **versions))
    stamp = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))
    stamp.create(connection)
    connection.execute(insert(stamp).values(version_num=_optuna_revision()))
