"""A request's JSON, or a sentence that says what is wrong with it."""

import json
import math
import sys
from typing import Any

from pydantic_core import from_json

from ans_tune.errors import InputError

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class BadJsonError(InputError):
    pass


def parse_json(body: bytes) -> Any:
    body = body.removeprefix(_BYTE_ORDER_MARK)
    try:
        value = from_json(body)
    except ValueError:
        raise BadJsonError(f"The body is no JSON: {_fault(body)}.") from None
    if (place := _place_of_no_number(value)) is not None:
        steps = [f"item {step + 1:,}" if isinstance(step, int) else f"{step!r:.80}" for step in place]
        raise BadJsonError(
            f"The body has NaN, Infinity or too large a number{' at ' * bool(steps)}{', '.join(steps)}. "
            "Send a finite number, or null for an empty value."
        )
    return value


def _place_of_no_number(value: Any) -> list[int | str] | None:
    """The keys and indices that lead to the first number that no float can hold."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if (place := _place_of_no_number(inner)) is not None:
                return [step, *place]
    elif isinstance(value, int | float) and (abs(value) > sys.float_info.max or math.isnan(value)):
        return []
    return None


def _fault(body: bytes) -> str:
    """Python's own parser is slower, but gives the position as a number."""
    try:
        if not (text := body.decode().rstrip()):
            return "it is empty"
        json.loads(text, parse_int=str)
    except UnicodeDecodeError:
        return "it is not UTF-8 text"
    except json.JSONDecodeError as error:
        rest, place = text[error.pos :], f"line {error.lineno:,}, column {error.colno:,}"
        if not rest or error.msg.startswith("Unterminated"):
            return "it ends before all its quotes and brackets are closed"
        if error.msg == "Extra data":
            return f"more follows its first value, at {place}. Put several values in one list"
        if rest[0] == "'":
            return f"it has a single quote at {place}, where JSON needs a double one"
        if "trailing comma" in error.msg or (rest[0] in "]}" and text[: error.pos].rstrip().endswith(",")):
            return f"a comma has nothing after it, at {place}"
        return f"{rest[:20]!r} cannot stand at {place}"
    except RecursionError:
        return "its lists or objects are nested too deeply"
    return (
        "it is nested too deeply, or has a number of thousands of digits or a \\u escape of half a character"
    )
