"""The training loss of a linear model, for all folds in one matrix product."""

import numpy as np
import torch
from torch import Tensor

from ans_tune.classical.design import Design
from ans_tune.classical.problem import Problem


class Objective:
    """Slopes are features × (folds × logits). `shares` are rows × folds × 1: how much each row counts in each fold."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self._problem, self._design = problem, design
        _, targets, weights = problem.train
        shares = np.zeros((len(targets), len(problem.folds), 1), np.float32)
        for index, fold in enumerate(problem.folds):
            shares[fold.seen, index, 0] = weights[fold.seen] / weights[fold.seen].sum()
        self.shares = torch.from_numpy(shares)
        kind = torch.long if problem.logits > 1 else torch.float32
        self._targets = torch.tensor(targets, dtype=kind)[:, None, None].expand_as(self.shares)
        # Of a row's loss in its sum: about the usual one, and the greatest.
        self.curvature = (1 - 1 / problem.classes) / problem.classes if problem.classes else 1.0
        self.most_curvature = {0: 1.0, 2: 0.25}.get(problem.classes, 0.5)

    def constant(self) -> Tensor:
        """The best slopes that ignore the inputs."""
        problem = self._problem
        slopes = torch.zeros(self._design.width, len(problem.folds) * problem.logits)
        slopes[0] = torch.from_numpy(np.concatenate([problem.constant(fold) for fold in problem.folds]))
        return slopes

    def loss_and_gradient(self, slopes: Tensor) -> tuple[float, Tensor]:
        """The loss is summed over the folds."""
        sums = self._design.times(slopes).view(*self.shares.shape[:2], -1)
        if not self._problem.classes:
            residuals = sums.sub_(self._targets)
            losses = residuals.square() / 2
        elif self._problem.logits == 1:
            losses = torch.nn.functional.softplus(sums * (1 - 2 * self._targets))
            residuals = sums.sigmoid_().sub_(self._targets)
        else:
            # Far smaller ones would be denormal numbers, on which a processor is many times slower.
            losses = -sums.sub_(sums.amax(2, True)).gather(2, self._targets)
            totals = sums.clamp_(min=-40).exp_().sum(2, True)
            losses += totals.log()
            residuals = sums.div_(totals).scatter_add_(2, self._targets, -torch.ones_like(totals))
        loss = float(losses.mul_(self.shares).sum(dtype=torch.float64))
        return loss, self._design.transposed_times(residuals.mul_(self.shares).flatten(1))
