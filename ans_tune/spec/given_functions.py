"""Functions that were given from Python. A study stores only their names, so this process remembers the rest."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Function = Callable[..., Any]

# By study and reference. The study None stands for the latest of that reference, which a fork takes over.
_nameless: dict[tuple[str | None, str], Function] = {}


def reference_of(function: Function) -> str:
    """It holds a `<` if it does not lead to this very function, so that nothing else is imported in its place."""
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    named = inner if hasattr(inner, "__qualname__") else type(inner)
    module = getattr(named, "__module__", None) or "__main__"
    # `runpy` and notebook tools make up modules whose names could not be imported.
    reference = (
        f"{module if all(map(str.isidentifier, module.split('.'))) else '__main__'}:{named.__qualname__}"
    )
    return reference if "<" in reference or _look_up(reference) is function else f"{reference}.<object>"


def folder_of(module: str) -> Path | None:
    """The folder from which the module was imported. None for an installed one, or one without a file."""
    if not (written := getattr(sys.modules.get(module), "__file__", None)):
        return None
    file = Path(written).resolve()
    if {"site-packages", "dist-packages"} & set(file.parts):
        return None
    return file.parents[module.count(".") + (file.stem == "__init__")]


def remember(study: str, reference: str, function: Function) -> None:
    """One that its name leads to is looked up afresh each time, since a notebook's cell may be run again."""
    if "<" in reference:
        _nameless[study, reference] = _nameless[None, reference] = function


def recall(study: str, reference: str) -> Function | None:
    """The function, if this process has it and no other could import it."""
    given = _nameless.get((study, reference)) or _nameless.get((None, reference))
    return given or (_look_up(reference) if reference.startswith("__main__:") else None)


def _look_up(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return functools.reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)
    )
