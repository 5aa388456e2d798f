"""The epochs that a command has reported, kept in its folder, since the study may have missed the last ones."""

import contextlib
import json
import shutil
from pathlib import Path

from ans_tune.commands.epochs import Epoch

_FILE = ".ans-tune-epochs.jsonl"
_VERSION = 1


class Journal:
    """It empties the folder, unless a run with the same `key` has left numbered epochs there."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder, self._head = folder, {"version": _VERSION, "key": key}
        self.offset: int | None = None
        self.epochs: dict[int, dict[str, float]] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            head, *lines = (folder / _FILE).read_text().splitlines()
            for line in lines if json.loads(head) == self._head else ():
                number, values, self.offset = json.loads(line)
                # A run that went on from an earlier epoch has replaced the later ones.
                self.epochs = {n: own for n, own in self.epochs.items() if n < number} | {number: values}
        if self.offset is None:
            self.clear()

    def clear(self) -> None:
        self.offset, self.epochs = None, {}
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True, exist_ok=True)

    def add(self, epoch: Epoch, offset: int | None) -> None:
        if offset is None:
            return
        # The command may have removed its folder, and then has nothing to resume from.
        with contextlib.suppress(OSError), (self._folder / _FILE).open("a") as file:
            lines = [*([] if file.tell() else [self._head]), [epoch.number, epoch.values, offset]]
            file.write("".join(f"{json.dumps(line)}\n" for line in lines))
