"""Every kernel, those of autograd and `vmap` included: checks where its tensors are, and places its results."""

import functools
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rig.simulated_gpu.device import buffer_of, on_device, tensors_in

_COPIES = {"copy_", "_to_copy", "_foreach_copy_"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_WITHOUT_HOST_SCALARS = {"cat", "stack"}
# Their schemas do not say that they update the running statistics.
_BATCH_NORMS = {"native_batch_norm"}


class Traits(NamedTuple):
    name: str
    is_view: bool
    reads_back: bool
    is_random: bool
    changed: list[tuple[int, str]]


@functools.cache
def _traits(operation):
    name, tags, schema = operation.overloadpacket.__name__, set(operation.tags), operation._schema
    changed = [
        (place, argument.name)
        for place, argument in enumerate(schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write)
        or (name in _BATCH_NORMS and argument.name.startswith("running_"))
    ]
    return Traits(
        name,
        operation.is_view or torch.Tag.inplace_view in tags or name == "_unsafe_view",
        name != "index" and bool(tags & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}),
        torch.Tag.nondeterministic_seeded in tags,
        changed,
    )


class Kernels(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Otherwise the first kernel imports the compiler, which takes seconds.

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._launch(operation, _traits(operation), args, kwargs or {})

    def _launch(self, operation, traits, args, kwargs):
        if traits.is_view:
            return operation(*args, **kwargs)
        gpu, thread = self._gpu, self._gpu.thread
        inputs = tensors_in((*args, *kwargs.values()))
        buffers = [buffer for buffer in map(buffer_of, inputs) if hasattr(buffer, "written")]
        side = thread.named_side
        if side is None:
            # A kernel without inputs, called by torch itself, makes a tensor like those that torch was given.
            side = bool(buffers) if inputs else thread.given_device_tensor
        if not buffers and not side:
            return operation(*args, **kwargs)

        changed = tensors_in(args[at] if at < len(args) else kwargs.get(name) for at, name in traits.changed)
        if not thread.capture:
            gpu.use(buffers, operation)
        self._check(traits, args, kwargs, inputs, changed, len(buffers), side)
        draws = traits.is_random and kwargs.get("generator") is None
        with gpu.drawing() if draws else nullcontext():
            if thread.capture:
                result = thread.capture.try_out(operation, args, kwargs, changed)
            else:
                result = operation(*args, **kwargs)

        outputs = [] if traits.changed and traits.name not in _BATCH_NORMS else tensors_in([result])
        written = [buffer_of(tensor) for tensor in (*filter(on_device, changed), *(outputs if side else ()))]
        if thread.capture:
            thread.capture.record(operation, args, kwargs, outputs, draws, buffers, written)
        else:
            gpu.write(written)
        return result

    def _check(self, traits, args, kwargs, inputs, changed, count_on_device, side):
        gpu, name = self._gpu, traits.name
        gpu.check_health()
        if traits.reads_back:
            gpu.block(name)
        if traits.is_random and kwargs.get("generator") is not None:
            gpu.refuse_in_capture("a draw from a generator that the graph does not know")
        if name in _INDEXING and on_device(args[0]):
            indices = tensors_in(args[1])
            if any(index.dtype == torch.bool or not on_device(index) for index in indices):
                gpu.block("indexing by a mask or by host indices")
            inputs = [args[0], *tensors_in(args[2:])]
        elif name in _COPIES:
            if count_on_device != len(inputs) or not side:
                self._transfer(inputs, kwargs.get("non_blocking") or args[-1] is True)
            return
        elif count_on_device in (0, len(inputs)):
            return
        scalars_pass = name not in _WITHOUT_HOST_SCALARS and all(map(on_device, changed))
        if not all(on_device(tensor) or (scalars_pass and not tensor.dim()) for tensor in inputs):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found cuda:0 and cpu ({name})"
            )

    def _transfer(self, inputs, non_blocking):
        if not non_blocking:
            self._gpu.block("a copy between host and device")
        elif not any(hasattr(buffer_of(tensor), "pinned") for tensor in inputs):
            self._gpu.refuse_in_capture("a copy with pageable memory")
