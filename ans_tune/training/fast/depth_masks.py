"""The depth process's training masks and the gradient of its sticks, derived by hand from `methods/sticks.py`.

The arrays are tiny, so the cost is that of the calls, and numpy's are a fraction of torch's under autograd.
A step needs the KL's slope but not its value, which leaves one special function of three.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.methods.sticks import ACTIVE, BOOST, FLOOR, NOISE_PER_GAMMA, TINY
from ans_tune.training.stack import Stack

Array = NDArray[Any]

_STEPS_DOWN = np.arange(BOOST).reshape(-1, 1, 1, 1, 1)
_ACTIVE_LOGIT = math.log(ACTIVE / (1 - ACTIVE))
_SIGNS = np.array([1.0, -1.0]).reshape(2, 1, 1)


class Masks:
    """Its arrays end in layers × members × draws, and the masks in units after that."""

    def __init__(self, stack: Stack, noise: Tensor, training_rows: int) -> None:
        """`noise` is the buffer that holds each step's, as members (or 1) × layers × draws × numbers."""
        self._raw, self._prior, self._gradient = (
            tensor.permute(1, 2, 0).numpy()
            for tensor in (stack.weights["raw_sticks"], stack.weights["prior"], stack.gradients["raw_sticks"])
        )
        self._temperature = stack.weights["temperature"][:, None].numpy()
        for_sticks, for_masks = noise.transpose(0, 1).tensor_split([2 * NOISE_PER_GAMMA], -1)
        self._for_sticks = for_sticks.unflatten(-1, (2, -1)).permute(4, 3, 0, 1, 2).numpy()
        self._for_masks = for_masks.numpy()
        self._training_rows = training_rows

    def draw(self) -> tuple[Array, Array]:
        """The masks of the layers that any member reaches, and which members reach each of those."""
        self._concentrations = np.logaddexp(0, self._raw, dtype=np.float64) + FLOOR
        first, second = self._log_gammas(self._concentrations[..., None])
        self._log_sticks = -np.logaddexp(0, second - first)
        self._limited = _between(self._log_sticks, math.log(TINY), -TINY)
        log_keep = self._limited.cumsum(0)
        self._drop = -np.expm1(log_keep)
        logit_keep = (log_keep - np.log(self._drop)).astype(self._raw.dtype)

        # A mask grows with its noise, so the largest noise tells whether a layer is active.
        highest = logit_keep + _logit(self._for_masks.max(-1))
        active = (highest > _ACTIVE_LOGIT * self._temperature).any(-1)
        active[0] = True
        reached = np.logical_or.accumulate(active[::-1])[::-1]
        layers = np.count_nonzero(reached.any(1))
        logits = logit_keep[:layers, ..., None] + _logit(self._for_masks[:layers])
        logits /= -self._temperature[..., None]
        self._masks = reached[:layers, :, None, None] / (1 + np.exp(logits))
        return self._masks, reached[:layers]

    def differentiate(self, by_mask: Array) -> None:
        """Write the sticks' gradient, from that of the latest masks and from the KL."""
        masks, layers = self._masks, len(self._masks)
        by_logit = (by_mask * masks * (1 - masks)).sum(-1) / self._temperature
        by_log_stick = (by_logit / self._drop[:layers])[::-1].cumsum(0)[::-1]
        log_sticks = self._log_sticks[:layers]
        by_gap = by_log_stick * (self._limited[:layers] == log_sticks) * -np.expm1(log_sticks)
        slopes = self._divergence_slopes() / self._training_rows
        slopes[:, :layers] += (by_gap * self._gamma_slopes[:, :layers]).sum(-1) * _SIGNS
        np.divide(slopes, 1 + np.exp(-self._raw), out=self._gradient)

    def _log_gammas(self, shapes: Array) -> Array:
        noise = _between(self._for_sticks, TINY, 1 - TINY).astype(np.float64, order="C")
        normal = torch.special.ndtri(torch.from_numpy(noise[0])).numpy()
        boosted, lower = shapes + (BOOST - 1 / 3), shapes + _STEPS_DOWN
        spread, terms = normal / np.sqrt(9 * boosted), np.log(noise[1:]) / lower
        self._gamma_slopes = (1 - 1.5 * spread / (1 + spread)) / boosted - (terms / lower).sum(0)
        return np.log(boosted) + 3 * np.log1p(spread) + terms.sum(0)

    def _divergence_slopes(self) -> Array:
        """∂KL/∂a = (a − α)ψ'(a) − (a + b − α − β)ψ'(a + b), and likewise for b."""
        own, excess = self._concentrations, self._concentrations - self._prior
        trigammas = torch.polygamma(1, torch.from_numpy(np.concatenate([own, own[:1] + own[1:]]))).numpy()
        return excess * trigammas[:2] - (excess[0] + excess[1]) * trigammas[2]


def _between(values: Array, low: float, high: float) -> Array:
    return np.minimum(np.maximum(values, low), high)  # `clip` takes three times as long to begin.


def _logit(noise: Array) -> Array:
    noise = _between(noise, TINY, 1 - TINY)
    return np.log(noise / (1 - noise))
