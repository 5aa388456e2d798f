"""A fingerprint of what a user's function, network or plugin does. Comments, docstrings and layout do not count."""

import argparse
import ast
import contextlib
import copy
import dis
import functools
import hashlib
import importlib.util
import itertools
import re
import sys
import sysconfig
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableSequence
from pathlib import Path, PurePath
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

from ans_tune.plain_values import plain
from ans_tune.usercode.files import Sources

# Code that uses one of these may reach a definition that it never names.
_LOOK_UPS = {"getattr", "globals", "getmembers", "import_module", "__import__", "__subclasses__"}
_LIBRARIES = {"site-packages", "dist-packages"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PLAIN_DECORATORS = {"dataclass", "no_grad", "inference_mode", "cache", "lru_cache", "contextmanager"}
_CONTAINERS = ("collections", "omegaconf.dictconfig", "omegaconf.listconfig")
_MOST_BYTES_READ = 2**26
_AS_A_SCRIPT = "__name__ == '__main__'"


def fingerprint_of_name(reference: str, folder: Path) -> str:
    """Of my_module:name, and of what it uses of the user's modules. Its own package counts even if it is installed."""
    module, _, name = reference.partition(":")
    return _digest(_Modules(folder, [module], module).used_by(name.split(".")))


def fingerprint_of_source(content: bytes) -> str:
    """Of all of a file, as it runs when it is a script. Raises SyntaxError or ValueError."""
    with warnings.catch_warnings(action="ignore"):
        return _digest([_spelled(_without_docstrings(ast.parse(content)))])


def fingerprint_of_object(function: Any, home: str, folder: Path) -> str:
    """Of a function that travels by value. Its source may be gone, so its compiled code is read."""
    found = _Objects(folder)
    found.add_object(function, home)
    while True:
        modules = _Modules(folder, found.modules)
        used = modules.used_by(found.words)
        if not found.add_options(modules.words, home):
            return _digest([*found.parts, *used])


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()


class _Statement(NamedTuple):
    """One at the top of a module. It `defines` a name and does no more, or else that is empty."""

    module: str
    defines: str
    node: ast.AST


class _Modules:
    """The user's modules: in `folder`, or anywhere else but among the installed packages.

    Definitions are matched by name alone. That may take in one too many, and leaves out none that is used.
    """

    def __init__(self, folder: Path, names: Iterable[str], entry: str = "") -> None:
        self._folder, self._entry = folder, entry.partition(".")[0]
        self._files: dict[str, Path | None] = {}
        # By module, the names that it has imported from installed packages.
        self._libraries: defaultdict[str, set[str]] = defaultdict(set)
        self._unused: list[_Statement] = []
        self.words: set[str] = set()
        for name in names:
            self._read(name)

    def used_by(self, names: Iterable[str]) -> list[str]:
        words, used = self.words, list[_Statement]()
        words.update(("", *names))
        while True:
            if takes_all := bool(words & _LOOK_UPS):
                self._read_all_that_may_be_named(words)
            due = [one for one in self._unused if takes_all or one.defines in words]
            if not due:
                break
            self._unused = [one for one in self._unused if not (takes_all or one.defines in words)]
            used += due
            for statement in due:
                self._read_imports(statement.module, statement.node)
                words.update(_words(statement.node, self._libraries[statement.module]))
        # The sort is stable, so statements that do more than define a name keep their order.
        return [f"{one.module} {_spelled(one.node)}" for one in sorted(used, key=lambda one: one[:2])]

    def _read_all_that_may_be_named(self, words: set[str]) -> None:
        if words & {"import_module", "__import__"}:
            for name in sorted(word.strip(".") for word in words if re.fullmatch(r"\.*\w[\w.]{0,200}", word)):
                self._read(name)
                if (place := self._folder / name.replace(".", "/")).is_dir():
                    for file in place.glob("*.py"):
                        self._read(f"{name}.{file.stem}")

    def _read(self, name: str) -> None:
        if name in self._files or not all(map(str.isidentifier, name.split("."))):
            return
        self._read(name.rpartition(".")[0])
        file = self._files[name] = self._file_of(name)
        if not file:
            return
        # Importing it says what is wrong with it, if it is ever imported.
        with contextlib.suppress(SyntaxError, ValueError, OSError), warnings.catch_warnings(action="ignore"):
            body = _without_docstrings(ast.parse(file.read_bytes())).body
            for node in body:
                self._unused += (_Statement(name, *one) for one in _split(node))
            for node in body:
                if isinstance(node, ast.Import | ast.ImportFrom):  # Even an unused one runs its module.
                    self._read_imports(name, node)
                    self._libraries[name].update(self._from_libraries(node))

    def _from_libraries(self, node: ast.Import | ast.ImportFrom) -> Iterator[str]:
        for alias in node.names:
            top = (getattr(node, "module", None) or alias.name).partition(".")[0]
            source = alias.name if isinstance(node, ast.Import) else f"{node.module}.{alias.name}"
            is_own = any(self._files.get(one) for one in (top, source, source.rpartition(".")[0]))
            is_relative = isinstance(node, ast.ImportFrom) and node.level > 0
            if not (is_own or is_relative or top in ("sys", "importlib")):
                yield alias.asname or alias.name.partition(".")[0]

    def _read_imports(self, module: str, statement: ast.AST) -> None:
        file = self._files[module]
        package = module if file and file.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(statement):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._read(alias.name)
            elif isinstance(node, ast.ImportFrom):
                with contextlib.suppress(ImportError):
                    self._read(
                        base := importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    )
                    for alias in node.names:
                        self._read(f"{base}.{alias.name}")

    def _file_of(self, name: str) -> Path | None:
        top, *rest = name.split(".")
        if top in ("ans_tune", "__main__"):
            return None
        stems = (root.joinpath(top, *rest) for root in (self._folder, *self._other_roots(top)))
        files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
        return next(filter(Path.is_file, files), None)

    def _other_roots(self, top: str) -> Iterator[Path]:
        if (self._folder / f"{top}.py").is_file() or (self._folder / top / "__init__.py").is_file():
            return
        with contextlib.suppress(ImportError, ValueError):
            if spec := importlib.util.find_spec(top):
                for place in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
                    is_library = _LIBRARIES & {*place.parts} or place.is_relative_to(
                        sysconfig.get_path("stdlib")
                    )
                    if place.is_absolute() and (top == self._entry or not is_library):
                        yield place.parent


def _split(node: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            yield (alias.asname or alias.name.partition(".")[0]).strip("*"), single
    elif isinstance(node, ast.If) and ast.unparse(node.test) == _AS_A_SCRIPT:
        yield from (("", one) for one in node.orelse)
    elif isinstance(node, _DEFINITIONS):
        # A decorator may enter it in a table, through which it is reached without its name.
        decorators = (ast.unparse(one).partition("(")[0].rpartition(".")[2] for one in node.decorator_list)
        yield node.name if {*decorators} <= _PLAIN_DECORATORS else "", node
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        first, *others = node.targets if isinstance(node, ast.Assign) else [node.target]
        yield first.id if isinstance(first, ast.Name) and not others else "", node
    else:
        yield "", node


def _words(statement: ast.AST, libraries: set[str]) -> Iterator[str]:
    harmless = set()
    for node in ast.walk(statement):
        match node:
            # `getattr(torch.optim, name)` reaches none of the user's definitions.
            case ast.Call(ast.Name("getattr"), [holder, *_]) if (
                ast.unparse(holder).partition(".")[0] in libraries
            ):
                harmless.add(node.func)
            case _ if node in harmless:
                pass
            case ast.Name(word) | ast.Attribute(_, word) | ast.alias(word) | ast.Constant(str(word)):
                yield word


def _without_docstrings(module: ast.Module) -> ast.Module:
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = itertools.filterfalse(_does_nothing, body)
    return module


def _does_nothing(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _spelled(node: object) -> str:
    """Like `ast.dump`, without the empty fields by which versions of Python differ."""
    if isinstance(node, list):
        return f"[{','.join(map(_spelled, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = ((key, one) for key, one in ast.iter_fields(node) if one not in (None, []) and key != "kind")
    return f"{type(node).__name__}({','.join(f'{key}={_spelled(one)}' for key, one in fields)})"


class _Objects(Sources):
    """Notes the `modules` that it meets, and the `words` by which their contents may be used."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.modules: list[str] = []
        self.words: set[str] = set()
        # An object is known by its id, which a freed one would hand on to the next.
        self._held: list[object] = []
        self._options: list[tuple[str, object]] = []

    def add_options(self, words: set[str], home: str) -> bool:
        """Those of a namespace that the code names, since a script's `args.trials` changes no score."""
        takes_all = bool(words & {"vars", "__dict__", "getattr"})
        due = [one for one in self._options if takes_all or one[0] in words]
        self._options = [one for one in self._options if not (takes_all or one[0] in words)]
        self.add_object(due, home)
        return bool(due)

    def add_module(self, name: str) -> None:
        self.modules.append(name)

    def add_object(self, thing: Any, home: str) -> None:
        if isinstance(thing, property):
            thing = thing.fget
        elif isinstance(thing, functools.partial):
            self.parts += thing.keywords
        elif isinstance(thing, set | frozenset):
            thing = sorted(one for one in map(repr, thing) if " at 0x" not in one)
        elif isinstance(thing, range | complex):
            thing = repr(thing)
        elif type(thing).__module__ == "numpy" and getattr(thing, "shape", None) == ():
            thing = plain(thing)
        elif isinstance(thing, argparse.Namespace | SimpleNamespace):
            if id(thing) not in self._seen:
                self._options += sorted(vars(thing).items(), key=lambda item: item[0])
        elif isinstance(thing, PurePath):
            thing = thing.as_posix()
        elif isinstance(thing, Mapping | MutableSequence) and type(thing).__module__ in _CONTAINERS:
            thing = dict(thing) if isinstance(thing, Mapping) else list(thing)
        elif checksum := _checksum_of_array(thing):
            thing = checksum
        self._held.append(thing)
        name = thing if isinstance(thing, str) else getattr(thing, "__name__", type(thing).__name__)
        self.words.add(str(name))
        if callable(thing) and getattr(thing, "__module__", home) != home:
            self.parts.append(str(name))  # `activation = torch.relu` is a setting like any other.
        super().add_object(thing, home)

    def _describe(self, code: CodeType) -> str:
        self.words.update(code.co_names, (one for one in code.co_consts if isinstance(one, str)))
        return repr(_steps(code))


def _checksum_of_array(thing: Any) -> str | None:
    """Of NumPy's, pandas' and torch's. A library is imported already if one of its objects exists."""
    numpy, pandas, torch = map(sys.modules.get, ("numpy", "pandas", "torch"))
    with contextlib.suppress(TypeError, RuntimeError):  # Such as cells that are lists, or a sparse tensor.
        if pandas and isinstance(thing, pandas.DataFrame | pandas.Series):
            thing = pandas.util.hash_pandas_object(thing).to_numpy()
        elif torch and isinstance(thing, torch.Tensor):
            thing = thing.numpy(force=True)
        if numpy and isinstance(thing, numpy.ndarray) and not thing.dtype.hasobject:
            # A part of the rows tells changed data, and does not read a file that is mapped to memory whole.
            rows = thing[:: max(1, thing.nbytes // _MOST_BYTES_READ)] if thing.ndim else thing
            return f"{thing.shape} {hashlib.sha256(rows.tobytes()).hexdigest()}"
    return None


def _steps(code: CodeType) -> list[tuple[str, object]]:
    """The instructions, without what the compiler adds for line numbers and docstrings."""
    steps: list[tuple[str, Any]] = []
    places, jumps = {}, []
    for step in dis.get_instructions(code):
        places[step.offset] = len(steps)
        if step.opname == "STORE_NAME" and step.argval in ("__doc__", "__firstlineno__"):
            steps.pop()
        elif step.opcode in dis.hasconst:
            value = code.co_consts[step.arg or 0]
            spelled = (
                sorted(map(repr, value)) if isinstance(value, frozenset) else getattr(value, "co_name", value)
            )
            steps.append((step.opname, spelled))
        elif len(pair := re.findall("[A-Z]+_FAST", step.opname)) == 2:  # Two on one line are joined.
            steps += zip(pair, step.argval, strict=True)
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            jumps += [len(steps)] * (step.opcode in dis.hasjrel)
            steps.append((step.opname, step.argrepr if callable(step.argval) else step.argval))
    for place in jumps:
        steps[place] = (steps[place][0], places[steps[place][1]])
    return steps
