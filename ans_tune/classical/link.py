"""Fits the `Link` by which the classes' shares of a vote become probabilities, on the held-out rows."""

import numpy as np
import torch
from torch import Tensor

from ans_tune.classical.problem import Fit, Problem, spread_over
from ans_tune.models.classical import Link, evidence_of

_DOUBTS = (1e-4, 1e-3, 5e-3, 0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_CELLS, _FEWEST_ROWS = 100_000, 500
_NEWTON_STEPS, _MOST_SHARPNESS = 8, 30.0
# The prior on the sharpness, about 1. Without it, held-out rows that are all right would make a model certain.
_PULL = 0.05


def linked(problem: Problem, fit: Fit) -> Fit:
    """The `fit`, whose outputs are shares, with probabilities in their place. A regression's stays as it is."""
    if not problem.classes:
        return fit
    shares = torch.from_numpy(fit.held_out)
    rows = spread_over(len(shares), max(_FEWEST_ROWS, _MOST_CELLS // problem.classes))
    targets, weights = (torch.tensor(array[rows]) for array in problem.validation[1:])
    counts = np.bincount(problem.train.targets, problem.train.weights, problem.classes).clip(0.5)
    prior = torch.from_numpy(counts / counts.sum())
    fits = []
    for doubt in _DOUBTS:
        evidence = evidence_of(shares[rows], doubt) - evidence_of(prior, doubt)
        fits.append((*_best_sharpness(evidence, prior.log(), targets[:, None].long(), weights), doubt))
    _, sharpness, doubt = min(fits)
    offsets = prior.log() - sharpness * evidence_of(prior, doubt)
    link = {"doubt": np.array([doubt]), "sharpness": np.array([sharpness]), "offsets": offsets.numpy()}
    stored = {f"link.{name}": one for name, one in link.items()}
    return Fit([model | stored for model in fit.models], Link(stored)(shares).numpy())


def _best_sharpness(evidence: Tensor, base: Tensor, targets: Tensor, weights: Tensor) -> tuple[float, float]:
    """The least loss, and the factor on the `evidence` that has it."""
    right, sharpness, best = evidence.gather(1, targets)[:, 0], 1.0, (np.inf, 1.0)
    for _ in range(_NEWTON_STEPS):
        logs = (sharpness * evidence + base).log_softmax(1)
        loss = _PULL * (sharpness - 1) ** 2 - float(logs.gather(1, targets)[:, 0] @ weights)
        if not loss < best[0]:
            sharpness = (sharpness + best[1]) / 2
            continue
        best, weighted = (loss, sharpness), logs.exp_().mul_(evidence)
        mean = weighted.sum(1)
        slope = 2 * _PULL * (sharpness - 1) + float((mean - right) @ weights)
        curvature = 2 * _PULL + float(((weighted * evidence).sum(1) - mean**2) @ weights)
        sharpness = float(np.clip(sharpness - slope / curvature, 0, _MOST_SHARPNESS))
        if abs(sharpness - best[1]) < 0.01:
            break
    return best
