"""The server's own folder. No part of a path in it is a study's name."""

import contextlib
import os
import secrets
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ans_tune.errors import AnsTuneError, InputError
from ans_tune.output_files import written_aside
from ans_tune.server.http.sessions import Sessions
from ans_tune.server.http.tokens import SHORTEST_TOKEN, Tokens, is_fit
from ans_tune.server.http.uploads import Unpacked, Upload, unpack_together
from ans_tune.spec import reader
from ans_tune.spec.study import StudySpec
from ans_tune.store.files.claims import Claim


@dataclass(frozen=True)
class StagedUpload:
    """Data that have yet to be accepted. The parent of their `folder` is scratch space."""

    folder: Path
    unpacked: Unpacked | None

    @property
    def path(self) -> str | None:
        return str(self.folder / self.unpacked.data) if self.unpacked else None

    def as_sent(self, value: Any) -> Any:
        """In whose texts the files have the names that their sender knows."""
        if isinstance(value, dict):
            return {key: self.as_sent(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(self.as_sent, value))
        return value.replace(f"{self.folder}/", "") if isinstance(value, str) else value

    def read_study(self, text: bytes) -> StudySpec:
        """A study file, with these data in place of its own."""
        (file := self.folder.with_name("study.yaml")).write_bytes(text)
        return reader.read_study(file, {"data.path": self.path} if self.path else {})


@dataclass(frozen=True)
class ServerFolder:
    """`id` marks this server's studies in the queue, since several servers may share a store."""

    folder: Path
    id: str

    @property
    def uploads(self) -> Path:
        return self.folder / "uploads"

    def model_of(self, queue_id: int) -> Path:
        return self.folder / "models" / str(queue_id)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder / "scratch") as folder:
            yield Path(folder)

    @contextlib.contextmanager
    def staged(self, uploads: list[Upload], origin: str = "") -> Iterator[StagedUpload]:
        """Errors name the files as the sender knows them, in `origin`, and so read as those of `check` do."""
        with self.scratch() as scratch:
            folder = scratch / "upload"

            def as_sent(text: str) -> str:
                return text.replace(f"{folder}/", origin and f"{origin.rstrip('/')}/").replace(
                    f"{scratch}/", ""
                )

            try:
                yield StagedUpload(folder, unpack_together(uploads, folder) if uploads else None)
            except InputError as error:
                error.args = (as_sent(str(error)),)
                error.problems = [(line, as_sent(text)) for line, text in error.problems]
                raise

    def remove_claimed(self, claim: Claim, dry_run: bool) -> list[int] | None:
        """The sizes of the files, or None if they are another server's."""
        if claim.place != self.id:
            return None
        folder = self.uploads / claim.key if claim.kind == "upload" else self.model_of(int(claim.key))
        try:
            sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
            if folder.exists() and not dry_run:
                # Moved away whole, since a later submission would take what a kill left of an upload for all of it.
                with self.scratch() as scratch:
                    folder.rename(scratch / "removed")
        except OSError as error:
            raise AnsTuneError(
                f"The {claim.kind} of '{claim.study}' cannot be removed: {error.strerror}."
            ) from None
        return sizes

    def tokens(self) -> Tokens:
        writer, watcher = (
            self._token("ANS_TUNE_TOKEN", "token"),
            self._token("ANS_TUNE_READ_TOKEN", "read-token"),
        )
        if writer == watcher:
            raise InputError("The read-only token is the same as the other. Change ANS_TUNE_READ_TOKEN.")
        # Servers on the ports of one host share their cookies.
        return Tokens(
            {"writer": writer, "watcher": watcher},
            f"ans-tune-{self.id[:8]}",
            Sessions(self.folder / "sessions"),
        )

    def _token(self, variable: str, file: str) -> str:
        token = os.environ.get(variable, "").strip() or _kept(self.folder / file, secrets.token_urlsafe)
        if not is_fit(token):
            raise InputError(
                f"A token has at least {SHORTEST_TOKEN} ASCII characters. Without {variable}, and without "
                f"{self.folder / file}, the server makes one."
            )
        return token


@contextlib.contextmanager
def occupy(folder: Path) -> Iterator[ServerFolder]:
    """One server at a time. It clears away what an earlier one was killed in the middle of."""
    lock = FileLock(folder / "lock", timeout=2)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / "lock").exists() and not (folder / "id").exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files. Give --folder a new or an empty one.")
        lock.acquire()
        server_folder = ServerFolder(folder, _kept(folder / "id", lambda: uuid.uuid4().hex))
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        for part in ("scratch", "uploads"):
            (folder / part).mkdir(exist_ok=True)
    except Timeout:
        raise InputError(f"Another server is using {folder}. Stop it, or give another --folder.") from None
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Give another --folder.") from None
    try:
        yield server_folder
    finally:
        lock.release()


def _kept(file: Path, make: Callable[[], str]) -> str:
    """The file's one line, which is made on first use. Only the owner may read it."""
    file.touch(mode=0o600)
    file.chmod(0o600)
    if not file.read_text().strip():
        with written_aside(file) as aside:
            aside.write_text(make() + "\n")
    return file.read_text().strip()
