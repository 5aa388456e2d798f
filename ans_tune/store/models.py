"""The facts of the model that `auto` last made of a study, for those who have only the store."""

from pathlib import Path

from sqlalchemy import Connection, delete, exists, insert, select

from ans_tune.catalog.costs import Costs
from ans_tune.model_facts import ModelFacts, StoredModel
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, require_stored
from ans_tune.store.tables import models, queue


def store_model(database: Database, entry: StoredStudy, facts: ModelFacts | None, folder: Path) -> None:
    """Replaces the facts of any earlier model. Only the folder's name is kept: a server's paths are its own."""

    def replace(connection: Connection) -> None:
        require_stored(connection, entry)
        connection.execute(delete(models).where(models.c.study == entry.id))
        if facts:
            name = folder.absolute().name.encode(errors="replace").decode()
            connection.execute(insert(models).values(study=entry.id, folder=name, facts=facts.model_dump()))

    database.write(replace)


def read_model(database: Database, entry: StoredStudy) -> StoredModel | None:
    served = exists().where(queue.c.name == entry.spec.name).label("served")
    query = select(models.c.facts, models.c.folder, served).where(models.c.study == entry.id)
    row = database.read(lambda connection: connection.execute(query).first())
    return (
        StoredModel(ModelFacts.model_validate(row.facts), None if row.served else row.folder) if row else None
    )


def read_costs(database: Database, entry: StoredStudy) -> Costs | None:
    """Those that `auto` was last given for the study, which hold for every later model of it."""
    if asked := (entry.auto_request or {}).get("cost"):
        return Costs.read(asked)
    earlier = read_model(database, entry)
    return earlier.facts.assessment.costs if earlier else None
