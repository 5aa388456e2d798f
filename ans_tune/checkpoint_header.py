"""The metadata of a checkpoint, which say what format it has. Reading them needs no torch."""

import contextlib
import json

from ans_tune.errors import InputError

# The key of each kind of checkpoint, and its newest version.
LOOP_FORMAT = "ans_tune_checkpoint", 2
FUNCTION_FORMAT = "ans_tune_function_checkpoint", 2


def checked_metadata(content: bytes, key: str, newest: int) -> dict[str, str]:
    """The metadata of a safetensors file, whose `key` must name a version up to `newest`."""
    # safetensors reads metadata from files only. They are in its JSON header, which follows that header's length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata: dict[str, str] = header.get("__metadata__", {})
    if int(metadata.get(key, 1)) > newest:
        raise InputError("A checkpoint of this study was written by a newer ans-tune. Upgrade ans-tune.")
    return metadata


def refuse_newer(content: bytes) -> None:
    """For a driver. In a worker the refusal would fail the trial, and its checkpoints would be discarded."""
    with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):  # Whoever loads it will say so.
        for key, newest in (LOOP_FORMAT, FUNCTION_FORMAT):
            checked_metadata(content, key, newest)
