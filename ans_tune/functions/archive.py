"""A folder as the bytes of a tar file, in which form it travels between machines and lies in a checkpoint."""

import contextlib
import io
import os
import shutil
import tarfile
from pathlib import Path

_ATTEMPTS = 5


def pack(folder: Path) -> bytes:
    """Empty for a folder that is empty or missing. It is read again if it changes meanwhile."""
    for _ in range(_ATTEMPTS - 1):
        with contextlib.suppress(OSError):
            before, archive = _listing(folder), _packed(folder)
            if _listing(folder) == before:
                return archive
    return _packed(folder)


def unpack(archive: bytes, folder: Path) -> None:
    """Nothing is written outside the folder."""
    if archive:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            tar.extractall(folder, filter="tar")


def remove(path: Path) -> None:
    """A file or a folder, if it is there. Of a link, only the link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _packed(folder: Path) -> bytes:
    if not folder.is_dir() or not (entries := sorted(folder.iterdir())):
        return b""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        for entry in entries:
            tar.add(entry, entry.name)
    return content.getvalue()


def _listing(folder: Path) -> dict[Path, tuple[int, int]]:
    stats: dict[Path, os.stat_result] = {path: path.lstat() for path in folder.rglob("*")}
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}
