"""Label smoothing, mixup and focal loss. They change a step's rows and its loss, and so suit any method."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ans_tune.methods import sticks

# Below γ = 1, the focal weight has no finite slope at a probability of 1.
_LEAST_DOUBT = 1e-12


class Baselines(nn.Module):
    """Each setting is a tensor, so that the members of a stack can differ, or None where it is 0."""

    label_smoothing: Tensor | None
    mixup: Tensor | None
    focal: Tensor | None

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        for name in ("label_smoothing", "mixup", "focal"):
            value = torch.tensor(settings[name], dtype=torch.float64) if settings.get(name) else None
            self.register_buffer(name, value, persistent=False)
        self.noise_size = 0 if self.mixup is None else 2 * sticks.NOISE_PER_GAMMA

    def mix(self, inputs: Tensor, targets: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Blend each row with the one before it, by one Beta(α, α) draw. A minibatch is already shuffled."""
        if self.mixup is None:
            return inputs, targets
        first, second = sticks.log_gamma_draw(self.mixup, noise.view(2, -1)).unbind()
        share = torch.sigmoid(first - second)
        inputs, targets = (share * rows + (1 - share) * rows.roll(1, 0) for rows in (inputs, targets))
        return inputs, targets

    def classification_fit(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The loss to descend, the plain cross-entropy and the accuracy, for rows × classes target shares."""
        log_probabilities = outputs.to(targets.dtype).log_softmax(-1)
        terms, wanted = -log_probabilities, targets
        plain = (targets * terms.detach()).sum(-1).mean()
        if self.label_smoothing is not None:
            wanted = (1 - self.label_smoothing) * targets + self.label_smoothing / targets.shape[-1]
        if self.focal is not None:
            terms = terms * (-torch.expm1(log_probabilities)).clamp(min=_LEAST_DOUBT) ** self.focal
        predicted = one_hot(log_probabilities.detach().argmax(-1), targets.shape[-1], targets.dtype)
        return (wanted * terms).sum(-1).mean(), plain, (targets * predicted).sum(-1).mean()


def one_hot(labels: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
    """torch's own reads the labels to check them, which a recorded step cannot do."""
    return (labels[..., None] == torch.arange(classes, device=labels.device)).to(dtype)
