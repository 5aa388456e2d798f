"""Keys whose default has changed. A stored study keeps the one that it was made with.

The store holds every key written out. A study file that leaves one of these to its default must still count as
unchanged, and a key that did not exist when a study was stored must read as the behaviour of that time.
"""

from typing import Any

from pydantic import BaseModel

from ans_tune.spec.study import StudySpec

EARLIER_DEFAULTS = {"search": "tpe", "pruning.rule": "forecast", "pruning.scheduler": "halving"}


def completed(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored document, with the earlier default of each key that it lacks."""
    document = dict(stored)
    for path, earlier in EARLIER_DEFAULTS.items():
        section, _, key = path.rpartition(".")
        if not section:
            document.setdefault(key, earlier)
        elif isinstance(document.get(section), dict):
            document[section] = {key: earlier} | document[section]
    return document


def with_defaults_of(stored: StudySpec, given: StudySpec) -> StudySpec:
    """`given`, with the stored study's earlier default wherever it leaves a key to today's."""
    for path in _unstated(given):
        section, _, key = path.rpartition(".")
        if getattr(_section(stored, section), key, None) == EARLIER_DEFAULTS[path]:
            update: dict[str, Any] = {key: EARLIER_DEFAULTS[path]}
            if section:
                update = {section: getattr(given, section).model_copy(update=update)}
            given = given.model_copy(update=update)
    return given


def as_stated(spec: StudySpec) -> dict[str, Any]:
    """The study's document without these keys where they are left to their defaults, for a server to decide."""
    document = spec.document()
    for path in _unstated(spec):
        section, _, key = path.rpartition(".")
        del (document[section] if section else document)[key]
    return document


def _unstated(spec: StudySpec) -> list[str]:
    return [
        path
        for path in EARLIER_DEFAULTS
        if (holder := _section(spec, path.rpartition(".")[0]))
        and path.rpartition(".")[2] not in holder.model_fields_set
    ]


def _section(spec: StudySpec, name: str) -> BaseModel | None:
    return getattr(spec, name) if name else spec
