"""The statements that store a study. Each may safely run twice."""

import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from optuna.distributions import distribution_to_json
from sqlalchemy import Connection, DateTime, Table, bindparam, func, insert, select, update

from ans_tune.jobs import EpochResult
from ans_tune.records import FillPlan, Trial
from ans_tune.search.confirmation import key_of
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.distributions import distributions_of
from ans_tune.spec.study import StudySpec
from ans_tune.store import tables
from ans_tune.store.database import insert_into
from ans_tune.store.reading import StoredStudy, require_stored, select_entry


def create_study(
    connection: Connection,
    spec: StudySpec,
    data: DataSummary,
    budget: int,
    artifacts: str | None,
    uid: str | None = None,
) -> StoredStudy:
    """The new study, or the one of that name which another driver has just made."""
    new = insert_into(connection, tables.optuna_studies).values(study_name=spec.name).on_conflict_do_nothing()
    # RETURNING would need SQLite 3.35, which several long-term Linux releases lack.
    if connection.execute(new.execution_options(preserve_rowcount=True)).rowcount:
        names = tables.optuna_studies.c
        study_id = connection.scalar(select(names.study_id).where(names.study_name == spec.name))
        uid = uid or uuid.uuid4().hex
        directions = ["MAXIMIZE" if sign < 0 else "MINIMIZE" for sign in spec.signs.values()]
        connection.execute(
            insert(tables.directions).values(study_id=study_id),
            [{"objective": index, "direction": direction} for index, direction in enumerate(directions)],
        )
        attributes = {"study:metric_names": spec.objectives, tables.UID_KEY: uid}
        connection.execute(
            insert(tables.study_attributes).values(study_id=study_id),
            [{"key": key, "value_json": json.dumps(value)} for key, value in attributes.items()],
        )
        row = {"uid": uid, "name": spec.name, "defaults": spec.search_space.fixed, "data": asdict(data)}
        connection.execute(insert(tables.studies).values(row | _changeable(spec, budget, artifacts)))
    entry = select_entry(connection, spec.name)
    assert entry
    return entry


def update_study(connection: Connection, entry: StoredStudy) -> None:
    changed = _changeable(entry.spec, entry.budget, entry.artifacts)
    connection.execute(update(tables.studies).where(tables.studies.c.id == entry.id).values(changed))


def suspend_trials(connection: Connection, entry: StoredStudy) -> None:
    """No driver runs them any more, so RUNNING trials are WAITING again."""
    rows = tables.trials.c
    running = update(tables.trials).where(rows.study_id == entry.optuna_id, rows.state == "RUNNING")
    connection.execute(running.values(state="WAITING"))


def store_trials(connection: Connection, entry: StoredStudy, trials: Sequence[Trial]) -> None:
    if not trials:
        return
    rows, numbers = tables.trials.c, [trial.number for trial in trials]
    known = select(rows.number, rows.trial_id).where(rows.study_id == entry.optuna_id)
    known = known.where(rows.number.between(min(numbers), max(numbers)))
    ids = dict(connection.execute(known).all())
    if new := [trial for trial in trials if trial.number not in ids]:
        waiting = insert(tables.trials).values(study_id=entry.optuna_id, state="WAITING")
        connection.execute(waiting, [{"number": number} for number in sorted(trial.number for trial in new)])
        ids = dict(connection.execute(known).all())
        _store_params(connection, entry.spec, {ids[trial.number]: trial for trial in new})
    _store_outcomes(connection, entry.spec, {ids[trial.number]: trial for trial in trials})


def store_epochs(connection: Connection, entry: StoredStudy, results: Iterable[EpochResult]) -> None:
    rows = {}
    for number, epoch, metrics in results:
        extras = {
            name: value for name, value in metrics.items() if name not in ("epoch", *tables.METRIC_COLUMNS)
        }
        scores = {name: metrics.get(name) for name in tables.METRIC_COLUMNS}
        rows[number, epoch] = {
            "study": entry.id,
            "trial": number,
            "epoch": epoch,
            "extras": extras or None,
        } | scores
    _upsert(connection, tables.epochs, ["study", "trial", "epoch"], list(rows.values()))


