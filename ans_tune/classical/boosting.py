"""LightGBM. The folds' boosters grow in step, and all stop at the round with the least held-out loss."""

import math
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from ans_tune.classical.problem import Clock, Fit, Fold, Problem, Rows
from ans_tune.classical.tree_tensors import Tensors, of_booster

_ROUNDS_A_LOOK = 5
# In rounds × learning rate: how long the loss may fail to fall, and about how far a fit has to go.
_PATIENCE, _USUAL_WAY = 2.0, 25.0
_HIGHEST_HURRIED_RATE = 0.25
_SECONDS_TO_REPORT = 0.3
# A rare class, or a count far above its forecast, has tiny curvature. An unbounded step would wreck the fit.
_LONGEST_STEP = 5.0
_POISSON = {"objective": "poisson", "poisson_max_delta_step": 0.1, "max_delta_step": _LONGEST_STEP}


class _Target:
    """The targets as LightGBM sees them. Under a Poisson loss they are multiples of their mean, and scores are logs."""

    def __init__(self, problem: Problem, settings: dict[str, Any]) -> None:
        dataset, self._problem = problem.dataset, problem
        least = min(dataset.train.labels.min(), dataset.validation.labels.min())
        self.is_absolute = settings["boosting.absolute"] and not problem.classes
        self.is_poisson = (
            settings["boosting.poisson"] and not (problem.classes or self.is_absolute) and least >= 0
        )
        self.parameters = _POISSON if self.is_poisson else {"objective": "l1"} if self.is_absolute else {}
        self._ratio = dataset.target_mean / dataset.target_std

    def labels(self, rows: Rows) -> NDArray[Any]:
        return (rows.targets / self._ratio + 1).clip(0) if self.is_poisson else rows.targets

    def start(self, fold: Fold) -> NDArray[np.float64]:
        if self.is_absolute:
            return np.median(self._problem.train.targets[fold.seen], keepdims=True)
        constant = self._problem.constant(fold)
        return np.log((constant / self._ratio + 1).clip(1e-6)) if self.is_poisson else constant

    def predictions(self, own: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.is_poisson:
            return (own - 1) * self._ratio
        return np.hstack([1 - own, own]) if self._problem.classes == 2 else own

    def loss(self, held_out: NDArray[np.float64]) -> float:
        if not self.is_absolute:
            return self._problem.loss(held_out)
        _, targets, weights = self._problem.validation
        return float(np.average(np.abs(held_out[:, 0] - targets), weights=weights))

    def tensors(self) -> Tensors:
        return {"growth": np.array([self._ratio])} if self.is_poisson else {}


def fit(problem: Problem, settings: dict[str, Any], clock: Clock) -> Fit:
    """With too little time for its learning rate, it takes a higher one."""
    target, rate = _Target(problem, settings), settings["boosting.rate"]
    parameters = _parameters(problem, settings) | target.parameters
    binned = _binned(problem, target, parameters)
    boosters = [_booster(target, fold, binned, parameters) for fold in problem.folds]
    held_out = np.zeros((len(problem.validation.targets), problem.classes or 1))
    best, kept = (math.inf, 0, held_out), []
    # `to_store` are the seconds that it takes to turn a round's trees into tensors.
    rounds, left, to_store = 0, clock.left(), 0.0
    while True:
        steps = min(_ROUNDS_A_LOOK if rounds else 1, settings["boosting.rounds"] - rounds)
        for booster, fold in zip(boosters, problem.folds, strict=True):
            for _ in range(steps):
                booster.update()
            own = _held_out_predictions(booster).reshape(len(fold.held_out), -1)
            held_out[fold.held_out] = target.predictions(own)
        rounds += steps
        if (loss := target.loss(held_out)) < best[0] or not best[1]:
            best = (loss, rounds, held_out.copy())
            # A round that finds no split adds no tree, so a booster may have fewer than there were rounds.
            kept = [booster.current_iteration() for booster in boosters]
        growing = left - (left := clock.left())
        if rounds == 1 + _ROUNDS_A_LOOK:
            of_booster(boosters[0])
            to_store = (left - (left := clock.left())) * len(boosters) / rounds
        a_round = max(growing / steps + to_store, 1e-9)
        affordable = (
            (left - _SECONDS_TO_REPORT - to_store * rounds) / a_round if math.isfinite(left) else math.inf
        )
        is_stuck = rounds - best[1] >= max(_PATIENCE / rate, 2 * _ROUNDS_A_LOOK)
        if is_stuck or rounds >= settings["boosting.rounds"] or affordable < _ROUNDS_A_LOOK:
            break
        if rounds == 1 + _ROUNDS_A_LOOK and rate < (
            hurried := min(_USUAL_WAY / affordable, _HIGHEST_HURRIED_RATE)
        ):
            rate = hurried
            for booster in boosters:
                booster.reset_parameter({"learning_rate": rate})
    models = map(of_booster, boosters, kept, map(target.start, problem.folds))
    return Fit([model | target.tensors() for model in models], best[2])


def _parameters(problem: Problem, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "objective": {0: "l2", 2: "binary"}.get(problem.classes, "multiclass"),
        "num_class": problem.logits,
        "learning_rate": settings["boosting.rate"],
        "num_leaves": settings["boosting.leaves"],
        "min_data_in_leaf": settings["boosting.leaf_rows"],
        "feature_fraction": settings["boosting.columns"],
        "bagging_fraction": settings["boosting.rows"],
        "bagging_freq": int(settings["boosting.rows"] < 1),
        "lambda_l2": settings["boosting.l2"],
        "extra_trees": settings["boosting.random_cuts"],
        "max_delta_step": _LONGEST_STEP if problem.classes else 0.0,
        "min_data_in_bin": 1,
        "min_data_per_group": 20,
        "seed": settings["seed"] % 2**31,
        "metric": "None",
        "use_missing": False,
        "feature_pre_filter": False,
        # Left to itself, LightGBM times both layouts, and a study would not repeat.
        "force_row_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }


def _binned(
    problem: Problem, target: _Target, parameters: dict[str, Any]
) -> tuple[lightgbm.Dataset, lightgbm.Dataset]:
    """The training and the validation rows, binned once for all folds."""

    def of(rows: Rows, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        weights = rows.weights if problem.dataset.weights else None
        return lightgbm.Dataset(
            rows.inputs,
            target.labels(rows),
            reference,
            weights,
            categorical_feature=[*problem.codes],
            params=parameters,
        ).construct()

    train = of(problem.train)
    return train, train if problem.validation is problem.train else of(problem.validation, train)


def _booster(
    target: _Target, fold: Fold, binned: tuple[lightgbm.Dataset, ...], parameters: dict[str, Any]
) -> lightgbm.Booster:
    seen, held_out = (
        whole.subset(rows.tolist()).construct() for whole, rows in zip(binned, fold, strict=True)
    )
    for part, rows in zip((seen, held_out), fold, strict=True):
        part.set_init_score(np.repeat(target.start(fold), len(rows)))
    booster = lightgbm.Booster(parameters, seen)
    return booster.add_valid(held_out, "held out")


def _held_out_predictions(booster: lightgbm.Booster) -> NDArray[np.float64]:
    """LightGBM keeps them up to date, and shows them only to a metric."""
    seen = []

    def metric(scores: NDArray[np.float64], _: object) -> tuple[str, float, bool]:
        seen.append(scores)
        return "", 0.0, False

    booster.eval_valid(metric)
    return seen[0]
