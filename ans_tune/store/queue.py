"""A server's queue: one ticket for each study that was sent to it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, func, insert, or_, select, update

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError
from ans_tune.records import StudyState
from ans_tune.store.database import Database
from ans_tune.store.schema import is_ready
from ans_tune.store.tables import queue

ACTIVE = ("waiting", "running")


@dataclass(frozen=True)
class QueuedStudy:
    """The work is the API's function `call` with `arguments`. `digest` is of the first submission.

    `budget` and `task` stand in for the study's until its driver has stored it. A renamed study was
    `sent_as` another name, which is the one in the digest. `spent` is the seconds for which drivers have run it
    since it was last queued.
    """

    id: int
    server: str
    name: str
    digest: str
    call: str
    arguments: dict[str, Any]
    budget: int
    task: Task
    state: StudyState
    position: int
    error: str | None
    sent_as: str | None = None
    spent: float | None = None


def check_name(name: str) -> None:
    if "/" in name or not name.strip("."):
        raise InputError("On a server, a study's name holds no slash and not just dots. Choose another.")


def with_name(arguments: dict[str, Any], name: str) -> dict[str, Any]:
    """A ticket's arguments, for the same work under this name."""
    return arguments | (
        {"study": arguments["study"] | {"name": name}} if "study" in arguments else {"name": name}
    )


def read_tickets(database: Database, name: str | None = None) -> dict[str, QueuedStudy]:
    """By name, in the order of the queue. With a `name`, only that one and those that wait or run."""
    query = select(queue).order_by(queue.c.position, queue.c.id)
    if name is not None:
        query = query.where(or_(queue.c.name == name, queue.c.state.in_(ACTIVE)))
    rows = database.read(lambda connection: connection.execute(query).all()) if is_ready(database) else []
    return {row.name: QueuedStudy(**row._asdict()) for row in rows}


def active_tickets(database: Database, server: str) -> list[QueuedStudy]:
    query = (
        select(queue).where(queue.c.server == server, queue.c.state.in_(ACTIVE)).order_by(queue.c.position)
    )
    return [
        QueuedStudy(**row._asdict())
        for row in database.read(lambda connection: connection.execute(query).all())
    ]


def enqueue(database: Database, **ticket: Any) -> None:
    statement = insert(queue).values(state="waiting", position=_last_place(), **ticket)
    database.write(lambda connection: connection.execute(statement))


def requeue(database: Database, name: str, **changes: Any) -> None:
    afresh = {"state": "waiting", "position": _last_place(), "error": None, "spent": None}
    _change(database, queue.c.name == name, **afresh, **changes)


def record_spent(database: Database, ticket: QueuedStudy, seconds: float) -> None:
    _change(database, queue.c.id == ticket.id, queue.c.position == ticket.position, spent=seconds)


def withdraw(database: Database, name: str) -> None:
    _change(database, queue.c.name == name, queue.c.state.in_(ACTIVE), state="stopped")


def move(
    database: Database, ticket: QueuedStudy, old: StudyState, new: StudyState, error: str | None = None
) -> bool:
    """Returns False, and changes nothing, if the ticket has been stopped or queued again since it was read."""
    unchanged = queue.c.id == ticket.id, queue.c.position == ticket.position, queue.c.state == old
    return _change(database, *unchanged, state=new, error=error)


def _last_place() -> ScalarSelect[int]:
    return select(func.coalesce(func.max(queue.alias().c.position), 0) + 1).scalar_subquery()


def _change(database: Database, *conditions: ColumnElement[bool], **values: Any) -> bool:
    statement = update(queue).where(*conditions).values(values)
    return database.write(lambda connection: connection.execute(statement).rowcount > 0)
