"""The unregularised network, on which dropout and ANS build."""

from torch import Tensor, nn

from ans_tune.methods.base import Blueprint, Network
from ans_tune.models.backbones import build_backbone


class PlainNetwork(Network):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        backbone = build_backbone(blueprint.model, blueprint.shape, blueprint.settings)
        self.stages = nn.ModuleList(backbone.stages)
        self.widths = backbone.widths
        self.head = nn.Linear(self.widths[-1], blueprint.outputs)

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.predict(inputs, noise), None

    def predict(self, inputs: Tensor, structure: Tensor) -> Tensor:
        features = inputs
        for stage in self.stages:
            features = stage(features)
        return self.head(features)[None]
