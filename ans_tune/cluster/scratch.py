"""Temporary folders that go when their driver ends, even if it is killed."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.secret_variables import without_secrets

# A socket's path has at most 103 bytes on macOS, and Ray's own folder in ours adds up to 68.
_LONGEST_PATH = 35
_SHORT_ROOT = Path("/tmp")
_LEAST_FREE_BYTES = 2**21


@dataclass(frozen=True)
class Scratch:
    """`path` is short enough for Ray's sockets. It is a link if the folder's own path is not."""

    path: Path
    _janitor: IO[bytes]

    def end_with_it(self, pids: Iterable[int]) -> None:
        """These processes and their children are killed before the folder is removed."""
        self._janitor.write("".join(f"{pid}\n" for pid in pids).encode())

    def check_room(self) -> None:
        """Ray has no clear error for a full folder, and trials would be blamed for it."""
        _check_room(self.path.resolve().parent)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Scratch]:
    """Only its owner can read it. ANS_TUNE_KEEP_TEMP keeps it, for the sake of Ray's logs."""
    paths = _make_folder()
    janitor = subprocess.Popen(
        [
            *(sys.executable, "-P", Path(__file__).with_name("janitor.py")),
            *([] if os.environ.get("ANS_TUNE_KEEP_TEMP") else paths),
        ],
        env=without_secrets(),
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A signal to the driver's process group must not reach it.
    )
    assert janitor.stdin
    try:
        yield Scratch(paths[-1], janitor.stdin)
    finally:
        janitor.communicate(b"\n")


def check_temp_folder() -> str:
    """Where temporary files go and how much room there is, or an `InputError` if Ray could not start there."""
    folder, *links = _make_folder()
    for link in links:
        link.unlink()
    folder.rmdir()
    detail = f"{folder.parent}, {shutil.disk_usage(folder.parent).free / 1e9:,.1f} GB free"
    return f"{detail}, reached by a link in {_SHORT_ROOT}" if links else detail


def _variable() -> str:
    return "RAY_TMPDIR" if os.environ.get("RAY_TMPDIR") else "TMPDIR"


def _check_room(root: Path) -> None:
    usage = shutil.disk_usage(root)
    if usage.total and usage.free < _LEAST_FREE_BYTES:  # Some network file systems give no sizes.
        raise AnsTuneError(
            f"The temporary folder {root} is full: no space is left on its device. Free some, or set "
            f"{_variable()} to another folder."
        )


def _make_folder() -> list[Path]:
    """The new folder and, if its path is too long, a short link to it."""
    variable = _variable()
    root = Path(os.environ.get(variable) or _SHORT_ROOT).absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        _check_room(root)
        folder = Path(tempfile.mkdtemp(prefix="ans-tune-", dir=root))
    except OSError as error:
        raise InputError(
            f"Cannot make a temporary folder in {root}: {error.strerror}. Set {variable} to a folder that can be "
            "written."
        ) from None
    if len(bytes(folder)) <= _LONGEST_PATH:
        return [folder]
    link = _SHORT_ROOT / folder.name
    try:
        link.symlink_to(folder)
    except OSError as error:
        folder.rmdir()
        raise InputError(
            f"The path {root} is too long for Ray's sockets, and no link to it can be made in {_SHORT_ROOT}: "
            f"{error.strerror}. Set {variable} to a path of at most {_LONGEST_PATH - len(folder.name) - 1} characters."
        ) from None
    return [folder, link]
