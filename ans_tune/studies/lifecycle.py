"""`rename`, `delete` and `clean`. Rows go first, all at once, and files after them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sqlalchemy import Connection

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.records import Status
from ans_tune.removal import Removal, Removed
from ans_tune.sources.cache import cache_folder
from ans_tune.sources.in_memory import is_saved_copy
from ans_tune.spec.study import valid_name
from ans_tune.store import lifecycle, queue
from ans_tune.store.database import Database
from ans_tune.store.files import cached_data
from ans_tune.store.files.artifacts import Artifacts, read_receipts
from ans_tune.store.files.claims import Claim, drop_claim, unused_claims
from ans_tune.store.reading import StoredStudy, find_entry, get_entry, study_names
from ans_tune.store.schema import is_ready
from ans_tune.studies.status import read_status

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
    if name in queue.read_queue(database, name):
        queue.check_name(new)
    if new != name:
        database.write(lambda connection: lifecycle.rename_rows(connection, name, entry, new))
    return read_status(database, new)


def delete_study(database: Database, name: str, server_files: ServerFiles | None = None) -> Removal:
    entry = _entry_if_begun(database, name)
    left = database.write(lambda connection: lifecycle.delete_rows(connection, name, entry))
    keys = {(claim.kind, claim.key) for claim in left}
    unused = [claim for claim in database.read(unused_claims) if (claim.kind, claim.key) in keys]
    path = Path(entry.spec.data.path or "") if entry else Path()
    # The cache may have been elsewhere when the study began.
    caches = {cache_folder(), *([path.parent.parent] if is_saved_copy(path) else [])}
    removal = _remove_files(database, unused, server_files, caches, Removal([name], [], []))
    if is_saved_copy(path) and path.exists():
        removal.notes.append(f"The saved copy of its data, {path}, stays: another study may use it.")
    return removal


def clean_store(database: Database, server_files: ServerFiles | None = None, *, dry_run: bool) -> Removal:
    sizes = list(cached_data.remove_unused(dry_run=dry_run))
    removed = [Removed("", "cached data", len(sizes), sum(sizes))] if sizes else []
    if not is_ready(database):
        return Removal([], removed, [], dry_run)
    orphans = database.read(lifecycle.orphans) if dry_run else database.write(lifecycle.delete_orphans)
    unused = database.read(unused_claims)
    if dry_run:
        unused += [Claim("checkpoints", row.artifacts or "", row.uid, row.name) for row in orphans]
    removal = Removal(
        [row.name for row in orphans], [*removed, *_remove_strays(database, dry_run)], [], dry_run
    )
    return _remove_files(database, unused, server_files, {cache_folder()}, removal)


def _entry_if_begun(database: Database, name: str) -> StoredStudy | None:
    is_queued = name in queue.read_queue(database, name)
    return find_entry(database, name) if is_queued else get_entry(database, name)


def _remove_files(
    database: Database,
    claims: Iterable[Claim],
    server_files: ServerFiles | None,
    caches: set[Path],
    removal: Removal,
) -> Removal:
    """Adds to `removal`. A claim is dropped only once its files have gone, or have proved to be another store's."""
    dry_run = removal.dry_run

    def add(claim: Claim, kind: str, sizes: list[int]) -> None:
        if sizes:
            removal.removed.append(Removed(claim.study, kind, len(sizes), sum(sizes)))

    def settle(claim: Claim) -> None:
        if claim.kind == "checkpoints":
            add(claim, "cached data", list(cached_data.release(database, claim.key, caches, dry_run=dry_run)))
            artifacts = Artifacts(claim.place or None, database, claim.key)
            if owner := artifacts.other_owner:
                removal.notes.append(_why_kept(claim.study, artifacts.folder, owner.label))
            add(claim, claim.kind, artifacts.remove_all(dry_run=dry_run))
        else:
            if (sizes := server_files(claim, dry_run) if server_files else None) is None:
                raise AnsTuneError(_ON_A_SERVER)
            add(claim, claim.kind, sizes)
        if not dry_run:
            database.write(lambda connection: drop_claim(connection, claim))

    for claim in claims:
        try:
            settle(claim)
        except AnsTuneError as error:
            if str(error) not in removal.notes:
                removal.notes.append(str(error))
    return removal


def _why_kept(study: str, folder: str, owner: str | None) -> str:
    if owner:
        return f"The files of '{study}' stay: they belong to the store {owner}."
    return (
        f"The checkpoints of '{study}' stay, since nothing shows that they are this store's and not a copy's. If no "
        f"other store has this study, remove {folder}."
    )


def _remove_strays(database: Database, dry_run: bool) -> Iterator[Removed]:
    """Checkpoints that a killed driver had not yet recorded, or not yet removed."""
    for entry in filter(None, (find_entry(database, name) for name in study_names(database))):
        if sizes := _remove_strays_of(database, entry, dry_run):
            yield Removed(entry.spec.name, "stray checkpoints", len(sizes), sum(sizes))


def _remove_strays_of(database: Database, entry: StoredStudy, dry_run: bool) -> list[int]:
    try:
        artifacts = Artifacts(entry.artifacts, database, entry.uid)
        if artifacts.other_owner:
            return []
    except AnsTuneError:  # Such as a cloud store whose package this machine lacks.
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
