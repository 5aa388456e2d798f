"""Label smoothing, mixup and focal loss. They change a step's rows and its loss, and so suit any method."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ans_tune.methods import sticks
from ans_tune.models.table_layout import TableLayout

# Below γ = 1, the focal weight has no finite slope at a probability of 1.
_LEAST_DOUBT = 1e-12
_LEAST_WEIGHT = 1e-12


class Baselines(nn.Module):
    """Each setting is a tensor, so that the members of a stack can differ, or None where it is 0."""

    label_smoothing: Tensor | None
    mixup: Tensor | None
    focal: Tensor | None
    is_code: Tensor | None

    def __init__(self, settings: Mapping[str, Any], layout: TableLayout | None = None) -> None:
        super().__init__()
        is_code = (
            [place in layout.codes for place in range(layout.features)] if layout and layout.codes else None
        )
        self.register_buffer("is_code", torch.tensor(is_code) if is_code else None, persistent=False)
        for name in ("label_smoothing", "mixup", "focal"):
            value = torch.tensor(settings[name], dtype=torch.float64) if settings.get(name) else None
            self.register_buffer(name, value, persistent=False)
        self.noise_size = 0 if self.mixup is None else 2 * sticks.NOISE_PER_GAMMA

    def mix(
        self, inputs: Tensor, targets: Tensor, noise: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Blend each row with the one before it, by one Beta(α, α) draw. A minibatch is already shuffled."""
        if self.mixup is None:
            return inputs, targets, weights
        first, second = sticks.log_gamma_draw(self.mixup, noise.view(2, -1)).unbind()
        share = torch.sigmoid(first - second)

        def blend(rows: Tensor, own: Tensor = share) -> Tensor:
            return own * rows + (1 - own) * rows.roll(1, 0)

        # A code between two others is a third category, so the row with the larger share keeps its own.
        inputs = blend(
            inputs, share if self.is_code is None else torch.where(self.is_code, share.round(), share)
        )
        if weights is None:
            return inputs, blend(targets), None
        # Each of the two targets counts by its own row's weight.
        own = weights.view(-1, *[1] * (targets.dim() - 1))
        return inputs, blend(own * targets) / blend(own).clamp(min=_LEAST_WEIGHT), blend(weights)

    def classification_fit(
        self, outputs: Tensor, targets: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The loss to descend, the plain cross-entropy and the accuracy, for rows × classes target shares."""

        def mean(by_class: Tensor) -> Tensor:
            return (by_class.sum(-1) if weights is None else by_class.sum(-1) * weights).mean()

        log_probabilities = outputs.to(targets.dtype).log_softmax(-1)
        terms, wanted = -log_probabilities, targets
        plain = mean(targets * terms.detach())
        if self.label_smoothing is not None:
            wanted = (1 - self.label_smoothing) * targets + self.label_smoothing / targets.shape[-1]
        if self.focal is not None:
            terms = terms * (-torch.expm1(log_probabilities)).clamp(min=_LEAST_DOUBT) ** self.focal
        predicted = one_hot(log_probabilities.detach().argmax(-1), targets.shape[-1], targets.dtype)
        return mean(wanted * terms), plain, mean(targets * predicted)


def one_hot(labels: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
    """torch's own reads the labels to check them, which a recorded step cannot do."""
    return (labels[..., None] == torch.arange(classes, device=labels.device)).to(dtype)
