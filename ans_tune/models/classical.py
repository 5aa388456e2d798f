"""A fitted model that is no network, rebuilt from its tensors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.models.feature_steps import Saved, stored_step
from ans_tune.models.stored_rows import KernelRidge, Neighbours, in_chunks
from ans_tune.models.trees import Trees

# Of a class with a share far below 0, as a kernel may give it.
_LEAST_EVIDENCE = 1e-4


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


class Quadratic(nn.Module):
    """For each class, its `base` less half the squared length of the point under its `whitening` and `shifts`."""

    whitening: Tensor
    shifts: Tensor
    base: Tensor

    def __init__(self, tensors: Saved) -> None:
        super().__init__()
        for name in ("whitening", "shifts", "base"):
            self.register_buffer(name, torch.as_tensor(tensors[name]))

    def forward(self, points: Tensor) -> Tensor:
        def lengths(chunk: Tensor) -> Tensor:
            whitened = torch.addmm(self.shifts, chunk, self.whitening.T)
            return whitened.square_().view(chunk.shape[0], len(self.base), self.whitening.shape[1]).sum(2)

        return self.base - in_chunks(lengths, points, len(self.shifts)).double() / 2


class Link(nn.Module):
    """From the classes' shares of a vote to probabilities. Shares under the `doubt` count about alike."""

    doubt: Tensor
    sharpness: Tensor
    offsets: Tensor

    def __init__(self, tensors: Saved) -> None:
        super().__init__()
        for name in ("doubt", "sharpness", "offsets"):
            self.register_buffer(name, torch.as_tensor(tensors[f"link.{name}"]))

    def forward(self, shares: Tensor) -> Tensor:
        return (self.sharpness * evidence_of(shares, self.doubt) + self.offsets).softmax(-1)


def evidence_of(shares: Tensor, doubt: Tensor | float) -> Tensor:
    # ONNX Runtime has no softplus in float64.
    return (functional.softplus((shares / doubt).float()) + _LEAST_EVIDENCE).log().double()


class ClassicalModel(nn.Module):
    """Inputs as the data hold them, to rows × classes probabilities or rows × 1 standardised targets.

    If its tensors list `features`, it reads only those. They may hold a `FeatureStep` for them, and a `Link`.
    """

    log_noise: Tensor
    features: Tensor | None

    def __init__(self, method: object, tensors: Saved, classes: int) -> None:
        super().__init__()
        self.step, self.sums = stored_step(tensors), _sums_of(tensors, classes)
        self.link = Link(tensors) if "link.doubt" in tensors else None
        self.register_buffer(
            "features", torch.as_tensor(tensors["features"]) if "features" in tensors else None
        )
        # Forests of earlier releases have no link, and their shares are their probabilities.
        self._gives_logits = bool(classes) and method != "extra_trees"
        if not classes:
            self.register_buffer("log_noise", torch.as_tensor(tensors["log_noise"]))

    def forward(self, inputs: Tensor) -> Tensor:
        read = inputs.flatten(1) if self.features is None else inputs.index_select(1, self.features)
        if step := self.step:
            sums = in_chunks(lambda rows: self.sums(step(rows)), read, read.shape[1])
        else:
            sums = self.sums(read)
        return self.link(sums) if self.link else from_logits(sums) if self._gives_logits else sums

    def weights(self) -> dict[str, Tensor]:
        return {name.removeprefix("sums."): tensor for name, tensor in self.state_dict().items()}


def _sums_of(tensors: Saved, classes: int) -> nn.Module:
    """Each kind of model has a tensor that no other has."""
    if "power" in tensors:
        return Neighbours(tensors, classes)
    kinds = {"slopes": Linear, "whitening": Quadratic, "metric": KernelRidge}
    return next((kind for name, kind in kinds.items() if name in tensors), Trees)(tensors)


def from_logits(logits: Tensor) -> Tensor:
    """A lone logit is that of the second of two classes."""
    return torch.cat([-logits, logits], -1).sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)
