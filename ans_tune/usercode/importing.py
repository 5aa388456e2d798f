"""Finds the function that `model` or `function` names, and carries its source files to the workers."""

import contextlib
import functools
import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ans_tune.errors import InputError
from ans_tune.jobs import Code

_MOST_BYTES = 2**23
_scratch: dict[Code, tempfile.TemporaryDirectory[str]] = {}
_homes: list[str] = []
_imported: set[str] = set()
_importing: list[str] = []


def use_folder(folder: str, *, forget: bool = True) -> None:
    """Look there for modules from now on, and `forget` those that came from the folder before."""
    while forget and _imported:
        sys.modules.pop(_imported.pop(), None)
    _homes[:] = [folder]
    importlib.invalidate_caches()


def use_code(code: Code) -> None:
    """What `use_folder` is to the driver, this is to a worker."""
    if code not in _scratch:
        _scratch[code] = tempfile.TemporaryDirectory(prefix="ans-tune-model-")
        for name, content in code:
            path = Path(_scratch[code].name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    if _homes != [_scratch[code].name]:
        use_folder(_scratch[code].name)


def call(reference: str, work: Callable[[Callable[..., Any]], Any]) -> Any:
    """`work(function)`."""
    with on_path():
        return work(find(reference))


@contextlib.contextmanager
def on_path() -> Iterator[None]:
    """Only meanwhile is the user's folder on the path, where it may shadow other modules."""
    before, homes = set(sys.modules), list(_homes)
    sys.path[:0] = homes
    try:
        yield
    finally:
        for home in homes:  # The user's code may have put entries of its own in front.
            with contextlib.suppress(ValueError):
                sys.path.remove(home)
        added = sys.modules.keys() - before
        own = [f"{name}." for name in added if _own_file(name)]
        # With their packages: one without an __init__.py has no file, yet holds on to its modules.
        _imported.update(name for name in added if any(one.startswith(f"{name}.") for one in own))


def find(reference: str, kind: str = "model") -> Any:
    module, _, name = reference.partition(":")
    if _importing and kind == "function":
        raise InputError(
            f'importing {_importing[-1]} starts a study. Put that under `if __name__ == "__main__":`'
        )
    _importing.append(module)
    try:
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        where = f" It is looked for in {_homes[0]} and among the installed packages." if _homes else ""
        raise InputError(
            f"Cannot import the {kind} {reference} ({type(error).__name__}: {error}).{where}"
        ) from None
    finally:
        _importing.pop()


def gather(also: Iterable[Path] = ()) -> Code:
    """The user's files that have been imported, and `also` these. Installed packages are left to each node."""
    files = sorted({file for name in list(sys.modules) if (file := _own_file(name))} | {*also})
    code = tuple((file.relative_to(_homes[0]).as_posix(), file.read_bytes()) for file in files)
    if sum(len(content) for _, content in code) > _MOST_BYTES:
        raise InputError(
            f"Your code's files in {_homes[0]} exceed {_MOST_BYTES >> 20} MiB. Install them as a package."
        )
    return code


def _own_file(name: str) -> Path | None:
    """The module's source, if its name leads to it from the user's folder."""
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    if not _homes or not isinstance(file, str) or name.partition(".")[0] == "ans_tune":
        return None
    # Not with `Path`, which is slow for the thousands of modules that are asked about.
    stem = os.path.join(_homes[0], *name.split("."))  # noqa: PTH118
    return Path(file) if file in (f"{stem}.py", f"{stem}{os.sep}__init__.py") else None
