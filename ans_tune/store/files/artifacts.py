"""Checkpoint files, in a folder or at an fsspec URL. A file counts only once its checksum is in the store."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem
from sqlalchemy import Connection, bindparam, delete, insert, select

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.functions import archive
from ans_tune.jobs import Checkpoint
from ans_tune.output_files import written_aside
from ans_tune.store.database import Database
from ans_tune.store.files.ownership import Other, Place, default_place, mark_of, other_owner, short_name
from ans_tune.store.tables import checkpoints

_OURS = re.compile(r"trial-\d+-epoch-\d+-[0-9a-f]{8}\.safetensors(\.partial)?")
_OF_A_COPY = re.compile(r"/of-store-[0-9a-f]{8}$")
_DATA = re.compile(r"data-[0-9a-f]{16}\.\w+")
_TRIAL_FOLDER = re.compile(r"trial-\d+")
_LOG = re.compile(r"trial-\d+\.log")


class Receipt(NamedTuple):
    """A row of the checkpoint table."""

    trial: int
    epoch: int
    sha256: str

    @property
    def file_name(self) -> str:
        return f"trial-{self.trial}-epoch-{self.epoch}-{self.sha256[:8]}.safetensors"


def choose_place(
    given: str | os.PathLike[str] | None, remembered: str | None, database: Database
) -> str | None:
    """The place to remember for a study's checkpoints. None stands for beside the SQLite file, wherever it goes."""
    if not given:
        return remembered or (None if database.file else str(Path("ans-tune.artifacts").resolve()))
    place = os.fspath(given)
    if re.search(r"://[^/]*:.*@", place):
        raise InputError(
            "--artifacts holds a password, which would be stored. Set it in fsspec's configuration."
        )
    return place if "://" in place else os.path.realpath(os.path.expanduser(place))  # noqa: PTH111


