"""The settings that users have enqueued. Anyone may add one; the study's driver makes a trial of it."""

from sqlalchemy import Connection, bindparam, func, insert, select, update

from ans_tune.jobs import Params
from ans_tune.records import Request
from ans_tune.store import tables
from ans_tune.store.activity import write_time
from ans_tune.store.reading import StoredStudy

_rows = tables.requests.c


def read_requests(connection: Connection, entry: StoredStudy) -> list[Request]:
    query = select(_rows.id, _rows.params, _rows.trial).where(_rows.study == entry.id).order_by(_rows.id)
    return [Request(*row) for row in connection.execute(query)]


def add_request(connection: Connection, entry: StoredStudy, params: Params) -> None:
    """Asking twice adds it once."""
    study = tables.studies.c
    connection.execute(select(study.id).where(study.id == entry.id).with_for_update())
    if all(request.params != params for request in read_requests(connection, entry)):
        connection.execute(insert(tables.requests).values(study=entry.id, params=params))
        write_time(connection, entry, None)  # An `auto` that had finished now has a trial to go on with.
    make_room(connection, entry)


def store_answers(connection: Connection, answers: dict[int, int]) -> None:
    """By each request's id, the number of its trial."""
    if answers:
        statement = update(tables.requests).where(_rows.id == bindparam("request"))
        connection.execute(statement, [{"request": key, "trial": number} for key, number in answers.items()])


def make_room(connection: Connection, entry: StoredStudy) -> None:
    """Raise the study's total, if its trials and the open requests need more."""
    drawn = select(func.count()).where(tables.trials.c.study_id == entry.optuna_id)
    unanswered = select(func.count()).where(_rows.study == entry.id, _rows.trial.is_(None))
    needed, study = drawn.scalar_subquery() + unanswered.scalar_subquery(), tables.studies.c
    connection.execute(
        update(tables.studies).where(study.id == entry.id, study.budget < needed).values(budget=needed)
    )
