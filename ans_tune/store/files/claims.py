"""Files that are this store's to remove, once none of its rows uses them.

Other stores may keep their files in the same folders, so a file that merely looks unused is never removed.
"""

import json
import re
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, select

from ans_tune.store.database import insert_into
from ans_tune.store.tables import claims, queue, studies

_UPLOAD = re.compile(r"/uploads/([0-9a-f]{64})")


class Claim(NamedTuple):
    """Checkpoints are at a `place` under their study's uid. An upload's or a model's `place` is a server's id."""

    kind: Literal["checkpoints", "upload", "model"]
    place: str
    key: str
    study: str


def uploads_in(document: object) -> set[str]:
    """The digests of the uploads that a stored or a queued study names."""
    return set(_UPLOAD.findall(json.dumps(document)))


def store_claim(connection: Connection, claim: Claim) -> None:
    connection.execute(insert_into(connection, claims).values(claim._asdict()).on_conflict_do_nothing())


def drop_claim(connection: Connection, claim: Claim) -> None:
    rows = claims.c
    connection.execute(
        delete(claims).where(rows.kind == claim.kind, rows.place == claim.place, rows.key == claim.key)
    )


def unused_claims(connection: Connection) -> list[Claim]:
    stored = connection.execute(select(studies.c.uid, studies.c.spec)).all()
    queued = connection.execute(select(queue.c.id, queue.c.arguments)).all()
    used = {
        "checkpoints": {uid for uid, _ in stored},
        "model": {str(number) for number, _ in queued},
        "upload": uploads_in([document for _, document in (*stored, *queued)]),
    }
    found = map(Claim._make, connection.execute(select(claims).order_by(claims.c.study, claims.c.kind)))
    return [claim for claim in found if claim.key not in used[claim.kind]]
