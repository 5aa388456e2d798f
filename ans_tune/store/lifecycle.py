"""The statements that rename and delete a study. Each function is meant to be one transaction."""

import json
import shlex
from typing import Any

from sqlalchemy import ColumnElement, Connection, MetaData, Row, Table, delete, select, update

from ans_tune.errors import InputError, NameTakenError
from ans_tune.store import tables
from ans_tune.store.files.claims import Claim, store_claim, uploads_in
from ans_tune.store.lease import live_holder, now
from ans_tune.store.queue import ACTIVE, with_name
from ans_tune.store.reading import StoredStudy


def rename_rows(connection: Connection, name: str, entry: StoredStudy | None, new: str) -> None:
    """`entry` is None for a study that was sent to a server and has not begun."""
    ours, optunas, queue = tables.studies, tables.optuna_studies, tables.queue
    row = _locked_study(connection, entry.uid) if entry else None
    if row and row.name == new:  # The answer to an earlier commit was lost.
        return
    queued = _locked_queued(connection, name)
    _require_idle(name, row, queued)
    names = select(optunas.c.study_name).where(optunas.c.study_name == new)
    if connection.scalar(names.union(select(queue.c.name).where(queue.c.name == new))):
        raise NameTakenError(f"There is already a study named '{new}'. Choose another name.")
    if row and entry:
        connection.execute(
            update(ours).where(ours.c.id == row.id).values(name=new, spec=row.spec | {"name": new})
        )
        connection.execute(
            update(optunas).where(optunas.c.study_id == entry.optuna_id).values(study_name=new)
        )
    if queued:
        changes = {"name": new, "arguments": with_name(queued.arguments, new)}
        connection.execute(update(queue).where(queue.c.id == queued.id).values(changes))


def delete_rows(connection: Connection, name: str, entry: StoredStudy | None) -> list[Claim]:
    """Returns the claims that it leaves on the study's files, by which a later `clean` could find them."""
    row = _locked_study(connection, entry.uid) if entry else None
    queued = _locked_queued(connection, name)
    _require_idle(name, row, queued)
    left = []
    if queued:
        connection.execute(delete(tables.queue).where(tables.queue.c.id == queued.id))
        digests = uploads_in([queued.arguments, row and row.spec])
        left += [Claim("upload", queued.server, digest, name) for digest in digests]
        left.append(Claim("model", queued.server, str(queued.id), name))
    if row and entry:
        schema = _schema(connection)
        for table, key in ((tables.optuna_studies, entry.optuna_id), (tables.studies, row.id)):
            _delete_by_key(connection, schema.tables[table.name], key)
        left.append(Claim("checkpoints", entry.artifacts or "", entry.uid, name))
    for claim in left:
        store_claim(connection, claim)
    return left


def orphans(connection: Connection) -> list[Row[Any]]:
    """Our rows of studies that were deleted through Optuna, unless a driver still holds one."""
    attributes = tables.study_attributes.c
    known = set(connection.scalars(select(attributes.value_json).where(attributes.key == tables.UID_KEY)))
    rows = connection.execute(select(tables.studies, now(connection).label("now")))
    return [row for row in rows if json.dumps(row.uid) not in known and not live_holder(row)]


def delete_orphans(connection: Connection) -> list[Row[Any]]:
    for row in (found := orphans(connection)):
        _delete_by_key(connection, _schema(connection).tables[tables.studies.name], row.id)
        store_claim(connection, Claim("checkpoints", row.artifacts or "", row.uid, row.name))
    return found


def is_idle(connection: Connection, entry: StoredStudy) -> bool:
    """If it is, no driver can take the study before this transaction ends."""
    row = _locked_study(connection, entry.uid)
    return bool(row and not live_holder(row))


def busy_error(name: str, state: str) -> InputError:
    return InputError(
        f"The study '{name}' is {state}. First end that with `ans-tune stop {shlex.quote(name)}`."
    )


def _require_idle(name: str, row: Row[Any] | None, queued: Row[Any] | None) -> None:
    if row and live_holder(row):
        raise busy_error(name, "running")
    if queued and queued.state in ACTIVE:
        raise busy_error(name, queued.state)


def _locked_study(connection: Connection, uid: str) -> Row[Any] | None:
    query = select(tables.studies, now(connection).label("now")).where(tables.studies.c.uid == uid)
    return connection.execute(query.with_for_update()).first()


def _locked_queued(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(
        select(tables.queue).where(tables.queue.c.name == name).with_for_update()
    ).first()


def _schema(connection: Connection) -> MetaData:
    """As the database has it, so that no table of Optuna's, nor a later one of ours, is forgotten."""
    schema = MetaData()
    schema.reflect(connection)
    return schema


def _delete_by_key(connection: Connection, table: Table, key: int) -> None:
    (column,) = table.primary_key
    _delete_with_dependents(connection, table, column == key)


def _delete_with_dependents(connection: Connection, table: Table, chosen: ColumnElement[bool]) -> None:
    for other in table.metadata.tables.values():
        for key in (key for key in other.foreign_keys if key.references(table) and other is not table):
            _delete_with_dependents(connection, other, key.parent.in_(select(key.column).where(chosen)))
    connection.execute(delete(table).where(chosen))
