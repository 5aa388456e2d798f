"""Renaming, deleting and cleaning. Each command is a call into the function of the same name."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import ans_tune
from ans_tune.cli.options import Name, Server, Storage, option
from ans_tune.errors import AnsTuneError

if TYPE_CHECKING:
    from ans_tune.removal import Removal


def rename(
    name: Name,
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Give a study another name."""
    ans_tune.rename(name, new, storage=storage, server=server)
    print(f"Renamed '{name}' to '{new}'.")


def delete(
    name: Name,
    yes: Annotated[bool, option("--yes", "-y", help="Do not ask.")] = False,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Delete a study, with its checkpoints, for good."""
    if not yes:
        _ask(name, storage, server)
    _show(ans_tune.delete(name, storage=storage, server=server))


def clean(
    dry_run: Annotated[bool, option("--dry-run", help="Only list what would be removed.")] = False,
    storage: Storage = None,
    server: Server = None,
) -> None:
    """Remove the files and rows that no study uses any more."""
    removal = ans_tune.clean(dry_run=dry_run, storage=storage, server=server)
    if not (removal.studies or removal.removed):
        print("There is nothing to remove.")
    _show(removal)


def _ask(name: str, storage: str | None, server: str | None) -> None:
    from ans_tune.store.lifecycle import busy_error

    status = ans_tune.status(name, storage=storage, server=server)
    if status.state in ("waiting", "running"):
        raise busy_error(name, status.state)
    question = (
        f"Delete '{name}', with its {sum(status.counts.values()):,} trials and their checkpoints, for good?"
    )
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise AnsTuneError("Nothing was deleted. --yes deletes without asking.")


def _show(removal: "Removal") -> None:
    for name in removal.studies:
        print(f"{'Would delete' if removal.dry_run else 'Deleted'} the study '{name}'.")
    for one in removal.removed:
        size = f"{one.files:,} file{'s' * (one.files != 1)}, {one.size / 1e6:,.2f} MB"
        study = f"'{one.study}'" if one.study else "no study"
        print(f"{'Would remove' if removal.dry_run else 'Removed'} the {one.kind} of {study}: {size}.")
    for note in removal.notes:
        print(f"note: {note}", file=sys.stderr)
