"""Finds a user's function, and makes it ready for the workers."""

import inspect
import io
import linecache
import marshal
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from ans_tune.errors import InputError, first_line
from ans_tune.jobs import Pickled, Program
from ans_tune.records import CodeSummary
from ans_tune.spec import given_functions
from ans_tune.spec.study import StudySpec
from ans_tune.store.reading import StoredStudy
from ans_tune.usercode import importing
from ans_tune.usercode.files import Sources
from ans_tune.usercode.fingerprint import fingerprint_of_name, fingerprint_of_object
from ans_tune.workloads.inputs import Inputs


@dataclass(frozen=True)
class FunctionInputs(Inputs):
    program: Program

    @classmethod
    def prepare(cls, spec: StudySpec, stored: StoredStudy | None = None) -> "FunctionInputs":
        return load_function(spec)

    def for_workers(self) -> Program:
        return self.program


def load_function(spec: StudySpec) -> FunctionInputs:
    """This runs the user's code, as far as importing it does."""
    folder, module = Path(spec.model_folder or ".").resolve(), spec.model.partition(":")[0]
    given, sources = given_functions.recall(spec.name, spec.model), Sources(folder)
    if not given and (module == "__main__" or "<" in spec.model):
        raise InputError(
            f"The function {spec.model} was made in a script or a notebook, and this process does not have it. "
            "Go on from there, with ans_tune.run, resume or confirm. A function at the top of a module, named as "
            "my_module:train, works from anywhere."
        )
    # Modules that a given function refers to must stay as they are, to be pickled by name.
    importing.use_folder(str(folder), forget=not given)
    with importing.on_path():
        function = given or importing.find(spec.model, "function")
        _check_signature(spec.model, function)
        sources.add_object(given, module) if given else sources.add_module(module)
        pickled = _pickled(spec.model, given) if given else None
        code = (
            fingerprint_of_object(given, module, folder) if given else fingerprint_of_name(spec.model, folder)
        )
    program = Program(
        reference=spec.model,
        folder=str(folder),
        code=importing.gather(also=sources.files),
        pickled=pickled,
        directory=str(Path.cwd()),
        search_path=tuple(map(os.path.abspath, sys.path)),
        settings=tuple(spec.space),
        objectives=tuple(spec.objectives),
        required=spec.scores,
    )
    summary = replace(CodeSummary.of(sources.fingerprint()), code={spec.model: code})
    return FunctionInputs(spec, summary, program)


def _check_signature(reference: str, function: Any) -> None:
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise InputError(f"The function {reference} must take one argument, the trial: {error}.") from None
    except ValueError:  # A compiled function does not say what it takes.
        return
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise InputError(
            f"The function {reference} must be a plain one. Call trial.report() in place of `yield`."
        )


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps what a traceback needs. cloudpickle drops the names of files, and a notebook's cells are in none."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.lines: dict[str, list[str]] = {}

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, CodeType):
            return super().reducer_override(thing)
        self.lines[thing.co_filename] = linecache.getlines(thing.co_filename)
        return marshal.loads, (marshal.dumps(thing),)


def _pickled(reference: str, function: Callable[..., Any]) -> Pickled:
    pickler = _Pickler(content := io.BytesIO())
    try:
        pickler.dump(function)
        return Pickled(content.getvalue(), pickler.lines)
    except Exception as error:
        raise InputError(
            f"The function {reference} cannot be sent to the workers, with the globals that it uses "
            f"({first_line(error)}). Make such things as files, locks and connections inside it."
        ) from None
