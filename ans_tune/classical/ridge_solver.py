"""Linear and logistic regression under L2 alone, by L-BFGS (Nocedal 1980) on whitened features.

Whitened, a squared error is solved in one step, and correlated features cost a log loss no more steps than others.
"""

import torch
from torch import Tensor

from ans_tune.classical.design import Design
from ans_tune.classical.objective import Objective
from ans_tune.classical.problem import Clock

_MOST_WHITENED, _MOST_PRODUCTS = 1200, 3e9
_MOST_STEPS, _REMEMBERED_STEPS, _MOST_HALVINGS = 40, 8, 8
# Of the loss, which a step must be expected to gain.
_TOLERANCE = 2e-5


class RidgeSolver:
    """`slopes` are features × (folds × logits)."""

    def __init__(self, objective: Objective, design: Design) -> None:
        self._objective, self.slopes = objective, objective.constant()
        shares = objective.shares.mean(1)
        self._sizes = objective.curvature * design.transposed_times(shares, squared=True)
        rows, width = design.dense.shape
        self._axes = torch.zeros(0, 0)
        if width <= min(_MOST_WHITENED, 2 * rows):
            sample = design.dense[:: 1 + int(rows * width**2 / _MOST_PRODUCTS), 1:].double()
            sample -= sample.mean(0)
            values, axes = torch.linalg.eigh(sample.T @ sample / len(sample))
            self._axes, self._sizes[1:width, 0] = (
                axes.float(),
                objective.curvature * values.clamp(min=0).float(),
            )
        self._is_penalised = torch.ones(design.width, 1)
        self._is_penalised[0] = 0
        self._latest = objective.loss_and_gradient(self.slopes)

    def solve(self, penalty: float, clock: Clock) -> None:
        pull, history = penalty * self._is_penalised, list[tuple[Tensor, Tensor, float]]()

        def penalised(slopes: Tensor, loss: float, gradient: Tensor) -> tuple[float, Tensor]:
            return loss + _dot(pull * slopes, slopes) / 2, gradient + pull * slopes

        loss, gradient = penalised(self.slopes, *self._latest)
        for _ in range(_MOST_STEPS):
            step = -self._divided(gradient, history, self._sizes + pull + 1e-9)
            if history and -_dot(step, gradient) < _TOLERANCE * loss:
                return
            for _ in range(_MOST_HALVINGS):
                latest = self._objective.loss_and_gradient(slopes := self.slopes + step)
                new_loss, new_gradient = penalised(slopes, *latest)
                if new_loss < loss:
                    break
                step /= 3
            else:
                return
            if (curvature := _dot(step, change := new_gradient - gradient)) > 0:
                history = [*history[1 - _REMEMBERED_STEPS :], (step, change, curvature)]
            self.slopes, self._latest, loss, gradient = slopes, latest, new_loss, new_gradient
            if clock.left() < 0:
                return

    def _divided(
        self, gradient: Tensor, history: list[tuple[Tensor, Tensor, float]], sizes: Tensor
    ) -> Tensor:
        """By the curvature, as the features' `sizes` and the latest steps show it."""
        direction, amounts = gradient.clone(), []
        for step, change, curvature in reversed(history):
            amounts.append(_dot(step, direction) / curvature)
            direction.sub_(change, alpha=amounts[-1])
        direction = self._whitened(direction, sizes)
        if history:
            _, change, curvature = history[-1]
            direction *= curvature / max(_dot(change, self._whitened(change, sizes)), 1e-30)
        for (step, change, curvature), amount in zip(history, reversed(amounts), strict=True):
            direction.add_(step, alpha=amount - _dot(change, direction) / curvature)
        return direction

    def _whitened(self, gradient: Tensor, sizes: Tensor) -> Tensor:
        divided, own = gradient / sizes, slice(1, 1 + len(self._axes))
        divided[own] = self._axes @ (self._axes.T @ gradient[own] / sizes[own])
        return divided


def _dot(one: Tensor, other: Tensor) -> float:
    return float(one.flatten() @ other.flatten())
