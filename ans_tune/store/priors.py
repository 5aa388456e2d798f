"""A study's own copy of what it took from the studies that it started from. Those may since have gone."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert, select

from ans_tune.records import PriorStudy
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy
from ans_tune.store.tables import priors


def store_prior(connection: Connection, entry: StoredStudy, sources: Sequence[PriorStudy]) -> None:
    """Adds the sources that the study does not have yet."""
    stored = set(connection.scalars(select(priors.c.uid).where(priors.c.study == entry.id)))
    for source in (one for one in sources if one.uid not in stored):
        connection.execute(insert(priors).values(study=entry.id, **vars(source)))


def read_prior(database: Database, entry: StoredStudy) -> list[PriorStudy]:
    rows = priors.c
    query = select(rows.uid, rows.name, rows.settings, rows.standings).where(rows.study == entry.id)
    found = database.read(lambda connection: connection.execute(query).all())
    return [PriorStudy(*row) for row in found]
