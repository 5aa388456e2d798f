"""The device's state: which buffers are its own, its streams, and its random numbers."""

import contextlib
import itertools
import threading
from collections import Counter

import torch
from torch._C import _functorch

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)


def tensors_in(values):
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def buffer_of(tensor):
    """The storage object, which lives as long as the memory and is shared by all views of it."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def on_device(tensor):
    """A buffer is the device's if it bears the stream and the time of its latest write."""
    return hasattr(buffer_of(tensor), "written")


class _GeneratorType(type(torch.Generator)):
    def __instancecheck__(cls, instance):
        return isinstance(instance, torch._C.Generator)


class Generator(torch.Generator, metaclass=_GeneratorType):
    """As on real hardware, one seed gives other numbers on the device than on the host."""

    _SEED_MASK = 0x5A5A5A5A

    def __new__(cls, device="cpu"):
        return super().__new__(cls) if torch.device(device).type == "cuda" else torch._C.Generator(device)

    def __init__(self, device):
        self.manual_seed(0)

    @property
    def device(self):
        return CUDA

    def manual_seed(self, seed):
        return super().manual_seed(seed ^ self._SEED_MASK)

    def initial_seed(self):
        return super().initial_seed() ^ self._SEED_MASK


class Stream:
    """Work is done at once. `awaited` holds, for other streams, the time up to which it would surely be done."""

    device = CUDA

    def __init__(self, gpu):
        self._gpu, self.awaited = gpu, {}
        self.place_in_pool = next(gpu.pool)

    def wait_stream(self, other):
        for stream, time in [*other.awaited.items(), (other, next(self._gpu.clock))]:
            self.awaited[stream] = max(time, self.awaited.get(stream, 0))

    def synchronize(self):
        self._gpu.block("a stream's synchronize", self)


class _Thread(threading.local):
    stream = None
    capture = None
    # For the Python call in progress: the side that it names, if any, and whether an argument is on the device.
    named_side = None
    given_device_tensor = False


class Device:
    def __init__(self):
        self.memory = 16 * 2**30
        self.sync_debug_mode = 0
        self.replays = 0
        self.lasting_error = None
        self.clock = itertools.count(1)
        # torch hands out 32 streams in turn. cuBLAS keeps a workspace for each.
        self.pool, self.workspaces_freed = itertools.cycle(range(32)), Counter()
        self.thread = _Thread()
        self.default_stream, self._host = Stream(self), Stream(self)
        self._all_done = 0
        self.generator = Generator("cuda")

    @property
    def stream(self):
        return self.thread.stream or self.default_stream

    def synchronize(self, device=None):
        self.check_health()
        self.refuse_in_capture("synchronize")
        self._all_done = next(self.clock)

    def block(self, what, stream=None):
        """The host waits for a stream."""
        self.refuse_in_capture(what)
        if self.sync_debug_mode == 2:
            raise RuntimeError(f"called a synchronizing CUDA operation ({what})")
        self._host.wait_stream(stream or self.stream)

    def check_health(self):
        """A test sets `lasting_error` to stand for an illegal access, after which every call fails."""
        if self.lasting_error:
            raise RuntimeError(f"CUDA error: {self.lasting_error}")

    def refuse_in_capture(self, what):
        if self.thread.capture:
            self.thread.capture.spoiled = True
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")

    def use(self, buffers, what):
        own = self.stream
        for buffer in buffers:
            stream, time = buffer.written
            if stream is own or time < self._all_done or stream._gpu is not self:
                continue
            if time > max(own.awaited.get(stream, 0), self._host.awaited.get(stream, 0)):
                raise AssertionError(f"{what} uses a tensor that another stream may still be writing")

    def write(self, buffers):
        stamp = self.stream, next(self.clock)
        for buffer in buffers:
            buffer.written = stamp

    @contextlib.contextmanager
    def drawing(self):
        """CPU kernels draw from the host's default generator, so it takes the device's state for a while."""
        host = torch.default_generator
        state = host.get_state()
        host.set_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(host.get_state())
            host.set_state(state)
