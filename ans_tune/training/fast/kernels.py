"""The quickest way to repeat one of torch's operations on fixed buffers.

Only a large matrix product may be rounded otherwise than by the operation itself.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ans_tune.training.fast import products

Kernel = Callable[[], Any]

_aten = torch.ops.aten
# IEEE arithmetic fixes these results to the bit, and numpy begins in a quarter of torch's time.
_ARITHMETIC = {
    _aten.add: np.add,
    _aten.add_: np.add,
    _aten.sub: np.subtract,
    _aten.sub_: np.subtract,
    _aten.mul: np.multiply,
    _aten.mul_: np.multiply,
    _aten.neg: np.negative,
    _aten.reciprocal: np.reciprocal,
    _aten.floor_: np.floor,
}
_FLOATS = (torch.float32, torch.float64)
_WHOLE = (torch.bool, torch.uint8, torch.int64)
# Above the first, torch is quicker at broadcasting and at changing a layout. Above the second it uses threads.
_MOST_NUMBERS_IN_ANY_LAYOUT, _MOST_NUMBERS = 2**11, 2**16


class Call(NamedTuple):
    """`made` are the new tensors that the operation returned."""

    operation: Any
    arguments: Any
    keywords: dict[str, Any]
    made: list[Tensor]


def kernel_for(call: Call) -> Kernel:
    if is_large_product(call):
        *added, left, right = call.arguments
        (out,) = call.made or call.keywords.values()
        return products.bind(out, left, right, *added)
    return _in_numpy(call) or _in_torch(call)


def is_large_product(call: Call) -> bool:
    return (
        call.operation in (_aten.mm.default, _aten.addmm.default, _aten.bmm.default)
        and call.keywords.keys() <= {"out"}
        and products.suits_onednn(*call.arguments[-2:])
    )


def tensors_in(values: Any) -> list[Tensor]:
    if isinstance(values, Tensor):
        return [values]
    if isinstance(values, dict | list | tuple):
        parts = values.values() if isinstance(values, dict) else values
        return [tensor for part in parts for tensor in tensors_in(part)]
    return []


def _in_numpy(call: Call) -> Kernel | None:
    kind, given = call.operation.overloadpacket, tensors_in(call.arguments)
    if kind not in (*_ARITHMETIC, _aten.relu, _aten.copy_, _aten._to_copy) or not given:
        return None
    out = (call.made or given)[0]
    lie_alike = all(one.numel() == 1 or one.stride() == out.stride() for one in given)
    if out.numel() > (_MOST_NUMBERS if lie_alike and out.is_contiguous() else _MOST_NUMBERS_IN_ANY_LAYOUT):
        return None
    if kind in (_aten.copy_, _aten._to_copy):
        source = given[-1]
        if out.dtype in _FLOATS and source.dtype in (*_FLOATS, *_WHOLE):
            return functools.partial(np.copyto, out.numpy(), source.numpy())
        return None
    if (
        call.keywords
        or out.dtype not in (*_FLOATS, torch.int64)
        or any(one.dtype != out.dtype for one in given)
    ):
        return None
    function, operands = (
        (np.maximum, [*given, 0]) if kind is _aten.relu else (_ARITHMETIC[kind], call.arguments)
    )
    if len(operands) != function.nin:  # A third is a factor.
        return None
    place = out.numpy()
    arrays = (one.numpy() if isinstance(one, Tensor) else np.array(one, place.dtype) for one in operands)
    return functools.partial(function, *arrays, out=place)


def _in_torch(call: Call) -> Kernel:
    operation, arguments, keywords, made = call
    writer, outputs = _writing_variant(operation) if made else (operation, ())
    if writer and len(outputs) == len(made):
        return functools.partial(writer._op, *arguments, **keywords, **dict(zip(outputs, made, strict=True)))
    return lambda: torch._foreach_copy_(made, tensors_in(operation(*arguments, **keywords)))


@functools.cache
def _writing_variant(operation: Any) -> tuple[Any, tuple[str, ...]]:
    """The overload that writes into given tensors, and their names, if there is one."""
    inputs = [(argument.name, str(argument.type)) for argument in operation._schema.arguments]
    for name in operation.overloadpacket.overloads():
        variant = getattr(operation.overloadpacket, name)
        outputs = tuple(argument.name for argument in variant._schema.arguments if argument.is_out)
        if outputs and inputs == [(a.name, str(a.type)) for a in variant._schema.arguments if not a.is_out]:
            return variant, outputs
    return None, ()
