"""Reads studies and trials. Each study is read in one transaction, so its parts agree."""

import functools
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, and_, func, or_, select

from ans_tune.catalog.families import is_network
from ans_tune.errors import InputError, UnknownStudyError, suggest
from ans_tune.jobs import Metrics, Params, Value
from ans_tune.records import Pruning, State, Study, TimeBudget, Trial, summary_from
from ans_tune.search.confirmation import key_of
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.space import Range
from ans_tune.spec.study import StudySpec
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.files.relocation import locate
from ans_tune.store.lease import live_holder, now
from ans_tune.store.schema import is_ready

NO_STUDY_YET = "Start one with `ans-tune run`, or name its store with --storage."


@dataclass(frozen=True)
class StoredStudy:
    """A study without its trials. `artifacts` is None where checkpoints lie beside the SQLite file.

    It is `abandoned` if its last driver died, or fell silent, while it held the lease.
    """

    id: int
    optuna_id: int
    uid: str
    spec: StudySpec
    budget: int
    data: DataSummary
    artifacts: str | None
    driver: str | None
    abandoned: bool = False
    time: TimeBudget | None = None
    auto_request: dict[str, Any] | None = None
    out_of_time: bool = False


def study_names(database: Database) -> list[str]:
    return [row.name for row in database.read(_study_rows)] if is_ready(database) else []


def find_entry(database: Database, name: str) -> StoredStudy | None:
    """The study of this name, if there is one. A study of another Optuna program under it is an error."""
    entry = database.read(lambda connection: select_entry(connection, name)) if is_ready(database) else None
    return entry and located(entry, database)


def located(entry: StoredStudy, database: Database) -> StoredStudy:
    """The study with the paths at which its files lie now."""
    spec, artifacts = locate(entry.spec, entry.artifacts, entry.uid, database.file)
    return replace(entry, spec=spec, artifacts=artifacts)


def get_entry(database: Database, name: str) -> StoredStudy:
    if entry := find_entry(database, name):
        return entry
    names = study_names(database)
    hint = suggest(name, names) if names else NO_STUDY_YET
    raise UnknownStudyError(f"There is no study named '{name}' in {database.label}. {hint}")


def select_entry(connection: Connection, name: str) -> StoredStudy | None:
    for row in _study_rows(connection, tables.studies.c.name == name):
        data = summary_from(row.data)
        spec = StudySpec.model_validate(row.spec | {"defaults": row.defaults, "task": data.task})
        driver = str(holder) if (holder := live_holder(row)) else None
        abandoned = bool(row.lease_token) and not driver
        time = row.time and TimeBudget(**row.time)
        return StoredStudy(
            *(row.id, row.study_id, row.uid, spec, row.budget, data, row.artifacts, driver, abandoned),
            time=time,
            auto_request=row.auto_request,
            out_of_time=bool(row.out_of_time),
        )
    if connection.scalar(select(tables.optuna_studies).where(tables.optuna_studies.c.study_name == name)):
        raise InputError(f"'{name}' is an Optuna study that ans-tune did not make. Choose another name.")
    return None


def require_stored(connection: Connection, entry: StoredStudy) -> None:
    """For a writer that holds no lease. SQLite gives a deleted study's id to the next one."""
    if not connection.scalar(select(tables.studies.c.id).where(tables.studies.c.uid == entry.uid)):
        raise InputError(f"The study '{entry.spec.name}' has been deleted meanwhile.")


def read_study(database: Database, entry: StoredStudy, epochs: Collection[int] | None = None) -> Study:
    """The study with its trials. `epochs` cuts ended trials' curves to those entries; if empty, all curves."""
    trials = database.read(lambda connection: select_trials(connection, entry, epochs))
    for trial in trials:
        if entry.abandoned and trial.state == "RUNNING":  # Its driver did not live to say otherwise.
            trial.state = "WAITING"
    return Study(
        *(entry.spec, entry.budget, entry.data, trials, entry.driver),
        time=entry.time,
        lost=entry.abandoned,
        out_of_time=entry.out_of_time,
    )


def read_reruns(database: Database, entry: StoredStudy, purpose: str) -> dict[str, Trial]:
    """The runs that have ended, each with all the settings that it used, by the `key_of` those."""
    rows, space = tables.reruns.c, entry.spec.search_space
    query = select(tables.reruns).where(rows.study == entry.id, rows.purpose == purpose).order_by(rows.key)
    runs = {}
    for number, row in enumerate(database.read(lambda connection: connection.execute(query).all())):
        state: State = "COMPLETE" if row.reason is None else "FAIL"
        run = Trial(number, state, space.settings(row.settings), metrics=row.scores, reason=row.reason)
        runs[key_of(run.params)] = run
    return runs


def read_confirmations(database: Database, entry: StoredStudy) -> list[tuple[Params, Metrics]]:
    return [(run.params, run.metrics) for run in read_reruns(database, entry, "confirm").values()]


def read_curve(database: Database, entry: StoredStudy, number: int) -> list[Metrics]:
    query = _epochs_of(entry).where(tables.epochs.c.trial == number).order_by(tables.epochs.c.epoch)
    return database.read(lambda connection: [_curve_entry(row) for row in connection.execute(query)])


