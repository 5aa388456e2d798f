"""Writing a file so that a failure, such as a full disk, leaves the earlier one whole, and locking a folder."""

import contextlib
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from ans_tune.errors import InputError


@contextlib.contextmanager
def written_aside(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path with the same suffix to write to, which takes the place of `path` if the block ends well."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise InputError(
            f"Cannot write {path}: there is no folder {path.parent}. Make it, or give another path."
        )
    # A link stays, and what it leads to is replaced.
    target = Path(os.path.realpath(path))
    aside = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device has no contents to keep, and must stay what it is.
            yield path
            return
        aside.touch()
        if target.exists():
            shutil.copymode(target, aside)
        yield aside
        with aside.open("rb") as written:
            os.fsync(written.fileno())
        aside.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Give another path.") from error
    finally:
        with contextlib.suppress(OSError):
            aside.unlink()


@contextlib.contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Waits for any other process that holds the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Not every network file system locks a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