class Artifacts:
    """One study's files. Any store may read them, and only the one that owns them changes them.

    File systems raise errors of every kind, hence the broad handlers.
    """

    def __init__(self, place: str | None, database: Database, uid: str) -> None:
        self.place = place or default_place(database.file or Path("ans-tune"))
        try:
            self.system, self._root = fsspec.url_to_fs(self.place)
        except Exception as error:
            raise InputError(f"Cannot use {self.place} for checkpoints: {error}") from None
        self.path = f"{self._root.rstrip('/')}/{uid}"
        self._is_beside_store = not place
        self._database, self._uid, self._is_marked = database, uid, False
        self._mark = f"{self.path}.owner"
        self.is_local = isinstance(self.system, LocalFileSystem)
        self._real_place = Place(Path(os.path.realpath(self._root)) if self.is_local else None, not place)
        self.folder = f"{self.place}/{uid}"

    @functools.cached_property
    def other_owner(self) -> Other | None:
        """None if the files are this store's, or if there are none yet."""
        try:
            mark = self.system.cat_file(self._mark) if self.system.exists(self._mark) else None
            if not (mark or (self.system.exists(self.path) and self.system.ls(self.path))):
                return None
            return other_owner(self._database, self._uid, self._real_place, mark)
        except Exception as error:
            raise AnsTuneError(f"Cannot read {self.folder}: {error}.") from None

    def place_of_our_own(self) -> str:
        """For a store that does not own the files here."""
        return f"{_OF_A_COPY.sub('', self.place.rstrip('/'))}/of-store-{short_name(self._database)}"

    def claim(self) -> None:
        """Mark the files as this store's, where it lies now."""
        if self.other_owner:
            raise AnsTuneError(f"The files in {self.folder} are another store's, and cannot be written to.")
        if not self._is_marked:
            self._put(self._root, self._mark, mark_of(self._database, self._real_place).encode())
            self._is_marked = True

    def check(self) -> None:
        """Fail now, and not after the first epoch, where nothing can be written."""
        probe = f"{self._root.rstrip('/')}/.probe-{os.urandom(8).hex()}"
        try:
            self.system.makedirs(self._root, exist_ok=True)
            self.system.pipe_file(probe, b"")
            self.system.rm_file(probe)
        except Exception as error:
            raise InputError(
                f"Cannot write checkpoints to {self.place}: {error}. Name another place with --artifacts."
            ) from None

    def write(self, trial: int, checkpoint: Checkpoint) -> Receipt:
        receipt = Receipt(trial, checkpoint.epoch, hashlib.sha256(checkpoint.content).hexdigest())
        self.claim()
        self._put(self.path, f"{self.path}/{receipt.file_name}", checkpoint.content)
        return receipt

    def _put(self, folder: str, path: str, content: bytes) -> None:
        try:
            self.system.makedirs(folder, exist_ok=True)
            if self.is_local:
                _write_durably(Path(path), content)
            else:
                self.system.pipe_file(path, content)
        except Exception as error:
            raise AnsTuneError(f"Cannot write a checkpoint to {self.place}: {error}.") from None

    def keep_data(self, file: Path) -> None:
        """A local folder also holds data that were given from Python, so that a copy of the project has them."""
        kept = Path(self.path, file.name)
        if not self.is_local or kept.exists():
            return
        self.claim()
        with contextlib.suppress(OSError, InputError):  # The study itself can do with the cache's file.
            kept.parent.mkdir(exist_ok=True)
            try:
                kept.hardlink_to(file)
            except OSError:
                with written_aside(kept) as aside:
                    aside.chmod(0o600)
                    shutil.copyfile(file, aside)

    def log_file(self, trial: int | str) -> str:
        return f"{self.folder}/trial-{trial}.log"

    def append_log(self, trial: int, text: bytes) -> None:
        self.claim()
        try:
            self.system.makedirs(self.path, exist_ok=True)
            with self.system.open(f"{self.path}/trial-{trial}.log", "ab") as log:
                log.write(text)
        except Exception as error:
            raise AnsTuneError(
                f"Cannot write the trials' logs to {self.place} ({type(error).__name__})."
            ) from None

    def read_log(self, trial: int) -> bytes:
        """Empty if the trial has printed nothing."""
        try:
            return bytes(self.system.cat_file(f"{self.path}/trial-{trial}.log"))
        except FileNotFoundError:
            return b""
        except Exception as error:
            raise AnsTuneError(f"Cannot read {self.log_file(trial)} ({type(error).__name__}).") from None

    def trials_with_folders(self) -> list[int]:
        with contextlib.suppress(Exception):
            return [int(name.removeprefix("trial-")) for name in self._sizes(_TRIAL_FOLDER)]
        return []

    def read(self, receipt: Receipt) -> Checkpoint | None:
        """None if the file is missing, damaged or out of reach."""
        with contextlib.suppress(Exception):
            content = self.system.cat_file(f"{self.path}/{receipt.file_name}")
            if hashlib.sha256(content).hexdigest() == receipt.sha256:
                return Checkpoint(receipt.epoch, content)
        return None

    def fault(self, receipt: Receipt) -> str:
        """Why `read` gave nothing, and the cure."""
        file = f"{self.folder}/{receipt.file_name}"
        try:
            size = len(self.system.cat_file(f"{self.path}/{receipt.file_name}"))
        except FileNotFoundError:
            return (
                f"{file} is missing. Put it back, or say where the checkpoints are with `resume --artifacts`."
            )
        except Exception as error:
            return f"{file} cannot be read ({error})."
        return f"{file} is damaged: its {size:,} bytes do not match their checksum. Restore it from a copy."

    def file_names(self) -> set[str]:
        return set(self.checkpoint_sizes())

    def checkpoint_sizes(self) -> dict[str, int]:
        with contextlib.suppress(Exception):
            return self._sizes(_OURS)
        return {}

    def remove(self, file_names: Iterable[str]) -> None:
        """A file that stays behind does no harm, and the next driver tries again."""
        for name in file_names:
            with contextlib.suppress(Exception):
                if not self.other_owner:
                    self.system.rm_file(f"{self.path}/{name}")

    def remove_all(self, *, dry_run: bool) -> list[int]:
        """Returns the sizes of the checkpoints, logs and trials' files. Its data go too. A foreign file stays."""
        try:
            if self.other_owner:
                return []
            # A folder of another machine, or a disk that is not mounted, may hold them still.
            if "://" not in self.place and not self._is_beside_store and not self.system.exists(self._root):
                raise FileNotFoundError("there is no such folder here")
            exists = self.system.exists(self.path)
            sizes = self._sizes(_OURS) | self._sizes(_LOG) if exists else {}
            folders = [f"{self.path}/trial-{number}" for number in self.trials_with_folders()]
            inside = [
                one["size"] for folder in folders for one in self.system.find(folder, detail=True).values()
            ]
            if not dry_run:
                for folder in folders:
                    archive.remove(Path(folder)) if self.is_local else self.system.rm(folder, recursive=True)
                for name in sizes | self._sizes(_DATA) if exists else ():
                    with contextlib.suppress(FileNotFoundError):
                        self.system.rm_file(f"{self.path}/{name}")
                with contextlib.suppress(OSError):
                    self.system.rmdir(self.path)
                if not self.system.exists(self.path) and self.system.exists(self._mark):
                    self.system.rm_file(self._mark)
        except Exception as error:
            raise AnsTuneError(
                f"A deleted study's checkpoints cannot be removed from {self.place}: {error}. Run `ans-tune clean` "
                "where they can."
            ) from None
        return [*sizes.values(), *inside]

    def _sizes(self, pattern: re.Pattern[str]) -> dict[str, int]:
        files = {
            one["name"].rpartition("/")[2]: one["size"] for one in self.system.ls(self.path, detail=True)
        }
        return {name: size for name, size in files.items() if pattern.fullmatch(name)}


def read_receipts(connection: Connection, study: int) -> dict[int, list[Receipt]]:
    """Each trial's checkpoints, newest first."""
    rows = checkpoints.c
    query = select(rows.trial, rows.epoch, rows.sha256).where(rows.study == study).order_by(rows.epoch.desc())
    receipts = defaultdict(list)
    for row in connection.execute(query):
        receipts[row.trial].append(Receipt(*row))
    return dict(receipts)


def store_receipts(connection: Connection, study: int, receipts: dict[int, list[Receipt]]) -> None:
    """Replace those of these trials."""
    if receipts:
        old = delete(checkpoints).where(
            checkpoints.c.study == study, checkpoints.c.trial == bindparam("number")
        )
        connection.execute(old, [{"number": number} for number in receipts])
    if rows := [receipt._asdict() for own in receipts.values() for receipt in own]:
        connection.execute(insert(checkpoints).values(study=study), rows)


def _write_durably(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
