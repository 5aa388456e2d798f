"""Nearest neighbours, each counted by its distance. The held-out rows choose how fast a far row fades."""

import itertools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ans_tune.classical.coordinates import fit_coordinates, points_of
from ans_tune.classical.link import linked
from ans_tune.classical.problem import Clock, Fit, Fold, Problem, spread_over
from ans_tune.classical.stored_rows import MOST_COORDINATES, sampled_rows, storable_rows
from ans_tune.models.stored_rows import Neighbours, log_ratios, pair_microseconds

_POWERS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
# As multiples of the usual squared distance to the nearest row.
_REACHES = (0.1, 3.0, 30.0)
# Of the mean squared distance. Less is lost in rounding.
_LEAST_REACH = 1e-4
# Held-out rows × stored rows, that choose among those.
_MOST_PAIRS = 4e6
_FEWEST_ROWS, _SHARE_FOR_PREDICTING = 100, 0.6


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    steps = [fit_coordinates(problem, fold, MOST_COORDINATES) for fold in problem.folds]
    width, held_out = len(steps[0].columns), np.zeros((len(problem.validation.targets), problem.classes or 1))
    a_row = 2e-6 * pair_microseconds(width) * len(held_out)  # On one core.
    affordable = max(_FEWEST_ROWS, _SHARE_FOR_PREDICTING * clock.left() / a_row)
    most = int(min(settings["neighbours.rows"], storable_rows(width), affordable))
    random, models = np.random.default_rng(settings["seed"]), []
    for fold, step in zip(problem.folds, steps, strict=True):
        rows = sampled_rows(fold, most, random)
        own = {
            "rows": points_of(step, problem.train.inputs, rows).numpy(),
            "targets": problem.train.targets[rows].astype(np.int64 if problem.classes else np.float32),
            "counts": problem.train.weights[rows].astype(np.float32),
        }
        models.append(own | _fading(1, 1) | step.tensors())
    points = [
        points_of(step, problem.validation.inputs, fold.held_out)
        for fold, step in zip(problem.folds, steps, strict=True)
    ]
    fading = _best_fading(problem, [Neighbours(one, problem.classes) for one in models], points)
    models = [model | fading for model in models]
    for fold, model, own_points in zip(problem.folds, models, points, strict=True):
        clock.left()
        held_out[fold.held_out] = Neighbours(model, problem.classes)(own_points)
    return linked(problem, Fit(models, held_out))


def _fading(reach: float, power: float) -> dict[str, NDArray[Any]]:
    return {"reach": np.array([reach], np.float32), "power": np.array([power], np.float32)}


def _best_fading(
    problem: Problem, models: list[Neighbours], points: list[torch.Tensor]
) -> dict[str, NDArray[Any]]:
    """By the squared error, which unlike the log loss forgives a class that got no vote."""
    most = int(_MOST_PAIRS / sum(len(model.rows) for model in models))
    parts: list[tuple[Neighbours, torch.Tensor, Fold]] = []
    for model, own, fold in zip(models, points, problem.folds, strict=True):
        rows = spread_over(len(own), most)
        parts.append((model, model.distances(own[rows]), fold._replace(held_out=fold.held_out[rows])))
    nearest = float(torch.cat([distances.amin(1) for _, distances, _ in parts]).median())
    unit = max(nearest, _LEAST_REACH * float(parts[0][1].mean()), 1e-12)
    errors = np.zeros((len(_REACHES), len(_POWERS)))
    for (model, distances, fold), (index, reach) in itertools.product(parts, enumerate(_REACHES)):
        ratios = log_ratios(distances, reach * unit)
        errors[index] += [
            problem.squared_error(model.votes(ratios, power), fold.held_out) for power in _POWERS
        ]
    reach, power = list(itertools.product(_REACHES, _POWERS))[errors.argmin()]
    return _fading(reach * unit, power)
