"""Linear and logistic regression with an elastic net, for all folds in one matrix product.

The penalty falls step by step, each fit starting from the last, and the one with the least held-out loss is kept.
Unlike a library's solver, this can stop at any moment with a usable model.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ans_tune.classical.design import Design
from ans_tune.classical.discriminant import discriminant_slopes
from ans_tune.classical.problem import Clock, Fit, Problem

# The factor from one penalty to the next. L1's best penalty is the sharper.
_FALL_WITH_L2, _FALL_WITH_L1 = 0.3, 0.7
_PENALTIES_OF_PATIENCE, _LEAST_GAIN = 2, 2e-4
_MOST_STEPS, _TOLERANCE = 50, 5e-3


class _Scored(NamedTuple):
    loss: float
    slopes: Tensor
    held_out: NDArray[np.float64]


class _Solver:
    """Accelerated proximal gradient descent (Beck and Teboulle 2009). `slopes` are features × (folds × logits)."""

    def __init__(self, problem: Problem, design: Design) -> None:
        self._design, self._classes = design, problem.classes
        _, targets, weights = problem.train
        shares = np.zeros((len(targets), len(problem.folds), 1), np.float32)
        for index, fold in enumerate(problem.folds):
            shares[fold.seen, index, 0] = weights[fold.seen] / weights[fold.seen].sum()
        self._shares = torch.from_numpy(shares)
        wanted = (
            np.eye(problem.classes, dtype=np.float32)[targets] if problem.logits > 1 else targets[:, None]
        )
        self._targets = torch.tensor(wanted, dtype=torch.float32)[:, None]
        self.slopes = torch.zeros(design.width, len(problem.folds) * problem.logits)
        self.slopes[0] = torch.from_numpy(np.concatenate([problem.constant(fold) for fold in problem.folds]))
        self._steps = self._step_sizes() / {0: 1, 2: 0.25}.get(problem.classes, 0.5)
        self._penalised_steps = self._steps.clone()
        self._penalised_steps[0] = 0

    def gradient(self, slopes: Tensor) -> Tensor:
        sums = self._design.times(slopes).view(*self._shares.shape[:2], -1)
        if self._classes:
            sums = sums.sigmoid_() if self._classes == 2 else sums.softmax(-1)
        return self._design.transposed_times(sums.sub_(self._targets).mul_(self._shares).flatten(1))

    def solve(self, l1: float, l2: float, clock: Clock) -> None:
        ahead = start = self.slopes
        for step in range(_MOST_STEPS):
            moved = ahead - self._steps * self.gradient(ahead)
            shrunk = (moved.abs() - l1 * self._penalised_steps).clamp_(min=0) / (
                1 + l2 * self._penalised_steps
            )
            change, self.slopes = moved.sign() * shrunk - self.slopes, moved.sign() * shrunk
            ahead = self.slopes + step / (step + 3) * change
            if clock.left() < 0 or change.norm() <= _TOLERANCE * (self.slopes - start).norm():
                break

    def _step_sizes(self) -> Tensor:
        """Inverse to each feature's size, and together inverse to the squared error's greatest curvature."""
        shares = self._shares.amax(1)
        inverse = self._design.transposed_times(shares, squared=True).clamp(min=1e-6).rsqrt()
        direction = torch.rand(self._design.width, 1, generator=torch.Generator().manual_seed(0))
        for _ in range(12):
            direction = inverse * direction / direction.norm()
            direction = inverse * self._design.transposed_times(shares * self._design.times(direction))
        return inverse**2 / direction.norm()


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    design = Design(problem, problem.train.inputs)
    held_design = (
        design if problem.validation is problem.train else Design(problem, problem.validation.inputs)
    )
    rows, fold_of = np.arange(len(held_design.dense)), np.zeros(len(held_design.dense), int)
    for index, fold in enumerate(problem.folds):
        fold_of[fold.held_out] = index

    def scored(slopes: Tensor) -> _Scored:
        sums = held_design.times(slopes).view(len(rows), len(problem.folds), -1).numpy()
        held_out = problem.predictions(sums[rows, fold_of])
        return _Scored(problem.loss(held_out), slopes, held_out)

    fits = []
    if problem.classes and settings["linear.discriminant"]:
        fits.append(scored(discriminant_slopes(problem, design, held_design)))
    if not fits or clock.left() > 0:
        fits.append(_best_penalty(_Solver(problem, design), settings, scored, clock))
    best = min(fits, key=lambda one: np.nan_to_num(one.loss, nan=np.inf))
    return Fit([design.tensors(own) for own in best.slopes.split(problem.logits, 1)], best.held_out)


def _best_penalty(
    solver: _Solver, settings: dict[str, Any], scored: Callable[[Tensor], _Scored], clock: Clock
) -> _Scored:
    l1, least = settings["linear.l1"], settings["linear.penalty"]
    # With L1 alone, every slope is 0 at this penalty.
    penalty = float(solver.gradient(solver.slopes)[1:].abs().max()) / max(l1, 0.02)
    best, idle = None, 0
    while not best or (penalty > least and idle < _PENALTIES_OF_PATIENCE and clock.left() > 0):
        penalty = max(least, penalty * _FALL_WITH_L1**l1 * _FALL_WITH_L2 ** (1 - l1))
        solver.solve(penalty * l1, penalty * (1 - l1), clock)
        latest = scored(solver.slopes)
        idle = idle + 1 if best and latest.loss > best.loss * (1 - _LEAST_GAIN) else 0
        if not best or latest.loss < best.loss:
            best = latest
    return best
