"""Reading a study from a file, a preset or a mapping, with errors that point to the line."""

import copy
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ans_tune.errors import InputError, suggest
from ans_tune.spec.presets import preset_names, preset_text
from ans_tune.spec.settings import SETTINGS
from ans_tune.spec.study import (
    DEFAULT_SPACE,
    DataSpec,
    Pruning,
    Selection,
    SettingError,
    StudySpec,
    built_in_name,
)

StudySource = str | os.PathLike[str] | Mapping[str, Any]

MOST_BYTES = 100_000
_SECTIONS: dict[str, type[BaseModel]] = {"data": DataSpec, "pruning": Pruning, "select": Selection}
_KEYS = [key for key in StudySpec.model_fields if key != "defaults"]


def read_study(source: StudySource, overrides: Mapping[str, Any] | None = None) -> StudySpec:
    """Validate a study. Paths in a file are relative to it; all others to the working directory."""
    if isinstance(source, Mapping):
        label, name, folder, text = "the study", "study", Path(), b""
        document = copy.deepcopy(dict(source))
    else:
        label, path = os.fspath(source), Path(source).expanduser()
        name, folder, text = path.stem, path.parent, _read(label, path)
        document = _parse(text, label)
        if not isinstance(document, dict):
            raise InputError(f"{label} is not a study: it must hold keys and values, such as `data: digits`.")
    document.setdefault("name", name)
    _anchor_data(document, folder)
    overridden = [_override(document, key, value) for key, value in (overrides or {}).items()]
    _anchor_data(document, Path())
    if type(document["name"]) in (int, float):
        document["name"] = str(document["name"])
    if "defaults" in document:
        raise InputError(f"{label}: defaults: there is no such key. Fixed settings go under `space`.")
    try:
        return StudySpec.model_validate(document)
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            keys, message = _explain(error)
            given = any(keys[: len(path)] == path for path in overridden)
            where = "--set" if given else label + _line(text, keys)
            problems.append(": ".join(filter(None, [where, ".".join(map(str, keys)), message])))
        raise InputError("\n".join(problems)) from None


def parse_assignments(assignments: list[str], flag: str) -> dict[str, Any]:
    """Turn the KEY=VALUE words of the command line into values, read as a study file would read them."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip() or not value.strip():
            raise InputError(f"{flag} {assignment}: write it as KEY=VALUE, such as {flag} width=64.")
        values[key.strip()] = _parse(value.encode(errors="replace"), f"{flag} {key}")
    return values


def _read(label: str, path: Path) -> bytes:
    try:
        if label in preset_names() and not path.is_file():
            return preset_text(label).encode()
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the study file {label}: {error.strerror}. "
            f"Give a YAML file or a preset. {suggest(label, preset_names())}"
        ) from None
    if len(text) > MOST_BYTES:
        raise InputError(f"{label} is too large for a study file; the limit is {MOST_BYTES // 1000} kB.")
    return text


def _parse(text: bytes, label: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if twice := re.match(r'found duplicate key "(.*?)"', error.problem or ""):
            raise InputError(f"{label}{line}: the key '{twice[1]}' is written twice. Remove one.") from None
        if "'\\t'" in (error.problem or ""):
            raise InputError(f"{label}{line}: YAML does not allow a tab here. Use spaces.") from None
        raise InputError(f"{label}{line}: this is not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{label} is not YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _anchor_data(document: dict[str, Any], folder: Path) -> None:
    """Spell `data` as a mapping, with an absolute path."""
    data = document.get("data")
    if isinstance(data, str | os.PathLike):
        data = document["data"] = {"path": data}
    if isinstance(data, dict) and isinstance(path := data.get("path"), str | os.PathLike) and path:
        if isinstance(path, str) and built_in_name(path) and "name" not in data:
            data["name"] = data.pop("path")
        else:
            data["path"] = str((folder / Path(path).expanduser()).resolve())


def _override(document: dict[str, Any], key: str, value: Any) -> tuple[str, ...]:
    """Apply one override and return its path. Settings of `space` need no prefix."""
    section, dot, inner = key.partition(".")
    if key in _KEYS:
        document[key] = copy.deepcopy(value)
        return (key,)
    if key == "limit":
        section, inner = "data", key
    elif not (dot and section in ("space", *_SECTIONS)):
        section, inner = "space", key
        if key not in SETTINGS:
            raise InputError(f"--set {key}: there is no such key. {suggest(key, [*_KEYS, *SETTINGS])}")
    if not isinstance(document.get(section), dict):
        document[section] = dict(DEFAULT_SPACE) if section == "space" else {}
    if section == "data" and inner in ("name", "path"):
        document["data"] = {k: v for k, v in document["data"].items() if k not in ("name", "path")}
    document[section][inner] = value
    return (section, inner)


def _explain(error: ErrorDetails) -> tuple[tuple[Any, ...], str]:
    keys, cause = error["loc"], error.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        return ("space", cause.name), str(cause)
    if cause:
        return keys, str(cause)
    if error["type"] == "missing":
        return keys, "this key is required, as in `data: digits`."
    if error["type"] == "extra_forbidden":
        if len(keys) > 1:
            return keys, f"there is no such key. {suggest(keys[-1], _SECTIONS[str(keys[0])].model_fields)}"
        home = "space" if keys[0] in SETTINGS else "data" if keys[0] in DataSpec.model_fields else None
        return keys, f"this key belongs under `{home}`." if home else f"no such key. {suggest(keys[0], _KEYS)}"
    wanted = "Input should be keys and values" if error["type"] in ("model_type", "dict_type") else error["msg"]
    return keys, f"{wanted.replace('Input should', 'it should')}, not {error['input']!r:.60}."


def _line(text: bytes, keys: tuple[Any, ...]) -> str:
    """Where the deepest of these keys stands in the file."""
    node, line = YAML(typ="safe", pure=True).compose(text), ""
    for key in keys:
        entries = node.value if node is not None and node.id == "mapping" else []
        found = next((entry for entry in entries if entry[0].value == key), None)
        if not found:
            break
        node, line = found[1], f", line {found[0].start_mark.line + 1}"
    return line
