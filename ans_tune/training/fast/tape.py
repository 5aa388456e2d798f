"""A CPU's counterpart of a CUDA graph: a function's kernels, recorded once and replayed on fixed buffers.

A replay leaves out the modules, autograd, `vmap`, the views, the allocations and all that is constant, which
are over half of a small network's step. Its results are equal to the bit, unless it has a large product.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, _get_current_dispatch_mode

from ans_tune.training.fast.kernels import Call, Kernel, is_large_product, kernel_for, tensors_in

_aten = torch.ops.aten
_READ_ONLY_A_SHAPE = (_aten.ones_like, _aten.zeros_like, _aten.new_zeros, _aten.new_ones)


class UnrecordableError(Exception):
    """The function's course depends on a tensor's values, or one of its kernels cannot be given buffers."""


def record(function: Callable[[], None]) -> Callable[[], None]:
    """Call `function`, and return one that repeats its effect on the tensors that it read and changed."""
    with _Recorder() as recorder:
        function()
    kernels = _bind(_writing_in_place(_without_constants(recorder.calls, recorder.changed)))

    @torch.inference_mode()
    @np.errstate(all="ignore")  # As torch does.
    def replay() -> None:
        for kernel in kernels:
            kernel()

    return replay


def call_afresh(function: Callable[[], None]) -> None:
    """Call `function`, whose course may vary. A tape then calls it too, instead of repeating its kernels.

    It may touch only tensors that existed before the recording began.
    """
    recorder = _get_current_dispatch_mode()
    if not isinstance(recorder, _Recorder):
        return function()
    recorder.calls.append(Call(function, None, {}, []))
    with _disable_current_modes():
        return function()


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.changed: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first call imports the compiler, which takes seconds.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        writes = _writes(operation)
        result = operation(*args, **(kwargs or {}))
        given, results = _memories((args, kwargs)), tensors_in(result)
        made = [tensor for tensor in results if _memory(tensor) not in given]
        if 0 < len(made) < len(results):
            raise UnrecordableError
        if writes or operation is _aten.native_batch_norm.default:  # Its schema hides that it writes.
            self.changed |= given
        if made or writes:
            self.calls.append(_mapped(Tensor.detach, Call(operation, args, kwargs or {}, made)))
        return result


@functools.cache
def _writes(operation: Any) -> bool:
    if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
        raise UnrecordableError
    return operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags


def _without_constants(calls: list[Call], changed: set[int]) -> list[Call]:
    """A result that follows from nothing, such as the gradient of a mean, keeps its recorded value."""
    constant: set[int] = set()
    kept = []
    for call in calls:
        made = _memories(call.made)
        if made and not made & changed and _follows_from(constant, call):
            constant |= made
        else:
            kept.append(call)
    return kept


def _follows_from(memories: set[int], call: Call) -> bool:
    if torch.Tag.nondeterministic_seeded in call.operation.tags:
        return False
    given = _memories((call.arguments, call.keywords))
    return call.operation.overloadpacket in _READ_ONLY_A_SHAPE or given <= memories


def _writing_in_place(calls: list[Call]) -> list[Call]:
    """A large product that is only copied elsewhere, as a gradient is, is written there at once."""
    calls, uses = list(calls), [_memories(call[1:]) for call in calls]

    def redirects(place: Tensor, source: Tensor, end: int) -> bool:
        memory = _memory(source)
        start, *later = (index for index, memories in enumerate(uses) if memory in memories)
        product = calls[start]
        if later != [end] or memory not in _memories(product.made) or not is_large_product(product):
            return False
        if any(
            _memory(place) in uses[index] or calls[index].arguments is None for index in range(start, end)
        ):
            return False
        (made,) = product.made
        if place.shape != source.shape or not (source.is_set_to(made) or source.is_set_to(made.mT)):
            return False
        calls[start] = product._replace(
            keywords={"out": place if source.is_set_to(made) else place.mT}, made=[]
        )
        return True

    for end, call in enumerate(calls):
        if call.operation is _aten._foreach_copy_.default:
            left = [
                pair for pair in zip(*call.arguments[:2], strict=True) if not redirects(pair[0], pair[1], end)
            ]
            calls[end] = call._replace(arguments=list(zip(*left, strict=True)))
    return [call for call in calls if call.operation is not _aten._foreach_copy_.default or call.arguments]


def _bind(calls: list[Call]) -> list[Kernel]:
    """Each result gets the buffer of one that is no longer needed, which keeps the step in the cache."""
    uses = [_memories(call[1:]) for call in calls]
    last_use = {memory: index for index, memories in enumerate(uses) for memory in memories}
    buffers: dict[int, torch.UntypedStorage] = {}
    spare: dict[int, list[torch.UntypedStorage]] = defaultdict(list)

    def relocate(tensor: Tensor) -> Tensor:
        storage = buffers.get(_memory(tensor), tensor.untyped_storage())
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    kernels = []
    for index, call in enumerate(calls):
        for tensor in call.made:
            own = tensor.untyped_storage()
            buffers[_memory(tensor)] = spare[own.nbytes()].pop() if spare[own.nbytes()] else own
        kernels.append(call.operation if call.arguments is None else kernel_for(_mapped(relocate, call)))
        for memory in uses[index] & buffers.keys():
            if last_use[memory] == index:
                spare[buffers[memory].nbytes()].append(buffers[memory])
    return kernels


def _mapped(change: Callable[[Tensor], Tensor], call: Call) -> Call:
    keywords = {name: _changed(change, value) for name, value in call.keywords.items()}
    return Call(call.operation, _changed(change, call.arguments), keywords, _changed(change, call.made))


def _changed(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """As a closure it would refer to itself, and keep a tape's buffers until the collector's next full round."""
    if isinstance(value, list | tuple):
        return [_changed(change, part) for part in value]
    return change(value) if isinstance(value, Tensor) else value


def _memories(values: Any) -> set[int]:
    return {_memory(tensor) for tensor in tensors_in(values)}


def _memory(tensor: Tensor) -> int:
    """Equal for views of one buffer."""
    return tensor.untyped_storage()._cdata
