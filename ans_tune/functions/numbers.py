"""The numbers in what a user's function reports and returns."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ans_tune.errors import named
from ans_tune.functions.channel import TrialChannel


def reported_scores(metrics: Mapping[str, Any], channel: TrialChannel) -> dict[str, float]:
    scores = {}
    for name, value in metrics.items():
        if (number := _as_number(value)) is None:
            raise channel.fail(f"`{name}` must be one number, and is {_described(value)}")
        scores[name] = number
    return scores


def returned_scores(returned: object, channel: TrialChannel) -> dict[str, Any]:
    """What holds no scores, such as a model, is ignored."""
    objectives, required = channel.goals.objectives, channel.goals.required
    if isinstance(returned, Mapping):
        return {
            str(name): value
            for name, value in returned.items()
            if name in required or _as_number(value) is not None
        }
    if _as_number(returned) is not None and len(objectives) == 1:
        return {objectives[0]: returned}
    if returned is not None and channel.missing(objectives):
        wanted = "a number" if len(objectives) == 1 else f"a mapping with the keys {named(objectives)}"
        raise channel.fail(
            f"the function returned {_described(returned)}. Return {wanted}, or change `objectives`"
        )
    return {}


def _as_number(value: Any) -> float | None:
    """Python's and NumPy's numbers, and tensors and arrays of one element."""
    with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):
        value = value.item() if hasattr(value, "item") else value
        return None if isinstance(value, str | bytes) else float(value)
    return None


def _described(value: object) -> str:
    if shape := tuple(getattr(value, "shape", ())):
        return f"a {type(value).__name__} of shape {shape}"
    return " ".join(f"{value!r:.60}".split())
