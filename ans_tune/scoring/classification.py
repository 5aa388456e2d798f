"""Scores of a classifier, in float64 and over the whole set: never an average of batches."""

import torch
from torch import Tensor

from ans_tune.scoring.measures import PROBABILITY_FLOOR

BINS = 15


def probabilities(outputs: Tensor) -> Tensor:
    """The mean softmax over the draws of … × draws × rows × classes logits."""
    # Reducing over a short last dimension is slow on a CPU, so the classes go first.
    return outputs.mT.to(torch.float64, memory_format=torch.contiguous_format).softmax(-2).mean(-3).mT


def row_scores(probabilities: Tensor, labels: Tensor) -> Tensor:
    """All that the scores need from each row of … × rows × classes probabilities, as 4 × … × rows."""
    confidence, predicted = probabilities.max(-1)
    true = probabilities.gather(-1, labels.expand_as(predicted)[..., None])[..., 0]
    brier = (probabilities * probabilities).sum(-1) - 2 * true + 1
    return torch.stack([confidence, (predicted == labels).double(), true, brier])


def summarise_rows(scores: Tensor, weights: Tensor | None = None) -> dict[str, Tensor]:
    """Reduce the result of `row_scores`, by the rows' `weights`. A NaN makes every score but accuracy NaN."""
    # On the CPU, sums have a fixed order.
    confidence, correct, true, brier = scores.cpu()
    return {
        "accuracy": row_mean(correct, weights),
        "ece": ece(confidence, correct, weights),
        "nll": -row_mean(true.clamp(min=PROBABILITY_FLOOR).log(), weights),
        "brier": row_mean(brier, weights),
        "confidence": row_mean(confidence, weights),
    }


def row_mean(values: Tensor, weights: Tensor | None) -> Tensor:
    return _weighted(values, weights).mean(-1)


def _weighted(values: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return values
    weights = weights.to(values)
    return values * (weights / weights.mean())


def bin_of(confidence: Tensor) -> Tensor:
    """Bins are closed on the right: a confidence on an edge belongs to the lower one."""
    return torch.bucketize(confidence, torch.arange(1, BINS, dtype=torch.float64) / BINS)


def ece(confidence: Tensor, correct: Tensor, weights: Tensor | None = None) -> Tensor:
    gaps = confidence.new_zeros(*confidence.shape[:-1], BINS)
    gaps.scatter_add_(-1, bin_of(confidence), _weighted(correct - confidence, weights))
    return gaps.abs().sum(-1) / confidence.shape[-1]


def training_fit(outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Cross-entropy and accuracy of draws × rows × classes logits, each a mean over draws and rows."""
    logits = outputs.mT.to(torch.promote_types(outputs.dtype, torch.float32))
    log_probabilities = logits.log_softmax(-2)
    true = log_probabilities.gather(-2, labels.expand(len(outputs), 1, -1))
    correct = (log_probabilities.detach().max(-2).indices == labels).to(logits.dtype)
    return -training_mean(true, weights), training_mean(correct, weights)


def training_mean(values: Tensor, weights: Tensor | None) -> Tensor:
    """The weights have a mean of 1 over the training set. Dividing by a minibatch's own would bias the loss."""
    return (values if weights is None else values * weights).mean()
