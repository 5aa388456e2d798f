"""A network for tables, after RealMLP (Holzmüller et al., 2024) and Gorishniy et al. (2022)."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.models.table_layout import CODE_SIZE, PERIODIC_SIZE, TableLayout

_CLIP = 3.0
# A weight that is used at so many times its value learns so many times as fast under Adam.
_SCALE_PACE = 6.0


def _initial_weight(inputs: int, width: int, fan_in: int) -> nn.Parameter:
    """He's. Under torch's own the signal fades by layer, which a short training does not make up for."""
    return nn.Parameter(torch.empty(width, inputs).uniform_(-1, 1) * math.sqrt(6 / fan_in))


def _dense(width: int) -> nn.Linear:
    layer = nn.Linear(width, width)
    layer.weight = _initial_weight(width, width, width)
    nn.init.zeros_(layer.bias)
    return layer


class _ScaledLinear(nn.Module):
    """A linear map with a learned scale on each input, by which it can soon drop a useless one."""

    def __init__(self, inputs: int, width: int, fan_in: int) -> None:
        super().__init__()
        self.weight = _initial_weight(inputs, width, fan_in)
        self.scale = nn.Parameter(torch.zeros(inputs))

    def forward(self, features: Tensor) -> Tensor:
        # Scaling the weights instead of the inputs saves the product that gives the inputs' gradient.
        return functional.linear(features, self.weight * (1 + _SCALE_PACE * self.scale))


class _Periodic(nn.Module):
    """For each number, `periods` learned waves, mixed down to a few features."""

    def __init__(self, numbers: int, periods: int, sigma: float) -> None:
        super().__init__()
        self.frequency = nn.Parameter(torch.randn(numbers, periods, 1) * sigma)
        self.phase = nn.Parameter(torch.empty(numbers, periods, 1).uniform_(-math.pi, math.pi))
        self.mix = nn.Parameter(
            torch.empty(numbers, PERIODIC_SIZE, periods).uniform_(-1, 1) / math.sqrt(periods)
        )

    def forward(self, numbers: Tensor) -> Tensor:
        """From numbers × rows to features × rows. With the rows last, each kernel runs along a long dimension."""
        waves = torch.sin(numbers[:, None] * (math.tau * self.frequency) + self.phase)
        return torch.bmm(self.mix, waves).flatten(0, 1)


class _Codes(nn.Module):
    """A learned vector for each code of each coded column, all in one table."""

    first: Tensor
    last: Tensor
    same_in_a_stack = ("first", "last")

    def __init__(self, counts: list[int]) -> None:
        super().__init__()
        ends = torch.tensor(counts)[:, None].cumsum(0)
        self.register_buffer("first", ends - torch.tensor(counts)[:, None], persistent=False)
        self.register_buffer("last", ends - 1, persistent=False)
        # A code that no training row had says nothing.
        self.vectors = nn.Parameter(torch.zeros(CODE_SIZE, sum(counts)))

    def forward(self, codes: Tensor) -> Tensor:
        """From columns × rows to features × rows. A plugin may have added noise to the codes."""
        places = (codes.round().long() + self.first).maximum(self.first).minimum(self.last)
        vectors = self.vectors.gather(1, places.flatten().expand(CODE_SIZE, -1))
        return _SCALE_PACE * vectors.view(CODE_SIZE * codes.shape[0], codes.shape[1])


class TableLayer(nn.Module):
    """The first layer: every feature, robustly scaled and smoothly clipped, and beside them the embeddings."""

    centre: Tensor
    factor: Tensor
    embedded: Tensor
    coded: Tensor
    same_in_a_stack = ("centre", "factor", "embedded", "coded")

    def __init__(self, layout: TableLayout, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width, periods = settings["width"], settings["periods"]
        embedded = layout.embedded(periods)
        centre, factor = torch.zeros(layout.features), torch.ones(layout.features)
        if layout.centres:
            centre[list(layout.numbers)] = torch.tensor(layout.centres)
            factor[list(layout.numbers)] = 1 / torch.tensor(layout.spreads)
        factor[list(layout.codes)] = 0
        self.register_buffer("centre", centre)
        self.register_buffer("factor", factor)
        for name, places in (("embedded", embedded), ("coded", layout.codes)):
            self.register_buffer(name, torch.tensor(list(places), dtype=torch.long), persistent=False)

        self.periodic = _Periodic(len(embedded), periods, settings["sigma"]) if embedded else None
        self.codes = _Codes(list(layout.codes.values())) if layout.codes else None
        learned = layout.learned_features(periods)
        self.direct = _ScaledLinear(layout.features, width, layout.features + learned)
        self.learned = _ScaledLinear(learned, width, layout.features + learned) if learned else None
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.flatten(1)
        scaled = (inputs - self.centre) * self.factor
        clipped = scaled * torch.rsqrt(1 + scaled * scaled / _CLIP**2)
        outputs = self.direct(clipped) + self.bias
        parts = [self.periodic(clipped.T.index_select(0, self.embedded))] if self.periodic else []
        parts += [self.codes(inputs.T.index_select(0, self.coded))] if self.codes else []
        if self.learned:
            outputs = outputs + self.learned((torch.cat(parts) if len(parts) > 1 else parts[0]).T)
        return outputs


class _Selection(nn.Module):
    places: Tensor
    same_in_a_stack = ("places",)

    def __init__(self, places: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("places", torch.tensor(places), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.index_select(1, self.places)


def tabular_stages(layout: TableLayout, settings: Mapping[str, Any], layers: int) -> list[nn.Module]:
    first: nn.Module = TableLayer(layout.narrowed() if layout.read else layout, settings)
    first = nn.Sequential(_Selection(layout.read), first) if layout.read else first
    linear = [first, *(_dense(settings["width"]) for _ in range(layers - 1))]
    return [nn.Sequential(layer, nn.SiLU()) for layer in linear]
