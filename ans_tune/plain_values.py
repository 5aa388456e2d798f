"""NumPy's values and Python's ranges, as the numbers and lists that a study file would hold."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_MOST_LISTED = 100_000


def plain(value: Any) -> Any:
    """At any depth. The arrays of pandas and torch count too."""
    if isinstance(value, Mapping):
        # A float32's 0.1 is 0.10000000149, which would divide no range into steps.
        convert = _decimal if "step" in value else plain
        return {plain(key) if _is_scalar(key) else key: convert(one) for key, one in value.items()}
    if isinstance(value, range) and value[_MOST_LISTED:]:
        low, high = sorted((value[0], value[-1]))
        return {"low": low, "high": high} | ({"step": abs(value.step)} if abs(value.step) > 1 else {})
    if hasattr(value, "shape") and hasattr(type(value), "tolist"):
        value = value.tolist()
    return [plain(one) for one in value] if isinstance(value, list | tuple | range) else value


def with_plain_scalars(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function of the API, whose arguments end up in JSON and SQL. Arrays stay, since they may be data."""

    @functools.wraps(function)
    def call(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        given: Any = [plain(one) if _is_scalar(one) else one for one in args]
        named: Any = {key: plain(one) if _is_scalar(one) else one for key, one in keywords.items()}
        return function(*given, **named)

    return call


def _is_scalar(value: object) -> bool:
    return getattr(value, "shape", None) == ()


def _decimal(value: Any) -> Any:
    is_float = _is_scalar(value) and getattr(getattr(value, "dtype", None), "kind", "") == "f"
    return float(str(value)) if is_float else plain(value)
