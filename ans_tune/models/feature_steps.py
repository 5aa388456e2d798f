"""Features that were fitted within a fold, and are stored with that fold's model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.tables.features import BOUND

Saved = Mapping[str, Tensor | NDArray[Any]]

_PREFIX = "step."
# In standard deviations. Beyond it a number grows only as its logarithm, so that one wild cell decides no distance.
_FAR = 4.0
# A bent number is straightened to at most 600 standard deviations.
_LEAST_ROOM = 1e-4


class FeatureStep(nn.Module):
    """Rows as the data hold them, to the features that a model reads. It is all in the tensors of these `names`."""

    names: ClassVar[tuple[str, ...]]

    def __init__(self, tensors: Saved) -> None:
        super().__init__()
        for name in self.names:
            self.register_buffer(name, torch.as_tensor(tensors[name]))

    def tensors(self) -> dict[str, NDArray[Any]]:
        """As they stand among a model's."""
        return {_PREFIX + name: tensor.numpy() for name, tensor in self.state_dict().items()}


class Straightened(FeatureStep):
    """Undoes the bend in a table's numbers, under which no line fits exactly. `bends` is 1 for those, and else 0."""

    names = ("bends",)
    bends: Tensor

    def forward(self, inputs: Tensor) -> Tensor:
        return straightened(inputs.float(), self.bends)


def straightened(cells: Tensor, bends: Tensor) -> Tensor:
    return cells.square().mul_(bends / -(BOUND**2)).add_(1).clamp_(min=_LEAST_ROOM).rsqrt_().mul_(cells)


class Coordinates(FeatureStep):
    """A row as a point, for the models that measure distances.

    Each coordinate reads one of the `columns`. It is the flag of its entry in `codes` or, where that is negative,
    the number, straightened by its entry in `bends`, less its `centre`, times its `scale`.
    """

    names = ("columns", "codes", "bends", "centre", "scale")
    columns: Tensor
    codes: Tensor
    bends: Tensor
    centre: Tensor
    scale: Tensor

    def forward(self, inputs: Tensor) -> Tensor:
        cells = inputs.index_select(1, self.columns).float()
        standard = (straightened(cells, self.bends) - self.centre) * self.scale
        near = standard.clamp(-_FAR, _FAR)
        numbers = near + standard.sign() * (standard - near).abs().log1p()
        return torch.where(self.codes < 0, numbers, (cells == self.codes).float())


_STEPS: tuple[type[FeatureStep], ...] = (Straightened, Coordinates)


def stored_step(tensors: Saved) -> FeatureStep | None:
    own = {name.removeprefix(_PREFIX): one for name, one in tensors.items() if name.startswith(_PREFIX)}
    return next((step(own) for step in _STEPS if own.keys() == set(step.names)), None)
