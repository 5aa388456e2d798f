"""Kernel ridge regression under a learned metric, after recursive feature machines (Radhakrishnan et al. 2024).

In each round a sample of the rows is fitted, and space is then stretched along the directions in which that fit is
steep. The held-out rows choose the ridge and the number of rounds. Classes are fitted as their flags.
"""

import math
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ans_tune.classical.coordinates import fit_coordinates, points_of
from ans_tune.classical.link import linked
from ans_tune.classical.problem import Clock, Fit, Fold, Problem, spread_over
from ans_tune.classical.stored_rows import MOST_COORDINATES, sampled_rows, storable_rows
from ans_tune.classical.tree_tensors import Tensors
from ans_tune.models.stored_rows import KernelRidge, lengths_of, likeness, squared_distances

_ROWS_FOR_THE_METRIC, _FEWEST_ROWS = 1200, 60
# As many folds choose as hold out so many rows. The others follow their choices.
_ROWS_TO_CHOOSE = 1500
_FIRST_RIDGE, _RIDGE_STEP, _LEAST_RIDGE, _MOST_RIDGE = 0.03, 4.0, 1e-6, 1e3
_MOST_OUTPUTS_FOR_THE_METRIC = 16
# Of the mean stretch, which every direction keeps, so that a later round can still find it.
_LEAST_STRETCH = 1e-4
_SHARE_FOR_THE_METRIC, _SHARE_FOR_SOLVING = 0.45, 0.85
# On one core of an AMD EPYC: for a pair of rows, and for the cube of the rows in a factorisation.
_SECONDS_A_PAIR, _SECONDS_A_CUBE = 1e-8, 1e-11
_SOLVES_A_ROUND = 3


class _FoldKernel:
    def __init__(
        self, problem: Problem, fold: Fold, settings: dict[str, Any], random: np.random.Generator
    ) -> None:
        self._problem, self.fold, self._settings = problem, fold, settings
        self._is_smooth, self._step = (
            settings["kernel.smooth"],
            fit_coordinates(problem, fold, MOST_COORDINATES),
        )
        width = len(self._step.columns)
        most = min(settings["kernel.rows"], storable_rows(width + max(problem.classes, 1)))
        rows = sampled_rows(fold, most, random)
        self.points = points_of(self._step, problem.train.inputs, rows)
        self.held_points = points_of(self._step, problem.validation.inputs, fold.held_out)
        targets, weights = (torch.from_numpy(array[rows]) for array in problem.train[1:])
        wanted = torch.eye(problem.classes)[targets.long()] if problem.classes else targets[:, None].float()
        self._base = weights @ wanted.double() / weights.sum()
        self._wanted, self._noise = wanted - self._base.float(), (1 / weights).float()
        self.metrics = [self._normalised(torch.eye(width))]

    def begin(self, metric: Tensor, rows: int) -> None:
        """Computes the kernel of the first `rows`."""
        self._metric, self._rows = metric, self.points[:rows] @ metric
        self._lengths = lengths_of(squared_distances(self._rows, self._rows, self._rows.square().sum(1)))
        self._kernel = likeness(self._lengths, self._is_smooth)
        self._diagonal = self._kernel.diagonal().clone()

    def end(self) -> None:
        del self._lengths, self._kernel

    def solve(self, ridge: float) -> Tensor:
        """The coefficients. A ridge that rounding would undo is raised."""
        rows = len(self._rows)
        while True:
            self._kernel.diagonal().copy_(self._diagonal + ridge * self._noise[:rows])
            factor, fault = torch.linalg.cholesky_ex(self._kernel.T)
            if not fault or ridge > _MOST_RIDGE:
                half = torch.linalg.solve_triangular(factor, self._wanted[:rows], upper=False)
                solved: Tensor = torch.linalg.solve_triangular(factor.T, half, upper=True)
                return solved.contiguous()
            ridge *= _RIDGE_STEP**2

    def tensors(self, coefficients: Tensor) -> Tensors:
        own = {"rows": self._rows, "metric": self._metric, "coefficients": coefficients, "base": self._base}
        arrays = {name: one.contiguous().numpy() for name, one in own.items()}
        return arrays | {"smooth": np.array([self._is_smooth])} | self._step.tensors()

    def error(self, coefficients: Tensor) -> float:
        rows = spread_over(len(self.held_points), _ROWS_TO_CHOOSE)
        predicted = KernelRidge(self.tensors(coefficients))(self.held_points[rows])
        return self._problem.squared_error(predicted, self.fold.held_out[rows])

    def stretch(self, coefficients: Tensor) -> None:
        """Adds the metric that is the root of the mean outer product of the fit's gradients."""
        lengths, points = self._lengths, self.points[: len(self._rows)]
        steepness = (
            lengths.neg().exp_().mul_(lengths + 1 if self._is_smooth else 1 / lengths).fill_diagonal_(0)
        )
        outputs = coefficients[:, 1:] if self._problem.classes == 2 else coefficients
        outputs = outputs[:, outputs.norm(dim=0).argsort(descending=True)[:_MOST_OUTPUTS_FOR_THE_METRIC]]
        pulls = (steepness @ (outputs[:, :, None] * points[:, None]).flatten(1)).view(*outputs.shape, -1)
        pulls -= (steepness @ outputs)[:, :, None] * points[:, None]
        gradients = (pulls.flatten(0, 1) @ (self._metric @ self._metric.T)).double()
        outer = gradients.T @ gradients
        values, axes = torch.linalg.eigh(outer if self._settings["kernel.rotates"] else outer.diag().diag())
        values = values.clamp(min=0) + _LEAST_STRETCH * values.mean() + 1e-300
        self.metrics.append(self._normalised((axes * (values / values.max()).sqrt()).float()))

    def _normalised(self, metric: Tensor) -> Tensor:
        """So that two rows usually lie 1 / width apart. The smooth kernel falls later, and is drawn in to match."""
        usual = float((2 * (self.points @ metric).var(0, correction=0).sum()).sqrt()) or 1.0
        scaled: Tensor = metric * (3 if self._is_smooth else 1) / (usual * self._settings["kernel.width"])
        return scaled


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    random = np.random.default_rng(settings["seed"])
    folds = [_FoldKernel(problem, fold, settings, random) for fold in problem.folds]
    rounds, seconds = settings["kernel.rounds"], clock.left()
    a_fit = _SHARE_FOR_THE_METRIC * seconds / (len(folds) * (rounds + 1) * _SOLVES_A_ROUND)
    sample = _affordable_rows(a_fit, _ROWS_FOR_THE_METRIC)
    choosers = 1 + int(np.searchsorted(np.cumsum([len(one.held_points) for one in folds]), _ROWS_TO_CHOOSE))
    ridges = _search(folds[:choosers], sample, rounds, clock, (1 - _SHARE_FOR_THE_METRIC) * seconds)
    for one in folds[choosers:]:
        for ridge in ridges[:-1]:
            clock.left()
            one.begin(one.metrics[-1], sample)
            one.stretch(one.solve(ridge))
            one.end()

    held_out, models = np.zeros((len(problem.validation.targets), problem.classes or 1)), []
    slowness = 1.0
    for index, one in enumerate(folds):
        started, share = time.monotonic(), _SHARE_FOR_SOLVING * clock.left() / (len(folds) - index)
        rows = _affordable_rows(share / slowness, len(one.points), len(one.held_points))
        one.begin(one.metrics[len(ridges) - 1], max(rows, sample))
        models.append(one.tensors(one.solve(ridges[-1])))
        one.end()
        held_out[one.fold.held_out] = KernelRidge(models[-1])(one.held_points)
        slowness = max(1, (time.monotonic() - started) / _seconds(rows, len(one.held_points)))
    return linked(problem, Fit(models, held_out))


