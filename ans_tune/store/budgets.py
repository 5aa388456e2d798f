"""A running study's total, where that changes by itself."""

from sqlalchemy import Connection, update

from ans_tune.store import tables
from ans_tune.store.reading import StoredStudy


def store_budget(connection: Connection, entry: StoredStudy, budget: int) -> None:
    connection.execute(update(tables.studies).where(tables.studies.c.uid == entry.uid).values(budget=budget))
