"""What Python sees: tensors that say `cuda`, and calls that name a device. Below this, all is on the CPU."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from rig.simulated_gpu.device import CPU, CUDA, buffer_of, on_device, tensors_in

_ANSWERS = {
    Tensor.device.__get__: CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
}
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor}


def _is_cuda(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class Placement(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu
        self._special = {
            Tensor.to: self._to,
            Tensor.cuda: lambda tensor, device=None, **options: self._to(tensor, CUDA, **options),
            Tensor.cpu: lambda tensor, **options: self._to(tensor, CPU, **options),
            Tensor.type_as: self._to,
            Tensor.tolist: lambda tensor: self._to(tensor, CPU).tolist(),
            functional.one_hot: self._one_hot,
            Tensor.pin_memory: self._pin,
            Tensor.is_pinned: lambda tensor: hasattr(buffer_of(tensor), "pinned"),
            Tensor.record_stream: lambda tensor, stream: None,
        }

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in _ANSWERS:
            return _ANSWERS[function] if on_device(args[0]) else function(*args)
        if function in self._special:
            return self._special[function](*args, **kwargs)
        if function is torch._C._nn._parse_to or function is torch.device:
            return function(*args, **kwargs)
        given = any(map(on_device, tensors_in((*args, *kwargs.values()))))
        if given and function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        named = None if kwargs.get("device") is None else _is_cuda(kwargs["device"])
        side = given if named is None else named
        if named:
            kwargs = kwargs | {"device": CPU}
        if (generator := kwargs.get("generator")) is not None and _is_cuda(generator.device) != side:
            raise RuntimeError(f"Expected a '{'cuda' if side else 'cpu'}' device type for generator")
        if function in _FROM_DATA:
            return self._to(function(*args, **kwargs), CUDA if side else CPU)
        return self._call(function, args, kwargs, named, given)

    def _call(self, function, args, kwargs, named, given):
        thread = self._gpu.thread
        before = thread.named_side, thread.given_device_tensor
        thread.named_side, thread.given_device_tensor = named, given
        try:
            return function(*args, **kwargs)
        finally:
            thread.named_side, thread.given_device_tensor = before

    def _to(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        here = there = on_device(tensor)
        if args and isinstance(args[0], Tensor):
            there = on_device(args[0])
        elif device is not None:
            if device.type == "meta":
                return tensor.to(*args, **kwargs)
            there = _is_cuda(device)
        options = {"dtype": dtype or tensor.dtype, "non_blocking": non_blocking, "memory_format": layout}
        return self._call(Tensor.to, [tensor], options | {"copy": copy or here != there}, there, here)

    def _one_hot(self, tensor, num_classes=-1):
        """The CPU's version reads the labels to check their range, and CUDA's does not."""
        if num_classes < 0 or not on_device(tensor):
            return functional.one_hot(tensor, num_classes)
        classes = self._call(torch.arange, [num_classes], {}, True, False)
        return (tensor[..., None] == classes).long()

    def _pin(self, tensor):
        if on_device(tensor):
            raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
        pinned = tensor.clone()
        buffer_of(pinned).pinned = True
        return pinned
