"""What decides how torch's objects go on training, and is in none of their state dictionaries."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

_COMPILED = "_orig_mod"


def tensors_of(thing: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
    """The parameters and loose tensors in it, each with the way to it."""
    if isinstance(thing, nn.Module):
        yield from (pair for pair in thing.named_parameters(path) if not nn.parameter.is_lazy(pair[1]))
    elif isinstance(thing, Tensor):
        yield path, thing
    elif isinstance(thing, dict | list | tuple):
        for key, item in thing.items() if isinstance(thing, dict) else enumerate(thing):
            yield from tensors_of(item, f"{path}/{key}")


def capture(objects: Mapping[str, Any]) -> dict[str, Any]:
    tensors = {path: tensor for path, tensor in tensors_of(objects) if tensor.is_leaf}
    paths = {id(tensor): path for path, tensor in tensors.items()}
    return {
        "trains": {path: tensor.requires_grad for path, tensor in tensors.items()},
        # A loop that accumulates gradients carries some into the next epoch.
        "gradients": {path: one.grad for path, one in tensors.items() if _is_dense(one.grad)},
        "attributes": {path: _attributes(module) for path, module in _modules(objects)},
        "groups": {
            name: [[paths.get(id(one)) for one in group["params"]] for group in thing.param_groups]
            for name, thing in objects.items()
            if isinstance(thing, Optimizer)
        },
    }


def restore_groups(objects: Mapping[str, Any], saved: dict[str, Any]) -> None:
    """Give optimisers the parameters that the loop gave them. This precedes loading their states."""
    tensors = dict(tensors_of(objects))
    for name, groups in saved["groups"].items():
        optimizer = objects[name]
        for index, paths in enumerate(groups):
            if index >= len(optimizer.param_groups):
                optimizer.add_param_group({"params": [tensors[path] for path in paths]})
            elif None not in paths:
                optimizer.param_groups[index]["params"][:] = [tensors[path] for path in paths]


def restore(objects: Mapping[str, Any], saved: dict[str, Any]) -> None:
    tensors, modules = dict(tensors_of(objects)), dict(_modules(objects))
    for path, trains in saved["trains"].items():
        tensors[path].requires_grad_(trains)
        gradient = saved["gradients"].get(path)
        tensors[path].grad = None if gradient is None else gradient.to(tensors[path].device)
    for path, attributes in saved["attributes"].items():
        for name, value in attributes.items():
            present = getattr(modules[path], name, None)
            if isinstance(value, Tensor):
                setattr(modules[path], name, value.to(getattr(present, "device", None)))
            elif isinstance(present, Tensor) or present != value:
                setattr(modules[path], name, value)


def wrappers_of(thing: Any) -> list[str]:
    """The ways to the modules that `DistributedDataParallel` and `DataParallel` hold, innermost first."""
    modules = thing.named_modules() if isinstance(thing, nn.Module) else ()
    kinds = (nn.DataParallel, nn.parallel.DistributedDataParallel)
    return [f"{path}.module".lstrip(".") for path, module in modules if isinstance(module, kinds)][::-1]


def plain_keys(state: Any, wrappers: list[str]) -> Any:
    """A state dictionary as the model has it without those wrappers, and without `torch.compile`."""

    def plain(key: Any) -> Any:
        if not isinstance(key, str):
            return key
        for path in wrappers:
            if key.startswith(f"{path}."):
                key = path.removesuffix("module") + key[len(path) + 1 :]
        return ".".join(part for part in key.split(".") if part != _COMPILED)

    if not isinstance(state, dict) or all(plain(key) == key for key in state):
        return state
    return {plain(key): value for key, value in state.items()}


def _modules(objects: Mapping[str, Any]) -> Iterator[tuple[str, nn.Module]]:
    for name, thing in objects.items():
        if isinstance(thing, nn.Module):
            yield from thing.named_modules(prefix=name)


def _attributes(module: nn.Module) -> dict[str, Any]:
    """Its mode, such numbers as a dropout rate, and the buffers that its state dictionary leaves out."""
    numbers = {
        name: value
        for name, value in vars(module).items()
        if type(value) in (bool, int, float) and name[0] != "_"
    }
    passing = getattr(module, "_non_persistent_buffers_set", ())
    buffers = {
        name: one for name, one in module.named_buffers(recurse=False) if name in passing and _is_dense(one)
    }
    return {"training": module.training} | numbers | buffers


def _is_dense(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.layout == torch.strided
