"""Find the regulariser and the settings that make a neural network both accurate and calibrated.

The names in `__all__` are the public API, and __init__.pyi lists them. Each is imported on first use, which keeps
`--help` quick and the database libraries out of workers. No library does that here, since a cluster's nodes import
this file with only Ray, torch, numpy and safetensors installed.
"""

import ast
import importlib
import logging
from pathlib import Path
from typing import Any

_HOMES = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_HOMES)

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ans_tune' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
