"""Checks a user's command, and makes it ready for the workers."""

import hashlib
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ans_tune.commands.files import checksum, files_of
from ans_tune.commands.process import search_path
from ans_tune.commands.script import Script
from ans_tune.errors import InputError
from ans_tune.jobs import Code
from ans_tune.records import CodeSummary
from ans_tune.spec.study import StudySpec
from ans_tune.spec.workloads.command import Command
from ans_tune.store.reading import StoredStudy
from ans_tune.usercode.command_line import CommandLine
from ans_tune.workloads.inputs import Inputs

_MOST_BYTES_SENT = 2**23


@dataclass(frozen=True)
class CommandInputs(Inputs):
    script: Script

    @classmethod
    def prepare(cls, spec: StudySpec, stored: StoredStudy | None = None) -> "CommandInputs":
        assert isinstance(spec.workload, Command)
        folder, line = Path(spec.model_folder or ".").resolve(), CommandLine(spec.model, spec.space)
        _check_program(line.words, folder)
        checksums = {os.path.relpath(file, folder): checksum(file) for file in files_of(line.words, folder)}
        script = Script(
            line=line,
            folder=str(folder),
            checksums=checksums,
            code=_to_send(checksums, folder),
            patterns=spec.workload.patterns or {},
            objectives=tuple(spec.objectives),
            required=spec.scores,
            wanted=tuple(
                dict.fromkeys(name for name in (*spec.scores, *spec.constraints) if name != "seconds")
            ),
            time_limit=spec.trial_time_limit,
        )
        # Not the paths, which change when a project is moved away from a script that it names.
        code = hashlib.sha256(repr([line.words, sorted(checksums.values())]).encode()).hexdigest()
        return cls(spec, replace(CodeSummary.of(code), code={spec.model: code}), script)

    def for_workers(self) -> Script:
        return self.script


def _check_program(words: list[str], folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"The command's folder, {folder}, is not there. Name it with `command_folder`.")
    program, first = words[0], words[1] if len(words) > 1 else ""
    path = str(folder / program) if "/" in program else program
    if "{" not in program and not shutil.which(path, path=search_path()):
        cure = (
            f"Put its interpreter first, as in python {program}, or make it executable and write its path."
            if os.access(folder / program, os.F_OK)
            else "It is not installed, or not on PATH."
        )
        raise InputError(f"The command's program, {program}, cannot be run. {cure}")
    is_script = first.endswith((".py", ".sh", ".R", ".jl", ".js")) and not {*first} & {*"{="}
    is_interpreter = Path(program).name.startswith(
        ("python", "torchrun", "sh", "bash", "Rscript", "julia", "node")
    )
    if is_script and is_interpreter and not os.access(folder / first, os.F_OK):
        raise InputError(
            f"There is no {first} in {folder}, where the command runs. `command_folder` changes that."
        )


def _to_send(checksums: dict[str, str], folder: Path) -> Code:
    """For a node that lacks the folder. If they are too large, each node needs its own."""
    inside = [name for name, own in checksums.items() if own and not name.startswith("..")]
    if sum((folder / name).stat().st_size for name in inside) > _MOST_BYTES_SENT:
        return ()
    return tuple((name, (folder / name).read_bytes()) for name in inside)
