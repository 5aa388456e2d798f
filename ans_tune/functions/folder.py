"""A trial's own folder, as its worker has it."""

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ans_tune.functions import archive, state
from ans_tune.functions.channel import TrialChannel
from ans_tune.jobs import JobUpdate


class TrialFolder:
    """A worker that sees the study's artifacts works among them. Any other works in a temporary folder, and sends
    its files to the driver. Either way a checkpoint holds a copy, so that the files are as old as the state.
    """

    def __init__(self, channel: TrialChannel) -> None:
        self._channel, artifacts = channel, channel.job.artifacts
        # The driver has made this mark beside the study's folder.
        is_shared = (
            artifacts and Path(f"{artifacts}.owner").is_file() and os.access(Path(artifacts).parent, os.W_OK)
        )
        self._lasting = Path(artifacts, f"trial-{channel.number}") if is_shared else None
        self._temporary: Path | None = None

    @property
    def path(self) -> Path:
        """It is made when it is first asked for."""
        if self._lasting:
            self._lasting.mkdir(parents=True, exist_ok=True)
            return self._lasting
        self._temporary = self._temporary or Path(tempfile.mkdtemp(prefix="ans-tune-trial-"))
        return self._temporary

    @property
    def has_files(self) -> bool:
        folder = self._made()
        return bool(folder and folder.is_dir() and any(folder.iterdir()))

    @functools.cached_property
    def saved(self) -> dict[str, Any]:
        """What the trial's checkpoint holds, if it has one."""
        checkpoint = self._channel.checkpoint
        return state.load(checkpoint.content) if checkpoint else {}

    def open(self, *, as_left: bool = False) -> None:
        """Put the files back as they were at the trial's checkpoint. Without one, the folder is empty.

        `as_left` keeps the later files of a trial that was cut off, where this worker sees them.
        """
        if as_left and self._channel.member.curve and self._lasting and self._lasting.is_dir():
            return
        self.empty()
        if (files := self.saved.pop(state.FILES, None)) is not None:
            archive.unpack(files.numpy().tobytes(), self.path)

    def empty(self) -> None:
        if (folder := self._made()) and folder.is_dir():
            for entry in list(folder.iterdir()):
                archive.remove(entry)

    def checkpoint(self, more: dict[str, Any] | None = None) -> bytes:
        """The content of a checkpoint that holds the files as they are now, and `more`."""
        files = self._pack()
        return state.dump((more or {}) | ({state.FILES: state.as_tensor(files)} if files else {}))

    def close(self, last: JobUpdate | None) -> None:
        """The call has ended, in whatever way. Its `last` update takes the files to the study."""
        try:
            if self._lasting:
                with contextlib.suppress(OSError):  # Only an empty one goes.
                    self._lasting.rmdir()
            elif last and self._channel.job.artifacts:
                last.files[self._channel.number] = self._pack()
        finally:
            if self._temporary:
                shutil.rmtree(self._temporary, ignore_errors=True)

    def _made(self) -> Path | None:
        return self._lasting or self._temporary

    def _pack(self) -> bytes:
        folder = self._made()
        return archive.pack(folder) if folder else b""
