"""A CPU's counterpart of a CUDA graph: a function's kernels, recorded once and replayed on fixed buffers.

A replay runs the same kernels on the same layouts, so its results are equal to the bit. It leaves out the
modules, autograd, `vmap`, the views and the allocations, which are half of a small network's step.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class UnrecordableError(Exception):
    """The function's course depends on a tensor's values, or one of its kernels cannot be given buffers."""


def record(function: Callable[[], None]) -> Callable[[], None]:
    """Call `function`, and return one that repeats its effect on the tensors that it read and changed."""
    with _Recorder() as recorder:
        function()
    kernels = _bind(recorder.calls)

    @torch.no_grad()
    def replay() -> None:
        for kernel in kernels:
            kernel()

    return replay


class _Call(NamedTuple):
    operation: Any
    arguments: Any
    keywords: Any
    made: list[Tensor]


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first call imports the compiler, which takes seconds.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            raise UnrecordableError
        result = operation(*args, **(kwargs or {}))
        given = {_memory(tensor) for tensor in _tensors((args, kwargs))}
        made = [tensor for tensor in _tensors(result) if _memory(tensor) not in given]
        if 0 < len(made) < len(_tensors(result)):
            raise UnrecordableError
        if made or (operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags):
            self.calls.append(
                _Call(operation, *tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, made)))
            )
        return result


def _bind(calls: list[_Call]) -> list[Callable[[], Any]]:
    """Each result gets the buffer of one that is no longer needed, which keeps the step in the cache."""
    uses = [{_memory(tensor) for tensor in _tensors(tuple(call)[1:])} for call in calls]
    last_use = {memory: index for index, memories in enumerate(uses) for memory in memories}
    buffers: dict[int, torch.UntypedStorage] = {}
    spare: dict[int, list[torch.UntypedStorage]] = defaultdict(list)

    def relocate(tensor: Tensor) -> Tensor:
        storage = buffers.get(_memory(tensor), tensor.untyped_storage())
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    kernels = []
    for index, (operation, *parts) in enumerate(calls):
        for tensor in parts[-1]:
            own = tensor.untyped_storage()
            buffers[_memory(tensor)] = spare[own.nbytes()].pop() if spare[own.nbytes()] else own
        kernels.append(_kernel(operation, *tree_map_only(Tensor, relocate, parts)))
        for memory in uses[index] & buffers.keys():
            if last_use[memory] == index:
                spare[buffers[memory].nbytes()].append(buffers[memory])
    return kernels


def _kernel(operation: Any, arguments: Any, keywords: Any, made: list[Tensor]) -> Callable[[], Any]:
    writer, outputs = _writing_variant(operation) if made else (operation, ())
    if writer and len(outputs) == len(made):
        return functools.partial(writer._op, *arguments, **keywords, **dict(zip(outputs, made, strict=True)))
    return lambda: torch._foreach_copy_(made, _tensors(operation(*arguments, **keywords)))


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


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _memory(tensor: Tensor) -> int:
    """Equal for views of one buffer."""
    return tensor.untyped_storage()._cdata
