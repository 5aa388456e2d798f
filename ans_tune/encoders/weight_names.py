"""transformers renames a network's weights from one release to the next, but keeps the names in its files."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from ans_tune.encoders.networks import ImageNetwork


def as_saved(network: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The network's `weights`, with any of transformers' as `save_pretrained` writes them."""
    saved = dict(weights)
    for prefix, body in _bodies(network):
        _take_out(prefix, saved)
        with tempfile.TemporaryDirectory(prefix="ans-tune-encoder-") as folder:
            body.save_pretrained(folder)
            for file in Path(folder).glob("*.safetensors"):
                saved |= {
                    prefix + name: one for name, one in safetensors.torch.load(file.read_bytes()).items()
                }
    return saved


def as_built(network: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Saved `weights`, under the names that the network has with the transformers that is installed.

    An optimiser's tensors, which have a slot's name before the weight's, are renamed too.
    """
    built = dict(weights)
    for path, body in _bodies(network):
        for prefix in {name.partition(path)[0] + path for name in weights if path in name}:
            own = _take_out(prefix, built)
            if own.keys() - body.state_dict().keys():
                own = _renamed(body, own)
            built |= {prefix + name: one for name, one in own.items()}
    return built


def _renamed(body: Any, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    with torch.random.fork_rng(devices=[]):
        loaded, told = type(body).from_pretrained(
            None, config=body.config, state_dict=weights, dtype=body.dtype, output_loading_info=True
        )
    if told["unexpected_keys"]:
        raise KeyError(min(told["unexpected_keys"]))
    return {name: one for name, one in loaded.state_dict().items() if name not in told["missing_keys"]}


def _bodies(network: nn.Module) -> Iterator[tuple[str, Any]]:
    for name, module in network.named_modules():
        if isinstance(module, ImageNetwork) and not module.is_timm:
            yield f"{name}.body.", module.body


def _take_out(prefix: str, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): weights.pop(name) for name in [*weights] if name.startswith(prefix)}
