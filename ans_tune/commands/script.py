"""What a worker is sent once, in order to run a study's command."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path

from ans_tune.commands.files import checksum
from ans_tune.errors import ChangedCodeError
from ans_tune.jobs import Code
from ans_tune.usercode.command_line import CommandLine
from ans_tune.usercode.directory import enter_directory


@dataclass(frozen=True)
class Script:
    """`checksums` are those of the command's files, by their paths from `folder`. `code` holds those inside it."""

    line: CommandLine
    folder: str
    checksums: dict[str, str]
    code: Code
    patterns: dict[str, str]
    objectives: tuple[str, ...]
    required: tuple[str, ...]
    wanted: tuple[str, ...]
    """The metrics that make a line a report."""
    time_limit: float | None

    def enter(self) -> list[str]:
        """Go to where the command runs. Returns what to tell the user.

        Every trial reads the files anew, so this refuses to go on once they are not the study's.
        """
        if notices := enter_directory(self.folder):
            for name, content in self.code:
                if checksum(Path(name)) != self.checksums[name]:
                    _write(Path(name), content)
        for name, expected in self.checksums.items():
            if checksum(Path(self.folder if name.startswith("..") else "", name)) != expected:
                raise ChangedCodeError(
                    f"On {socket.gethostname()}, {name} is missing or is not what the study began with, so the "
                    "study has stopped. Put the file back and `resume`. If the change leaves scores as they were, "
                    "`resume --same-scores` accepts it"
                )
        return notices


def _write(file: Path, content: bytes) -> None:
    """At one stroke, since the node's other workers may be running it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    aside = file.with_name(f".{file.name}.{os.getpid()}")
    aside.write_bytes(content)
    aside.chmod(0o700)
    aside.replace(file)
