"""Tries a user's function at several sizes, without giving memory to a network that is large."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from ans_tune.catalog.settings import OFFERED
from ans_tune.errors import InputError, suggest
from ans_tune.jobs import Params
from ans_tune.models.user import takes, user_stages
from ans_tune.models.weight_count import Outline
from ans_tune.usercode import importing

Size = tuple[int, int]
"""`width` and `layers`."""

_QUICKLY_BUILT = 5_000_000


class Sketch(NamedTuple):
    """`fingerprint` changes with the kinds of layer and the shapes of their weights, and `text` with their options."""

    outline: Outline
    fingerprint: str
    text: str


class _TooManyWeights(BaseException):
    pass


def survey(
    model: str,
    folder: str,
    shape: tuple[int, ...],
    sizes: Iterable[Size],
    most_weights: int,
    keywords: Params | None = None,
) -> dict[Size, Sketch | str]:
    """For each size a sketch, or why the function fails. No real network grows past `most_weights`.

    Fingerprints are of the function's own defaults, if it has any, so that a fork may search other `keywords`.
    """
    sketches = _survey(model, folder, shape, sizes, most_weights, keywords or {})
    if keywords:
        for size, usual in _survey(model, folder, shape, sketches, most_weights, {}).items():
            if isinstance(usual, Sketch) and isinstance(sketch := sketches[size], Sketch):
                sketches[size] = sketch._replace(fingerprint=usual.fingerprint)
    return sketches


def _survey(
    model: str,
    folder: str,
    shape: tuple[int, ...],
    sizes: Iterable[Size],
    most_weights: int,
    keywords: Params,
) -> dict[Size, Sketch | str]:
    importing.use_folder(folder)
    importing.call(model, functools.partial(_check_keywords, model, keywords))
    sketches = {size: _attempt(model, _without_values, shape, size, keywords) for size in sizes}
    importing.use_folder(folder)  # The module may have cached layers that have no values.
    for size, sketch in sketches.items():
        # Only a real run is proof: some code needs values, and some faults show only with them.
        if isinstance(sketch, str) or sketch.outline.weights <= _QUICKLY_BUILT:
            sketches[size] = _attempt(
                model, functools.partial(_with_values, most_weights), shape, size, keywords
            )
    importing.call(model, lambda _: None)
    return sketches


def _check_keywords(model: str, keywords: Params, function: Callable[..., Any]) -> None:
    for name in keywords:
        if not takes(function, name):
            own = [one for one in inspect.signature(function).parameters if one not in OFFERED]
            cure = suggest(name, own) if own else "Add it to the function's parameters, or leave it out."
            raise InputError(f"`model.{name}` is in `space`, but {model} takes no keyword `{name}`. {cure}")


def _attempt(
    model: str, build: Callable[..., Sketch], shape: tuple[int, ...], size: Size, keywords: Params
) -> Sketch | str:
    try:
        with torch.random.fork_rng(devices=[]):
            return importing.call(
                model, lambda function: build(functools.partial(function, **keywords), shape, size)
            )
    except InputError:
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _without_values(function: Callable[..., Any], shape: tuple[int, ...], size: Size) -> Sketch:
    with torch.device("meta"):
        return _sketch(function, shape, size)


def _with_values(most: int, function: Callable[..., Any], shape: tuple[int, ...], size: Size) -> Sketch:
    """A build that passes `most` weights is broken off, and its sketch holds the count so far."""
    weights = 0

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal weights
        weights += 0 if nn.parameter.is_lazy(parameter) else parameter.numel()
        if weights > most:
            raise _TooManyWeights

    with register_module_parameter_registration_hook(count), contextlib.suppress(_TooManyWeights):
        return _sketch(function, shape, size)
    return Sketch(Outline(weights, [1]), "too large to build", str(size))


def _sketch(function: Callable[..., Any], shape: tuple[int, ...], size: Size) -> Sketch:
    stages, widths = user_stages(function, shape, *size)
    network = nn.ModuleList(stages)
    kinds = [type(module).__name__ for module in network.modules()]
    shapes = [(name, *tensor.shape) for name, tensor in network.state_dict().items()]
    weights = sum(parameter.numel() for parameter in network.parameters())
    fingerprint = hashlib.sha256(repr((kinds, shapes)).encode()).hexdigest()
    return Sketch(Outline(weights, widths), fingerprint, f"{network}{shapes}")
