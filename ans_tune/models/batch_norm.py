"""Batch norm that stays fast inside a stack."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MOMENTUM = 0.1
EPSILON = 1e-5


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

    def forward(self, features: Tensor, share: Tensor | None = None) -> Tensor:
        """In training, a `share` of 0 leaves the running statistics as they are, and 1 updates them."""
        if not self.written_out or features.dim() > 2:
            return self._native(features, share)
        mean, variance = self.running_mean, self.running_var
        if not self.training:
            scale = self.weight * torch.rsqrt(variance + EPSILON)
            return features * scale + (self.bias - mean * scale)
        features = features.to(mean.dtype)
        rows = features.shape[0]
        # The gradient of a sum is a view, where that of a mean is a division of every entry.
        batch_mean = features.sum(0) / rows
        centred = features - batch_mean
        squares = (centred * centred).sum(0)
        with torch.no_grad():
            momentum = MOMENTUM if share is None else MOMENTUM * share
            mean += (batch_mean - mean) * momentum
            variance += (squares / (rows - 1) - variance) * momentum
        return centred * (self.weight * torch.rsqrt(squares / rows + EPSILON)) + self.bias

    def _native(self, features: Tensor, share: Tensor | None) -> Tensor:
        running = self.running_mean, self.running_var
        mean, variance = running if share is None else (statistic.clone() for statistic in running)
        normalised = functional.batch_norm(
            features, mean, variance, self.weight, self.bias, self.training, MOMENTUM, EPSILON
        )
        if share is not None:
            for statistic, updated in zip(running, (mean, variance), strict=True):
                statistic.copy_(statistic.lerp(updated, share))
        return normalised
