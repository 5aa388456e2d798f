"""What can be known of a plugin method without importing it: its name, and the settings that a study stored."""

import functools
import math
import re
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import BASELINES, METHODS, prefix_of
from ans_tune.catalog.setting import Setting

GROUP = "ans_tune.methods"
# With these in front, a setting would be read as another's, or by --set as a key of the study.
_TAKEN = (*METHODS, *BASELINES, *CLASSICAL, "model", "data", "space", "pruning", "select")
_STORED = ("default", "meaning", "above_low", "label")

Declaration = dict[str, dict[str, Any]]
"""A plugin's settings, by their own names, as JSON."""


@functools.cache
def installed() -> dict[str, EntryPoint]:
    points = entry_points(group=GROUP)
    return {point.name: point for point in points if point.name.isidentifier() and point.name not in _TAKEN}


def is_reference(written: str) -> bool:
    """Whether it names something in a module, as `my_module:name` does."""
    is_names = all(map(str.isidentifier, re.split("[.:]", written)))
    return is_names and written.count(":") == 1 and ".py:" not in written


def check_reference(written: str) -> None:
    """Raises ValueError unless this is a `my_module:Name` whose settings can have names of their own."""
    if not is_reference(written):
        raise ValueError(
            f"{written!r:.60} is not allowed. Name a module and a class in it, as in my_module:Name."
        )
    if (prefix := prefix_of(written)) in _TAKEN:
        raise ValueError(
            f"the settings of {written} would begin with `{prefix}.`, which is taken. Rename it."
        )


def to_stored(settings: Mapping[str, Setting]) -> Declaration:
    return {
        name: {key: getattr(one, key) for key in _STORED}
        | {"words": list(one.words)}
        | {key: end if math.isfinite(end) else None for key, end in (("low", one.low), ("high", one.high))}
        for name, one in settings.items()
    }


def from_stored(declaration: Declaration) -> dict[str, Setting]:
    return {
        name: Setting(
            **{key: one[key] for key in _STORED},
            words=tuple(one["words"]),
            low=-math.inf if one["low"] is None else one["low"],
            high=math.inf if one["high"] is None else one["high"],
        )
        for name, one in declaration.items()
    }
