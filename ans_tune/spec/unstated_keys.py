"""A key that a study file leaves to its default keeps the value that its study was stored with.

So a release may change a default, and the file still counts as unchanged.
"""

from typing import Any, TypeVar

from ans_tune.spec.sections import Section
from ans_tune.spec.study import OPERATIONAL_KEYS, StudySpec

_Section = TypeVar("_Section", bound=Section)
# The first may change from run to run, and the objectives follow the task.
_NOT_KEPT = (*OPERATIONAL_KEYS, "objectives")


def with_defaults_of(stored: StudySpec, given: StudySpec) -> StudySpec:
    """`given`, with the stored values as its defaults. An optional key, such as `data.limit`, has none."""
    return _with_defaults(stored, given) if type(stored.workload) is type(given.workload) else given


def _with_defaults(stored: _Section, given: _Section) -> _Section:
    kept: dict[str, Any] = {}
    for key, field in type(given).model_fields.items():
        old, new = getattr(stored, key), getattr(given, key)
        if isinstance(old, Section) and isinstance(new, Section):
            old = _with_defaults(old, new)
        elif key in given.model_fields_set or key in _NOT_KEPT or field.exclude or new is None:
            continue
        if old != new:
            kept[key] = old
    return given.model_copy(update=kept)
