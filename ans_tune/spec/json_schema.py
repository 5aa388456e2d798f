"""The study file as a JSON Schema, for editors. It allows all that `check` does, and a little more."""

import math
from typing import Any

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import SETTINGS
from ans_tune.sources.dataset import BUILT_IN
from ans_tune.spec.study import StudySpec
from ans_tune.spec.workloads import OWN_CODE, foreign_keys
from ans_tune.spec.workloads.own_code import OwnPruning, OwnSelection

_TIMES = ("time_limit", "trial_time_limit", "checkpoint_every", "wait_for_workers")


def study_schema() -> dict[str, Any]:
    schema = StudySpec.model_json_schema()
    keys = schema["properties"]
    del keys["defaults"], keys["plugins"]
    keys["data"] = {"anyOf": [{"type": "string", "examples": list(BUILT_IN)}, keys["data"]]}
    keys["model"]["examples"] = [*BACKBONES, "my_module:build"]
    keys["pruning"] = {"anyOf": [{"type": "boolean"}, *keys["pruning"]["anyOf"]]}
    keys["versus"] = {"anyOf": [{"const": True}, *keys["versus"]["anyOf"]]}
    versus, word = (
        schema["$defs"]["VersusSpec"]["properties"],
        {"type": ["string", "number", "boolean", "null"]},
    )
    versus["methods"], versus["against"] = {"type": ["array", "string"], "items": word}, word
    versus["maps"] = {"anyOf": [{"type": "boolean"}, versus["maps"]]}
    keys["log_to"] = {"anyOf": [keys["log_to"]["anyOf"][0]["items"], *keys["log_to"]["anyOf"]]}
    keys["pack"] = {"anyOf": [{"const": "auto"}, {"type": "integer", "minimum": 1, "maximum": 1024}]}
    keys["space"] = _closed({name: _dimension(setting) for name, setting in SETTINGS.items()})
    plugin = {"type": "string", "examples": ["my_module:Name"]}
    keys["space"]["properties"]["method"]["anyOf"] += [
        plugin,
        {"type": "array", "items": plugin, "minItems": 1},
    ]
    keys["space"]["patternProperties"] = {rf"^(?!({'|'.join([*METHODS, *CLASSICAL])})\.)\w+\.\w+$": {}}
    for name in _TIMES:
        keys[name] = {"type": ["number", "string", "null"], "examples": ["90s", "15m", "2h"]}
    shared = _own_code_keys()
    rule: dict[str, Any] = {"properties": {name: keys[name] for name in shared}, "required": ["data"]}
    keys |= {name: {} for name in shared}
    for kind in OWN_CODE:
        own = kind.model_json_schema()["properties"]
        keys[kind.key], keys[kind.folder_key()] = (
            kind.forms["model"].json_schema(),
            {"type": ["string", "null"]},
        )
        keys |= {name: own[name] for name in kind.own_keys() if name in own}
        rule = {
            "if": {"required": [kind.key]},
            "then": {"properties": shared | dict.fromkeys(foreign_keys(kind), False)},
            "else": rule,
        }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return head | schema | {"title": "ans-tune study", "required": []} | rule


def _own_code_keys() -> dict[str, Any]:
    value = {"type": ["number", "string", "boolean", "null"]}
    choices = {"anyOf": [value, {"type": "array", "items": value, "minItems": 1}]}
    when = {"when": {"type": "object", "additionalProperties": choices}}
    ends = {name: {"type": "number"} for name in ("low", "high", "step")} | {"log": {"type": "boolean"}}
    conditional = [
        _closed(ends | when) | {"required": ["low", "high"]},
        _closed({"choices": choices} | when) | {"required": ["choices"]},
    ]
    directions = {"type": "object", "additionalProperties": {"enum": ["maximize", "minimize"]}}
    return {
        "objectives": {"anyOf": [{"type": "array", "items": {"type": "string"}}, directions]},
        "pruning": {"anyOf": [{"type": ["boolean", "null"]}, OwnPruning.model_json_schema()]},
        "select": OwnSelection.model_json_schema(),
        "space": {"type": "object", "additionalProperties": {"anyOf": [choices, *conditional]}},
    }


def _dimension(setting: Setting) -> dict[str, Any]:
    value: dict[str, Any] = {"enum": list(setting.words)}
    ranges = []
    if not setting.words:
        value = {"type": "integer" if setting.is_integer else "number"}
        value["exclusiveMinimum" if setting.above_low else "minimum"] = setting.low
        value |= {"maximum": setting.high} if setting.high < math.inf else {}
        ends = {"low": value, "high": value, "log": {"type": "boolean"}, "step": {"type": "number"}}
        ranges = [_closed(ends) | {"required": ["low", "high"]}]
    choice = {"type": "array", "items": value, "minItems": 1, "uniqueItems": True}
    return {"anyOf": [value, choice, *ranges], "default": setting.default, "description": setting.meaning}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}
