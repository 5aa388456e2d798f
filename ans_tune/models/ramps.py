"""A piecewise-linear code for each input feature, with which an MLP learns steps and kinks in a table's columns."""

import torch
from torch import Tensor, nn

_REACH = 2.0


class Ramps(nn.Module):
    """Appends `bins` values to each standardised feature. Each rises across its own slice of ±2.

    `weight` is their height, and so moves the network from smooth functions towards jagged ones.
    """

    centres: Tensor
    height: Tensor

    def __init__(self, bins: int, weight: float) -> None:
        super().__init__()
        self._slope = bins / (2 * _REACH)
        centres = torch.arange(bins, dtype=torch.float64) - (bins - 1) / 2
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("height", torch.tensor(weight, dtype=torch.float64), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        features = inputs.flatten(1)
        ramps = (features[..., None] * self._slope - self.centres).clamp(-0.5, 0.5)
        return torch.cat([features, ramps.flatten(1) * self.height], 1)
