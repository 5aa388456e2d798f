"""Linear discriminant analysis, with the classes' shared covariance shrunk towards its diagonal.

It takes one pass over the rows however many classes there are, where a logistic regression takes hundreds.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ans_tune.classical.design import Design
from ans_tune.classical.problem import Fold, Problem

_SHRINKAGES = (1e-4, 1e-2, 0.1, 0.3, 0.6, 0.9)
# Classes are seldom Gaussian, and the evidence for them then counts for too much.
_TRUSTS = (1.0, 0.8, 0.6, 0.4, 0.25, 0.1)
# The covariance is of the features that part the classes best, and of as many rows as these products allow.
_MOST_FEATURES, _MOST_PRODUCTS = 512, 2e9
# Rows × classes, of the held-out rows that choose the shrinkage and the trust.
_MOST_LOGITS = 300_000
_LEAST_VARIANCE = 1e-4


def discriminant_slopes(problem: Problem, design: Design, held_design: Design) -> Tensor:
    """Features × (folds × logits), with the shrinkage and the trust that have the least held-out loss."""
    folds = [_FoldDiscriminant(problem, design, fold) for fold in problem.folds]
    losses = sum(np.fromiter(one.losses(held_design), float) for one in folds)
    shrinkage, trust = list(itertools.product(_SHRINKAGES, _TRUSTS))[
        np.argmin(np.nan_to_num(losses, nan=np.inf))
    ]
    return torch.cat([one.slopes(shrinkage, trust) for one in folds], 1)


class _FoldDiscriminant:
    def __init__(self, problem: Problem, design: Design, fold: Fold) -> None:
        self._problem, self._fold, self._width = problem, fold, design.width
        targets, weights = (array[fold.seen] for array in problem.train[1:])
        shares = (weights / weights.sum()).astype(np.float32)
        by_class = csr_array((shares, (targets, fold.seen)), (problem.classes, len(design.dense)))
        priors = torch.from_numpy(by_class.sum(1))
        sums = np.hstack([by_class @ design.dense.numpy(), (by_class @ design.flags).toarray()])
        centre = torch.from_numpy(sums.sum(0))
        # A class that the fold lacks is put at the centre, and only its prior speaks for it.
        means = torch.where(priors[:, None] > 0, torch.from_numpy(sums) / priors[:, None], centre)
        squares = design.transposed_times(torch.from_numpy(by_class.sum(0))[:, None], squared=True)[:, 0]
        within = (squares - priors @ means**2).clamp(min=_LEAST_VARIANCE)
        parting = priors @ (means - centre) ** 2 / within
        self._features = (
            (parting[1:].argsort(descending=True, stable=True)[:_MOST_FEATURES] + 1).sort().values
        )
        means, self._centre = means[:, self._features], centre[self._features]
        scale = within[self._features].rsqrt()

        sample = _spread_over(len(targets), int(_MOST_PRODUCTS / len(scale) ** 2))
        own_means = means[torch.from_numpy(targets[sample]).long()]
        residuals = (design.cells(fold.seen[sample], self._features) - own_means) * scale
        residuals *= torch.from_numpy(shares[sample] / max(shares[sample].sum(), 1e-30)).sqrt()[:, None]
        variances, axes = torch.linalg.eigh((residuals.T @ residuals).double())
        self._variances, self._axes = variances.float().clamp(min=0), scale[:, None] * axes.float()
        self._means = (means - self._centre) @ self._axes
        constant = torch.from_numpy(problem.constant(fold)).float()
        self._prior = torch.cat([torch.zeros(1), constant]) if problem.classes == 2 else constant

    def losses(self, design: Design) -> Iterator[float]:
        """Summed over some of the held-out rows, for each shrinkage and trust."""
        problem, held_out = self._problem, self._fold.held_out
        rows = held_out[_spread_over(len(held_out), _MOST_LOGITS // (problem.classes * len(problem.folds)))]
        targets, weights = (torch.from_numpy(array[rows]) for array in problem.validation[1:])
        cells = design.cells(rows, self._features)
        for shrinkage in _SHRINKAGES:
            slopes, base = self._evidence(shrinkage)
            evidence = cells @ slopes + base
            for trust in _TRUSTS:
                right = (trust * evidence + self._prior).log_softmax(1).gather(1, targets[:, None].long())
                yield -float(right[:, 0].double() @ weights.double())

    def slopes(self, shrinkage: float, trust: float) -> Tensor:
        slopes, base = self._evidence(shrinkage)
        whole = torch.zeros(self._width, self._problem.classes)
        whole[self._features], whole[0] = trust * slopes, trust * base + self._prior
        return whole.diff() if self._problem.classes == 2 else whole

    def _evidence(self, shrinkage: float) -> tuple[Tensor, Tensor]:
        """Each class's log density is linear in the features, but for a term that all share."""
        whitened = self._means / ((1 - shrinkage) * self._variances + shrinkage)
        slopes = self._axes @ whitened.T
        return slopes, -(whitened * self._means).sum(1) / 2 - self._centre @ slopes


def _spread_over(count: int, most: int) -> slice:
    return slice(0, count, -(-count // max(most, 1)) or 1)
