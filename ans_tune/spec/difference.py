"""How two versions of a study differ."""

import json
from typing import Any

from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec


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
    for section in ("data", "space"):
        flat |= {f"{section}.{key}": value for key, value in flat.pop(section).items()}
    return {key: value for key, value in flat.items() if key not in ("data.name", "data.path", "data.target")}


def _spell(value: Any) -> str:
    return "not given" if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")
