"""Inverted dropout after each stage."""

from torch import Tensor

from ans_tune.methods.base import Blueprint
from ans_tune.methods.none import PlainNetwork


class DropoutNetwork(PlainNetwork):
    rate: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.hold_setting("rate", blueprint.settings["dropout.rate"])

    def noise_size(self, rows: int) -> int:
        return rows * sum(self.widths)

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, None]:
        rows = len(inputs)
        masks = ((noise >= self.rate) / (1 - self.rate)).split([rows * width for width in self.widths])
        features = inputs
        for stage, mask in zip(self.stages, masks, strict=True):
            features = stage(features) * mask.view(rows, -1)
        return self.head(features)[None], None
