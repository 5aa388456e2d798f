"""The checkpoint of a user's objects: one safetensors file, and no pickle.

A tensor is named by its way through the state, as in `model.conv.weight`. All else is JSON in the metadata, where
each container is a pair of its kind and its content, so that tuples and keys that are numbers come back as such.
"""

import json
import random
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch

from ans_tune.checkpoint_header import FUNCTION_FORMAT, checked_metadata

FORMAT_KEY, FORMAT_VERSION = FUNCTION_FORMAT
# No keyword of `trial.epochs` has these names.
RANDOM = "(random)"
FILES, FIRST_EPOCH, TORCH, WRAPPERS = "(files)", "(first epoch)", "(torch)", "(wrappers)"
_MAPPINGS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict, "dict": dict}
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


class StateError(Exception):
    """Says which part of the state is at fault, and the cure."""


def capture(name: str, thing: Any) -> Any:
    """What `restore` needs in order to put `thing` back as it is now."""
    if hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict"):
        return thing.state_dict()
    if isinstance(thing, torch.Generator):
        return thing.get_state()
    if isinstance(thing, np.random.Generator):
        return thing.bit_generator.state
    if isinstance(thing, np.random.RandomState):
        return thing.get_state()
    if isinstance(thing, random.Random):
        return thing.getstate()
    if thing is None or isinstance(thing, dict | list | set | deque | torch.Tensor | np.ndarray):
        return thing
    raise StateError(
        f"the state `{name}` cannot be saved: its type, {type(thing).__name__}, has no `state_dict` and "
        "`load_state_dict`. Give it both, or keep plain values in a dict"
    )


def restore(thing: Any, state: Any) -> None:
    if hasattr(thing, "load_state_dict"):
        thing.load_state_dict(state)
    elif isinstance(thing, random.Random):
        thing.setstate(state)
    elif isinstance(thing, deque):
        thing.clear()
        thing.extend(state)
    elif isinstance(thing, torch.Generator | np.random.RandomState):
        thing.set_state(state)
    elif isinstance(thing, np.random.Generator):
        thing.bit_generator.state = state
    elif isinstance(thing, torch.Tensor):
        thing.detach().copy_(state.view(thing.shape))
    elif isinstance(thing, np.ndarray):
        thing[...] = state.reshape(thing.shape)
    elif isinstance(thing, list):
        thing[:] = _refilled(thing, state)
    elif thing is not None:
        state = _refilled(thing, state)
        thing.clear()
        thing.update(state)


def _refilled(old: Any, new: Any) -> Any:
    """`new`, in the parameters of `old` where they fit, since an optimiser may hold those."""
    if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
        if (old.shape, old.dtype) != (new.shape, new.dtype) or not (old.is_leaf and old.requires_grad):
            return new.to(old.device)
        old.detach().copy_(new)
        return old
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new.keys() & old.keys():
            new[key] = _refilled(old[key], new[key])
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return type(new)([*map(_refilled, old, new), *new[len(old) :]])
    return new


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def random_state(device: torch.device) -> dict[str, Any]:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()}
    return state | ({"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {})


def set_random_state(state: dict[str, Any], device: torch.device) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"], device)


def as_tensor(content: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def dump(state: Any) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    structure = json.dumps(_encode(state, (), tensors))
    return safetensors.torch.save(tensors, {FORMAT_KEY: str(FORMAT_VERSION), "structure": structure})


def load(content: bytes) -> Any:
    structure = checked_metadata(content, FORMAT_KEY, FORMAT_VERSION)["structure"]
    return _decode(json.loads(structure), safetensors.torch.load(content))


def _encode(value: Any, path: tuple[Any, ...], tensors: dict[str, torch.Tensor]) -> Any:
    def inner(item: Any, key: Any) -> Any:
        return _encode(item, (*path, key), tensors)

    name = ".".join(map(str, path)) or "value"
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return [kind, _encode(torch.from_numpy(np.array(value, order="C")), path, tensors)]
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized:
        while name in tensors:
            name += "'"
        # A copy, since safetensors refuses tied weights.
        tensors[name] = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        return ["tensor", name]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        kind = next((kind for kind, made in _MAPPINGS.items() if isinstance(value, made)), "dict")
        # A module's state carries the versions of its layers in this attribute.
        versions = inner(getattr(value, "_metadata", None), "_metadata")
        return [kind, [[inner(key, key), inner(item, key)] for key, item in value.items()], versions]
    if isinstance(value, deque):
        return ["deque", inner(list(value), "items"), value.maxlen]
    for kind, made in _SEQUENCES.items():
        if isinstance(value, made):
            return [kind, [inner(item, index) for index, item in enumerate(value)]]
    raise StateError(
        f"the state `{name}` cannot be saved: its type is {type(value).__name__}, and a checkpoint holds no "
        "pickles. Use dense tensors, arrays, numbers, text, and lists and dicts of them"
    )


def _decode(encoded: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if not isinstance(encoded, list):
        return encoded
    kind, content = encoded[:2]
    if kind == "tensor":
        return tensors[content]
    if kind in ("array", "scalar"):
        array = _decode(content, tensors).numpy()
        return array if kind == "array" else array[()]
    if kind == "deque":
        return deque(_decode(content, tensors), encoded[2])
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](_decode(item, tensors) for item in content)
    mapping = _MAPPINGS[kind]({_decode(key, tensors): _decode(item, tensors) for key, item in content})
    if encoded[2] and kind == "OrderedDict":
        mapping._metadata = _decode(encoded[2], tensors)
    return mapping
