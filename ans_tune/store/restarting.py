"""Stores that the user's code has changed, and takes back what the earlier code had begun."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from sqlalchemy import Connection, bindparam, delete, select, update

from ans_tune.jobs import Params
from ans_tune.sources.dataset import DataSummary
from ans_tune.store import tables
from ans_tune.store.files.artifacts import store_receipts
from ans_tune.store.reading import StoredStudy
from ans_tune.store.verdicts import write_basis


def store_summary(connection: Connection, entry: StoredStudy, data: DataSummary) -> None:
    connection.execute(
        update(tables.studies).where(tables.studies.c.id == entry.id).values(data=asdict(data))
    )


def restart_trials(connection: Connection, entry: StoredStudy, numbers: Sequence[int]) -> None:
    """They keep their settings, and wait as if just drawn. The next driver removes their checkpoints' files."""
    if not numbers:
        return
    trials, epochs, attributes = tables.trials.c, tables.epochs.c, tables.trial_attributes.c
    is_it = (trials.study_id == entry.optuna_id) & (trials.number == bindparam("restarted"))
    for statement in (
        delete(tables.epochs).where(epochs.study == entry.id, epochs.trial == bindparam("restarted")),
        delete(tables.trial_attributes).where(
            (attributes.key == "epochs") | (attributes.key == "reason"),
            attributes.trial_id.in_(select(trials.trial_id).where(is_it)),
        ),
        update(tables.trials)
        .where(is_it)
        .values(state="WAITING", datetime_start=None, datetime_complete=None),
    ):
        connection.execute(statement, [{"restarted": number} for number in numbers])
    store_receipts(connection, entry.id, {number: [] for number in numbers})


def drop_retrainings(connection: Connection, entry: StoredStudy, is_stale: Callable[[Params], bool]) -> None:
    rows = tables.reruns.c
    for run in connection.execute(select(rows.key, rows.settings).where(rows.study == entry.id)).all():
        if is_stale(run.settings):
            connection.execute(delete(tables.reruns).where(rows.study == entry.id, rows.key == run.key))
            write_basis(connection, entry, None)
