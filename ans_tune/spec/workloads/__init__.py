"""The kinds of trial that a study can have."""

from collections.abc import Mapping
from typing import Any

from ans_tune.spec.workloads.built_in import BuiltInLoop
from ans_tune.spec.workloads.command import Command
from ans_tune.spec.workloads.function import Function
from ans_tune.spec.workloads.workload import Workload

OWN_CODE: tuple[type[Workload], ...] = (Function, Command)
"""A study file chooses one of these by having its `key`."""
WORKLOADS: tuple[type[Workload], ...] = (BuiltInLoop, *OWN_CODE)


def workload_of(document: Mapping[str, Any]) -> type[Workload]:
    return next((kind for kind in OWN_CODE if kind.key in document), BuiltInLoop)


def foreign_keys(kind: type[Workload]) -> list[str]:
    """The keys that only other kinds of study have."""
    return [key for other in WORKLOADS for key in other.own_keys() if key not in kind.own_keys()]
