"""What a model has learnt from its errors on held-out rows."""

from collections.abc import Mapping

from torch import Tensor, nn

PREFIX = "errors."
"""Of its tensors in an export's weights."""


class ErrorModel(nn.Module):
    """The last step of a model. It is built from `tensors` alone, and these are what is saved."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.tensors = dict(tensors)

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return outputs
