"""Reads filled heatmaps. Their runs lie apart from the study's trials, and maps share them."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from ans_tune.jobs import Params
from ans_tune.records import Fill, FillPlan, Study, Trial
from ans_tune.search.confirmation import key_of
from ans_tune.search.filling import runs_of
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_reruns, read_study


def read_with_fills(database: Database, entry: StoredStudy, epochs: Collection[int] | None = None) -> Study:
    return replace(read_study(database, entry, epochs), fills=read_fills(database, entry))


def read_fills(database: Database, entry: StoredStudy) -> list[Fill]:
    """The one asked for last comes first."""
    maps, space = tables.fills.c, entry.spec.search_space
    query = select(maps.plan).where(maps.study == entry.id).order_by(maps.position.desc(), maps.key)
    plans = [FillPlan(**plan) for plan in database.read(lambda connection: connection.scalars(query).all())]
    ended = read_reruns(database, entry, "fill") if plans else {}

    def run(number: int, params: Params) -> Trial:
        stored = ended.get(key_of(space.settings(params)))
        return replace(stored, number=number, params=params) if stored else Trial(number, "WAITING", params)

    return [Fill(plan, [run(*one) for one in enumerate(runs_of(plan, space))]) for plan in plans]