def store_rerun(connection: Connection, entry: StoredStudy, purpose: str, run: Trial) -> None:
    require_stored(connection, entry)
    failed = run.state == "FAIL"
    outcome = {"scores": {} if failed else run.metrics, "reason": (run.reason or "") if failed else None}
    row = {"study": entry.id, "purpose": purpose, "key": key_of(run.params), "settings": run.params}
    _upsert(connection, tables.reruns, ["study", "purpose", "key"], [row | outcome])


def store_fill_plan(connection: Connection, entry: StoredStudy, plan: FillPlan) -> None:
    """It replaces the same map with fewer seeds."""
    require_stored(connection, entry)
    maps = tables.fills.c
    last = connection.scalar(select(func.max(maps.position)).where(maps.study == entry.id)) or 0
    row = {"study": entry.id, "key": key_of(plan.held | {plan.x: "x", plan.y: "y"}), "position": last + 1}
    _upsert(connection, tables.fills, ["study", "key"], [row | {"plan": asdict(plan)}])


def _store_params(connection: Connection, spec: StudySpec, trials: dict[int, Trial]) -> None:
    distributions = distributions_of(spec.search_space)
    described = {name: distribution_to_json(distribution) for name, distribution in distributions.items()}
    rows = [
        {
            "trial_id": trial_id,
            "param_name": name,
            "param_value": distributions[name].to_internal_repr(value),
            "distribution_json": described[name],
        }
        for trial_id, trial in trials.items()
        for name, value in trial.params.items()
    ]
    _upsert(connection, tables.params, ["trial_id", "param_name"], rows)


def _store_outcomes(connection: Connection, spec: StudySpec, trials: dict[int, Trial]) -> None:
    rows, moment = tables.trials.c, datetime.now(UTC).replace(tzinfo=None)
    start = func.coalesce(rows.datetime_start, bindparam("start", type_=DateTime))
    connection.execute(
        update(tables.trials).where(rows.trial_id == bindparam("id")).values(datetime_start=start),
        [
            {
                "id": trial_id,
                "state": trial.state,
                "start": None if trial.state == "WAITING" else moment,
                "datetime_complete": moment if trial.finished else None,
            }
            for trial_id, trial in trials.items()
        ],
    )
    # Only COMPLETE trials get values, so that Optuna never compares scores of different epochs.
    values = [
        {"trial_id": trial_id, "objective": index, "value": trial.metrics[name], "value_type": "FINITE"}
        for trial_id, trial in trials.items()
        if trial.state == "COMPLETE"
        for index, name in enumerate(spec.objectives)
    ]
    _upsert(connection, tables.values, ["trial_id", "objective"], values)
    attributes = [
        {"trial_id": trial_id, "key": key, "value_json": json.dumps(value)}
        for trial_id, trial in trials.items()
        for key, value in (("epochs", trial.epochs), ("reason", trial.reason))
        if trial.finished and value is not None
    ]
    _upsert(connection, tables.trial_attributes, ["trial_id", "key"], attributes)
    # Optuna and its dashboard take a trial for infeasible if one of these is above 0.
    excesses = [
        {
            "trial_id": trial_id,
            "key": f"constraints:{name}",
            "value_json": json.dumps(min(bound.excess(trial.metrics.get(name)), 1e300)),
        }
        for trial_id, trial in trials.items()
        if trial.state == "COMPLETE"
        for name, bound in spec.constraints.items()
    ]
    prunings = [
        {"trial_id": trial_id, "key": tables.PRUNING_KEY, "value_json": json.dumps(asdict(trial.pruning))}
        for trial_id, trial in trials.items()
        if trial.pruning
    ]
    _upsert(connection, tables.trial_system_attributes, ["trial_id", "key"], excesses + prunings)


def _changeable(spec: StudySpec, budget: int, artifacts: str | None) -> dict[str, Any]:
    return {"spec": spec.to_store(), "budget": budget, "artifacts": artifacts}


def _upsert(connection: Connection, table: Table, key: list[str], rows: list[dict[str, Any]]) -> None:
    if rows:
        statement = insert_into(connection, table)
        replaced = {name: statement.excluded[name] for name in rows[0] if name not in key}
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=replaced), rows)
