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
    inputs, labels, noise, weights = mixed(network, inputs, labels, noise, weights)
    outputs, cost = network(inputs, noise)
    return losses_of(network, outputs, cost, labels, weights)


def mixed(
    network: Method, inputs: Tensor, labels: Tensor, noise: Tensor, weights: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The minibatch as the baselines leave it."""
    baselines: Baselines | None = network.baselines
    if baselines:
        targets = labels if network.regresses else one_hot(labels, network.outputs, inputs.dtype)
        inputs, labels, weights = baselines.mix(inputs, targets, noise[: baselines.noise_size], weights)
        noise = noise[baselines.noise_size :]
    return inputs, labels, noise, weights


def losses_of(
    network: Method, outputs: Tensor, cost: Tensor | None, labels: Tensor, weights: Tensor | None
) -> Tensor:
    baselines: Baselines | None = network.baselines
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
