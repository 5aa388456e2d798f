"""Quadratic discriminant analysis, regularised as by Friedman (1989).

Each class's covariance is pulled towards the one that all share, and then towards its diagonal. At the diagonal it is
naive Bayes.
"""

import itertools
import math

import numpy as np
import torch

from ans_tune.classical.coordinates import fit_coordinates, points_of
from ans_tune.classical.problem import Clock, Fit, Fold, Problem, spread_over
from ans_tune.classical.tree_tensors import Tensors
from ans_tune.models.classical import Quadratic

# The shared covariance counts as so many rows of a class, for each coordinate.
_POOLINGS = (0.05, 0.5, 4.0)
# In nats, what each must gain to be chosen. On few rows, a class's own covariance can win by luck and then fail badly.
_HANDICAPS = (10.0, 5.0, 0.0)
_SHRINKAGES = (1e-4, 0.03, 0.3, 1.0)
_TRUSTS = (1.0, 0.8, 0.6, 0.4, 0.25, 0.1, 0.0)
# Classes × coordinates², which is what a row costs to predict.
_MOST_PRODUCTS, _MOST_COORDINATES = 250_000, 160
# Rows × classes, of the held-out rows that choose among those.
_MOST_LOGITS, _MOST_ROWS_TO_CHOOSE = 200_000, 4000
_LEAST_VARIANCE = 1e-6


def fit_quadratic(problem: Problem, clock: Clock) -> Fit:
    folds = [_FoldQuadratic(problem, fold) for fold in problem.folds]
    choices = list(itertools.product(_POOLINGS, _SHRINKAGES))
    losses, wanted = (
        np.zeros((len(choices), len(_TRUSTS))),
        min(_MOST_ROWS_TO_CHOOSE, _MOST_LOGITS // problem.classes),
    )
    losses += np.repeat(_HANDICAPS, len(_SHRINKAGES))[:, None]
    for one in folds:
        rows = spread_over(len(one.points), wanted)
        losses += [one.losses(*choice, rows) for choice in choices]
        if (wanted := wanted - len(one.points)) <= 0 or clock.left() <= 0:
            break
    choice, trust = divmod(int(np.nan_to_num(losses, nan=np.inf).argmin()), len(_TRUSTS))
    held_out = np.zeros((len(problem.validation.targets), problem.classes))
    models = [one.tensors(*choices[choice], _TRUSTS[trust]) for one in folds]
    for one, model, fold in zip(folds, models, problem.folds, strict=True):
        clock.left()
        held_out[fold.held_out] = Quadratic(model)(one.points).softmax(1)
    return Fit(models, held_out)


class _FoldQuadratic:
    def __init__(self, problem: Problem, fold: Fold) -> None:
        self._problem, self._fold, classes = problem, fold, problem.classes
        self._step = fit_coordinates(
            problem, fold, min(_MOST_COORDINATES, math.isqrt(_MOST_PRODUCTS // classes) or 1)
        )
        self.points = points_of(self._step, problem.validation.inputs, fold.held_out)
        rows = fold.seen[np.argsort(problem.train.targets[fold.seen], kind="stable")]
        points, weights = (
            points_of(self._step, problem.train.inputs, rows).numpy(),
            problem.train.weights[rows],
        )
        ends = np.bincount(problem.train.targets[rows], minlength=classes).cumsum()[:-1]
        # A class that the fold lacks is put at the centre, and only its prior speaks for it.
        means, width = np.tile(points.mean(0, np.float64), (classes, 1)), points.shape[1]
        scatters, counts = np.zeros((classes, width, width)), np.zeros(classes)
        for index, (own, shares) in enumerate(
            zip(np.split(points, ends), np.split(weights, ends), strict=True)
        ):
            if len(own):
                means[index], counts[index] = shares @ own / shares.sum(), len(own) - 1
                residuals = (own - means[index]) * np.sqrt(shares / shares.mean())[:, None]
                scatters[index] = residuals.T @ residuals
        self._means, self._scatters = torch.from_numpy(means), torch.from_numpy(scatters)
        self._counts = torch.from_numpy(counts)[:, None, None]
        self._pooled = self._scatters.sum(0) / max(counts.sum(), 1) + _LEAST_VARIANCE * torch.eye(width)
        self._prior = torch.from_numpy(problem.log_priors(fold))

    def losses(self, pooling: float, shrinkage: float, rows: slice) -> list[float]:
        """For each trust, summed over these held-out rows."""
        evidence = Quadratic(self.tensors(pooling, shrinkage, 1.0))(self.points[rows]) - self._prior
        return self._problem.losses_by_trust(evidence, self._prior, self._fold.held_out[rows], _TRUSTS)

    def tensors(self, pooling: float, shrinkage: float, trust: float) -> Tensors:
        width = len(self._pooled)
        covariances = (self._scatters + pooling * width * self._pooled) / (self._counts + pooling * width)
        covariances *= 1 - shrinkage * (1 - torch.eye(width, dtype=torch.float64))
        factors = torch.linalg.cholesky(covariances)
        whitening = trust**0.5 * torch.linalg.solve_triangular(
            factors, torch.eye(width).double(), upper=False
        )
        own = {
            "whitening": whitening.flatten(0, 1).float(),
            "shifts": -(whitening @ self._means[:, :, None]).flatten().float(),
            "base": self._prior - trust * factors.diagonal(dim1=1, dim2=2).log().sum(1),
        }
        return {name: one.contiguous().numpy() for name, one in own.items()} | self._step.tensors()
