"""The scores of the built-in loop, for a loop of the user's."""

from typing import Any

import numpy as np
import torch

from ans_tune.errors import InputError
from ans_tune.scoring import classification

# Half-precision probabilities miss a sum of 1 by about this much.
_TOLERANCE = 0.02


def scores(probabilities: Any, targets: Any) -> dict[str, float]:
    """`accuracy`, `ece`, `nll` and `brier` of rows × classes `probabilities`, given each row's class index.

    Both may be tensors on any device, arrays or lists.
    """
    values, labels = _tensor(probabilities, "probabilities"), _tensor(targets, "targets")
    if values.ndim != 2 or values.shape[1] < 2 or not len(values) or labels.shape != values.shape[:1]:
        raise InputError(
            f"scores() takes probabilities of rows × classes, and one target for each row. These have the shapes "
            f"{tuple(values.shape)} and {tuple(labels.shape)}."
        )
    if ((labels < 0) | (labels >= values.shape[1]) | (labels != labels.round())).any():
        raise InputError(f"The targets of scores() must be class indices, from 0 to {values.shape[1] - 1}.")
    if not values.isfinite().all():  # The trial then fails as one that diverged.
        return dict.fromkeys(("accuracy", "ece", "nll", "brier"), float("nan"))
    if (values < 0).any() or ((values.sum(1) - 1).abs() > _TOLERANCE).any():
        raise InputError(
            "scores() takes probabilities, whose rows add up to 1. Apply softmax to logits first."
        )
    summary = classification.summarise_rows(classification.row_scores(values, labels.long()))
    return {name: float(score) for name, score in summary.items() if name != "confidence"}


def _tensor(given: Any, name: str) -> torch.Tensor:
    if isinstance(given, torch.Tensor):
        return given.detach().to("cpu", torch.float64)
    try:
        return torch.from_numpy(np.array(given, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(f"The {name} of scores() must be numbers, in one tensor or array.") from None
