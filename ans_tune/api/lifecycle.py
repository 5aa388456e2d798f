"""Renaming and deleting studies, and removing what they have left behind."""

from ans_tune.api.places import remote
from ans_tune.records import Status
from ans_tune.removal import Removal
from ans_tune.store.database import Database
from ans_tune.studies.lifecycle import clean_store, delete_study, rename_study


def rename(name: str, new: str, *, storage: str | None = None, server: str | None = None) -> Status:
    """Give a study another name. One that waits or runs must be stopped first."""
    if client := remote(server, storage):
        return client.rename(name, new)
    with Database(storage) as database:
        return rename_study(database, name, new)


def delete(name: str, *, storage: str | None = None, server: str | None = None) -> Removal:
    """Delete a study and its checkpoints for good, without asking. One that waits or runs is refused.

    A server also removes its model, and its upload unless another study uses that. Forks and exports stay.
    """
    if client := remote(server, storage):
        return client.delete(name)
    with Database(storage) as database:
        return delete_study(database, name)


def clean(*, dry_run: bool = False, storage: str | None = None, server: str | None = None) -> Removal:
    """Remove what a killed `delete` or driver has left behind, and the rest of studies that Optuna has deleted."""
    if client := remote(server, storage):
        return client.clean(dry_run=dry_run)
    with Database(storage) as database:
        return clean_store(database, dry_run=dry_run)
