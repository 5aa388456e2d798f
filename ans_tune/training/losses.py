"""What one training step descends and reports."""

import torch
from torch import Tensor

from ans_tune.methods.base import Method
from ans_tune.methods.baselines import Baselines, one_hot
from ans_tune.scoring import classification, regression


def step_noise_size(network: Method, rows: int) -> int:
    """The baselines' uniform numbers come first, and then the method's."""
    return (network.baselines.noise_size if network.baselines else 0) + network.noise_size(rows)


def training_losses(
    network: Method, inputs: Tensor, labels: Tensor, noise: Tensor, weights: Tensor | None = None
) -> Tensor:
    """The loss to descend, then the negative log-likelihood and the accuracy or squared error to report.

    The rows' `weights` have a mean of 1 over the training set.
    """
    baselines: Baselines | None = network.baselines
    if baselines:
        targets = labels if network.regresses else one_hot(labels, network.outputs, inputs.dtype)
        inputs, labels, weights = baselines.mix(inputs, targets, noise[: baselines.noise_size], weights)
        noise = noise[baselines.noise_size :]
    outputs, cost = network(inputs, noise)
    if network.regresses:
        loss, score = regression.training_fit(outputs, network.log_noise, labels, weights)
        fit, accuracy = loss, (1 - score).clamp(min=0)
    elif baselines:
        loss, fit, score = baselines.classification_fit(outputs, labels, weights)
        accuracy = score
    else:
        loss, score = classification.training_fit(outputs, labels, weights)
        fit, accuracy = loss, score
    if cost is not None:
        loss = loss + network.penalty(cost, accuracy)
    return torch.stack([loss, fit.detach(), score])
