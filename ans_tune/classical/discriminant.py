"""Linear discriminant analysis, with the classes' shared covariance shrunk towards its diagonal.

It takes one pass over the rows however many classes there are, where a logistic regression takes hundreds.
"""

import itertools
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ans_tune.classical.design import Design, Designs
from ans_tune.classical.problem import Clock, Fit, Fold, Problem, spread_over
from ans_tune.classical.quadratic import fit_quadratic

_SHRINKAGES = (1e-6, 1e-4, 1e-2, 0.1, 0.3, 0.6, 0.9, 1.0)
# Classes are seldom Gaussian, and the evidence for them then counts for too much.
_TRUSTS = (1.0, 0.8, 0.6, 0.4, 0.25, 0.1, 0.0)
# The covariance is of the features that part the classes best, and of as many rows as these products allow.
_MOST_FEATURES, _MOST_PRODUCTS = 512, 2e9
# Rows × classes, of the held-out rows that choose the shrinkage and the trust.
_MOST_LOGITS, _MOST_ROWS_TO_CHOOSE = 300_000, 10_000
_LEAST_VARIANCE = 1e-4


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    if settings["discriminant.quadratic"]:
        return fit_quadratic(problem, clock)
    designs = Designs(problem, straight=True)
    folds = [_FoldDiscriminant(problem, designs.train, fold) for fold in problem.folds]
    losses = np.sum([one.losses(designs.held_out) for one in folds], 0)
    shrinkage, trust = list(itertools.product(_SHRINKAGES, _TRUSTS))[
        np.nan_to_num(losses, nan=np.inf).argmin()
    ]
    slopes = torch.cat([one.slopes(shrinkage, trust) for one in folds], 1)
    return Fit(designs.models(slopes), designs.predictions(slopes))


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

        sample = spread_over(len(targets), int(_MOST_PRODUCTS / len(scale) ** 2))
        own_means = means[torch.from_numpy(targets[sample]).long()]
        residuals = (design.cells(fold.seen[sample], self._features) - own_means) * scale
        residuals *= torch.from_numpy(shares[sample] / max(shares[sample].sum(), 1e-30)).sqrt()[:, None]
        variances, axes = torch.linalg.eigh((residuals.T @ residuals).double())
        self._variances, self._axes = variances.float().clamp(min=0), scale[:, None] * axes.float()
        self._means = (means - self._centre) @ self._axes
        self._prior = torch.from_numpy(problem.log_priors(fold)).float()

    def losses(self, design: Design) -> list[list[float]]:
        """Summed over some of the held-out rows, for each shrinkage and trust."""
        problem, held_out = self._problem, self._fold.held_out
        most = min(_MOST_ROWS_TO_CHOOSE, _MOST_LOGITS // problem.classes) // len(problem.folds)
        rows = held_out[spread_over(len(held_out), most)]
        cells = design.cells(rows, self._features)
        return [
            problem.losses_by_trust(cells @ slopes + base, self._prior, rows, _TRUSTS)
            for slopes, base in map(self._evidence, _SHRINKAGES)
        ]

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
