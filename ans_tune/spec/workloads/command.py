"""Trials that are runs of a user's script. docs/scripts.md describes them."""

import re
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field, TypeAdapter

from ans_tune.spec.own_settings import OwnSettings
from ans_tune.spec.shared_paths import without_folders
from ans_tune.spec.workloads.own_code import OwnCode, words_for
from ans_tune.usercode.command_line import CommandLine

if TYPE_CHECKING:
    from ans_tune.spec.study import StudySpec


def _command(written: str) -> str:
    CommandLine(written)
    return written.strip()


def _pattern(written: str) -> str:
    try:
        groups = re.compile(written).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{written!r:.60} is not a regular expression ({error}).") from None
    if groups != 1:
        raise ValueError(r"put one pair of brackets round the number, as in 'Accuracy (\S+)'.")
    return written


_Command = Annotated[str, AfterValidator(_command), Field(examples=["python train.py --lr {lr}"])]


class Command(OwnCode):
    key = "command"
    forms: ClassVar = {**OwnCode.forms, "model": TypeAdapter(_Command)}
    words = words_for(
        key,
        same_on_every_seed="is the command given {seed}, and does it use it?",
        epochs_if=", if the command reports each epoch",
    )
    inputs = "ans_tune.workloads.own_command:CommandInputs"
    trainer = "ans_tune.commands.trainer:CommandTrainer"
    exporter = "ans_tune.exporting.function_state:export_state"

    patterns: dict[str, Annotated[str, AfterValidator(_pattern)]] | None = None
    """By metric, a regular expression whose one group is its value."""

    def check(self, spec: "StudySpec") -> None:
        super().check(spec)
        try:
            CommandLine(spec.model, spec.space).check(needless=OwnSettings(spec.space).conditions)
        except ValueError as error:
            raise ValueError(f"command: {error}") from None

    def source(self, spec: "StudySpec") -> str:
        return without_folders(spec.model)
