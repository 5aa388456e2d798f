"""Corrects how sure a model is, as its held-out rows show. Only this module fits, applies or stores that."""

import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities

# The prior on the logarithm of a scaling. Without it, a few rows that are all right would drive a temperature to 0.
_SCALING_SPREAD = 0.5
_WIDEST_SCALING = 8


class Calibrator(nn.Module):
    """`scaling` is the temperature, or the factor on the standard deviation. The predicted class or mean stays."""

    def __init__(self, scaling: float = 1.0) -> None:
        super().__init__()
        self.scaling = scaling

    @classmethod
    def fit(cls, held_out: Prediction, labels: Tensor, row_weights: NDArray[Any] | None = None) -> Self:
        """The most probable one, given these rows."""
        from scipy.optimize import minimize_scalar

        counts = 1.0 if row_weights is None else torch.tensor(row_weights)

        def cost(logarithm: float) -> float:
            fit = float((counts * cls(math.exp(logarithm))(held_out).surprises(labels)).sum())
            return fit + (logarithm / _SCALING_SPREAD) ** 2 / 2

        return cls(math.exp(minimize_scalar(cost, bounds=(-_WIDEST_SCALING, _WIDEST_SCALING)).x))

    def forward(self, prediction: Prediction) -> Prediction:
        if isinstance(prediction, Probabilities):
            return Probabilities((prediction.values.clamp(min=1e-300).log() / self.scaling).softmax(-1))
        mean, factor = prediction.mean, self.scaling
        return Mixture(
            mean + factor * (prediction.means - mean), factor * prediction.scales, prediction.weights
        )

    def stored(self) -> dict[str, Any]:
        """Its keys of model.json."""
        return {"scaling": self.scaling}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["scaling"])
