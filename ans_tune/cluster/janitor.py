"""A script that outlives a driver, to end the processes and remove the paths that the driver made.

The paths are its arguments. It reads a process id from each line of its input, and starts work at an empty line or
at the input's end, which is also what the driver's death looks like.
"""

import contextlib
import shutil
import sys
import time
from pathlib import Path

import psutil

_ATTEMPTS = 20


def main() -> None:
    # A `Process` knows when it started, and so never signals another that has since been given its id.
    processes = []
    while line := sys.stdin.readline().strip():
        with contextlib.suppress(psutil.Error):
            processes.append(psutil.Process(int(line)))
    # All are found before any is killed, since one's end may leave another without its parent.
    members: list[psutil.Process] = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            members += (*process.children(recursive=True), process)
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()
    for path in map(Path, sys.argv[1:]):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    for _ in range(_ATTEMPTS):  # A process that is still dying may add a log file.
        shutil.rmtree(path, ignore_errors=True)
        if not path.exists():
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main()
