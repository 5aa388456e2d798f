"""Batch norm that stays fast inside a stack."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_MOMENTUM = 0.1
_EPSILON = 1e-5


class BatchNorm(nn.Module):
    """Normalises dimension 1 of rows × width features or rows × channels × height × width maps.

    The native operation is slow under `vmap`, so a stack sets `written_out` and gets the same arithmetic
    from elementary operations.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))
        self.written_out = False

    def forward(self, features: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        if not self.written_out or features.dim() > 2:
            return functional.batch_norm(
                features, mean, variance, self.weight, self.bias, self.training, _MOMENTUM, _EPSILON
            )
        if not self.training:
            scale = self.weight * torch.rsqrt(variance + _EPSILON)
            return features * scale + (self.bias - mean * scale)
        features = features.to(mean.dtype)
        rows = len(features)
        batch_mean = features.mean(0)
        centred = features - batch_mean
        batch_variance = (centred * centred).mean(0)
        with torch.no_grad():
            mean.add_(batch_mean - mean, alpha=_MOMENTUM)
            variance.add_(batch_variance * (rows / (rows - 1)) - variance, alpha=_MOMENTUM)
        return centred * (self.weight * torch.rsqrt(batch_variance + _EPSILON)) + self.bias