def _epochs_of(entry: StoredStudy) -> Select[Any]:
    table = tables.epochs.c
    query = select(table.trial, table.extras, table.epoch, *(table[name] for name in tables.METRIC_COLUMNS))
    return query.where(table.study == entry.id)


def _study_rows(connection: Connection, *conditions: ColumnElement[bool]) -> list[Row[Any]]:
    """Ours are the Optuna studies that carry our uid. One that Optuna has deleted is gone for us too."""
    ours, optunas, attributes = tables.studies, tables.optuna_studies, tables.study_attributes
    query = (
        select(ours, optunas.c.study_id, now(connection).label("now"))
        .join(optunas, optunas.c.study_name == ours.c.name)
        .join(
            attributes, and_(attributes.c.study_id == optunas.c.study_id, attributes.c.key == tables.UID_KEY)
        )
        .where(attributes.c.value_json == '"' + ours.c.uid + '"', *conditions)
    )
    return list(connection.execute(query.order_by(ours.c.id)))


def select_trials(
    connection: Connection,
    entry: StoredStudy,
    epochs: Collection[int] | None,
    numbers: Collection[int] | None = None,
) -> list[Trial]:
    """All of them, or those with these `numbers`."""
    rows, params, attributes = tables.trials.c, tables.params.c, tables.trial_attributes.c
    in_study = rows.study_id == entry.optuna_id
    if numbers is not None:
        in_study &= rows.number.in_(numbers)
    found = connection.execute(select(rows.number, rows.state).where(in_study).order_by(rows.number))
    trials = {number: Trial(number, state, {}) for number, state in found}

    query = select(rows.number, params.param_name, params.param_value, params.distribution_json)
    query = query.where(in_study, params.trial_id == rows.trial_id).order_by(params.param_id)
    dimensions = entry.spec.search_space.dimensions
    for number, name, stored, distribution in connection.execute(query):
        trials[number].params[name] = _value(stored, distribution, dimensions.get(name))
    reasons = select(rows.number, attributes.value_json).where(attributes.key == "reason")
    for number, reason in connection.execute(reasons.where(in_study, attributes.trial_id == rows.trial_id)):
        trials[number].reason = str(json.loads(reason))
    marks = tables.trial_system_attributes.c
    prunings = select(rows.number, marks.value_json).where(marks.key == tables.PRUNING_KEY)
    prunings = prunings.where(in_study, marks.trial_id == rows.trial_id, rows.state == "PRUNED")
    for number, pruning in connection.execute(prunings):
        trials[number].pruning = Pruning(**json.loads(pruning))

    _read_curves(connection, entry, trials, epochs, numbers)
    for trial in trials.values():
        if trial.state == "COMPLETE" and trial.epochs < (
            entry.spec.least_epochs if is_network(trial.params) else 1
        ):
            trial.state, trial.reason = "FAIL", "marked complete by another program"
    return list(trials.values())


def _read_curves(
    connection: Connection,
    entry: StoredStudy,
    trials: dict[int, Trial],
    epochs: Collection[int] | None,
    numbers: Collection[int] | None,
) -> None:
    table, rows = tables.epochs.c, tables.trials.c
    query = _epochs_of(entry) if numbers is None else _epochs_of(entry).where(table.trial.in_(numbers))
    if epochs is not None:
        last = select(table.trial, func.max(table.epoch).label("epoch")).where(table.study == entry.id)
        last = last.group_by(table.trial)
        ends = last.subquery()
        for row in connection.execute(query.where(table.trial == ends.c.trial, table.epoch == ends.c.epoch)):
            _set_last(trials[row.trial], _curve_entry(row))
        if not epochs:
            return
        states = ["WAITING", "RUNNING", *["PRUNED"] * entry.spec.promotes]
        may_go_on = select(rows.number).where(rows.study_id == entry.optuna_id, rows.state.in_(states))
        query = query.where(or_(table.epoch.in_(epochs), table.trial.in_(may_go_on)))
    for row in connection.execute(query.order_by(table.trial, table.epoch)):
        trials[row.trial].curve.append(_curve_entry(row))
    for trial in trials.values():
        if epochs is None and trial.curve:
            _set_last(trial, trial.curve[-1])


def _set_last(trial: Trial, entry: Metrics) -> None:
    trial.metrics = dict(entry)
    trial.epochs = trial.metrics.pop("epoch")


def _curve_entry(row: Sequence[Any]) -> Metrics:
    _, extras, epoch, *scores = row
    named = zip(tables.METRIC_COLUMNS, scores, strict=True)
    return {"epoch": epoch, **{name: score for name, score in named if score is not None}, **(extras or {})}


def _value(stored: float, distribution: str, dimension: object) -> Value:
    if choices := _choices(distribution):
        return choices[int(stored)]
    return int(stored) if isinstance(dimension, Range) and dimension.is_integer else stored


@functools.lru_cache(maxsize=1024)
def _choices(distribution: str) -> list[Value] | None:
    return json.loads(distribution)["attributes"].get("choices")
