"""Trials that are calls of a user's function. docs/functions.md describes them."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field, TypeAdapter

from ans_tune.spec.workloads.own_code import OwnCode, words_for


def _reference(written: str) -> str:
    module, _, name = written.partition(":")
    parts = [*module.split("."), *name.split(".")]
    if module.endswith(".py") or not all(part.strip("<>").isidentifier() for part in parts):
        raise ValueError(
            f"{written!r:.60} is not allowed. Name a module and a function in it, as in my_module:train."
        )
    return written


_Reference = Annotated[str, AfterValidator(_reference), Field(examples=["my_module:train"])]


class Function(OwnCode):
    key = "function"
    forms: ClassVar = {**OwnCode.forms, "model": TypeAdapter(_Reference)}
    words = words_for(
        key,
        same_on_every_seed="does the function use trial.seed?",
        epochs_if=", if the function loops over trial.epochs()",
    )
    inputs = "ans_tune.workloads.own_function:FunctionInputs"
    trainer = "ans_tune.functions.trainer:FunctionTrainer"
    exporter = "ans_tune.exporting.function_state:export_state"

    processes: int = Field(1, ge=1, le=1024)

    def process_count(self) -> int:
        return self.processes
