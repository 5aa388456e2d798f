"""Reads trials from the store as the runs that trackers are given."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import PurePath

from sqlalchemy import Connection, select

from ans_tune.jobs import Value
from ans_tune.records import Trial
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, select_trials
from ans_tune.trackers.tracker import Run, RunState

_STATES: dict[str, RunState] = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
# `pad_token` and the like are ordinary settings.
_SECRET_NAME = re.compile(r"password|secret|api.?key|(^|hf.|hub.|auth.|access.|api.)token$", re.IGNORECASE)


def read_numbers(database: Database, entry: StoredStudy) -> list[int]:
    rows = tables.trials.c
    query = select(rows.number).where(rows.study_id == entry.optuna_id).order_by(rows.number)
    return database.read(lambda connection: list(connection.scalars(query)))


def read_runs(
    database: Database, entry: StoredStudy, numbers: Collection[int], *, is_over: bool
) -> list[Run]:
    """Once the driver's work `is_over`, no trial is running, whatever the store says yet."""
    rows, space = tables.trials.c, entry.spec.search_space
    query = select(rows.number, rows.datetime_start, rows.datetime_complete)
    query = query.where(rows.study_id == entry.optuna_id, rows.number.in_(numbers))

    def read(connection: Connection) -> list[Run]:
        times = {number: (_seconds(start), _seconds(end)) for number, start, end in connection.execute(query)}
        return [
            Run(
                trial.number,
                "running" if trial.state == "RUNNING" and not is_over else _state_of(trial, entry),
                {name: _shown(name, value) for name, value in space.settings(trial.params).items()},
                trial.curve,
                *times[trial.number],
            )
            for trial in select_trials(connection, entry, None, numbers)
        ]

    return database.read(read)


def _state_of(trial: Trial, entry: StoredStudy) -> RunState:
    if trial.finished:
        return _STATES[trial.state]
    if entry.spec.promotes and trial.epochs in entry.spec.rungs:
        return "waiting at a rung"
    return "stopped" if trial.epochs else "waiting"


def _shown(name: str, value: Value) -> Value:
    if not isinstance(value, str):
        return value
    if _SECRET_NAME.search(name):
        return "***"
    if PurePath(value).is_absolute() and (last := PurePath(value).name):
        return f".../{last}"
    return re.sub(r"(?<=://)[^/]*@", "***@", value)


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=UTC).timestamp() if moment else None
