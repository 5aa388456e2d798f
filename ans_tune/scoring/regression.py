"""Scores of a mixture of Gaussians, in float64 and over the whole set."""

import math

import torch
from torch import Tensor

from ans_tune.scoring.classification import row_mean, training_mean

LEVELS = torch.arange(1, 10, dtype=torch.float64) / 10
_HALF_LOG_TAU = math.log(math.tau) / 2


def row_scores(means: Tensor, scales: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """All that the scores need from each row of … × draws × rows Gaussians, as 3 × … × rows.

    `weights`, as draws × 1, are the draws' shares. The default is equal ones.
    """
    means, scales = means.double(), scales.double()
    if weights is None:
        weights = means.new_full((means.shape[-2], 1), 1 / means.shape[-2])
    residuals = (targets[..., None, :] - means) / scales
    log_likelihood = (weights.log() - residuals**2 / 2 - scales.log() - _HALF_LOG_TAU).logsumexp(-2)
    quantile = (weights * torch.special.ndtr(residuals)).sum(-2)
    return torch.stack([(targets - (weights * means).sum(-2)) ** 2, log_likelihood, quantile])


def summarise_rows(scores: Tensor, weights: Tensor | None = None) -> dict[str, Tensor]:
    """Reduce the result of `row_scores`, by the rows' `weights`."""
    squares, log_likelihood, quantile = scores.cpu()
    return {
        "rmse": row_mean(squares, weights).sqrt(),
        "calibration_error": calibration_error(quantile, weights),
        "log_likelihood": row_mean(log_likelihood, weights),
    }


def coverage(quantiles: Tensor, weights: Tensor | None = None) -> Tensor:
    """The share of … × rows inside the central interval of each of the nine levels."""
    return row_mean(((2 * quantiles - 1).abs()[..., None, :] <= LEVELS[:, None]).double(), weights)


def calibration_error(quantiles: Tensor, weights: Tensor | None = None) -> Tensor:
    return (coverage(quantiles, weights) - LEVELS).abs().mean(-1)


def training_fit(
    outputs: Tensor, log_noise: Tensor, targets: Tensor, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Negative log-likelihood and squared error of draws × rows × 1 outputs, each a mean over draws and rows."""
    error = training_mean((outputs[..., 0].to(targets.dtype) - targets) ** 2, weights)
    log_noise = log_noise.sum()
    return error * torch.exp(-2 * log_noise) / 2 + log_noise + _HALF_LOG_TAU, error.detach()
