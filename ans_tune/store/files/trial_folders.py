"""The folders of trials' own files, which lie beside the study's checkpoints."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ans_tune.errors import AnsTuneError, first_line
from ans_tune.functions import archive
from ans_tune.store.files.artifacts import Artifacts


class TrialFolders:
    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts, self._system = artifacts, artifacts.system

    def put(self, trial: int, files: bytes) -> None:
        """Replace the trial's folder with this archive."""
        self._artifacts.claim()
        with self._using(trial) as folder:
            if self._artifacts.is_local:
                archive.remove(Path(folder))
                archive.unpack(files, Path(folder))
                return
            if self._system.exists(folder):
                self._system.rm(folder, recursive=True)
            with tempfile.TemporaryDirectory() as local:
                archive.unpack(files, Path(local))
                for file in Path(local).rglob("*"):
                    # A link was made on another machine, and would lead to this one's files.
                    if file.is_file() and not file.is_symlink():
                        target = f"{folder}/{file.relative_to(local).as_posix()}"
                        self._system.makedirs(target.rpartition("/")[0], exist_ok=True)
                        self._system.put_file(str(file), target)

    def get(self, trial: int) -> bytes:
        """An archive, which is empty if the trial has no files."""
        with self._using(trial) as folder:
            if self._artifacts.is_local:
                return archive.pack(Path(folder))
            with tempfile.TemporaryDirectory() as local:
                for name in self._system.find(folder):
                    file = Path(local, name.removeprefix(f"{folder}/")).resolve()
                    if file.is_relative_to(Path(local).resolve()) and not name.endswith("/"):
                        file.parent.mkdir(parents=True, exist_ok=True)
                        self._system.get_file(name, str(file))
                return archive.pack(Path(local))

    def take_from(self, source: "TrialFolders", numbers: dict[int, int] | None = None) -> None:
        """Copy the folders that are missing here: all, or those that `numbers` gives a new number."""
        present = self._artifacts.trials_with_folders()
        for old in source._artifacts.trials_with_folders():
            new = old if numbers is None else numbers.get(old)
            if new is not None and new not in present:
                self.put(new, source.get(old))

    @contextlib.contextmanager
    def _using(self, trial: int) -> Iterator[str]:
        try:
            yield f"{self._artifacts.path}/trial-{trial}"
        except Exception as error:  # File systems raise errors of every kind.
            raise AnsTuneError(
                f"Cannot copy {self._artifacts.folder}/trial-{trial}: {first_line(error)}."
            ) from None
