"""The weights of a mixture, by greedy picks with replacement on held-out rows (Caruana et al. 2004)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ans_tune.scoring.measures import PROBABILITY_FLOOR

_PICKS = 25
# On few rows the picks follow noise. They are then made on several resamples of the rows, and averaged.
_RESAMPLED_ROWS, _MOST_RESAMPLES = 40_000, 12
_MOST_ROWS = 60_000
_LEAST_WEIGHT = 0.025
_STEPS_TO_THE_BEST = 4

Loss = Callable[[NDArray[Any]], NDArray[Any]]


def log_loss(right: NDArray[Any]) -> NDArray[Any]:
    return -np.log(np.maximum(right, PROBABILITY_FLOOR))


def mixture_weights(
    values: NDArray[Any],
    loss: Loss,
    row_weights: NDArray[Any] | None = None,
    units: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """`values` are candidates × rows, and mix as the predictions do: errors, or the true classes' probabilities.

    Rows of one of the `units` are resampled together. The mixture's loss is never above the best candidate's.
    """
    weights = _picked(values, loss, row_weights, units)
    best = np.eye(len(values))[best_candidate(values, loss, row_weights)]
    least = np.average(loss(best @ values), weights=row_weights)
    # Resampling, and dropping small weights, can leave it behind that one, which is then given more.
    for share in np.linspace(0, 1, _STEPS_TO_THE_BEST, endpoint=False):
        if (
            np.average(loss((moved := (1 - share) * weights + share * best) @ values), weights=row_weights)
            <= least
        ):
            return moved
    return best


def best_candidate(values: NDArray[Any], loss: Loss, row_weights: NDArray[Any] | None = None) -> int:
    return int(np.argmin([np.average(loss(own), weights=row_weights) for own in values]))


def _picked(
    values: NDArray[Any], loss: Loss, row_weights: NDArray[Any] | None, units: NDArray[Any] | None
) -> NDArray[Any]:
    step = -(-values.shape[1] // _MOST_ROWS)
    values = np.ascontiguousarray(values[:, ::step], np.float32)
    rows = values.shape[1]
    counted = np.ones(rows) if row_weights is None else row_weights[::step]
    resamples = min(_RESAMPLED_ROWS // rows, _MOST_RESAMPLES)
    draws = np.ones((1, rows))
    if resamples > 1:
        own = np.arange(rows) if units is None else np.unique(units[::step], return_inverse=True)[1]
        draws = np.random.default_rng(0).exponential(size=(resamples, own.max() + 1))[:, own]
    weights = np.mean([_greedy(values, loss, (draw * counted).astype(np.float32)) for draw in draws], 0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _greedy(values: NDArray[Any], loss: Loss, counted: NDArray[Any]) -> NDArray[Any]:
    """The best of the mixtures on the way."""
    picks, total = np.zeros(len(values)), np.zeros_like(values[0])
    best, least = picks, np.inf
    for count in range(1, _PICKS + 1):
        losses = np.einsum("cr,r->c", loss((values + total) / np.float32(count)), counted)
        picks[pick := losses.argmin()] += 1
        total += values[pick]
        if losses[pick] < least:
            best, least = picks / count, losses[pick]
    return best
