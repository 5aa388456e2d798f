"""From the states of a text's tokens to one row of features."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.encoders.encoder import WEIGHTS, Layer


def pooled(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """`states` are rows × tokens × width, and `mask` is 1 for the tokens that count."""
    places = torch.arange(1, mask.shape[1] + 1, device=mask.device)
    if mode in ("cls", "lasttoken"):
        chosen = (mask if mode == "cls" else mask * places).argmax(1)
        return states.take_along_dim(chosen[:, None, None], 1)[:, 0]
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1)
    weights = mask * places if mode == "weightedmean" else mask
    total = weights.sum(1, True)
    return (states * weights[..., None]).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class PooledLayer(nn.Module):
    """One of the modules that follow the pooling."""

    def __init__(self, layer: Layer, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self._layer, self.activation = layer, getattr(nn, layer.activation)()
        content = files.get(f"{layer.folder}/{WEIGHTS}")
        tensors = safetensors.torch.load(content) if content else {}
        self.own = nn.ParameterDict({name.replace(".", "_"): one.float() for name, one in tensors.items()})

    def forward(self, rows: Tensor) -> Tensor:
        own, kind = self.own, self._layer.kind
        if kind == "Normalize":
            return functional.normalize(rows)
        if kind == "LayerNorm":
            return functional.layer_norm(rows, rows.shape[1:], own["norm_weight"], own["norm_bias"])
        outputs = self.activation(functional.linear(rows, own["linear_weight"], own.get("linear_bias")))
        if not self._layer.residual:
            return outputs
        return outputs + (rows if rows.shape == outputs.shape else rows @ own["residual_weight"].T)
