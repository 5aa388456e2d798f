"""Inverted dropout after each stage. With `prediction_draws` it stays on in prediction, as MC dropout."""

from torch import Tensor

from ans_tune.catalog.methods import METHOD_SETTINGS
from ans_tune.methods.base import Blueprint, Method


class DropoutNetwork(Method):
    settings = METHOD_SETTINGS["dropout"]
    rate: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.masked_draws = self.prediction_draws
        self.prediction_draws = max(1, self.masked_draws)

    def noise_size(self, rows: int) -> int:
        return rows * sum(self.widths)

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, None]:
        rows = len(inputs)
        # (noise ≥ rate) / (1 − rate), without the truth values, which a CPU converts slowly.
        height = 1 / (1 - self.rate)
        masks = (((noise - self.rate).floor_() + 1) * height).split([rows * width for width in self.widths])
        features = inputs
        for stage, mask in zip(self.stages, masks, strict=True):
            features = stage(features) * mask.view(rows, -1)
        return self.head(features)[None], None

    def prediction_noise_size(self) -> int:
        return self.masked_draws * sum(self.widths)

    def draw_structure(self, noise: Tensor) -> Tensor:
        return (noise >= self.rate) / (1 - self.rate)

    def predict(self, inputs: Tensor, structure: Tensor) -> Tensor:
        if not self.masked_draws:
            return super().predict(inputs, structure)
        # All rows share a draw's masks, so a row's prediction does not depend on its place in a batch.
        masks = structure.view(self.masked_draws, 1, -1).split(self.widths, -1)
        features = self.stages[0](inputs) * masks[0]
        for stage, mask in zip(list(self.stages)[1:], masks[1:], strict=True):
            features = stage(features.flatten(0, 1)).view(self.masked_draws, inputs.shape[0], -1) * mask
        return self.head(features)
