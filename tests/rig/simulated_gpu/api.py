"""The parts of `torch` and `torch.cuda` that are replaced. The rest of `torch.cuda` fails as it does with no GPU."""

import contextlib
import os
from types import SimpleNamespace

import torch
from torch.utils import _triton

from rig.simulated_gpu.device import Generator, Stream
from rig.simulated_gpu.graph import Graph

NAME = "Simulated GPU"
_SYNC_DEBUG_MODES = {"default": 0, "warn": 1, "error": 2}


class _Autocast(torch.autocast):
    def __init__(self, device_type, dtype=None, enabled=True, cache_enabled=None):
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        super().__init__(device_type, dtype, enabled, cache_enabled)


def _count():
    return int(os.environ.get("CUDA_VISIBLE_DEVICES") != "")


def replacements(gpu):
    """Owner, name and new value of each."""

    class OwnStream(Stream):
        def __init__(self, device=None, priority=0):
            super().__init__(gpu)

    class OwnGraph(Graph):
        def __init__(self):
            super().__init__(gpu)

    def set_stream(stream):
        gpu.thread.stream = stream

    @contextlib.contextmanager
    def on_stream(stream):
        before = gpu.stream
        set_stream(stream or before)
        try:
            yield
        finally:
            set_stream(before)

    @contextlib.contextmanager
    def capturing(graph, pool=None, stream=None, capture_error_mode="global"):
        gpu.synchronize()
        with on_stream(stream or Stream(gpu)):
            graph.capture_begin(pool, capture_error_mode)
            try:
                yield
            finally:
                graph.capture_end()

    def set_sync_debug_mode(mode):
        gpu.sync_debug_mode = _SYNC_DEBUG_MODES.get(mode, mode)

    def manual_seed(seed):
        gpu.refuse_in_capture("seeding")
        gpu.generator.manual_seed(int(seed))

    def set_rng_state(state, device=None):
        gpu.refuse_in_capture("setting the generator's state")
        gpu.generator.set_state(state)

    def properties(device=None):
        return SimpleNamespace(name=NAME, total_memory=gpu.memory, major=9, minor=0)

    cuda = {
        "is_available": lambda: _count() > 0,
        "device_count": _count,
        "current_device": lambda: 0,
        "set_device": lambda device: None,
        "device": lambda device: contextlib.nullcontext(),
        "get_device_name": lambda device=None: NAME,
        "get_device_properties": properties,
        "get_device_capability": lambda device=None: (9, 0),
        "is_bf16_supported": lambda including_emulation=True: True,
        "mem_get_info": lambda device=None: (gpu.memory, gpu.memory),
        "empty_cache": lambda: gpu.refuse_in_capture("empty_cache"),
        "synchronize": gpu.synchronize,
        "Stream": OwnStream,
        "current_stream": lambda device=None: gpu.stream,
        "default_stream": lambda device=None: gpu.default_stream,
        "set_stream": set_stream,
        "stream": on_stream,
        "CUDAGraph": OwnGraph,
        "graph": capturing,
        "is_current_stream_capturing": lambda: gpu.thread.capture is not None,
        "set_sync_debug_mode": set_sync_debug_mode,
        "get_sync_debug_mode": lambda: gpu.sync_debug_mode,
        "manual_seed": manual_seed,
        "manual_seed_all": manual_seed,
        "initial_seed": gpu.generator.initial_seed,
        "get_rng_state": lambda device=None: gpu.generator.get_state(),
        "set_rng_state": set_rng_state,
        "default_generators": (gpu.generator,),
    }
    return [
        (torch, "Generator", Generator),
        (torch, "autocast", _Autocast),
        (_triton, "has_triton", lambda: False),
        (torch.backends.cudnn.m, "is_acceptable", lambda tensor: False),
        *((torch.cuda, name, value) for name, value in cuda.items()),
    ]
