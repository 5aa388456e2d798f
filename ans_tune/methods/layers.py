"""The ANS gate and the depth process as modules for any training loop. The search uses the same arithmetic."""

import torch
from torch import Tensor, nn

from ans_tune.methods.ans import Gate, gate_penalty
from ans_tune.methods.base import Blueprint
from ans_tune.methods.depth import DepthNetwork


class AnsGate(nn.Module):
    """Multiplies … × `width` features by learned gates. Put it after an activation, and add `penalty` to the loss."""

    def __init__(self, width: int, *, alpha: float = 1.0, beta: float = 1.0) -> None:
        super().__init__()
        if alpha < 0 or beta <= 0:
            raise ValueError("alpha must be at least 0, and beta above 0.")
        self.alpha, self.beta = alpha, beta
        self.gate = Gate(width)
        self._mean_gate: Tensor | None = None

    def forward(self, features: Tensor) -> Tensor:
        if features.dim() == 4:
            raise ValueError(
                f"AnsGate gates the last dimension, which of a {tuple(features.shape)} feature map is its columns. "
                "Use AnsGate2d, which gates channels. For features that do come last, flatten the other dimensions."
            )
        gated, gates = self.gate(features)
        self._mean_gate = gates.mean()
        return gated

    def penalty(self, accuracy: Tensor | float) -> Tensor:
        """α·accuracy^β·mean(gates), for the latest forward pass and the accuracy on its minibatch."""
        if self._mean_gate is None:
            raise RuntimeError("penalty() needs a forward pass before it.")
        return gate_penalty(self._mean_gate, torch.as_tensor(accuracy), self.alpha, self.beta)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_mean_gate": None}  # A tensor inside a graph cannot be copied.


class AnsGate2d(AnsGate):
    """Gates each channel of rows × `channels` × height × width maps, by the channels' means over the map."""

    def __init__(self, channels: int, *, alpha: float = 1.0, beta: float = 1.0) -> None:
        super().__init__(channels, alpha=alpha, beta=beta)

    def forward(self, features: Tensor) -> Tensor:
        _require_maps(self, features, self.gate.in_features)
        _, gates = self.gate(features.mean((2, 3)))
        self._mean_gate = gates.mean()
        return features * gates[..., None, None]


class DepthProcess(nn.Module):
    """Up to `truncation` residual layers of `width` units, whose depth is inferred under a Beta(α, β) prior.

    It maps rows × `in_features` to draws × rows × `width`. Average the loss, or the predicted probabilities, over
    the draws, and add `kl()` divided by the number of training rows to the loss.
    """

    def __init__(
        self,
        in_features: int,
        width: int,
        *,
        truncation: int = 10,
        alpha: float = 2.0,
        beta: float = 1.0,
        temperature: float = 0.5,
        draws: int = 2,
        prediction_draws: int = 16,
    ) -> None:
        super().__init__()
        own = {"truncation": truncation, "alpha": alpha, "beta": beta, "temperature": temperature}
        own |= {"draws": draws, "prediction_draws": prediction_draws}
        self.network = _headless("mlp", in_features, width, own)

    def forward(self, inputs: Tensor) -> Tensor:
        network, like = self.network, self.network.raw_sticks
        size = network.noise_size(len(inputs)) if self.training else network.prediction_noise_size()
        noise = torch.rand(size, dtype=like.dtype, device=like.device)
        return (
            network(inputs, noise)[0]
            if self.training
            else network.predict(inputs, network.draw_structure(noise))
        )

    def kl(self) -> Tensor:
        """The divergence of the sticks from their prior, in nats."""
        return self.network.divergence()

    def depth(self) -> float:
        """The inferred depth: the sum over the layers of the expected share of units in use."""
        weights = {"raw_sticks": self.network.raw_sticks.detach()[None]}
        return self.network.describe(weights, torch.empty(1, 0))[0]["depth"]


class DepthProcess2d(DepthProcess):
    """The same over residual convolutions, whose `channels` are masked.

    It maps rows × `in_channels` × height × width, from 4 × 4 up, to pooled features of draws × rows × `channels`.
    The posterior starts at Beta(α + `head_start`, β), since a shallow network sees only a few pixels at once.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int,
        *,
        truncation: int = 10,
        alpha: float = 2.0,
        beta: float = 1.0,
        temperature: float = 0.5,
        draws: int = 2,
        prediction_draws: int = 16,
        head_start: float = 100.0,
    ) -> None:
        nn.Module.__init__(self)
        if head_start < 0:
            raise ValueError("head_start must be at least 0.")
        own = {"truncation": truncation, "alpha": alpha, "beta": beta, "temperature": temperature}
        own |= {"draws": draws, "prediction_draws": prediction_draws, "head_start": head_start}
        self.in_channels, self.network = in_channels, _headless("cnn", in_channels, channels, own)

    def forward(self, inputs: Tensor) -> Tensor:
        _require_maps(self, inputs, self.in_channels, least=4)
        return super().forward(inputs)


def _headless(model: str, inputs: int, width: int, own: dict[str, float]) -> DepthNetwork:
    counts = own["truncation"], own["draws"], own["prediction_draws"]
    if min(own["alpha"], own["beta"]) <= 0.01 or own["temperature"] <= 0 or min(counts) < 1:
        raise ValueError("alpha and beta must be above 0.01, temperature above 0, and the counts at least 1.")
    settings = {"method": "depth", "width": width} | {f"depth.{name}": value for name, value in own.items()}
    network = DepthNetwork(Blueprint(model, (inputs,), 2, 1, settings))
    network.head = nn.Identity()
    return network.to(torch.get_default_dtype())


def _require_maps(layer: nn.Module, maps: Tensor, channels: int, least: int = 0) -> None:
    if maps.dim() != 4 or maps.shape[1] != channels or min(maps.shape[2:]) < least:
        size = f", from {least} × {least} up" if least else ""
        raise ValueError(
            f"{type(layer).__name__} takes rows × {channels} channels × height × width{size}, and was given "
            f"{tuple(maps.shape)}."
        )
