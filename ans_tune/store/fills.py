"""Reads filled heatmaps. Their runs lie apart from the study's trials, and maps share them."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from ans_tune.records import Fill, FillPlan, Study, Trial
from ans_tune.search.confirmation import key_of
from ans_tune.search.filling import runs_of
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_study


def read_with_fills(database: Database, entry: StoredStudy, epochs: Collection[int] | None = None) -> Study:
    return replace(read_study(database, entry, epochs), fills=read_fills(database, entry))


def read_fills(database: Database, entry: StoredStudy) -> list[Fill]:
    """The one asked for last comes first."""
    maps, runs = tables.fills.c, tables.fill_runs.c
    plans = select(maps.plan).where(maps.study == entry.id).order_by(maps.position.desc(), maps.key)
    outcomes = select(runs.key, runs.scores, runs.reason).where(runs.study == entry.id)
    stored, rows = database.read(
        lambda connection: (connection.scalars(plans).all(), connection.execute(outcomes).all())
    )
    ended = {row.key: row for row in rows}

    def fill(plan: FillPlan) -> Fill:
        trials = [Trial(i, "WAITING", one) for i, one in enumerate(runs_of(plan, entry.spec.search_space))]
        for trial in trials:
            if row := ended.get(key_of(trial.params)):
                trial.state = "COMPLETE" if row.reason is None else "FAIL"
                trial.metrics, trial.reason = row.scores, row.reason
        return Fill(plan, trials)

    return [fill(FillPlan(**plan)) for plan in stored]
