"""Where a user's code runs on a worker, and where it is imported from."""

import functools
import os
import socket
import tempfile
from pathlib import Path

from ans_tune.jobs import Code


def enter_directory(directory: str) -> list[str]:
    """Go to the driver's directory or, on a node that lacks it, to a lasting one. Returns what to tell the user."""
    try:
        os.chdir(directory)
    except OSError:
        os.chdir(substitute := _substitute(directory))
        return [
            f"The node {socket.gethostname()} has no {directory}, so your code runs in {substitute} there. "
            "What it writes stays in that folder."
        ]
    return []


@functools.cache
def _substitute(directory: str) -> str:
    try:
        folder = Path.home() / "ans-tune-work" / directory.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # A container's user may have no home.
        return tempfile.mkdtemp(prefix="ans-tune-work-")
    return str(folder)


def holds_code(folder: str, code: Code) -> bool:
    """If so, it is imported from there and not from a temporary copy, so that `__file__` leads to its neighbours."""
    try:
        place = Path(folder)
        return (
            place.is_absolute()
            and place.is_dir()
            and all((place / name).read_bytes() == text for name, text in code)
        )
    except OSError:
        return False
