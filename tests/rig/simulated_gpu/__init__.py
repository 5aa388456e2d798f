"""A CUDA device made of CPU memory, so that the product's GPU branches run where there is no GPU.

It refuses what a real one refuses: tensors or generators of two devices in one operation, and a read or a blocking
copy inside a capture or under the sync debug mode. It also refuses a use of what another stream may still be writing,
which a real one would get wrong only now and then. A graph repeats its kernels on the buffers that it saw.

The arithmetic, and autocast's choice of operations, are the CPU's. It has no speed, allocator, cuDNN or compiler.
"""

import contextlib
import threading
from unittest.mock import patch

from rig.simulated_gpu.api import replacements
from rig.simulated_gpu.device import Device
from rig.simulated_gpu.kernels import Kernels
from rig.simulated_gpu.placement import Placement


@contextlib.contextmanager
def simulated_gpu():
    """In this thread and in those that start meanwhile, torch has one GPU."""
    device, bootstrap = Device(), threading.Thread._bootstrap_inner

    def bootstrap_with_modes(thread):
        with Kernels(device), Placement(device):
            bootstrap(thread)

    with contextlib.ExitStack() as stack:
        for owner, name, replacement in replacements(device):
            stack.enter_context(patch.object(owner, name, replacement))
        stack.enter_context(patch.object(threading.Thread, "_bootstrap_inner", bootstrap_with_modes))
        stack.enter_context(Kernels(device))
        stack.enter_context(Placement(device))
        yield device
