"""The files that a command is made of, as far as its words show. Data and results are not among them."""

import ast
import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ans_tune.usercode.files import Sources
from ans_tune.usercode.fingerprint import fingerprint_of_source

_SHELL = {".sh", ".bash", ".zsh"}
_CODE = {
    *_SHELL,
    ".py",
    ".r",
    ".jl",
    ".js",
    ".mjs",
    ".ts",
    ".rb",
    ".pl",
    ".lua",
    ".m",
    ".go",
    ".java",
    ".jar",
}
_CONFIGURATION = {".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".json"}
_WORD = re.compile(r"[\w./+-]+")


def files_of(words: Sequence[str], folder: Path) -> list[Path]:
    """The scripts and configurations that are named, and what those import or name in turn."""
    found: set[Path] = set()
    due = list(_named(words, folder))
    if "/" in words[0] and (program := _at(folder, words[0])).is_relative_to(folder) and _is_file(program):
        due += [program] * (not program.is_symlink())  # A link is a virtual environment's Python.
    while due:
        if (file := due.pop()) not in found:
            found.add(file)
            with contextlib.suppress(OSError):
                due += _used_by(file, folder)
    return sorted(found)


def checksum(file: Path) -> str:
    """Empty if it cannot be read. In Python, comments, docstrings and layout do not count."""
    try:
        return _checksum(file.read_bytes(), file.suffix)
    except OSError:
        return ""


def _checksum(content: bytes, suffix: str) -> str:
    return (
        _of_python(content)
        if suffix == ".py"
        else hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    )


@functools.lru_cache(maxsize=4096)
def _of_python(content: bytes) -> str:
    try:
        return fingerprint_of_source(content)
    except (SyntaxError, ValueError):
        return _checksum(content, "")


def _named(words: Sequence[str], folder: Path) -> Iterator[Path]:
    parts = [part for word in words for part in _WORD.findall(word) or [""]]
    for before, name in [*zip(["", *parts], parts, strict=False), *zip(["", *words], words, strict=False)]:
        file = _at(folder, name)
        if before == "-m":
            yield from _modules([name], folder)
        elif file.suffix.lower() in _CODE and _is_file(file):
            yield file
        elif file.suffix in _CONFIGURATION and _is_file(file):
            # Such a file may as well be one that the command writes.
            if re.search(r"conf|cfg", f"{before} {name}") or (file.suffix != ".json" and "out" not in before):
                yield file
        elif not file.suffix and before in ("sh", "bash", "python", "python3") and _is_file(file):
            yield file


def _used_by(file: Path, folder: Path) -> Iterator[Path]:
    with file.open("rb") as opened:
        first = opened.readline(200)
    if file.suffix == ".py" or re.match(rb"#!.*python", first):
        with contextlib.suppress(SyntaxError, ValueError):
            yield from _used_by_python(ast.parse(file.read_bytes()), file.parent, folder)
    elif file.suffix in _SHELL or re.match(rb"#!.*sh\b", first):
        text = re.sub(r"(?<!\S)#.*|>+ *\S+", "", file.read_text(errors="replace"))
        for root in {folder, file.parent}:
            # "$here/train.py" is most likely beside the script.
            yield from _named(re.sub(r"""(\$\w+|[)}])"?/""", " ", text).split(), root)


def _used_by_python(module: ast.Module, home: Path, folder: Path) -> Iterator[Path]:
    imported: list[str] = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            imported += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imported.append(node.module)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "hydra.main":
            given = {one.arg: getattr(one.value, "value", None) for one in node.keywords}
            place = _at(home, str(given.get("config_path") or "."))
            # Beside the script lie the study file and Hydra's own outputs.
            is_apart = not home.is_relative_to(place)
            named = f"{Path(str(given.get('config_name'))).stem}.yaml"
            yield from filter(_is_file, place.rglob("*.yaml") if is_apart else [place / named])
    for root in {home, folder}:
        yield from _modules(imported, root)


def _modules(names: Sequence[str], root: Path) -> set[Path]:
    sources = Sources(root)
    for name in names:
        if all(map(str.isidentifier, name.split("."))):
            sources.add_module(name)
    return sources.files


def _at(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (a word may be too long for a name)
