"""Which code a user's function is made of: the files that workers need, and a checksum of their text."""

import contextlib
import dis
import functools
import hashlib
import inspect
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_PLAIN = (bool, int, float, str, bytes, type(None))
# A longer container holds data, not settings.
_MOST_ITEMS = 1000


class Sources:
    """Follows imports through `folder`, those inside functions too. A package is taken whole."""

    def __init__(self, folder: Path) -> None:
        self.files: set[Path] = set()
        self._folder = folder
        self.parts: list[str] = []
        self._seen: set[int] = set()

    def add_module(self, name: str) -> None:
        top = self._folder / name.partition(".")[0]
        if top.name == "ans_tune" or top == self._folder:
            return
        # A folder without __init__.py may be just data that shares its name with an installed package.
        is_package = (top / "__init__.py").is_file() or any(top.glob("*.py"))
        nested = Path(self._folder, *name.split("."))
        candidates = [
            top.with_suffix(".py"),
            nested.with_suffix(".py"),
            *(top.rglob("*.py") if is_package else ()),
        ]
        for file in candidates:
            if file not in self.files and file.is_file():
                self.files.add(file)
                for imported in _imports_of_file(file, file.read_bytes()):
                    self.add_module(imported)

    def add_object(self, thing: Any, home: str) -> None:
        """A function that travels by value, with the constants, functions and classes of module `home` that it uses."""
        if isinstance(thing, _PLAIN):
            self.parts.append(repr(thing))
            return
        if id(thing) in self._seen:
            return
        self._seen.add(id(thing))
        module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
        if isinstance(thing, functools.partial):
            parts: Iterable[Any] = (thing.func, *thing.args, *thing.keywords.values())
        elif type(thing) in (dict, list, tuple):
            items = itertools.chain.from_iterable(thing.items()) if isinstance(thing, dict) else thing
            parts = list(itertools.islice(items, _MOST_ITEMS))
        elif module != home or isinstance(thing, ModuleType):
            self.add_module(module if isinstance(module, str) and module in sys.modules else "")
            parts = ()
        elif isinstance(thing, FunctionType):
            parts = self._take_function(thing)
        elif inspect.isclass(thing):
            parts = (*thing.__bases__, *filter(inspect.isfunction, vars(thing).values()), *_attributes(thing))
        else:
            parts = (
                getattr(thing, "__func__", type(thing)),
                getattr(thing, "__wrapped__", None),
                *_attributes(thing),
            )
        for part in parts:
            self.add_object(part, home)

    def fingerprint(self) -> str:
        digest = hashlib.sha256("\0".join(self.parts).encode(errors="replace"))
        for file in sorted(self.files):
            digest.update(file.relative_to(self._folder).as_posix().encode(errors="replace"))
            digest.update(b"\n".join(file.read_bytes().splitlines()))
        return digest.hexdigest()

    def _take_function(self, function: FunctionType) -> Iterator[Any]:
        """Yields what it refers to."""
        for name in _imports(function.__code__):
            self.add_module(name)
        for code in _nested(function.__code__):
            self.parts.append(self._describe(code))
            yield from (function.__globals__.get(name) for name in _names(code, "LOAD_GLOBAL"))
        yield from function.__defaults__ or ()
        yield function.__kwdefaults__
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # An empty cell.
                yield cell.cell_contents

    def _describe(self, code: CodeType) -> str:
        constants = [one for one in code.co_consts if not isinstance(one, CodeType)]
        # The order of a set differs between processes.
        spelled = [sorted(map(repr, one)) if isinstance(one, frozenset) else one for one in constants]
        return repr((code.co_code, code.co_names, spelled))


@functools.lru_cache(maxsize=1024)
def _imports_of_file(file: Path, content: bytes) -> list[str]:
    try:
        return _imports(compile(content, file, "exec", dont_inherit=True))
    except (SyntaxError, ValueError):  # Importing it says so, if it is ever imported.
        return []


def _imports(outer: CodeType) -> list[str]:
    return [name for code in _nested(outer) for name in _names(code, "IMPORT_NAME")]


def _attributes(thing: Any) -> list[Any]:
    return [value for name, value in getattr(thing, "__dict__", {}).items() if not name.startswith("_")]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _names(code: CodeType, operation: str) -> list[str]:
    if dis.opmap[operation] not in code.co_code[::2]:  # Disassembling a whole package would take seconds.
        return []
    return [step.argval for step in dis.get_instructions(code) if step.opname == operation]
