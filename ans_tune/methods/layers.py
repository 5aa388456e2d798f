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
        if min(alpha, beta) <= 0.01 or temperature <= 0 or min(truncation, draws, prediction_draws) < 1:
            raise ValueError(
                "alpha and beta must be above 0.01, temperature above 0, and the counts at least 1."
            )
        own = {"truncation": truncation, "alpha": alpha, "beta": beta, "temperature": temperature}
        own |= {"draws": draws, "prediction_draws": prediction_draws}
        settings = {"method": "depth", "width": width} | {
            f"depth.{name}": value for name, value in own.items()
        }
        self.network = DepthNetwork(Blueprint("mlp", (in_features,), 2, 1, settings))
        self.network.head = nn.Identity()
        self.to(torch.get_default_dtype())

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
