"""Adaptive neural selection (Ding and Spector, 2021): learned gates under an accuracy-driven penalty."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ans_tune.catalog.methods import METHOD_SETTINGS
from ans_tune.jobs import Metrics
from ans_tune.methods.base import Blueprint, Method


class Gate(nn.Linear):
    """Emits g ⊙ h and g, where g = sigmoid(h·Wᵀ + b). Training and evaluation compute the same function."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        gates = torch.sigmoid(super().forward(features))
        return gates * features, gates


def gate_penalty(mean_gate: Tensor, accuracy: Tensor, alpha: Tensor | float, beta: Tensor | float) -> Tensor:
    """γ·mean(g), with γ = α·M^β and M the accuracy on this minibatch, a constant for autograd."""
    return alpha * accuracy.detach() ** beta * mean_gate


class AnsNetwork(Method):
    settings = METHOD_SETTINGS["ans"]
    alpha: Tensor
    beta: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.gates = nn.ModuleList(Gate(width) for width in self.widths)

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        outputs, gates = self._run(inputs)
        # The mean is over all gated units, so α means the same at any number of layers.
        total = torch.stack([layer.sum(dtype=self.alpha.dtype) for layer in gates]).sum()
        return outputs, total / (len(inputs) * sum(self.widths))

    def penalty(self, cost: Tensor, accuracy: Tensor) -> Tensor:
        return gate_penalty(cost, accuracy, self.alpha, self.beta)

    def predict(self, inputs: Tensor, structure: Tensor) -> Tensor:
        return self._run(inputs)[0]

    def examine(self, inputs: Tensor, structure: Tensor) -> Tensor:
        outputs, gates = self._run(inputs)
        return torch.cat([outputs, torch.stack([(layer > 0.5).sum(-1) for layer in gates], -1)[None]], -1)

    def describe(self, weights: Mapping[str, Tensor], gauges: Tensor) -> list[Metrics]:
        return [
            {
                "gates_open": sum(counts) / sum(self.widths),
                "gate_use": [
                    round(count / width, 6) for count, width in zip(counts, self.widths, strict=True)
                ],
            }
            for counts in gauges.tolist()
        ]

    def _run(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        features, all_gates = inputs, []
        for stage, gate in zip(self.stages, self.gates, strict=True):
            features = stage(features)
            if features.dim() == 2:
                features, gates = gate(features)
            else:  # One gate for each channel, set by the channels' means.
                _, gates = gate(features.mean((2, 3)))
                features = features * gates[..., None, None]
            all_gates.append(gates)
        return self.head(features)[None], all_gates
