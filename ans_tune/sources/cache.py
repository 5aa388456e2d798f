"""Where downloaded data sets are kept, and what is saved of users' own data.

Such a file is private, and lasts while it has users. Those are files in the folder NAME.users beside it: one for each
study in any store, and one for each process that may yet make a study of it.
"""

import atexit
import contextlib
import os
import shutil
import socket
from pathlib import Path

import psutil

from ans_tune.output_files import locked_folder

_USERS, _UNKNOWN_USERS = ".users", "unknown"
_removed_at_exit: set[Path] = set()
derived_here: set[Path] = set()
"""The files of what this process has worked out from users' data, such as an encoder's features."""


def cache_folder() -> Path:
    return Path(os.environ.get("ANS_TUNE_DATA") or "~/.cache/ans-tune/data").expanduser()


def reserve(path: Path, *, is_only_copy: bool = False) -> None:
    """Make the file's folder private, and keep the file until a study uses it or this process ends.

    What `is_only_copy` cannot be made again, and serves nothing but studies.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    with locked_folder(path.parent):
        users = users_of(path)
        was_unrecorded = path.exists() and not users.exists()
        users.mkdir(exist_ok=True)
        if was_unrecorded and is_only_copy:  # An earlier release saved it, for studies that may be anywhere.
            (users / _UNKNOWN_USERS).touch()
        (users / _process(os.getpid())).touch()
    (_removed_at_exit if is_only_copy else derived_here).add(path.absolute())


def users_of(path: Path) -> Path:
    return path.with_name(path.name + _USERS)


def add_user(path: Path, name: str, record: str) -> None:
    """It takes the place of this process. Any file that was not reserved is passed over."""
    if users_of(path).is_dir():
        with locked_folder(path.parent):
            (users_of(path) / name).write_text(record)
            (users_of(path) / _process(os.getpid())).unlink(missing_ok=True)


def reserved_files(cache: Path) -> list[Path]:
    return sorted(users.with_suffix("") for users in cache.glob(f"*/*{_USERS}"))


def remove_if_unused(path: Path, *, leaving: list[Path], dry_run: bool = False) -> int | None:
    """Strikes out the users that are `leaving`. Returns the file's size if it went with them."""
    with locked_folder(path.parent):
        is_used = any(user not in leaving and _counts(user.name) for user in users_of(path).iterdir())
        size = None if is_used or not path.exists() else path.stat().st_size
        if not dry_run:
            for user in leaving:
                user.unlink(missing_ok=True)
            if not is_used:
                path.unlink(missing_ok=True)
                shutil.rmtree(users_of(path))
        return size


def _process(pid: int | str) -> str:
    return f"process-{socket.gethostname()}-{pid}"


def _counts(user: str) -> bool:
    """Neither this process does, which asks for the removal, nor one that has died."""
    pid = user.rpartition("-")[2]
    return user != _process(pid) or (int(pid) != os.getpid() and psutil.pid_exists(int(pid)))


@atexit.register
def _remove_those_of_no_study() -> None:
    """Such as the data of a `check`, or of a study that was refused or sent to a server."""
    for path in _removed_at_exit:
        with contextlib.suppress(OSError):
            remove_if_unused(path, leaving=[users_of(path) / _process(os.getpid())])
