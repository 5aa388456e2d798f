"""What a model has learnt from its errors on held-out rows: how far off each row may be, and its conformal scores."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.models.trees import Trees
from ans_tune.scoring.conformal import ConformalScores

PREFIX = "errors."
"""Of its tensors in an export's weights."""


class ErrorModel(nn.Module):
    """The last step of a model. It is built from `tensors` alone, and these are what is saved.

    They are the fields of `ConformalScores` and, for regression, those behind the standard deviation: the product
    of the mixture's own, if `own_spread` is 1; of (prediction + `shift`) ** `power`; and of the root of what `trees.*`
    give the logarithm of, from the inputs numbered in `features` and the prediction less `centre`. No prediction lies
    below `floor`.
    """

    features: Tensor
    centre: Tensor
    own_spread: Tensor
    shift: Tensor
    power: Tensor
    floor: Tensor

    def __init__(self, tensors: Mapping[str, Tensor | NDArray[Any]]) -> None:
        super().__init__()
        self.tensors = {name: torch.as_tensor(tensor).contiguous() for name, tensor in tensors.items()}
        self.conformal = ConformalScores(*(self.tensors[one.name].numpy() for one in fields(ConformalScores)))
        trees = {name[6:]: tensor for name, tensor in self.tensors.items() if name.startswith("trees.")}
        self.trees = Trees(trees) if trees else None
        for name in ("features", "centre", "own_spread", "shift", "power", "floor") if trees else ():
            self.register_buffer(name, self.tensors[name])
        self.least = float(self.floor) if trees else -math.inf

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """From a regressor's mean and standard deviation to those that it answers with."""
        if self.trees is None:
            return outputs
        mean = outputs[:, :1].maximum(self.floor)
        seen = (mean - self.centre).float()
        if len(self.features):
            seen = torch.cat([inputs.index_select(1, self.features).float(), seen], 1)
        logarithm = self.own_spread * outputs[:, 1:].log() + self.power * (mean.abs() + self.shift).log()
        return torch.cat([mean, (logarithm + self.trees(seen) / 2).exp()], 1)
