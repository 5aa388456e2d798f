"""Reading a study from a file, a preset or a mapping, with errors that point to the line."""

import copy
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ans_tune.catalog.encoders import ALIASES, NO_ENCODER, is_pretrained
from ans_tune.catalog.plugins import Declaration
from ans_tune.catalog.settings import SETTINGS
from ans_tune.errors import InputError, faults_in, suggest
from ans_tune.plain_values import plain
from ans_tune.sources.in_memory import is_in_memory, save_in_cache
from ans_tune.spec import given_functions
from ans_tune.spec.constraints import with_bound
from ans_tune.spec.presets import preset_names, preset_text
from ans_tune.spec.sections import DataSpec, Pruning, Selection, SettingError, built_in_name
from ans_tune.spec.study import StudySpec
from ans_tune.spec.study_settings import may_name_a_setting
from ans_tune.spec.versus.completion import complete_versus, methods_named
from ans_tune.spec.versus.section import VersusSpec
from ans_tune.spec.workloads import OWN_CODE, WORKLOADS, foreign_keys, workload_of
from ans_tune.spec.workloads.workload import Workload
from ans_tune.spec.yaml_text import MOST_BYTES, YamlText

StudySource = str | os.PathLike[str] | Mapping[str, Any]

_TEXT_KEYS = ("name", "command", "data", "path", "target", "data.name", "data.path", "data.target")
_MOST_PROBLEMS = 20
_SECTIONS: dict[str, type[BaseModel]] = {
    "data": DataSpec,
    "pruning": Pruning,
    "select": Selection,
    "versus": VersusSpec,
}
_STORED_ONLY = {
    "defaults": "Fixed settings go under `space`.",
    "plugins": "Name a plugin in `space`, under `method`.",
    "workload": "The study's other keys say what its trials are.",
}
_KEYS = [key for key in StudySpec.model_fields if key not in _STORED_ONLY]
_KEYS += [key for kind in OWN_CODE for key in kind.own_keys()]


def read_study(
    source: StudySource,
    overrides: Mapping[str, Any] | None = None,
    *,
    as_comparison: bool = False,
    option_for: Callable[[tuple[Any, ...]], str] | None = None,
) -> StudySpec:
    """Validate a study. Paths in a file are relative to it; all others to the working directory.

    Read `as_comparison`, one without a `versus` section gets it, and a name of its own. Of one that is made
    from a command's options, an error names the `option_for` the key at fault.
    """
    function = (overrides or {}).get(
        "function", source.get("function") if isinstance(source, Mapping) else None
    )
    if isinstance(source, Mapping):
        label, name, folder = "the study", "study", Path()
        text, document = YamlText(b"", label), copy.deepcopy(_as_written(source))
    else:
        label, path = os.fspath(source), _expand(source)
        name, folder, text = path.stem, path.parent, YamlText(_read(label, path), label, _TEXT_KEYS)
        document = text.value
        if not isinstance(document, dict):
            raise InputError(f"{label} is not a study: it must hold keys and values, such as `data: digits`.")
    document.setdefault("name", name)
    if as_comparison and document.get("versus") is None:
        document |= {"versus": {}, "name": f"{document['name']}-versus"}
    _anchor(document, folder)
    changes, states_space = _as_written(overrides or {}), "space" in document or "space" in (overrides or {})
    if document.get("versus") is not None or any(key.partition(".")[0] == "versus" for key in changes):
        document.setdefault("space", {})  # A comparison has defaults of its own.
    overridden = [_override(document, key, value) for key, value in changes.items()]
    if document.get("versus") is not None:
        complete_versus(document, states_space=states_space)
    _anchor(document, Path())
    if type(document["name"]) in (int, float):
        document["name"] = str(document["name"])
    for key in _STORED_ONLY.keys() & document.keys():
        raise faults_in([(label, None, f"{key}: there is no such key. {_STORED_ONLY[key]}")])
    kind = workload_of(document)
    derived = [name for name in kind.model_fields if name not in kind.own_keys()]
    for key in (*foreign_keys(kind), *derived) if kind in OWN_CODE else ():
        if key in document:
            where = (
                ("--set", None)
                if any(path[0] == key for path in overridden)
                else (label, text.line_of((key,)))
            )
            raise faults_in(
                [(*where, f"{key}: a study with a `{kind.key}` has no such key. Remove one of the two.")]
            )
    try:
        spec = StudySpec.model_validate(document)
    except ValidationError as invalid:
        problems, explained = [], [_explain(error, kind) for error in invalid.errors()[:_MOST_PROBLEMS]]
        if option_for:
            raise InputError("\n".join(f"{option_for(keys)}: {words}" for keys, words in explained)) from None
        for keys, message in explained:
            given = any(keys[: len(path)] == path for path in overridden)
            where = ("--set", None) if given else (label, text.line_of(keys))
            problems.append((*where, ": ".join(filter(None, [".".join(map(str, keys)), message]))))
        raise faults_in(problems) from None
    if callable(function):
        given_functions.remember(spec.name, spec.model, function)
    return spec


