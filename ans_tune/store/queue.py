"""A server's queue: one row for each study that was sent to it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, ScalarSelect, func, insert, or_, select, update

from ans_tune.catalog.tasks import Task
from ans_tune.errors import InputError
from ans_tune.records import StudyState
from ans_tune.store.database import Database
from ans_tune.store.schema import is_ready
from ans_tune.store.tables import queue, studies

ACTIVE = ("waiting", "running")


@dataclass(frozen=True)
class QueuedStudy:
    """The work is the API's function `call` with `arguments`. A `resume` replaces those, but not the `submission`.

    `budget` and `task` stand in for the study's until its driver has stored it. A study that an earlier release
    resumed has no `submission`.
    """

    id: int
    server: str
    name: str
    call: str
    arguments: dict[str, Any]
    budget: int
    task: Task
    state: StudyState
    position: int
    error: str | None
    submission: dict[str, Any] | None


def check_name(name: str) -> None:
    if "/" in name or not name.strip("."):
        raise InputError("On a server, a study's name holds no slash and not just dots. Choose another.")


def with_name(arguments: dict[str, Any], name: str) -> dict[str, Any]:
    """A queued study's arguments, for the same work under this name."""
    return arguments | (
        {"study": arguments["study"] | {"name": name}} if "study" in arguments else {"name": name}
    )


def read_queue(database: Database, name: str | None = None) -> dict[str, QueuedStudy]:
    """By name, in the order of the queue. With a `name`, only that one and those that wait or run."""
    chosen = [] if name is None else [or_(queue.c.name == name, queue.c.state.in_(ACTIVE))]
    return {one.name: one for one in _read(database, *chosen)} if is_ready(database) else {}


def read_active(database: Database, server: str) -> list[QueuedStudy]:
    return _read(database, queue.c.server == server, queue.c.state.in_(ACTIVE))


def _read(database: Database, *conditions: ColumnElement[bool]) -> list[QueuedStudy]:
    query = (
        select(*(queue.c[field.name] for field in fields(QueuedStudy)))
        .where(*conditions)
        .order_by(queue.c.position, queue.c.id)
    )
    return database.read(
        lambda connection: [QueuedStudy(**row._asdict()) for row in connection.execute(query)]
    )


def enqueue(database: Database, **columns: Any) -> None:
    statement = insert(queue).values(state="waiting", position=_last_place(), **columns)
    database.write(lambda connection: connection.execute(statement))


def requeue(
    database: Database, name: str, extend: Callable[[Connection], None] = lambda _: None, **changes: Any
) -> None:
    """`extend` stores what more the study is to do, so that stopping it while it waits loses none of that."""
    afresh = {"state": "waiting", "position": _last_place(), "error": None}

    def write(connection: Connection) -> None:
        extend(connection)
        connection.execute(update(queue).where(queue.c.name == name).values(afresh | changes))

    database.write(write)


def write_budget(connection: Connection, study: int, budget: int) -> None:
    connection.execute(update(studies).where(studies.c.id == study).values(budget=budget))


def withdraw(database: Database, name: str) -> None:
    _change(database, queue.c.name == name, queue.c.state.in_(ACTIVE), state="stopped")


def move(
    database: Database, queued: QueuedStudy, old: StudyState, new: StudyState, error: str | None = None
) -> bool:
    """Returns False, and changes nothing, if the study has been stopped or queued again since it was read."""
    unchanged = queue.c.id == queued.id, queue.c.position == queued.position, queue.c.state == old
    return _change(database, *unchanged, state=new, error=error)


def _last_place() -> ScalarSelect[int]:
    return select(func.coalesce(func.max(queue.alias().c.position), 0) + 1).scalar_subquery()


def _change(database: Database, *conditions: ColumnElement[bool], **values: Any) -> bool:
    statement = update(queue).where(*conditions).values(values)
    return database.write(lambda connection: connection.execute(statement).rowcount > 0)
