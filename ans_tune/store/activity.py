"""What a study's driver has to tell those who have only the store: its notices, and when it expects to end."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from ans_tune.records import TimeBudget
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.lease import live_holder, now
from ans_tune.store.reading import StoredStudy
from ans_tune.store.schema import is_ready

_MOST_NOTICES, _LONGEST_NOTICE = 50, 2000


class Activity(NamedTuple):
    """Moments are seconds since 1970. `heard` is a driver's last write."""

    heard: float | None = None
    seconds_left: float | None = None
    notices: Mapping[str, float] = {}


def store_activity(
    connection: Connection,
    entry: StoredStudy,
    notices: Mapping[str, float],
    seconds_left: float | None = None,
) -> None:
    """Adds the notices, each with its moment, to those of earlier runs."""
    row = tables.studies.c.id == entry.id
    stored = connection.scalar(select(tables.studies.c.notices).where(row)) or {}
    new = {text[:_LONGEST_NOTICE].encode(errors="replace").decode(): at for text, at in notices.items()}
    latest = dict(sorted((stored | new).items(), key=lambda notice: notice[1])[-_MOST_NOTICES:])
    end = None if seconds_left is None else now(connection) + seconds_left
    changed = {} if latest == stored else {"notices": latest}
    connection.execute(update(tables.studies).where(row).values(expected_end=end, **changed))


def write_time(
    connection: Connection,
    entry: StoredStudy,
    time: TimeBudget | None,
    request: Mapping[str, Any] | None = None,
    *,
    out_of_time: bool = False,
) -> None:
    """Every driver writes these, so that they are always the latest run's. `auto`'s `request` outlasts it."""
    values: dict[str, Any] = {"time": time and asdict(time), "out_of_time": out_of_time}
    values |= {} if request is None else {"auto_request": request}
    connection.execute(update(tables.studies).where(tables.studies.c.uid == entry.uid).values(values))


def store_time(
    database: Database, entry: StoredStudy, time: TimeBudget | None, request: Mapping[str, Any] | None = None
) -> None:
    database.write(lambda connection: write_time(connection, entry, time, request))


def read_activity(database: Database, name: str | None = None) -> dict[str, Activity]:
    """By name, of one study or of all."""

    def read(connection: Connection) -> dict[str, Activity]:
        query = select(tables.studies, now(connection).label("now")).order_by(tables.studies.c.id)
        found = {}
        for row in connection.execute(query if name is None else query.where(tables.studies.c.name == name)):
            is_live = bool(live_holder(row))
            left = max(row.expected_end - row.now, 0) if is_live and row.expected_end else None
            found[row.name] = Activity(row.lease_renewed, left, row.notices or {})
        return found

    return database.read(read) if is_ready(database) else {}


def read_trial_times(database: Database, entry: StoredStudy, number: int) -> list[float | None]:
    """When a trial began and when it ended."""
    rows = tables.trials.c
    query = select(rows.datetime_start, rows.datetime_complete)
    query = query.where(rows.study_id == entry.optuna_id, rows.number == number)
    moments = database.read(lambda connection: connection.execute(query).one())
    return [moment.replace(tzinfo=UTC).timestamp() if moment else None for moment in moments]
