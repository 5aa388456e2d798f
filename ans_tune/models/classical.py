"""A fitted model that is no network, rebuilt from its tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.catalog.families import family_of
from ans_tune.models.trees import Trees

Saved = Mapping[str, Tensor | NDArray[Any]]


class Linear(nn.Module):
    """`base` plus the features times `slopes`, plus a row of `table` for each feature that is `coded`.

    Such a feature's code 0 has the row that `first_rows` gives. Each of the `bags` of a text's n-grams is its
    first feature, its number of slots and its first row of `ngrams`.
    """

    slopes: Tensor
    base: Tensor
    coded: Tensor
    first_rows: Tensor
    table: Tensor
    ngrams: Tensor

    def __init__(self, tensors: Saved) -> None:
        super().__init__()
        for name in ("slopes", "base", "coded", "first_rows", "table"):
            self.register_buffer(name, torch.as_tensor(tensors[name]))
        self._bags: list[list[int]] = tensors["bags"].tolist() if "bags" in tensors else []
        for name in ("bags", "ngrams") if self._bags else ():
            self.register_buffer(name, torch.as_tensor(tensors[name]))

    def forward(self, inputs: Tensor) -> Tensor:
        sums = (inputs.float() @ self.slopes).double() + self.base
        for start, slots, first in self._bags:
            indices, weights = inputs[:, start : start + 2 * slots].float().split(slots, 1)
            sums = sums + _weighted_sums(self.ngrams.float(), indices.long() + first, weights)
        if not len(self.coded):
            return sums
        return sums + self.table[inputs[:, self.coded].long() + self.first_rows].sum(1)


def _weighted_sums(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # ONNX would make a loop over the rows of the other form.
        return (weights[:, None] @ table[indices])[:, 0]
    return functional.embedding_bag(indices, table, mode="sum", per_sample_weights=weights.contiguous())


class ClassicalModel(nn.Module):
    """Inputs as the data hold them, to rows × classes probabilities or rows × 1 standardised targets.

    If its tensors list `features`, it reads only those.
    """

    log_noise: Tensor
    features: Tensor | None

    def __init__(self, method: object, tensors: Saved, classes: int) -> None:
        super().__init__()
        self.sums = Linear(tensors) if family_of(method) == "linear" else Trees(tensors)
        self.register_buffer(
            "features", torch.as_tensor(tensors["features"]) if "features" in tensors else None
        )
        self._gives_logits = bool(classes) and method != "extra_trees"
        if not classes:
            self.register_buffer("log_noise", torch.as_tensor(tensors["log_noise"]))

    def forward(self, inputs: Tensor) -> Tensor:
        sums = self.sums(
            inputs.flatten(1) if self.features is None else inputs.index_select(1, self.features)
        )
        return from_logits(sums) if self._gives_logits else sums

    def weights(self) -> dict[str, Tensor]:
        return {name.removeprefix("sums."): tensor for name, tensor in self.state_dict().items()}


def from_logits(logits: Tensor) -> Tensor:
    """A lone logit is that of the second of two classes."""
    return torch.cat([-logits, logits], -1).sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)
