"""The mathematics of the beta-Bernoulli process: ν_l ~ Beta(a_l, b_l), π_l = ν_1⋯ν_l, z ~ Bernoulli(π_l)."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

BOOST = 8
NOISE_PER_GAMMA = BOOST + 1
TINY = 1e-6
ACTIVE = 0.01
FLOOR = 0.01
"""Of a posterior's a and b."""


def log_gamma_draw(shape: Tensor, noise: Tensor) -> Tensor:
    """The log of a Gamma(shape) draw, differentiable in `shape`. `noise` ends in NOISE_PER_GAMMA uniforms.

    Marsaglia and Tsang's transform needs no rejection step at shape + 8. Each further uniform lowers the
    shape by one, since Gamma(s) = Gamma(s + 1)·U^(1/s).
    """
    noise = noise.clamp(TINY, 1 - TINY)
    normal = math.sqrt(2) * torch.erfinv(2 * noise[..., 0] - 1)
    d = shape + (BOOST - 1 / 3)
    boosted = torch.log(d) + 3 * torch.log1p(normal * torch.rsqrt(9 * d))
    shapes = shape[..., None] + torch.arange(BOOST, device=noise.device)
    return boosted + (torch.log(noise[..., 1:]) / shapes).sum(-1)


def log_keep_probabilities(concentrations: Tensor, noise: Tensor) -> Tensor:
    """log π as layers × draws, from 2 × layers (a, b) and 2 × layers × draws × NOISE_PER_GAMMA uniforms."""
    first, second = log_gamma_draw(concentrations[..., None], noise)
    log_sticks = -functional.softplus(second - first)
    return log_sticks.clamp(math.log(TINY), -TINY).cumsum(0)


def concrete_masks(log_keep: Tensor, noise: Tensor, temperature: Tensor) -> Tensor:
    """Relaxed Bernoulli(π) draws, for training."""
    logit_keep = log_keep - torch.log(-torch.expm1(log_keep))
    return torch.sigmoid((logit_keep + torch.logit(noise, TINY)) / temperature)


def hard_masks(log_keep: Tensor, noise: Tensor) -> Tensor:
    """Bernoulli(π) draws: the Concrete masks of the same noise at zero temperature."""
    return (1 - noise < log_keep.exp()).to(noise.dtype)


def reached_layers(masks: Tensor) -> Tensor:
    """For … × layers × draws × units masks: 1 up to the last layer active in any draw, and 0 past it.

    The first layer is always reached.
    """
    active = masks.detach().amax((-2, -1)) > ACTIVE
    index = torch.arange(active.shape[-1], device=masks.device)
    return (index <= (active * index).amax(-1, keepdim=True)).to(masks.dtype)


def layers_to_run(reached: Tensor) -> int:
    """The most layers that any member of a stack reaches, even inside `vmap`. It reads from the device."""
    return int(torch.func.debug_unwrap(reached.sum(-1)).max())


def beta_divergence(posterior: Tensor, prior: Tensor) -> Tensor:
    """KL(Beta(a, b) ‖ Beta(α, β)), where the first dimension of each argument holds the pair."""
    # The terms in a and in b have one form, and the term in a + b is its negative.
    own, given = (torch.cat([pair, pair.sum(0, keepdim=True)]) for pair in (posterior, prior))
    terms = torch.lgamma(given) - torch.lgamma(own) + (own - given) * torch.digamma(own)
    first, second, total = terms.unbind()
    return first + second - total


def expected_keep(a: Tensor, b: Tensor) -> Tensor:
    """E[π_l] for each layer."""
    return (a / (a + b)).cumprod(0)


def empty_probabilities(a: Tensor, b: Tensor, width: int) -> list[float]:
    """E[(1 − π_l)^M]: the probability that layer l keeps none of its M units.

    Expanding the power cancels catastrophically. Instead follow the distribution of the number of units
    kept, which each stick thins by a beta-binomial step.
    """
    counts = torch.arange(width + 1, dtype=torch.float64)

    def log_terms(shape: Tensor) -> np.ndarray:
        return (
            torch.lgamma(shape[:, None] + counts) - torch.lgamma(shape[:, None]) - torch.lgamma(counts + 1)
        ).numpy()

    gap = np.subtract.outer(np.arange(width + 1), np.arange(width + 1))
    kept = np.zeros(width + 1)
    kept[width] = 1
    empty = []
    for stay, leave, total in zip(log_terms(a), log_terms(b), log_terms(a + b), strict=True):
        # A negative gap indexes the appended half, so that no layer keeps more units than the one before.
        leave = np.append(leave, np.full(width, -np.inf))
        kept = kept @ np.exp(stay + leave[gap] - total[:, None])
        empty.append(float(kept[0]))
    return empty
