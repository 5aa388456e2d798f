"""How two versions of a study differ."""

import json
from typing import Any

from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec
from ans_tune.spec.versus.section import OPERATIONAL

_PLACES = ("data.name", "data.path", "data.target")


def differences(stored: StudySpec, given: StudySpec) -> list[str]:
    """One line for each key that changes what the study tries or how it scores.

    Where the data lie and what their target is called do not count: their fingerprint says whether they are the same.
    """
    before, after = _flatten(stored), _flatten(given)
    return [
        f"{key}: {_spell(before.get(key))} -> {_spell(after.get(key))}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _flatten(spec: StudySpec) -> dict[str, Any]:
    flat = {key: value for key, value in spec.document().items() if key not in OPERATIONAL_KEYS}
    flat["versus"] = {key: one for key, one in flat.get("versus", {}).items() if key not in OPERATIONAL}
    for section in ("data", "space", "versus"):
        # A function's setting may be fixed at null, which is not the same as leaving it out.
        inner = flat.pop(section, {}).items()
        flat |= {f"{section}.{key}": "null" if value is None else value for key, value in inner}
    if isinstance(flat.get("objectives"), dict):  # Their order counts.
        flat["objectives"] = [f"{name}: {direction}" for name, direction in flat["objectives"].items()]
    return {key: value for key, value in flat.items() if key not in (*_PLACES, spec.workload.folder_key())}


def _spell(value: Any) -> str:
    return "not given" if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")