def _search(folds: list[_FoldKernel], sample: int, rounds: int, clock: Clock, reserve: float) -> list[float]:
    """The ridge of each round, up to the best one. It stops when only the `reserve` of the time is left."""
    ridges, errors = list[float](), list[float]()
    for done in range(rounds + 1):
        for one in folds:
            one.begin(one.metrics[-1], sample)
        ridge, error, solutions = _best_ridge(folds, ridges[-1] if ridges else _FIRST_RIDGE)
        ridges.append(ridge)
        errors.append(error)
        is_last = done == rounds or error > min(errors) or clock.left() < reserve
        for one, solution in zip(folds, solutions, strict=True):
            if not is_last:
                one.stretch(solution)
            one.end()
        if is_last:
            break
    return ridges[: 1 + int(np.argmin(errors))]


def _best_ridge(folds: list[_FoldKernel], ridge: float) -> tuple[float, float, list[Tensor]]:
    """Walks from this `ridge` while the error falls. Returns the best, its error, and each fold's coefficients."""

    def tried(ridge: float) -> tuple[float, float, list[Tensor]]:
        solutions = [one.solve(ridge) for one in folds]
        return ridge, sum(map(_FoldKernel.error, folds, solutions)), solutions

    best = tried(ridge)
    for step in (_RIDGE_STEP, 1 / _RIDGE_STEP):
        while _LEAST_RIDGE <= best[0] * step <= _MOST_RIDGE and (other := tried(best[0] * step))[1] < best[1]:
            best = other
        if best[0] != ridge:
            break
    return best


def _seconds(rows: int, held_out: int) -> float:
    return _SECONDS_A_CUBE * rows**3 + _SECONDS_A_PAIR * rows * (rows + held_out / 2)


def _affordable_rows(seconds: float, most: int, held_out: int = 0) -> int:
    rows = most
    while rows > _FEWEST_ROWS and _seconds(rows, held_out) > seconds:
        rows = math.floor(0.95 * rows)
    return rows
