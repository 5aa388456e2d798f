"""Linear and logistic regression with an elastic net, for all folds in one matrix product.

The penalty falls step by step, each fit starting from the last, and the one with the least held-out loss is kept.
Unlike a library's solver, this can stop at any moment with a usable model.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.classical.design import Design, Designs
from ans_tune.classical.objective import Objective
from ans_tune.classical.problem import Clock, Fit, Problem
from ans_tune.classical.ridge_solver import RidgeSolver

# The factor from one penalty to the next. L1's best penalty is the sharper.
_FALL_WITH_L2, _FALL_WITH_L1 = 0.3, 0.7
_PENALTIES_OF_PATIENCE, _LEAST_GAIN, _LEAST_RISE = 2, 2e-4, 0.01
_MOST_STEPS, _TOLERANCE = 50, 5e-3
# The prior on the logarithm of a penalty that is under one over the rows.
_PENALTY_SPREAD = 1.5


class _Scored(NamedTuple):
    loss: float
    slopes: Tensor
    held_out: NDArray[np.float64]


class _ElasticSolver:
    """Accelerated proximal gradient descent (Beck and Teboulle 2009). `slopes` are features × (folds × logits)."""

    def __init__(self, objective: Objective, design: Design, l1: float) -> None:
        self._objective, self._design, self._l1 = objective, design, l1
        self.slopes = objective.constant()
        self._steps = self._step_sizes() / objective.most_curvature
        self._penalised_steps = self._steps.clone()
        self._penalised_steps[0] = 0

    def solve(self, penalty: float, clock: Clock) -> None:
        l1, l2 = penalty * self._l1, penalty * (1 - self._l1)
        ahead = start = self.slopes
        for step in range(_MOST_STEPS):
            moved = ahead - self._steps * self._objective.loss_and_gradient(ahead)[1]
            shrunk = (moved.abs() - l1 * self._penalised_steps).clamp_(min=0) / (
                1 + l2 * self._penalised_steps
            )
            change, self.slopes = moved.sign() * shrunk - self.slopes, moved.sign() * shrunk
            ahead = self.slopes + step / (step + 3) * change
            if clock.left() < 0 or change.norm() <= _TOLERANCE * (self.slopes - start).norm():
                break

    def _step_sizes(self) -> Tensor:
        """Inverse to each feature's size, and together inverse to the squared error's greatest curvature."""
        shares = self._objective.shares.amax(1)
        inverse = self._design.transposed_times(shares, squared=True).clamp(min=1e-6).rsqrt()
        direction = torch.rand(self._design.width, 1, generator=torch.Generator().manual_seed(0))
        for _ in range(12):
            direction = inverse * direction / direction.norm()
            direction = inverse * self._design.transposed_times(shares * self._design.times(direction))
        return inverse**2 / direction.norm()


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    l1, least = settings["linear.l1"], settings["linear.penalty"]
    designs = Designs(problem, straight=settings["linear.straight"])
    objective = Objective(problem, designs.train)
    solver = _ElasticSolver(objective, designs.train, l1) if l1 else RidgeSolver(objective, designs.train)
    # With L1 alone, every slope is 0 at this penalty.
    penalty = float(objective.loss_and_gradient(solver.slopes)[1][1:].abs().max()) / max(l1, 0.02)
    best, idle = None, 0
    while not best or (penalty > least and idle < _PENALTIES_OF_PATIENCE and clock.left() > 0):
        penalty = max(least, penalty * _FALL_WITH_L1**l1 * _FALL_WITH_L2 ** (1 - l1))
        solver.solve(penalty, clock)
        held_out = designs.predictions(solver.slopes)
        latest = _Scored(problem.loss(held_out) + _handicap(problem, penalty), solver.slopes, held_out)
        # Under L2 a level loss may yet fall, once the penalty lets a small difference of two features count.
        idle = (
            idle + 1 if best and latest.loss > best.loss * (1 - _LEAST_GAIN if l1 else 1 + _LEAST_RISE) else 0
        )
        if not best or latest.loss < best.loss:
            best = latest
    return Fit(designs.models(best.slopes), best.held_out)


def _handicap(problem: Problem, penalty: float) -> float:
    """A few rows may part their classes by luck, and would then choose slopes that make the model certain."""
    if not problem.classes:
        return 0.0
    weakness = min(math.log(penalty * len(problem.train.targets)), 0)
    return (weakness / _PENALTY_SPREAD) ** 2 / 2 / len(problem.validation.targets)
