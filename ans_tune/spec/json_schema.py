"""The study file as a JSON Schema, for editors. It allows all that `check` does, and a little more."""

import math
from typing import Any

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import SETTINGS
from ans_tune.sources.dataset import BUILT_IN
from ans_tune.spec.function_study import BUILT_IN_KEYS, OwnSelection
from ans_tune.spec.study import StudySpec

_TIMES = ("time_limit", "trial_time_limit", "checkpoint_every", "wait_for_workers")


def study_schema() -> dict[str, Any]:
    schema = StudySpec.model_json_schema()
    keys = schema["properties"]
    del keys["defaults"], keys["plugins"]
    keys["data"] = {"anyOf": [{"type": "string", "examples": list(BUILT_IN)}, keys["data"]]}
    keys["model"]["examples"] = [*BACKBONES, "my_module:build"]
    keys["pruning"] = {"anyOf": [{"type": "boolean"}, *keys["pruning"]["anyOf"]]}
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
    own = _function_keys()
    built_in = {name: keys[name] for name in own if name in keys}
    keys |= {name: {} if name in built_in else own[name] for name in own}
    return (
        {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        | schema
        | {
            "title": "ans-tune study",
            "required": [],
            "if": {"required": ["function"]},
            "then": {
                "properties": {name: own[name] for name in built_in} | dict.fromkeys(BUILT_IN_KEYS, False)
            },
            "else": {"properties": built_in, "required": ["data"]},
        }
    )


def _function_keys() -> dict[str, Any]:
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
        "function": {"type": "string", "examples": ["my_module:train"]},
        "function_folder": {"type": ["string", "null"]},
        "objectives": {"anyOf": [{"type": "array", "items": {"type": "string"}}, directions]},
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
