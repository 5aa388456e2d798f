"""A fitted model that is no network, rebuilt from its tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.models.trees import Trees

Saved = Mapping[str, Tensor | NDArray[Any]]


class Linear(nn.Module):
    """`base` plus the features times `slopes`, plus a row of `table` for each feature that is `coded`.

    Such a feature's code 0 has the row that `first_rows` gives.
    """

    slopes: Tensor
    base: Tensor
    coded: Tensor
    first_rows: Tensor
    table: Tensor

    def __init__(self, tensors: Saved) -> None:
        super().__init__()
        for name in ("slopes", "base", "coded", "first_rows", "table"):
            self.register_buffer(name, torch.as_tensor(tensors[name]))

    def forward(self, inputs: Tensor) -> Tensor:
        sums = (inputs.float() @ self.slopes).double() + self.base
        if not len(self.coded):
            return sums
        return sums + self.table[inputs[:, self.coded].long() + self.first_rows].sum(1)


class ClassicalModel(nn.Module):
    """Inputs as the data hold them, to rows × classes probabilities or rows × 1 standardised targets."""

    log_noise: Tensor

    def __init__(self, method: object, tensors: Saved, classes: int) -> None:
        super().__init__()
        self.sums = Linear(tensors) if method == "linear" else Trees(tensors)
        self._gives_logits = bool(classes) and method != "extra_trees"
        if not classes:
            self.register_buffer("log_noise", torch.as_tensor(tensors["log_noise"]))

    def forward(self, inputs: Tensor) -> Tensor:
        sums = self.sums(inputs.flatten(1))
        return from_logits(sums) if self._gives_logits else sums

    def weights(self) -> dict[str, Tensor]:
        return {name.removeprefix("sums."): tensor for name, tensor in self.state_dict().items()}


def from_logits(logits: Tensor) -> Tensor:
    """A lone logit is that of the second of two classes."""
    return torch.cat([-logits, logits], -1).sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)