def with_declarations(spec: StudySpec, plugins: dict[str, Declaration]) -> StudySpec:
    """The study, validated again now that its plugins' settings are known."""
    try:
        return StudySpec.model_validate(spec.document() | {"plugins": plugins})
    except ValidationError as invalid:
        keys, message = _explain(invalid.errors()[0], type(spec.workload))
        raise InputError(": ".join(filter(None, [spec.name, ".".join(map(str, keys)), message]))) from None


def parse_assignments(assignments: list[str], flag: str) -> dict[str, Any]:
    """Turn the KEY=VALUE words of the command line into values, read as a study file would read them."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip() or not value.strip():
            raise InputError(f"{flag} {assignment}: write it as KEY=VALUE, such as {flag} width=64.")
        key, value = key.strip(), value.strip()
        if key in _TEXT_KEYS and not value.startswith(("{", "'", '"')):
            values[key] = value
        else:
            values[key] = YamlText(value.encode(errors="replace"), f"{flag} {key}", _TEXT_KEYS).value
    return values


def _expand(path: str | os.PathLike[str]) -> Path:
    try:
        if b"\0" not in os.fsencode(path):
            return Path(path).expanduser()
    except UnicodeError:
        pass
    except RuntimeError:
        raise InputError(f"The path {path} starts at the home folder of an unknown user.") from None
    raise InputError(f"The path {os.fspath(path)!r} holds a character that no file name can.")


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


def _as_written(given: Mapping[str, Any]) -> dict[str, Any]:
    """Replace what only Python can give, such as data in memory, a function or an array, with what a file would say."""
    written = dict(given)
    if is_in_memory(written.get("data")):
        written["data"] = save_in_cache(written["data"])
    try:
        written = plain(written)
    except RecursionError:
        raise InputError("The study holds a list or a mapping that contains itself.") from None

    def reference(key: str, code: Any) -> Any:
        if isinstance(code, list):
            return [reference(key, one) for one in code]
        if not callable(code):
            return code
        module, name = getattr(code, "__module__", "__main__"), getattr(code, "__qualname__", "<")
        if module == "__main__" or "<" in name:
            kind = "function" if key == "model" else "class"
            raise InputError(
                f"{key}: workers must import the {kind}. Put it at the top of a module of its own."
            )
        written["model_folder"] = written.get("model_folder") or given_functions.folder_of(module)
        return f"{module}:{name}"

    if isinstance(versus := written.get("versus"), Mapping):
        written["versus"] = {key: reference("method", one) for key, one in versus.items()}
    for key in ("model", "method", "versus.methods", "versus.against"):
        if key in written:
            written[key] = reference(key, written[key])
    space = written.get("space")
    if workload_of(written).has_methods and isinstance(space, Mapping) and "method" in space:
        written["space"] = {**space, "method": reference("method", space["method"])}
    if callable(function := written.get("function")):
        named = written["function"] = given_functions.reference_of(function)
        written.setdefault("function_folder", given_functions.folder_of(named.partition(":")[0]))
    return written


def _anchor(document: dict[str, Any], folder: Path) -> None:
    """Spell `data` as a mapping, and make paths absolute."""
    kind = workload_of(document)
    home = document.get(kind.folder_key()) or "."
    if kind.uses_folder(document) and isinstance(home, str | os.PathLike):
        document[kind.folder_key()] = os.path.realpath(folder / _expand(home))
    data = document.get("data")
    if isinstance(data, str | os.PathLike):
        data = document["data"] = {"path": data}
    if isinstance(data, dict) and isinstance(path := data.get("path"), str | os.PathLike) and path:
        if isinstance(path, str) and built_in_name(path) and "name" not in data:
            data["name"] = data.pop("path")
        else:
            data["path"] = os.path.realpath(folder / _expand(path))
    if isinstance(data, dict) and data.get("encoder"):
        data["encoder"] = _encoder_at(data["encoder"], folder)
    if is_pretrained(document.get("model")):
        document["model"] = _encoder_at(document["model"], folder)


def _encoder_at(written: Any, folder: Path) -> Any:
    """A folder's absolute path, or else the name as it is."""
    if isinstance(written, str) and written.lower() in (NO_ENCODER, *ALIASES):
        return written
    if not isinstance(written, str | os.PathLike):
        return written
    path = folder / _expand(written)
    is_path = not isinstance(written, str) or written.startswith((".", "~")) or os.path.isdir(path)  # noqa: PTH112
    return os.path.realpath(path) if is_path else written


