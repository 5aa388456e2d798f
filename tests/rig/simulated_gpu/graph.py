"""Capture and replay."""

import contextlib

import torch
from torch.utils._pytree import tree_map_only

from rig.simulated_gpu.device import buffer_of, on_device, tensors_in


@contextlib.contextmanager
def _bare():
    """Straight to the CPU's kernels."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableAutocast():
        yield


def _frozen(tensor):
    """A kernel keeps the address and layout of a device tensor, and the value of a host scalar."""
    return tensor.detach() if tensor.dim() or on_device(tensor) else tensor.detach().clone()


class Graph:
    """A capture has to run each kernel to learn its results' layout. Its end takes all their effects back."""

    def __init__(self, gpu):
        self._gpu, self._stream = gpu, None
        self.reset()

    def __del__(self):
        self.reset()

    def reset(self):
        if self._stream:
            self._gpu.workspaces_freed[self._stream.place_in_pool] += 1
        self._stream = None
        self.spoiled = self._ready = False
        self._kernels, self._used, self._written, self._before, self._made = [], {}, {}, {}, {}

    def capture_begin(self, pool=None, capture_error_mode="global"):
        gpu = self._gpu
        gpu.refuse_in_capture("a second capture")
        if gpu.stream is gpu.default_stream:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        if self._ready:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph.")
        with _bare():
            self._random_state = gpu.generator.get_state()
        self._stream, gpu.thread.capture = gpu.stream, self
        self._workspace = gpu.workspaces_freed[gpu.stream.place_in_pool]

    def try_out(self, operation, args, kwargs, changed):
        def harmless(tensor):
            is_index = tensor.dtype == torch.long and not any(tensor is one for one in changed)
            return torch.zeros_like(tensor) if is_index else tensor

        for buffer in map(buffer_of, changed):
            if id(buffer) not in self._before and id(buffer) not in self._made:
                self._before[id(buffer)] = buffer, buffer.clone()
        try:
            return operation(*args, **kwargs)
        except (IndexError, RuntimeError):
            # A real capture looks at no values, so an index may be out of bounds until the first replay.
            return operation(*tree_map_only(torch.Tensor, harmless, args), **kwargs)

    def record(self, operation, args, kwargs, outputs, draws, used, written):
        if self._gpu.stream is not self._stream and self._stream not in self._gpu.stream.awaited:
            self._gpu.refuse_in_capture("a kernel on a stream that is not being captured")
        self._gpu.write(map(buffer_of, outputs))
        self._made |= {id(buffer_of(tensor)): buffer_of(tensor) for tensor in outputs}
        self._used |= {id(buffer): buffer for buffer in used if id(buffer) not in self._made}
        self._written |= {id(buffer): buffer for buffer in written}
        parts = tree_map_only(torch.Tensor, _frozen, (args, kwargs, outputs))
        self._kernels.append((operation, *parts, draws))

    def capture_end(self):
        self._gpu.thread.capture = None
        with _bare():
            self._gpu.generator.set_state(self._random_state)
            for buffer, content in self._before.values():
                buffer.copy_(content)
            for buffer in self._made.values():
                buffer.fill_(255)  # NaN in every floating type.
        self._before = {}
        if self.spoiled:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        self._ready = True

    def replay(self):
        gpu = self._gpu
        if not self._ready:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if self._workspace != gpu.workspaces_freed[self._stream.place_in_pool]:
            raise RuntimeError(
                "CUDA error: an illegal memory access (another graph's end freed the workspace)"
            )
        gpu.check_health()
        gpu.refuse_in_capture("a replay")
        gpu.use(self._used.values(), "A replay")
        with _bare(), torch.no_grad():
            for operation, args, kwargs, outputs, draws in self._kernels:
                if draws:
                    with gpu.drawing():
                        result = operation(*args, **kwargs)
                else:
                    result = operation._op(*args, **kwargs)
                if outputs:
                    for output, fresh in zip(outputs, tensors_in([result]), strict=True):
                        output.copy_(fresh)
        gpu.write(self._written.values())
        gpu.replays += 1
