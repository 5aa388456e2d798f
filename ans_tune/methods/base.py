"""A network under one regulariser, as the engine needs it. Built-in methods and plugins both subclass it.

A method draws no random numbers and need not read a tensor's value: it is handed uniform noise, and keeps
its numeric settings in buffers. One definition then runs plainly, stacked and in a CUDA graph.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ans_tune.catalog.methods import prefix_of
from ans_tune.catalog.setting import Setting
from ans_tune.jobs import Metrics
from ans_tune.methods.baselines import Baselines
from ans_tune.models.backbones import build_backbone
from ans_tune.models.residual import residual_backbone
from ans_tune.models.table_layout import TableLayout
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
    layout: TableLayout | None = None
    """For the table network. Without one, every feature is a number."""


class Method(nn.Module):
    """A regulariser, with the network that it acts on: `stages`, of so many `widths`, and a linear `head`.

    A subclass declares its `settings` and overrides `forward`. Each setting becomes an attribute: a tensor if
    its default is a float, and otherwise a plain value. docs/plugins.md has the rules. What it does not name
    serves the built-in methods, and may change.
    """

    settings: ClassVar[Mapping[str, Setting]] = {}
    prediction_draws = 1
    carried_over: tuple[str, ...] = ()
    """The buffers that `end_task` changes."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.outputs, self.regresses = blueprint.outputs, blueprint.outputs == 1
        self.baselines: Baselines | None = None
        if self.regresses:
            self.log_noise = nn.Parameter(torch.full([1], -1.0))
        prefix = prefix_of(blueprint.settings["method"])
        for name, setting in self.settings.items():
            value = blueprint.settings.get(f"{prefix}.{name}", setting.default)
            if setting.is_real:
                self.hold(name, value)
            else:
                setattr(self, name, value)
        self.build_layers(blueprint)

    def build_layers(self, blueprint: Blueprint) -> None:
        """Make the study's backbone and its head."""
        build = residual_backbone if blueprint.settings.get("residual") else build_backbone
        backbone = build(blueprint.model, blueprint.shape, blueprint.settings, blueprint.layout)
        self.stages = nn.ModuleList(backbone.stages)
        self.widths = backbone.widths
        self.head: nn.Module = nn.Linear(self.widths[-1], blueprint.outputs)

    def hold(self, name: str, value: float | list[list[float]]) -> None:
        """Keep numbers as a tensor, so that each member of a stack can have its own."""
        self.register_buffer(name, torch.tensor(value, dtype=torch.float64), persistent=False)

    def own_learning_rates(self, settings: Mapping[str, Any]) -> dict[str, float]:
        """Parameters, by name, that have a rate of their own and no weight decay."""
        return {"log_noise": _NOISE_LEARNING_RATE} if self.regresses else {}

    def noise_size(self, rows: int) -> int:
        """How many uniform numbers one training step on `rows` rows needs."""
        return 0

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor | None]:
        """Training outputs as draws × rows × outputs, and the cost that the method charges, if any."""
        return self.predict(inputs, noise), None

    def penalty(self, cost: Tensor, accuracy: Tensor) -> Tensor:
        """What is added to the loss, given the accuracy on this minibatch."""
        return cost

    def prediction_noise_size(self) -> int:
        """How many uniform numbers a prediction needs. All rows share them."""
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
        features = inputs
        for stage in self.stages:
            features = stage(features)
        return self.head(features)[None]

    def examine(self, inputs: Tensor, structure: Tensor) -> Tensor:
        """What `predict` gives, with any gauges of each row as further outputs."""
        return self.predict(inputs, structure)

    def describe(self, weights: Mapping[str, Tensor], gauges: Tensor) -> list[Metrics]:
        """What to record each epoch beside the scores, from a stack's weights and its members × mean gauges."""
        return [{}] * len(gauges)

    def end_task(self, weights: Mapping[str, Tensor]) -> None:
        """In continual learning, prepare a stack with these weights for the next task."""
