"""What the verdict of `confirm` rests on, and the verdict as it stands now."""

from sqlalchemy import Connection, select, update

from ans_tune.records import Confirmation, Study
from ans_tune.search.confirmation import Basis, Entrant, recall
from ans_tune.store.database import Database
from ans_tune.store.reading import StoredStudy, read_confirmations
from ans_tune.store.tables import studies


def write_basis(connection: Connection, entry: StoredStudy, basis: Basis | None) -> None:
    stored = basis and {
        "finalists": [one._asdict() for one in basis.finalists],
        "baseline": basis.baseline._asdict(),
        "seeds": basis.seeds,
    }
    connection.execute(update(studies).where(studies.c.uid == entry.uid).values(confirmed=stored))


def read_confirmation(database: Database, entry: StoredStudy, study: Study) -> Confirmation | None:
    query = select(studies.c.confirmed).where(studies.c.uid == entry.uid)
    stored = database.read(lambda connection: connection.scalar(query))
    basis = stored and Basis(
        [Entrant(**one) for one in stored["finalists"]], Entrant(**stored["baseline"]), stored["seeds"]
    )
    return recall(study, read_confirmations(database, entry), basis)
