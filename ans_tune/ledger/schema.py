"""Checks that a database is ours to use, and creates or upgrades its tables."""

import functools
from importlib.resources import files

from sqlalchemy import Connection, column, func, inspect, select, table

from ans_tune.errors import InputError
from ans_tune.ledger.database import Database
from ans_tune.ledger.tables import DECLARED_OPTUNA_REVISION, REVISIONS, VERSION_TABLE

_SCHEMA_LOCK = 0x616E732D74756E65


def is_ready(database: Database) -> bool:
    """Whether the store has our tables, brought up to date. Changes nothing in one that has none."""
    if database.file and not database.file.exists():
        return False
    revision = database.read(lambda connection: _revision(connection, database.label))
    if revision and revision != REVISIONS[-1]:
        database.write(lambda connection: _migrate(connection, database.label))
    return revision is not None


def prepare(database: Database) -> None:
    if not is_ready(database):
        database.write(lambda connection: _migrate(connection, database.label))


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


def _migrate(connection: Connection, label: str) -> None:
    """All in one transaction, so that neither a kill nor a second driver can leave half a schema."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
    _revision(connection, label)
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
