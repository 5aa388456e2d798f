"""Removes uploads and models from the server's folder."""

from ans_tune.errors import AnsTuneError
from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.store.files.claims import Claim


def remove_claimed(server_folder: ServerFolder, claim: Claim, dry_run: bool) -> list[int] | None:
    """The sizes of the files, or None if they are another server's."""
    if claim.place != server_folder.id:
        return None
    folder = (
        server_folder.uploads / claim.key
        if claim.kind == "upload"
        else server_folder.model_of(int(claim.key))
    )
    try:
        sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
        if folder.exists() and not dry_run:
            # Moved away whole, since a later submission would take what a kill left of an upload for all of it.
            with server_folder.scratch() as scratch:
                folder.rename(scratch / "removed")
    except OSError as error:
        raise AnsTuneError(
            f"The {claim.kind} of '{claim.study}' cannot be removed: {error.strerror}."
        ) from None
    return sizes
