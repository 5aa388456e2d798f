"""What the engine needs from a network under one regulariser.

A method draws no random numbers and need not read a tensor's value: it is handed uniform noise, and keeps
its numeric settings in buffers. One definition then runs plainly, stacked and in a CUDA graph.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ans_tune.jobs import Metrics
from ans_tune.models.user import Builder

_NOISE_LEARNING_RATE = 0.03


@dataclass(frozen=True)
class Blueprint:
    """All that fixes a network, but for its initial weights. One output means regression."""

    model: str | Builder
    shape: tuple[int, ...]
    outputs: int
    training_rows: int
    settings: Mapping[str, Any]


class Network(nn.Module):
    prediction_draws = 1
    carried_over: tuple[str, ...] = ()
    """The settings that `end_task` changes."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.regresses = blueprint.outputs == 1
        if self.regresses:
            self.log_noise = nn.Parameter(torch.full([1], -1.0))

    def hold_setting(self, name: str, value: float | list[list[float]]) -> None:
        """Keep a setting as a tensor, so that each member of a stack can have its own."""
        self.register_buffer(name, torch.tensor(value, dtype=torch.float64), persistent=False)

    def own_learning_rates(self, settings: Mapping[str, Any]) -> dict[str, float]:
        """Parameters, by name, that have a rate of their own and no weight decay."""
        return {"log_noise": _NOISE_LEARNING_RATE} if self.regresses else {}

    def noise_size(self, rows: int) -> int:
        """How many uniform numbers one training step on `rows` rows needs."""
        return 0

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor | None]:
        """Training outputs as draws × rows × outputs, and the cost that the method charges, if any."""
        raise NotImplementedError

    def penalty(self, cost: Tensor, accuracy: Tensor) -> Tensor:
        """What is added to the loss, given the accuracy on this minibatch."""
        return cost

    def prediction_noise_size(self) -> int:
        return 0

    def draw_structure(self, noise: Tensor) -> Tensor:
        """Whatever prediction samples, drawn once for all rows."""
        return noise

    @staticmethod
    def trim_structures(structures: Tensor) -> Tensor:
        """Cut from the members' stacked structures what none of them uses. This may read from the device."""
        return structures

    def predict(self, inputs: Tensor, structure: Tensor) -> Tensor:
        """Evaluation outputs as draws × rows × outputs."""
        raise NotImplementedError

    def examine(self, inputs: Tensor, structure: Tensor) -> Tensor:
        """What `predict` gives, with any gauges of each row as further outputs."""
        return self.predict(inputs, structure)

    def describe(self, weights: Mapping[str, Tensor], gauges: Tensor) -> list[Metrics]:
        """What to record each epoch beside the scores, from a stack's weights and its members × mean gauges."""
        return [{}] * len(gauges)

    def end_task(self, weights: Mapping[str, Tensor]) -> None:
        """In continual learning, prepare a stack with these weights for the next task."""
