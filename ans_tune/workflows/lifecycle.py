"""`rename`, `delete` and `clean`. Rows go first, all at once, and files after them."""

from collections.abc import Callable, Iterable, Iterator

from sqlalchemy import Connection

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.ledger import lifecycle, queue
from ans_tune.ledger.artifacts import Artifacts, read_receipts
from ans_tune.ledger.claims import Claim, drop_claim, unused_claims
from ans_tune.ledger.database import Database
from ans_tune.ledger.reading import Entry, find_entry, get_entry, study_names
from ans_tune.ledger.schema import is_ready
from ans_tune.records import Status
from ans_tune.removal import Removal, Removed
from ans_tune.spec.study import valid_name
from ans_tune.workflows.status import read_status

ServerFiles = Callable[[Claim, bool], list[int] | None]
"""Removes an upload or a model, unless told that it is a dry run. Gives the files' sizes; None for another's."""

_ON_A_SERVER = (
    "An upload or a model may be left in a server's folder. `ans-tune clean --server URL` removes it."
)


def rename_study(database: Database, name: str, new: str) -> Status:
    try:
        valid_name(new)
    except ValueError as error:
        raise InputError(f"{new!r:.60} cannot be the new name: {error}") from None
    entry = _entry_if_begun(database, name)
    if name in queue.read_tickets(database, name):
        queue.check_name(new)
    if new != name:
        database.write(lambda connection: lifecycle.rename_rows(connection, name, entry, new))
    return read_status(database, new)


def delete_study(database: Database, name: str, server_files: ServerFiles | None = None) -> Removal:
    entry = _entry_if_begun(database, name)
    left = database.write(lambda connection: lifecycle.delete_rows(connection, name, entry))
    keys = {(claim.kind, claim.key) for claim in left}
    unused = [claim for claim in database.read(unused_claims) if (claim.kind, claim.key) in keys]
    return _remove_files(database, unused, server_files, Removal([name], [], []))


def clean_store(database: Database, server_files: ServerFiles | None = None, *, dry_run: bool) -> Removal:
    if not is_ready(database):
        return Removal([], [], [], dry_run)
    orphans = database.read(lifecycle.orphans) if dry_run else database.write(lifecycle.delete_orphans)
    unused = database.read(unused_claims)
    if dry_run:
        unused += [Claim("checkpoints", row.artifacts or "", row.uid, row.name) for row in orphans]
    removal = Removal([row.name for row in orphans], list(_remove_strays(database, dry_run)), [], dry_run)
    return _remove_files(database, unused, server_files, removal)


def _entry_if_begun(database: Database, name: str) -> Entry | None:
    is_queued = name in queue.read_tickets(database, name)
    return find_entry(database, name) if is_queued else get_entry(database, name)


def _remove_files(
    database: Database, claims: Iterable[Claim], server_files: ServerFiles | None, removal: Removal
) -> Removal:
    """Adds to `removal`. A claim is dropped only once its files have gone."""

    def settle(claim: Claim) -> None:
        if claim.kind == "checkpoints":
            artifacts = Artifacts(claim.place or None, database, claim.key)
            sizes: list[int] | None = artifacts.remove_all(dry_run=removal.dry_run)
        else:
            sizes = server_files(claim, removal.dry_run) if server_files else None
        if sizes is None:
            raise AnsTuneError(_ON_A_SERVER)
        if sizes:
            removal.removed.append(Removed(claim.study, claim.kind, len(sizes), sum(sizes)))
        if not removal.dry_run:
            database.write(lambda connection: drop_claim(connection, claim))

    for claim in claims:
        try:
            settle(claim)
        except AnsTuneError as error:
            if str(error) not in removal.notes:
                removal.notes.append(str(error))
    return removal


def _remove_strays(database: Database, dry_run: bool) -> Iterator[Removed]:
    """Checkpoints that a killed driver had not yet recorded, or not yet removed."""
    for entry in filter(None, (find_entry(database, name) for name in study_names(database))):
        if sizes := _remove_strays_of(database, entry, dry_run):
            yield Removed(entry.spec.name, "stray checkpoints", len(sizes), sum(sizes))


def _remove_strays_of(database: Database, entry: Entry, dry_run: bool) -> list[int]:
    try:
        artifacts = Artifacts(entry.artifacts, database, entry.uid)
    except InputError:  # Such as a cloud store whose package this machine lacks.
        return []
    present = artifacts.checkpoint_sizes()

    def strays(connection: Connection) -> set[str]:
        receipts = read_receipts(connection, entry.id).values()
        return present.keys() - {receipt.file_name for own in receipts for receipt in own}

    def remove(connection: Connection) -> set[str]:
        names = strays(connection) if lifecycle.is_idle(connection, entry) else set()
        artifacts.remove(names)
        return names

    if entry.driver or not (names := database.read(strays)):
        return []
    return [present[name] for name in (names if dry_run else database.write(remove) - artifacts.file_names())]