def _override(document: dict[str, Any], key: str, value: Any) -> tuple[str, ...]:
    """Apply one override and return its path. Settings of `space` need no prefix."""
    section, dot, inner = key.partition(".")
    if key in _KEYS:
        document[key] = copy.deepcopy(value)
        kind = workload_of(document)
        if key == kind.key and not (kind.has_methods and kind.uses_folder({"space": document.get("space")})):
            document.pop(kind.folder_key(), None)  # It was that of the code which is now replaced.
        return (key,)
    if section == "constraints" and inner:
        document[section] = with_bound(document.get(section), inner, copy.deepcopy(value))
        return (section,)
    if not (
        kind := workload_of(document)
    ).has_methods:  # Any name may be a setting, so a new one must say so.
        space = document["space"] = document["space"] if isinstance(document.get("space"), dict) else {}
        if key in space:
            section, inner = "space", key
        elif not (dot and section in ("space", *_SECTIONS)):
            hint = suggest(key, [*space, *(known for known in _KEYS if known not in foreign_keys(kind))])
            raise InputError(f"--set {key}: there is no such key. {hint} A new setting is space.{key}.")
    elif key in ("limit", "target"):
        section, inner = "data", key
    elif not (dot and section in ("space", *_SECTIONS)):
        section, inner = "space", key
        if not may_name_a_setting(key, {"method": methods_named(document)}):
            raise InputError(f"--set {key}: there is no such key. {suggest(key, [*_KEYS, *SETTINGS])}")
    if not isinstance(document.get(section), dict):
        document[section] = kind.defaults["space"] if section == "space" else {}
    if section == "data" and inner in ("name", "path"):
        document["data"] = {k: v for k, v in document["data"].items() if k not in ("name", "path")}
    document[section] = document[section] | {inner: copy.deepcopy(value)}
    return (section, inner)


def _explain(error: ErrorDetails, kind: type[Workload]) -> tuple[tuple[Any, ...], str]:
    keys, cause = error["loc"], error.get("ctx", {}).get("error")
    if keys and isinstance(keys[0], str):
        keys = (kind.key_for(keys[0]), *keys[1:])
    if isinstance(cause, SettingError):
        return ("space", cause.name), str(cause)
    if cause:
        return keys, str(cause)
    if error["type"] == "missing":
        others = " or ".join(f"a `{one.key}`" for one in OWN_CODE)
        return keys, f"this key is required, as in `data: digits`, unless there is {others}."
    if error["type"] == "extra_forbidden":
        if len(keys) > 1:
            return keys, f"there is no such key. {suggest(keys[-1], _SECTIONS[str(keys[0])].model_fields)}"
        home = "space" if keys[0] in SETTINGS else "data" if keys[0] in DataSpec.model_fields else None
        if home:
            return keys, f"this key belongs under `{home}`."
        if owner := next((one for one in WORKLOADS if keys[0] in one.own_keys()), None):
            return keys, f"this key needs a `{owner.key}`."
        return keys, f"there is no such key. {suggest(keys[0], _KEYS)}"
    if error["type"] == "too_short":
        return keys, "the list is empty. Give at least one value."
    wanted = error["msg"].replace("Input should", "it should")
    if error["type"] in ("model_type", "dict_type"):
        wanted = "it should be keys and values"
    return keys, f"{wanted}, not {error['input']!r:.60}."
